"""weir launch, with a stand-in for each agent that reports what it was given. tests/clients has the real ones."""

import json
import os
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from harness import BINARY, PATIENCE, Server, assert_fails, weir

AGENT = f"""#!{sys.executable}
import json, os, signal, sys, time
files = {{word: open(word).read() for word in sys.argv[1:] if word.endswith(".json")}}
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted\\n"))
print(json.dumps({{"arguments": sys.argv[1:], "variables": dict(os.environ), "files": files}}), flush=True)
while "--wait" in sys.argv:
    time.sleep(0.01)
sys.exit(7)
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("claude", "codex", "opencode", "aider"):
        (tmp_path / "bin" / name).write_text(AGENT)
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    return tmp_path / "home"


def launch(agent, *flags):
    done = weir("launch", agent, *flags)
    assert done.returncode == 7, done.stderr
    given = json.loads(done.stdout)
    assert not any(map(os.path.exists, given["files"]))
    return given["arguments"], given["variables"], [json.loads(text) for text in given["files"].values()]


def test_it_starts_a_server_and_writes_only_its_log(model, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the user's own")
    arguments, variables, (settings,) = launch(
        "claude", "-m", model, "-c", 700, "--port", 0, "--", "-p", "Hi", "--", "-c"
    )
    assert (arguments[:2], arguments[-4:]) == (["--model", "tiny.gguf"], ["-p", "Hi", "--", "-c"])
    assert (variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"], variables["ANTHROPIC_API_KEY"]) == ("700", "")
    assert settings["env"].items() <= variables.items()
    assert [path.relative_to(home) for path in home.rglob("*") if path.is_file()] == [Path(".cache/weir/launch.log")]


def test_it_finds_a_server_and_gives_each_agent_its_model_key_and_context(model):
    name = 'my "duck"'
    with Server(model, "--served-model-name", name, "--api-key", "secret", "-c", 800) as server:
        flags = ("--port", server.port, "--api-key", "secret")
        arguments, variables, _ = launch("codex", *flags)
        settings = tomllib.loads(
            "\n".join(word for word in arguments if word.startswith(("model=", "model_c", "model_providers")))
        )
        provider = settings["model_providers"]["weir"]
        assert (settings["model"], settings["model_context_window"], provider["base_url"]) == (
            name,
            800,
            server.url + "/v1",
        )
        assert variables[provider["env_key"]] == "secret" and "secret" not in str(arguments)

        provider = json.loads(launch("opencode", *flags)[1]["OPENCODE_CONFIG_CONTENT"])["provider"]["weir"]
        assert provider["options"] == {"baseURL": server.url + "/v1", "apiKey": "secret"}
        assert provider["models"][name]["limit"] == {"context": 800, "output": 200}

        arguments, _, (facts,) = launch("aider", *flags)
        assert server.url + "/v1" in arguments and facts[arguments[1]]["max_input_tokens"] == 600


def test_ctrl_c_is_the_agents_and_sigterm_ends_both(model):
    command = [BINARY, "launch", "claude", "-m", model, "-c", "64", "--port", "0", "--", "--wait"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == b"interrupted\n"
        process.terminate()
        assert process.wait(PATIENCE) == 128 + signal.SIGTERM


def test_an_agent_that_is_missing_or_unknown_costs_no_load(model, home):
    (home.parent / "bin/codex").unlink()
    assert_fails(weir("launch", "codex", "-m", model), "codex is not installed")
    assert_fails(weir("launch", "emacs", "-m", model), "claude")
