#!/usr/bin/env python3
"""Times the embedding of 1,000 passages through weir's and llama.cpp's servers, from the same file, in turns."""

import argparse
import math
import random
import re
import statistics
import time
from pathlib import Path

from server_process import ServerProcess

ROOT = Path(__file__).resolve().parents[2]
PASSAGES, PER_REQUEST = 1000, 100


def make_passages() -> list[str]:
    """Stretches of 20 to 140 words of the manual."""
    words = re.findall(r"[A-Za-z]+[.,]?", " ".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md"))))
    draw = random.Random(1)
    starts = [draw.randrange(len(words) - 140) for _ in range(PASSAGES)]
    return [" ".join(words[start : start + draw.randint(20, 140)]) for start in starts]


def embed(server: ServerProcess, passages: list[str]) -> tuple[float, list[list[float]]]:
    start, vectors = time.monotonic(), []
    for first in range(0, len(passages), PER_REQUEST):
        reply = server.post("/v1/embeddings", {"input": passages[first : first + PER_REQUEST]})
        vectors += [item["embedding"] for item in reply["data"]]
    return time.monotonic() - start, vectors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("llama_server")
    parser.add_argument("--weir", default=str(ROOT / "build/weir"))
    parser.add_argument("--threads", default="2")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    common = ["-m", options.model, "-t", options.threads]
    peer = [options.llama_server, *common, "--embeddings"]
    commands = {
        "weir": [options.weir, "serve", *common],
        "llama.cpp": peer,
        "llama.cpp, one text a step": [*peer, "-np", "1"],
        "llama.cpp, no flash attention": [*peer, "-np", "1", "-fa", "off"],
    }
    passages = make_passages()
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    vectors = {}
    for _ in range(options.rounds):
        for name, command in commands.items():
            with ServerProcess(command) as server:
                embed(server, passages[:10])
                taken, vectors[name] = embed(server, passages)
                seconds[name].append(taken)
    for name, times in seconds.items():
        median = statistics.median(times)
        pairs = zip(vectors[name], vectors["weir"], strict=True)
        cosine = min(math.fsum(x * y for x, y in zip(one, other, strict=True)) for one, other in pairs)
        ratio = median / statistics.median(seconds["weir"])
        print(f"{name}: {median:.2f} s, {ratio:.2f} of weir's time, least cosine with weir {cosine:.5f}")


if __name__ == "__main__":
    main()
