"""The fixtures that tests/deployment has too."""

import os

import pytest

import tiny_model

SETTINGS = ("HF_", "HUGGING", "OPENAI_", "ANTHROPIC_", "LLAMA_", "OLLAMA_", "VLLM_")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test sees the user's cache, token, proxy or GPU, or reaches the real hub."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(SETTINGS) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("OLLAMA_MODELS", str(tmp_path_factory.mktemp("ollama")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("VK_ICD_FILENAMES", os.devnull)
        yield


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return tiny_model.write_gguf(tmp_path_factory.mktemp("model") / "tiny.gguf")
