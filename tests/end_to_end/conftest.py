import os

import pytest

import agent_scripts
import scripted_model
import tiny_model
from harness import Server


def pytest_configure(config):
    # The official client says this of the whole Completions API.
    config.addinivalue_line("filterwarnings", "ignore:deprecated:DeprecationWarning")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test sees the user's cache, token, proxy or GPU, or reaches the real hub."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("HF_", "HUGGING", "OPENAI_", "ANTHROPIC_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("VK_ICD_FILENAMES", os.devnull)
        yield


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return tiny_model.write_gguf(tmp_path_factory.mktemp("model") / "tiny.gguf")


@pytest.fixture(scope="session")
def snapshot(tmp_path_factory):
    return tiny_model.write_snapshot(tmp_path_factory.mktemp("snapshot"))


@pytest.fixture(scope="session")
def server(model):
    with Server(model) as running:
        yield running


@pytest.fixture(scope="session")
def gemma_server(tmp_path_factory):
    path = tmp_path_factory.mktemp("gemma") / "gemma.gguf"
    with Server(tiny_model.write_gguf(path, tiny_model.add_gemma_vocabulary, tiny_model.GEMMA_TEMPLATE)) as running:
        yield running


@pytest.fixture(scope="session")
def agent_model(tmp_path_factory):
    return scripted_model.write_gguf(tmp_path_factory.mktemp("agent") / "agent.gguf", agent_scripts.SCRIPTS)


@pytest.fixture(scope="session")
def agent(agent_model):
    with Server(agent_model, "-c", agent_scripts.CONTEXT) as running:
        yield running
