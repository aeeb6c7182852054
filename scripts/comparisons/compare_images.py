#!/usr/bin/env python3
"""Times servers, in turn, from a request with a new 1024 x 768 picture to its first token. Needs Pillow.

Each server's first picture is reported apart, since weir only then loads its tower.
"""

import argparse
import base64
import io
import random
import shlex
import statistics
import time
from contextlib import ExitStack
from typing import Any

from PIL import Image

from server_process import ServerProcess


def question(seed: int) -> dict[str, Any]:
    picture, file = Image.frombytes("RGB", (64, 48), random.Random(seed).randbytes(64 * 48 * 3)), io.BytesIO()
    picture.resize((1024, 768)).save(file, "JPEG", quality=90)
    url = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What is this?"}]
    body = {"messages": [{"role": "user", "content": content}], "max_tokens": 1}
    return body | {"chat_template_kwargs": {"enable_thinking": False}}


def timed(server: ServerProcess, body: dict[str, Any]) -> tuple[float, int]:
    began = time.perf_counter()
    reply = server.post("/v1/chat/completions", body)
    seconds = time.perf_counter() - began
    time.sleep(1)  # a server may go on to prepare the next turn
    return seconds, reply["usage"]["prompt_tokens"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("mmproj")
    parser.add_argument("servers", nargs="+", help="commands, such as 'build/weir serve'")
    parser.add_argument("--image-max-tokens", default="1024")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    flags = ["-m", options.model, "--mmproj", options.mmproj, "-c", "4096", "-np", "1", "-t", options.threads]
    flags += ["--image-max-tokens", options.image_max_tokens]
    with ExitStack() as stack:
        servers = [stack.enter_context(ServerProcess([*shlex.split(server), *flags])) for server in options.servers]
        first = [timed(server, question(0)) for server in servers]
        memory = [server.mebibytes("VmHWM") for server in servers]
        rounds = [[timed(server, question(seed + 1))[0] for server in servers] for seed in range(options.rounds)]
    print("tokens  first s  later s  peak MiB")
    for index, (seconds, tokens) in enumerate(first):
        later = statistics.median(times[index] for times in rounds)
        print(f"{tokens:6} {seconds:8.2f} {later:8.2f} {memory[index]:9.0f}  {options.servers[index]}")


if __name__ == "__main__":
    main()
