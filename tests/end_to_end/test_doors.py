"""The server, the terminal and the C API are doors to one core."""

import json
import subprocess
from pathlib import Path

import pytest

import tiny_model
from encoder_models import ENCODERS, expected_of
from harness import BINARY, PATIENCE, Server, weir

BUILD = Path(BINARY).parent


def api_test(*arguments):
    command = [BUILD / "tests/api/api_test", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_every_door_gives_the_same_tokens(model, server):
    conversation = {"messages": [{"role": "user", "content": "Hi"}], "enable_thinking": False}
    (line,) = api_test(model, json.dumps(conversation))
    pieces = [tiny_model.PIECES[int(token)] for token in line.split()]
    assert len(set(pieces)) > 10, "the reply is too regular to tell anything"

    sampling = {"seed": 7, "temperature": 20, "presence_penalty": 1, "max_tokens": 40}
    (choice,) = server.post("/v1/chat/completions", conversation | sampling | {"logprobs": True})["choices"]
    assert [bytes(score["bytes"]) for score in choice["logprobs"]["content"]] == pieces

    flags = ["--seed", 7, "--temp", 20, "--presence-penalty", 1, "-n", 40, "--think", "off"]
    with Server(model, *flags) as preset:
        (by_default,) = preset.post("/v1/chat/completions", {"messages": conversation["messages"]})["choices"]
    assert by_default["message"] == choice["message"]
    printed = weir("run", "-m", model, "-t", 1, "-c", 512, "-p", "Hi", *flags).stdout
    assert printed.removesuffix("\n") == choice["message"]["content"].removesuffix("\n")


def test_the_c_api(model, agent_model, tmp_path):
    qwen = tiny_model.write_attention_only_qwen(tmp_path / "qwen.gguf")
    lines = api_test(model, agent_model, qwen)

    tokens = list(b"A duck")
    expected = tiny_model.reference_logprobs(tokens)[range(5), tokens[1:]]
    assert [float(word) for word in lines[0].split()] == pytest.approx(expected, abs=0.01)
    with Server(qwen) as server:
        served = server.post("/completion", {"prompt": [1, 0, 63, 127, 63], "n_predict": 4, "return_tokens": True})
    assert [int(word) for word in lines[1].split()] == served["tokens"]
    assert len(served["tokens"]) == 4


def test_the_c_api_embeds_and_ranks():
    embedded, ranked = expected_of("bert"), expected_of("bert_reranker")
    embedder, reranker = ENCODERS / "bert/folder", ENCODERS / "bert_reranker/folder"
    vector, score = api_test(embedder, embedded["texts"][0], reranker, ranked["query"], ranked["texts"][0])
    assert [float(word) for word in vector.split()] == pytest.approx(embedded["vectors"][0], abs=2e-3)
    assert float(score) == pytest.approx(ranked["scores"][0], abs=2e-3)


@pytest.mark.unsanitized
def test_the_library_holds_no_server():
    library = BUILD / "libweir.so"
    symbols = subprocess.check_output(["nm", "--demangle", library], text=True)
    assert "weir::Generation" in symbols
    for name in ("boost::beast", "boost::asio", "HttpServer", "weir::Service", "weir::find_route", "weir::serve_"):
        assert name not in symbols
    assert b"text/event-stream" not in library.read_bytes()


@pytest.mark.parametrize(
    ("path", "line", "fault"),
    [
        ("upper/a.cpp", '#include "base/a.h"', None),
        ("base/os/a.cpp", "#include <unistd.h>", None),
        ("base/a.cpp", '#include "upper/a.h"', "base may not use upper"),
        ("base/a.cpp", '#include "../upper/a.h"', "base may not use .."),
        ("upper/a.cpp", "#include <sys/mman.h>", "<sys/mman.h>"),
        ("base/os/a.h", "#include <csignal>", "<csignal>"),
    ],
)
def test_the_build_keeps_the_layers_apart(tmp_path, path, line, fault):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"#include <vector>\n{line}\n")
    script = Path(__file__).parents[2] / "cmake/check_layers.cmake"
    command = ["cmake", f"-DSOURCE={tmp_path}", "-DLAYERS=base;upper", "-P", script]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode == 0) == (fault is None)
    assert (fault or "") in done.stderr
