import os

import pytest

import tiny_model


@pytest.fixture(scope="session", autouse=True)
def isolated_environment():
    """No test uses the user's proxy or GPU, or reaches the hub."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("VK_ICD_FILENAMES", os.devnull)
        yield


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return tiny_model.write_gguf(tmp_path_factory.mktemp("model") / "tiny.gguf")
