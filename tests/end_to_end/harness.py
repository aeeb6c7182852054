"""Starts the real binary, and talks to it. Nothing here waits for a fixed time: PATIENCE only ends a failing test."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

import anthropic
import ollama
import openai

BINARY = str(Path(os.environ.get("WEIR_BINARY", Path(__file__).resolve().parents[2] / "build/weir")).resolve())
PATIENCE = 180


def weir(*arguments, input=b"", **options):
    command = [BINARY, *map(str, arguments)]
    done = subprocess.run(command, input=input, capture_output=True, timeout=PATIENCE, check=False, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def assert_fails(done, *words):
    """A failure is status 1 and one line."""
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done
    for word in words:
        assert str(word) in done.stderr


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def events_of(response):
    """The JSON of each server-sent event, and "[DONE]"."""
    for line in response:
        if line != b"\n":
            data = line.decode().removeprefix("data: ").rstrip("\n")
            yield data if data == "[DONE]" else json.loads(data)


def typed_events_of(response):
    """The JSON of each server-sent event, which must be named after its type."""
    for line in response:
        event = json.loads(response.readline().decode().removeprefix("data: "))
        assert (line.decode(), response.readline()) == (f"event: {event['type']}\n", b"\n")
        yield event


class Server:
    def __init__(self, model, *flags):
        """`model` may be None."""
        command = [BINARY, "serve", *(["-m", model] if model else []), "-t", 1, "-c", 512, "--port", 0, *flags]
        self.process = subprocess.Popen([*map(str, command)], stderr=subprocess.PIPE, text=True)
        self.clients = ExitStack()
        self.log, self.ended, self.logged = "", False, threading.Condition()
        self.reader = threading.Thread(target=self.read_log)
        self.reader.start()
        try:
            self.port = int(self.wait_for_log(r"serving .* at http://[\d.]+:(\d+)")[1])
        except AssertionError:
            self.process.kill()
            raise
        self.url = f"http://127.0.0.1:{self.port}"

    @cached_property
    def client(self):
        client = openai.OpenAI(base_url=f"{self.url}/v1", api_key="none", max_retries=0, timeout=PATIENCE)
        return self.clients.enter_context(client)

    @cached_property
    def anthropic(self):
        client = anthropic.Anthropic(base_url=self.url, api_key="none", max_retries=0, timeout=PATIENCE)
        return self.clients.enter_context(client)

    @cached_property
    def ollama(self):
        return self.clients.enter_context(ollama.Client(self.url, timeout=PATIENCE))

    def loaded(self):
        return sorted(model.name for model in self.ollama.ps().models)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clients.close()
        self.process.send_signal(signal.SIGINT)
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.reader.join()
        assert status == 0, self.log

    def read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                with self.logged:
                    self.log += line
                    self.logged.notify_all()
        with self.logged:
            self.ended = True
            self.logged.notify_all()

    def wait_for_log(self, pattern):
        with self.logged:
            self.logged.wait_for(lambda: re.search(pattern, self.log) or self.ended, PATIENCE)
            found = re.search(pattern, self.log)
            assert found, self.log
            return found

    def peak_mebibytes(self):
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024

    def resident_mebibytes(self):
        return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def send(self, path, body=None, headers=None, method=None):
        """Returns the connection, with the response unread."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
        return connection

    def request(self, path, body=None, headers=None, method=None):
        """Returns the status and the JSON, which must be strict UTF-8."""
        connection = self.send(path, body, headers, method)
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()
        return response.status, json.loads(text)

    def post(self, path, body):
        status, reply = self.request(path, body)
        assert status == 200, reply
        return reply

    def refusal(self, path, body, status=400):
        found, reply = self.request(path, body)
        assert found == status, reply
        assert set(reply["error"]) == {"message", "type", "param", "code"}
        return reply["error"]

    def typed_events(self, path, body):
        with closing(self.send(path, body | {"stream": True})) as connection:
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return list(typed_events_of(response))

    def count(self, messages, **fields):
        """The length of the prompt that Chat Completions makes of these messages."""
        return self.post("/tokenize", {"messages": messages} | fields)["count"]

    def complete(self, prompt, extra=None, **options):
        return self.client.completions.create(model="any", prompt=prompt, extra_body=extra, **options)

    def chat(self, text="Hi", extra=None, **options):
        options.setdefault("messages", [{"role": "user", "content": text}])
        options.setdefault("model", "any")
        return self.client.chat.completions.create(extra_body=extra, **options)
