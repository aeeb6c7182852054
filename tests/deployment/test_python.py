"""The wheel and a git URL, each installed in an empty environment outside the checkout."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import agent_scripts as scripts
import scripted_model
from encoder_models import ENCODERS, expected_of
from harness import BINARY, PATIENCE, Server
from tiny_model import ANSWER, THOUGHT, TRAINED_CONTEXT

ROOT = Path(__file__).resolve().parents[2]
USERS_ENVIRONMENT = dict(os.environ)  # pip needs its proxy, which tests do not see


def output_of(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, cwd="/", **{"timeout": PATIENCE} | options)
    assert done.returncode == 0, done.stdout.decode() + done.stderr.decode()
    return done.stdout.decode()


def install(folder, *arguments, **options):
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    output_of(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", *arguments, **options)
    return folder


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    (wheel,) = (Path(BINARY).parent / "packages").glob("*.whl")
    return install(tmp_path_factory.mktemp("environment"), "--no-index", wheel)


@pytest.fixture
def run(installed):
    """Runs code that leaves `result`, with no program on the path."""

    def run_code(code, *arguments):
        whole = f"import json, sys, weir\n{textwrap.dedent(code)}\nprint(json.dumps(result, default=vars))"
        return json.loads(output_of(installed / "bin/python", "-c", whole, *arguments, env=os.environ | {"PATH": ""}))

    return run_code


def test_the_command_chats_and_needs_only_the_runtimes(installed, model):
    assert output_of(installed / "bin/weir", "run", model, "-c", 256, "-p", "Hi") == ANSWER + "\n"
    (package,) = installed.glob("lib/*/site-packages/weir")
    for binary in ("bin/weir", "lib/libweir.so.0"):
        found = re.findall(r"(\S+)\.so\S* => (\S+)", output_of("ldd", package / binary))
        outside = {name for name, path in found if not path.startswith(str(installed))}
        assert outside <= {"libc", "libgcc_s", "libm", "libresolv", "libstdc++", "libz"}
        assert any(name.startswith("libssl-") for name, _ in found), "Python's own would clash with it"


def test_chat_stream_and_score_agree_with_the_server(run, model):
    code = """
        with weir.Model(sys.argv[1], context=256) as model:
            events = list(model.stream("Hi", enable_thinking=True))
            short = [model.chat("Hi", **cut) for cut in ({"max_tokens": 1}, {"stop": "dear"})]
            streamed = "".join(event.text for event in events if isinstance(event, weir.Text))
            result = events[-1], streamed, short, model.score("a duck")
    """
    reply, streamed, short, scores = run(code, model)
    assert (reply["text"], streamed, reply["thought"], reply["ending"]) == (ANSWER, ANSWER, THOUGHT, "stop")
    assert [(one["text"], one["ending"]) for one in short] == [("Hello", "length"), ("Hello, ", "stop")]
    with Server(model) as server:
        echo = server.post("/v1/completions", {"prompt": "a duck", "echo": True, "logprobs": 0, "max_tokens": 0})
    assert scores == pytest.approx(echo["choices"][0]["logprobs"]["token_logprobs"][1:])


def test_calls(run, tmp_path):
    code = (
        "result = [weir.Model(sys.argv[1], context=2048).chat(q, tools=json.loads(sys.argv[2])) for q in sys.argv[3:]]"
    )
    agent = scripted_model.write_gguf(tmp_path / "agent.gguf", scripts.SCRIPTS)
    whole, half = run(code, agent, json.dumps(scripts.CHAT_TOOLS), scripts.TWO_CALLS, scripts.UNFINISHED)
    assert [(call["name"], call["arguments"]) for call in whole["calls"]] == scripts.TWO_CALLS_ARGUMENTS
    assert (half["calls"], "half a na" in half["unfinished_call"]) == ([], True)


def test_a_dropped_stream_frees_its_place_and_a_stream_outlives_its_model(run, model):
    code = """
        with weir.Model(sys.argv[1], context=int(sys.argv[2]), parallel=1) as model:
            next(model.stream("Hi", ignore_eos=True))
            stream = model.stream("Hi")
        result = list(stream)[-1].text
    """
    assert run(code, model, TRAINED_CONTEXT) == ANSWER


def test_embed_and_rerank_agree_with_sentence_transformers(run):
    code = """
        texts = json.loads(sys.argv[4])
        embedder, reranker = map(weir.Model, sys.argv[1:3])
        result = embedder.embed(texts, truncate=True), reranker.rerank(sys.argv[3], texts, truncate=True)
    """
    expected, ranked = expected_of("bert"), expected_of("bert_reranker")
    folders = [ENCODERS / name / "folder" for name in ("bert", "bert_reranker")]
    vectors, scores = run(code, *folders, ranked["query"], json.dumps(expected["texts"]))
    assert vectors == [pytest.approx(vector, abs=1e-3) for vector in expected["vectors"]]
    assert scores == pytest.approx(ranked["scores"], abs=1e-3)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("weir.Model('/absent.gguf')", "Error"),
        ("weir.Model(sys.argv[1] + '\\0x')", "ValueError"),
        ("weir.Model(sys.argv[1], context=2**32 + 64)", "ValueError"),
        ("weir.Model(sys.argv[1], contxt=64)", "TypeError"),
        ("model.chat('a' * 300)", "ContextError"),
        ("model.chat('a', temprature=1)", "TypeError"),
        ("model.score([1, 2**32 + 1])", "ValueError"),
        ("model.embed(['a'])", "Error"),
        ("model.close(); model.chat('a')", "Error"),
        ("encoder.chat('a')", "Error"),
        ("encoder.embed('a')", "TypeError"),
        ("encoder.embed(['a ' * 999])", "ContextError"),
    ],
)
def test_mistakes_raise(run, model, call, kind):
    code = f"""
        model, encoder = weir.Model(sys.argv[1], context=256), weir.Model(sys.argv[2])
        try:
            {call}
        except Exception as error:
            result = type(error).__name__
    """
    assert run(code, model, ENCODERS / "bert/model.gguf") == kind


def test_the_manuals_examples_pass_mypy(installed, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    (tmp_path / "examples.py").write_text("\n".join(blocks))
    flags = ["--strict", "--cache-dir", tmp_path, "--python-executable", installed / "bin/python"]
    assert "Success" in output_of(sys.executable, "-m", "mypy", *flags, tmp_path / "examples.py")


def test_a_git_url_installs(tmp_path, model):
    """Of the working tree. With relative paths, ccache has nearly all of it from the wheel's build."""
    git = ["git", "--git-dir", tmp_path / "weir.git", "--work-tree", ROOT, "-c", "user.name=test", "-c", "user.email="]
    output_of("git", "init", "--bare", tmp_path / "weir.git")
    output_of(*git, "add", "--all")
    output_of(*git, "commit", "--message", "All")
    settings = {"TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path), "CCACHE_NOHASHDIR": "true"}
    folder = install(
        tmp_path / "environment", f"git+file://{tmp_path}/weir.git", env=USERS_ENVIRONMENT | settings, timeout=3600
    )
    code = "import sys, weir; print(weir.Model(sys.argv[1], context=256).chat('Hi').text)"
    assert output_of(folder / "bin/python", "-c", code, model) == ANSWER + "\n"
    assert output_of(folder / "bin/weir", "--version") == output_of(BINARY, "--version")
