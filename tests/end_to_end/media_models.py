"""The models of tests/data/media, which see and hear, and transformers' answers from them."""

import json
import math
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from harness import Server
from media_files import audio_part, image_part
from tiny_model import safetensors_of

DATA = Path(__file__).parents[1] / "data/media"
NAMES = sorted(path.stem for path in DATA.glob("*.json"))


@cache
def golden(name):
    return json.loads((DATA / f"{name}.json").read_text())


def tensor_of(recipe):
    """As in scripts/goldens/make_model_goldens.py."""
    if "ids" in recipe:
        return np.array(recipe["ids"], np.int64)
    steps = np.arange(1, math.prod(recipe["shape"]) + 1, dtype=np.uint64)
    state = np.uint64(recipe["seed"]) + steps * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    levels = (state >> np.uint64(56)).astype(np.float32) - 128
    return (recipe["centre"] + recipe["amplitude"] / 128 * levels).astype(np.float32).reshape(recipe["shape"])


def tensors_of(name):
    return {recipe["name"]: tensor_of(recipe) for recipe in golden(name)["tensors"]}


def write_snapshot(folder, name, tensors=None):
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in golden(name).items():
        if file.endswith(".json"):
            (folder / file).write_text(json.dumps(content))
    (folder / "model.safetensors").write_bytes(safetensors_of(tensors or tensors_of(name)))
    return folder


def text(words):
    return {"type": "text", "text": words}


def parts_of(case):
    makers = {".png": image_part, ".wav": audio_part}
    return [
        makers[part[-4:]]((DATA / part).read_bytes()) if part[-4:] in makers else text(part) for part in case["parts"]
    ]


def question(*parts, **fields):
    body = {"messages": [{"role": "user", "content": list(parts)}], "temperature": 0, "max_tokens": 3}
    return body | {"logprobs": True, "top_logprobs": 5, "ignore_eos": True} | fields


class Answer:
    def __init__(self, server, *parts, **fields):
        self.reply = server.post("/v1/chat/completions", question(*parts, **fields))
        steps = self.reply["choices"][0]["logprobs"]["content"]
        self.scores = [[other["logprob"] for other in step["top_logprobs"]] for step in steps]
        self.tokens = self.reply["usage"]["prompt_tokens"]
        self.cached = self.reply["usage"]["prompt_tokens_details"]["cached_tokens"]


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    return {name: write_snapshot(tmp_path_factory.mktemp(name), name) for name in NAMES}


@pytest.fixture(scope="module")
def servers(snapshots):
    """Gives each model's server, and starts it if need be."""
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(Server(snapshots[name], "-c", 4096)))
