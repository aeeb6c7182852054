"""Choosing a device, and surviving its faults. The GPU is lavapipe, behind tests/compute/vulkan/pretend_gpu.cpp."""

import glob
import os
import re
from pathlib import Path

import numpy as np
import pytest

import tiny_model
from harness import BINARY, Server, assert_fails, weir

PROMPT = [tiny_model.ID[bytes([byte])] for byte in b"A duck walks into a bar, and asks for grapes."]
FAULTY_WIDTH = "1024"  # lavapipe then claims subgroups of 32, and sums 16 lanes


@pytest.fixture(autouse=True)
def lavapipe(monkeypatch):
    (driver,) = glob.glob("/usr/share/vulkan/icd.d/lvp_icd*.json")
    monkeypatch.setenv("VK_ICD_FILENAMES", driver)
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", "256")


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """The folder whose files make it fail."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path(BINARY).parent / "pretend_gpu"))
    monkeypatch.setenv("PRETEND_GPU", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    # The shaders that lavapipe has compiled would move with that.
    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", str(Path(BINARY).resolve().parent / "pretend_gpu" / "shaders"))
    return tmp_path


@pytest.fixture
def fast_gpu(model, gpu):
    """One that a trial has found faster than the CPU, with one thread and with as many as a server takes."""
    weir("run", "-m", model, "--device", "vulkan", "-p", "Hi", "-n", 1)
    (pipelines,) = gpu.glob("weir/*.pipelines")
    for threads in range(1, len(os.sched_getaffinity(0)) + 1):
        (gpu / "weir" / f"{pipelines.stem}-{threads}.speed").write_text("weirspeed 1 5 2\n")
    return gpu


def run(model, *flags):
    return weir("run", "-m", model, "-t", 1, "-p", "Hi", *flags)


def answer(model, *flags):
    done = run(model, *flags)
    assert (done.returncode, done.stdout.split()[0]) == (0, "Hello,"), done
    return done.stderr


def scores(server, prompt=PROMPT):
    return server.complete(prompt, max_tokens=0, echo=True, logprobs=0).choices[0].logprobs.token_logprobs[1:]


def test_auto_never_takes_a_software_device(model):
    assert " on CPU (" in answer(model)
    assert "no layer runs on a GPU: Vulkan finds only software" in answer(model, "-ngl", 999)
    assert " on vulkan:0 (llvmpipe" in answer(model, "--device", "vulkan")
    assert re.search(r"^cpu .*\nvulkan:0 +llvmpipe.*software.*\n.*subgroups of 8", weir("devices").stdout)


@pytest.mark.unsanitized
def test_auto_times_a_gpu_once_and_takes_it_only_if_it_is_faster(model, gpu):
    assert re.search("not using vulkan:0 .* times the CPU's speed\nloaded .* on CPU", answer(model))
    (speed,) = gpu.glob("weir/*-1.speed")
    for prefill, decode, device in ((3, 0.95, "vulkan:0"), (3, 0.8, "CPU"), (0.8, 3, "CPU"), (1, 0.95, "CPU")):
        speed.write_text(f"weirspeed 1 {prefill} {decode}\n")
        assert f" on {device} (" in answer(model)
    assert " on vulkan:0 (" in answer(model, "-ngl", 999)


def test_flags_keep_a_model_off_a_fast_gpu(model, fast_gpu):
    assert " on vulkan:0 (" in answer(model)
    for flags in (("--device", "cpu"), ("-dev", "none"), ("-ngl", 0)):
        assert " on CPU (" in answer(model, *flags)


def test_it_runs_without_a_loader_or_a_driver(model, tmp_path, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", str(tmp_path / "none.json"))
    assert "none: no Vulkan driver is installed" in weir("devices").stdout
    for name in ("libvulkan.so", "libvulkan.so.1"):
        (tmp_path / name).touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert " on CPU (" in answer(model)
    assert_fails(run(model, "--device", "vulkan"), "libvulkan.so.1, is not installed")


def test_bad_choices_are_refused(model):
    assert_fails(run(model, "--device", "cuda"), "auto, cpu, vulkan or vulkan:N")
    assert_fails(run(model, "--device", "vulkan:"), "vulkan:N")
    assert_fails(run(model, "--device", "Vulkan7"), "no vulkan:7 among 1")
    assert_fails(run(model, "--device", "vulkan:0,"), "vulkan:N")
    assert_fails(run(model, "--device", "vulkan:0,3"), "no vulkan:3 among 1")
    assert_fails(run(model, "-ts", "1,-1"), "--tensor-split must be")
    assert_fails(run(model, "--device", "vulkan:0,0", "-ts", "1,1,1"), "3 shares", "2 GPUs")
    assert_fails(run(model, "-ngl", "most"), "all or auto")
    assert_fails(run(model, "-ngl", 5, "--device", "cpu"), "-ngl asks for a GPU")


def test_a_faulty_driver_is_named(model, gpu, monkeypatch):
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", FAULTY_WIDTH)
    monkeypatch.setenv("MESA_SHADER_CACHE_DISABLE", "true")  # it would hold shaders of another width
    assert_fails(run(model, "--device", "vulkan"), "llvmpipe", "not 32 consecutive threads")
    assert re.search(r"not using vulkan:0 \(llvmpipe.*self-test.*\nloaded .* on CPU", answer(model, "-ngl", 999))


def test_the_check_reports_a_device_that_fails(gpu):
    (gpu / "lost").touch()
    done = weir("devices", "--check")
    assert done.returncode == 1
    assert re.search("FAILED .* the GPU was lost", done.stdout)


def test_what_does_not_fit_stays_on_the_cpu(model, fast_gpu):
    gpu = fast_gpu
    small = ("-c", 64, "-np", 1, "-ub", 8)

    def log_with(kibibytes, *flags):
        """Beside what the back end holds for itself. The output takes 135 KiB, and each layer 384 KiB."""
        (gpu / "memory").write_text(str((192 * 1024 + 160 + kibibytes) * 1024 * 10 // 9))
        return answer(model, *small, *flags)

    assert "the CPU multiplies" not in log_with(1000)
    assert "all matrices of the first 1 layer\n" in log_with(700)
    assert "all matrices of the first 2 layers\n" in log_with(300)
    assert "all matrices of the first 1 layer\n" in log_with(1000, "-ngl", 1)
    assert "all matrices of all layers\n" in log_with(50)
    assert_fails(run(model, *small, "-ngl", 999), "cannot run on vulkan:0", "lower -ngl")
    assert re.search("not using vulkan:0 .* needs .*\nloaded .* on CPU", log_with(-5000))


def test_gpus_share_the_layers_and_give_the_bits_of_one(model, gpu):
    (gpu / "twin").touch()
    with Server(model, "--device", "vulkan:0") as server:
        expected = scores(server)
    for flags in (("--device", "vulkan:0,1"), ("-dev", "Vulkan0,Vulkan1"), ("-ts", "1,1")):
        with Server(model, *flags) as server:
            assert re.search("vulkan:0 holds .* from layer 0 on\n.*vulkan:1 holds .* from layer 1 on", server.log)
            assert scores(server) == expected
    assert " on vulkan:1 (" in answer(model, "-ts", "0,1")
    assert "--tensor-split changes nothing: it has 3 shares, for 2 GPUs" in answer(model, "-ts", "1,1,1", "-ngl", 9)


def test_auto_adds_a_gpu_only_when_one_is_too_small(model, fast_gpu):
    (fast_gpu / "twin").touch()
    small = ("-c", 64, "-np", 1, "-ub", 8)
    assert "vulkan:1" not in answer(model, *small)
    (fast_gpu / "memory").write_text(str((192 * 1024 + 160 + 830) * 1024 * 10 // 9))
    log = answer(model, *small)
    assert "vulkan:1 holds" in log and "the CPU multiplies" not in log


def test_weights_are_not_streamed_to_a_gpu_that_rounds_differently(model, gpu):
    flags = ("-ngl", 1, "--weights", "q8_0", "-ub", 16)
    assert "the GPU rounds differently" in answer(model, *flags)
    assert "rounds differently" not in answer(model, *flags, "--no-op-offload")


def test_the_benchmark_gives_shares_of_the_gpus_limits(model):
    done = weir("bench", "-m", model, "--device", "vulkan", "-p", 8, "-n", 2, "-r", 1, "-ub", 8)
    assert re.search(r"prefill .* of [\d.]+ G multiply-adds/s, \d+%\ndecode .* of [\d.]+ GB/s, \d+%", done.stdout)


def test_the_flags_of_the_report_work_as_typed(model, gpu):
    flags = "-c 16384 -ngl 999 -fa on --host 127.0.0.1 -ctk turbo3 -ctv turbo3"
    with Server(model, *flags.split()) as server:
        assert " on vulkan:0 (" in server.log
        assert server.chat().choices[0].message.content == tiny_model.ANSWER


def test_the_disk_cache_resumes_with_the_same_bits(model, tmp_path):
    def complete():
        with Server(model, "--device", "vulkan", "--cache-dir", tmp_path) as server:
            reply = server.complete(PROMPT, max_tokens=3, logprobs=2)
            return reply.usage.prompt_tokens_details.cached_tokens, reply.choices[0].logprobs

    cold, restored = complete(), complete()
    assert (cold[0], restored[0]) == (0, len(PROMPT) - 1)
    assert restored[1] == cold[1]


def test_a_lost_device_fails_the_request_and_the_server_recovers(model, gpu):
    with Server(model, "--device", "vulkan") as server:
        before = scores(server)
        expected = tiny_model.reference_logprobs(PROMPT)[np.arange(len(PROMPT) - 1), PROMPT[1:]]
        np.testing.assert_allclose(before, expected, atol=0.01)

        (gpu / "lost").touch()
        error = server.refusal("/v1/completions", {"prompt": PROMPT}, 503)
        assert error["code"] == "device_lost"
        assert "llvmpipe" in error["message"]
        assert "being reloaded" in server.refusal("/health", None, 503)["message"]
        assert server.refusal("/v1/completions", {"prompt": PROMPT}, 503)["code"] == "unavailable"
        server.wait_for_log("could not reload the model")

        (gpu / "lost").unlink()
        server.wait_for_log("the model is reloaded")
        assert server.request("/health")[0] == 200
        assert scores(server) == before


def test_running_out_of_memory_fails_only_that_request(model, gpu):
    with Server(model, "-c", 4096, "--device", "vulkan") as server:
        before = scores(server)
        (gpu / "full").touch()
        long = {"prompt": PROMPT * 50, "max_tokens": 1}
        assert server.refusal("/v1/completions", long, 503)["code"] == "out_of_memory"
        assert server.request("/health")[0] == 200
        assert scores(server) == before
        (gpu / "full").unlink()
        server.post("/v1/completions", long)
