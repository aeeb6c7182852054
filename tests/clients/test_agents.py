"""Each agent reads a file for a scripted model, which gives its last answer only once it has seen the file's text."""

import json
import shlex
from contextlib import nullcontext
from pathlib import Path

import pytest
from PIL import Image

from harness import BINARY, Server
from scripted_model import AFTER_RESULT, ANY_PROMPT, call, script, write_gguf, write_mmproj

CONTEXT = "262144"  # each byte of a prompt is a token, so the manual's 65536 would be tight
QUESTION = "'What does note.txt say?'"
NOTE = "quack \U00100000"
NOTE_CUE = "\xf4"  # the first byte of that character, which no agent's own prompt has
THOUGHT, ANSWER = "I need the note.", "The note says quack."


@pytest.fixture
def note(tmp_path):
    (tmp_path / "note.txt").write_text(NOTE)
    return tmp_path / "note.txt"


def serve(folder, *calls):
    scripts = {
        ANY_PROMPT: script([THOUGHT], ["Let me look."], calls),
        AFTER_RESULT: script(["That failed."], ["I could not read it."]),
        NOTE_CUE: script(["That worked."], [ANSWER]),
    }
    return Server(write_gguf(folder / "agent.gguf", scripts), "--port", 8080, "-c", CONTEXT)


def assert_second_turn_resumed(server):
    """It can only if nothing in the agent's first prompt has changed."""
    counts = r": (\d+) prompt tokens, (\d+) of them cached"
    first_prompt, _, _, cached = map(int, server.wait_for_log(rf"(?s){counts}.*{counts}").groups())
    assert cached >= first_prompt, server.log
    assert ": status 400" not in server.log


def test_claude_code(tmp_path, note, shell, snippet):
    with serve(tmp_path, call("Read", file_path=str(note))) as server:
        command = snippet("Claude Code").replace("65536", CONTEXT)
        outcome = json.loads(shell(f"{command} -p {QUESTION} --output-format json"))
        assert (outcome["result"], outcome["num_turns"], outcome["is_error"]) == (ANSWER, 2, False)
        assert_second_turn_resumed(server)


@pytest.mark.parametrize(("colour", "answer"), [("red", "It is red."), ("green", "I see no red.")])
@pytest.mark.parametrize("agent", ["Claude Code", "Codex"])
def test_an_agent_reads_a_screenshot(tmp_path, shell, snippet, agent, colour, answer):
    """No text holds the cue for red, so only the row that the tower makes of the picture can give it."""
    screenshot, cue = tmp_path / "screenshot.png", "\xf5"
    Image.new("RGB", (1280, 720), colour).save(screenshot)
    look = call("view_image", path=str(screenshot)) if agent == "Codex" else call("Read", file_path=str(screenshot))
    scripts = {
        ANY_PROMPT: script([THOUGHT], ["Let me look."], [look]),
        AFTER_RESULT: script(["Something else."], ["I see no red."]),
        cue: script(["That worked."], ["It is red."]),
    }
    flags = ["--mmproj", write_mmproj(tmp_path / "mmproj.gguf", scripts, cue), "--port", 8080, "-c", CONTEXT]
    with Server(write_gguf(tmp_path / "agent.gguf", scripts), *flags) as server:
        command = snippet(agent).replace("65536", CONTEXT)
        assert (
            shell(f"{command} {'exec --skip-git-repo-check' if agent == 'Codex' else '-p'} 'Colour?'").strip() == answer
        )
        assert_second_turn_resumed(server)


def test_codex(tmp_path, note, shell, snippet):
    with serve(tmp_path, call("exec_command", cmd=f"cat {note.name}", login="false")) as server:
        command = snippet("Codex").replace("65536", CONTEXT)
        lines = shell(f"{command} exec --skip-git-repo-check --json {QUESTION}").splitlines()
        *_, last, end = map(json.loads, lines)
        assert (last["item"].get("text"), end["type"]) == (ANSWER, "turn.completed"), lines
        assert_second_turn_resumed(server)


def test_codex_with_its_own_model_name(tmp_path, shell, snippet):
    """It then sends more fields, and other tools."""
    with serve(tmp_path):
        command = snippet("Codex").replace("65536", CONTEXT).replace("-c model=weir", "")
        *_, last, end = map(json.loads, shell(f"{command} exec --skip-git-repo-check --json {QUESTION}").splitlines())
        assert (last["item"].get("text"), end["type"]) == ("Let me look.", "turn.completed")


@pytest.mark.parametrize("heading", ["OpenAI's SDK", "Anthropic's SDK"])
def test_sdk(tmp_path, shell, snippet, heading):
    with serve(tmp_path):
        assert shell(f"python -c {shlex.quote(snippet(heading))}") == "Let me look.\n"


@pytest.mark.parametrize("finds_server", [False, True])
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_launch(tmp_path, note, shell, agent, finds_server):
    """The user's own settings point elsewhere, and stay as they are."""
    (tmp_path / "home/.claude").mkdir()
    (tmp_path / "home/.claude/settings.json").write_text('{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}}')
    settings = [tmp_path / "home/.claude/settings.json", tmp_path / "home/.codex/config.toml"]
    before = [path.read_text() for path in settings]
    is_codex = agent == "codex"
    read = (
        call("exec_command", cmd=f"cat {note.name}", login="false") if is_codex else call("Read", file_path=str(note))
    )
    scripts = {ANY_PROMPT: script([THOUGHT], ["Let me look."], [read]), NOTE_CUE: script(["That worked."], [ANSWER])}
    flags = ["-m", str(write_gguf(tmp_path / "agent.gguf", scripts)), "-c", CONTEXT]
    with Server(None, *flags, "--port", 8080) if finds_server else nullcontext():
        launch = shlex.join([str(Path(BINARY).resolve()), "launch", agent, *([] if finds_server else flags)])
        assert shell(f"{launch} -- {'exec --skip-git-repo-check' if is_codex else '-p'} {QUESTION}").strip() == ANSWER
    assert [path.read_text() for path in settings] == before
