"""Two replicas behind the real vllm-router, set up as docs/operating.md says."""

import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import openai

from harness import PATIENCE, Server, eventually
from tiny_model import ANSWER

MANUAL = (Path(__file__).resolve().parents[2] / "docs/operating.md").read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_router(replicas, port):
    flags = re.search(r"^vllm-router (.*) \\$", MANUAL, re.MULTILINE)[1].split()
    flags += ["--worker-urls", *(replica.url for replica in replicas), "--host", "127.0.0.1", "--port", port]
    flags += ["--prometheus-host", "127.0.0.1", "--prometheus-port", free_port(), "--worker-startup-check-interval", 1]
    return subprocess.Popen([Path(sys.executable).parent / "vllm-router", *map(str, flags)])


def test_a_conversation_keeps_its_cache_and_outlives_its_replica(model):
    with ExitStack() as stack:
        replicas = {name: Server(model, "-c", 2048, "--alias", "tiny") for name in "ab"}
        for replica in replicas.values():
            stack.callback(replica.process.wait)
            stack.callback(replica.process.kill)
        port = free_port()
        router = stack.enter_context(start_router(replicas.values(), port))
        stack.callback(router.kill)
        eventually(lambda: router.poll() is not None or is_listening(port))
        client = stack.enter_context(
            openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0, timeout=PATIENCE)
        )
        messages = [{"role": "system", "content": "A long system prompt. " * 10}]

        def take_turn():
            """The cached tokens."""
            messages.append({"role": "user", "content": f"Question {len(messages)}"})
            reply = client.chat.completions.create(model="tiny", messages=messages, extra_headers={"x-session-id": "7"})
            assert reply.choices[0].message.content == ANSWER
            messages.append({"role": "assistant", "content": ANSWER})
            return reply.usage.prompt_tokens_details.cached_tokens

        cached = [take_turn() for _ in range(5)]
        assert cached[0] == 0 and cached[1] > 220 and cached == sorted(set(cached))

        eventually(lambda: any("prompt tokens" in replica.log for replica in replicas.values()))
        (used,) = [replica for replica in replicas.values() if "prompt tokens" in replica.log]
        used.process.kill()
        used.process.wait()
        assert take_turn() == 0
        assert take_turn() > cached[-1]
