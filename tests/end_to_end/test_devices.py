"""Choosing a device, and surviving its faults. The GPU is lavapipe, behind tests/compute/vulkan/pretend_gpu.cpp."""

import glob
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
    return tmp_path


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


def test_auto_takes_a_gpu_and_keeps_its_pipelines(model, gpu, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(gpu))
    assert " on vulkan:0 (" in answer(model)
    assert len(list(gpu.glob("weir/*.pipelines"))) == 1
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
    assert_fails(run(model, "-ngl", "most"), "all or auto")
    assert_fails(run(model, "-ngl", 5, "--device", "cpu"), "-ngl asks for a GPU")


def test_a_faulty_driver_is_named(model, gpu, monkeypatch):
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", FAULTY_WIDTH)
    monkeypatch.setenv("MESA_SHADER_CACHE_DISABLE", "true")  # it would hold shaders of another width
    assert_fails(run(model, "--device", "vulkan"), "llvmpipe", "claims 32 lanes, and sums 16")
    assert re.search(r"not using vulkan:0 \(llvmpipe.*self-test.*\nloaded .* on CPU", answer(model, "-ngl", 999))


def test_the_check_reports_a_device_that_fails(gpu):
    (gpu / "lost").touch()
    done = weir("devices", "--check")
    assert done.returncode == 1
    assert re.search("FAILED .* the GPU was lost", done.stdout)


def test_what_does_not_fit_stays_on_the_cpu(model, gpu):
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
    with Server(model) as server:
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
    with Server(model, "-c", 4096) as server:
        before = scores(server)
        (gpu / "full").touch()
        long = {"prompt": PROMPT * 50, "max_tokens": 1}
        assert server.refusal("/v1/completions", long, 503)["code"] == "out_of_memory"
        assert server.request("/health")[0] == 200
        assert scores(server) == before
        (gpu / "full").unlink()
        server.post("/v1/completions", long)
