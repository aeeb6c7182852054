"""A model whose experts exceed --memory runs within it, and gives the same bits."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import Server, assert_fails, weir
from media_models import golden, tensor_of, write_snapshot

pytestmark = pytest.mark.unsanitized

EXPERTS, HIDDEN, LIMIT = 512, 512, 300
FLAGS = ["-c", 2048, "-ub", 128, "--no-mmproj"]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """The small Qwen4, with 576 MiB of experts."""
    random, tensors = np.random.default_rng(1), {}
    for recipe in golden("qwen4")["tensors"]:
        name = recipe["name"]
        if name.endswith(".mlp.gate.weight"):
            tensors[name] = tensor_of(recipe | {"shape": [EXPERTS, 64]})
            for part, shape in (("gate_up_proj", (EXPERTS, 2 * HIDDEN, 64)), ("down_proj", (EXPERTS, 64, HIDDEN))):
                tensors[name.replace("gate.weight", f"experts.{part}")] = (random.random(shape, np.float32) - 0.5) / 2
        elif ".experts." not in name:
            tensors[name] = tensor_of(recipe)
    folder = write_snapshot(tmp_path_factory.mktemp("large"), "qwen4", tensors)
    config = golden("qwen4")["config.json"]
    text = config["text_config"] | {"num_experts": EXPERTS, "moe_intermediate_size": HIDDEN}
    (folder / "config.json").write_text(json.dumps(config | {"text_config": text}))
    yield folder
    (folder / "model.safetensors").unlink()


def scores(server, seed):
    prompt = np.random.default_rng(seed).integers(1, 256, 300).tolist()
    body = {"prompt": prompt, "max_tokens": 20, "ignore_eos": True, "logprobs": 2, "temperature": 1, "seed": seed}
    return server.post("/v1/completions", body)["choices"][0]["logprobs"]


def test_it_stays_within_the_limit_and_changes_no_bit(large):
    with Server(large, *FLAGS) as whole:
        expected = [scores(whole, seed) for seed in range(6)]
        assert whole.peak_mebibytes() > 2 * LIMIT
        assert "experts do not all fit" not in whole.log
    with Server(large, *FLAGS, "--memory", f"{LIMIT}M") as capped, ThreadPoolExecutor(3) as pool:
        capped.wait_for_log(r"the experts do not all fit in memory: the [1-4]\d% ")
        assert list(pool.map(lambda seed: scores(capped, seed), range(6))) == expected
        assert capped.peak_mebibytes() < LIMIT


def test_a_failed_read_fails_its_request_alone(large, tmp_path, monkeypatch):
    """The disk fails for as long as a marker exists."""
    marker, source = tmp_path / "broken", tmp_path / "disk.c"
    source.write_text(f"""
        #include <errno.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        ssize_t pread(int file, void* bytes, size_t count, off_t offset) {{
          if (count < 65536 || access("{marker}", F_OK) != 0) return syscall(SYS_pread64, file, bytes, count, offset);
          errno = EIO;
          return -1;
        }}""")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", tmp_path / "disk.so", source], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "disk.so"))
    with Server(large, *FLAGS, "--memory", f"{LIMIT}M", "--cache-ram", 0) as server:
        expected = scores(server, 1)
        marker.touch()
        refusal = server.refusal("/v1/completions", {"prompt": list(range(1, 200)), "max_tokens": 1}, 500)
        assert "model.safetensors cannot be read: Input/output error" in refusal["message"]
        marker.unlink()
        assert scores(server, 1) == expected


def test_a_limit_that_cannot_be_kept_or_read_is_refused(large):
    assert_fails(weir("run", "-m", large, "-p", "Hi", "--memory", "0.02GiB"), "can be used", "raise --memory")
    for size in ("12", "G", "-1G", "12GX"):
        assert_fails(weir("run", "-m", large, "-p", "Hi", f"--memory={size}"), "--memory must be a size such as 12G")
