import hashlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import PATIENCE, assert_fails, weir
from tiny_model import ANSWER

QWEN, GEMMA, SMOL = "ggml-org/Qwen3.5-0.8B-GGUF", "ggml-org/gemma-4-E2B-it-GGUF", "HuggingFaceTB/SmolLM2-135M-Instruct"
COMMIT = "c" * 40


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, parts = self.server, self.path.split("?")[0].removeprefix("/api/models").split("/")
        repository, action = "/".join(parts[1:3]), parts[3]
        hub.asked.append(repository)
        hub.reached.set()
        hub.answering.wait(PATIENCE)
        files = hub.repositories.get(repository)
        if files is None:
            return self.send_error(403)
        if action == "resolve":
            body = files[parts[-1]]
        elif action == "tree":
            hashes = {
                name: {"oid": hashlib.sha256(data).hexdigest(), "size": len(data)} for name, data in files.items()
            }
            body = json.dumps([{"type": "file", "path": name, "lfs": lfs} for name, lfs in hashes.items()]).encode()
        else:
            body = json.dumps({"sha": COMMIT}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as mock:
        mock.repositories, mock.asked = {}, []
        mock.reached, mock.answering = threading.Event(), threading.Event()
        mock.answering.set()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{mock.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.delenv("HF_HUB_OFFLINE")
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.shutdown()


def ask(*flags):
    done = weir("run", "-t", 1, "-c", 256, "-p", "Hi", *flags)
    assert done.stdout == ANSWER + "\n", done
    return done.stderr


def test_first_served_model_is_downloaded_and_then_used_without_the_hub(hub, model):
    hub.repositories = {name: {"tiny-Q4_0.gguf": model.read_bytes()} for name in (QWEN, GEMMA)}
    said = ask()
    assert f"using {QWEN}:Q4_0: it is the first default model that the hub serves" in said
    assert said.count("(100%)") == 1
    assert set(hub.asked) == {QWEN}

    hub.asked.clear()
    said = ask()
    assert ("that is cached" in said, "downloading" in said, hub.asked) == (True, False, [])


def test_last_model_is_taken_quantised_and_the_others_are_explained(hub, snapshot, monkeypatch):
    hub.repositories = {SMOL: {file.name: file.read_bytes() for file in snapshot.iterdir()}}
    said = ask()
    assert all(text in said for text in (f"skipped {QWEN}", f"skipped {GEMMA}", "403", f"using {SMOL}"))

    def sample(*flags):
        """So nearly even that the least change of the weights shows."""
        options = ["-t", 1, "-c", 512, "--temp", 3, "--top-p", 1, "-s", 1, "-n", 400, "-l", "266-inf", "-l", "268-inf"]
        return weir("run", "-p", "Hi", *options, *flags).stdout

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert sample() == sample("-m", SMOL, "--weights", "q8_0") != sample("-m", SMOL)


def test_no_model_at_all_is_one_line(hub):
    assert_fails(weir("run", "-p", "Hi"), "-m", "403")
    assert list(dict.fromkeys(hub.asked)) == [QWEN, GEMMA, SMOL]


def test_documented_list_is_the_real_one():
    page = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    assert page.index(QWEN) < page.index(GEMMA) < page.index(SMOL)


def test_server_answers_503_while_its_model_arrives(hub):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    hub.answering.clear()
    with ThreadPoolExecutor() as pool:
        serving = pool.submit(weir, "serve", "-m", "some/model", "--port", port)
        assert hub.reached.wait(PATIENCE)
        connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        connection.request("GET", "/health")
        status = connection.getresponse().status
        hub.answering.set()
        assert status == 503
        assert_fails(serving.result(), "some/model")


def test_pull_downloads_and_list_names_what_run_takes(hub, model, snapshot):
    assert "holds no model" in weir("list").stderr
    names = ("a-Q4_0.gguf", "a-Q8_0.gguf", "b-Q8_0.gguf", "a-F16.gguf")
    hub.repositories = {QWEN: dict.fromkeys(names, model.read_bytes())}
    hub.repositories[QWEN]["a-F16.gguf"] += b"never asked for"
    hub.repositories[SMOL] = {file.name: file.read_bytes() for file in snapshot.iterdir()}
    assert Path(weir("pull", f"{QWEN}:Q4_0").stdout.strip()).read_bytes() == model.read_bytes()
    assert weir("pull", SMOL).returncode == 0
    assert_fails(weir("pull", GEMMA), GEMMA)
    hub.asked.clear()
    listed = [line.split()[0] for line in weir("list").stdout.splitlines()]
    # Files of equal content share one blob.
    assert listed == [SMOL, f"{QWEN}:Q4_0", f"{QWEN}:a-Q8_0.gguf", f"{QWEN}:b-Q8_0.gguf"]
    assert hub.asked == []
    for name in listed:
        ask("-m", name)
