#!/usr/bin/env python3
"""Times servers, each alone and from an evicted file, on a model with experts that is larger than memory.

The model has random weights. Tokens are sampled at a high temperature, since a model that repeats itself would choose
the same experts again. With --skewed, the routers in the file are scaled for the run, so that some experts are chosen
far more often than others, as in a trained model. Needs gguf.
"""

import argparse
import json
import os
import random
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import gguf
import numpy as np

from server_process import ServerProcess


@contextmanager
def skewed_routers(path: str) -> Iterator[None]:
    routers = [one.data for one in gguf.GGUFReader(path, "r+").tensors if one.name.endswith("ffn_gate_inp.weight")]
    originals = [np.array(router) for router in routers]
    generator = np.random.default_rng(0)
    try:
        for router in routers:
            router *= (generator.permutation(len(router))[:, None] + 8.0) ** -0.4 * 5
        logits = generator.standard_normal((2000, routers[0].shape[1])) @ routers[0].T
        counts = np.sort(np.bincount(np.argsort(-logits)[:, :8].ravel(), minlength=logits.shape[1]))[::-1]
        print(f"a quarter of the experts gets {counts[: len(counts) // 4].sum() / counts.sum():.0%} of the choices")
        yield
    finally:
        for router, original in zip(routers, originals, strict=True):
            router[:] = original


def evict(path: str) -> None:
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bytes_read(server: ServerProcess) -> int:
    return int(Path(f"/proc/{server.process.pid}/io").read_text().partition("read_bytes:")[2].split()[0])


def measure(server: ServerProcess, seed: int, tokens: int) -> str:
    prompt = random.Random(seed).choices(range(1000, 100_000), k=512)
    body = {"prompt": prompt, "max_tokens": tokens + 1, "ignore_eos": True, "stream": True, "seed": seed}
    body |= {"temperature": 100, "top_k": 0, "top_p": 1, "min_p": 0}
    began, marks = time.perf_counter(), []
    with server.open("/v1/completions", body) as reply:
        for line in reply:
            if line.startswith(b"data: {") and any(one["text"] for one in json.loads(line[5:])["choices"]):
                marks.append((time.perf_counter(), bytes_read(server)))
    (first, read_before), (last, read_after) = marks[0], marks[-1]
    mebibytes, peak = (read_after - read_before) / tokens / 2**20, server.mebibytes("VmHWM")
    return f"{len(prompt) / (first - began):8.1f} {tokens / (last - first):7.2f} {mebibytes:12.0f} {peak:9.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("servers", nargs="+", help="commands, such as 'build/weir serve --spec-type none'")
    parser.add_argument("--skewed", action="store_true")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()

    with skewed_routers(options.model) if options.skewed else nullcontext():
        print("round  prefill  decode  MiB a token  peak MiB")
        for command in options.servers:
            evict(options.model)
            with ServerProcess([*shlex.split(command), "-m", options.model, "-c", "4096", "-np", "1"]) as server:
                for turn in range(options.rounds):
                    print(f"{turn + 1:5} {measure(server, turn, options.tokens)}  {command}", flush=True)


if __name__ == "__main__":
    main()
