"""The environment variables of llama-server and vLLM."""

from contextlib import closing

import pytest

from harness import Server, assert_fails, weir


def admitted(server, *keys):
    return [key for key in keys if server.request("/v1/models", None, {"X-Api-Key": key})[0] == 200]


@pytest.mark.parametrize(
    ("variable", "flags", "keys"),
    [
        ("LLAMA_API_KEY", [], ["one", "two"]),
        ("LLAMA_API_KEY", ["--api-key", "flag"], ["one", "two", "flag"]),
        ("VLLM_API_KEY", [], ["one,two"]),
        ("VLLM_API_KEY", ["--api-key", "flag"], ["flag"]),
    ],
)
def test_a_key_in_the_environment_closes_the_server(model, monkeypatch, variable, flags, keys):
    monkeypatch.setenv(variable, "one,two")
    with Server(model, *flags) as server:
        assert server.request("/v1/models")[0] == 401
        assert admitted(server, "one", "two", "one,two", "flag") == keys
        assert "one,two" not in server.log


def test_a_key_file_in_the_environment_closes_the_server(model, monkeypatch, tmp_path):
    monkeypatch.setenv("LLAMA_ARG_API_KEY_FILE", str(tmp_path / "keys"))
    assert_fails(weir("serve", "-m", model, "--port", 0), tmp_path / "keys")
    (tmp_path / "keys").write_text("filed\n")
    with Server(model) as server:
        assert admitted(server, "", "filed") == ["filed"]


@pytest.mark.parametrize(("variable", "key"), [("LLAMA_API_KEY", ","), ("LLAMA_API_KEY", " "), ("VLLM_API_KEY", "a b")])
def test_a_key_that_no_client_could_send_does_not_leave_the_server_open(model, monkeypatch, variable, key):
    monkeypatch.setenv(variable, key)
    assert_fails(weir("serve", "-m", model, "--port", 0), "key")


def set_variables(monkeypatch, **values):
    for name, value in values.items():
        monkeypatch.setenv(f"LLAMA_ARG_{name}", str(value))


def test_variables_stand_for_flags_and_flags_replace_them(model, monkeypatch):
    set_variables(monkeypatch, MODEL="absent.gguf", CTX_SIZE="many", ALIAS="duck,drake", N_PREDICT=2, CONTEXT_SHIFT=1)
    set_variables(monkeypatch, ENDPOINT_METRICS="true", FLASH_ATTN=1, TOP_K="", EMBEDDINGS=0, NONSENSE=1)
    with Server(model, "--no-context-shift") as server:
        (listed,) = server.client.models.list().data
        assert (listed.id, listed.max_model_len, server.chat().usage.completion_tokens) == ("duck", 512, 2)
        assert "LLAMA_ARG_ALIAS" in server.log and "LLAMA_ARG_NONSENSE changes nothing" in server.log


def test_the_model_comes_from_a_variable_unless_it_is_named(monkeypatch):
    set_variables(monkeypatch, MODEL="variable.gguf")
    assert "variable.gguf" in weir("serve", "--port", 0).stderr.splitlines()[-1]
    assert_fails(weir("serve", "named.gguf", "--port", 0), "named.gguf")


@pytest.mark.parametrize(
    ("values", "flags", "status"),
    [
        ({"UI": "off"}, [], 404),
        ({"UI": 1}, [], 200),
        ({"UI": 1, "NO_UI": 0}, [], 404),
        ({"WEBUI": "false"}, ["--ui"], 200),
    ],
)
def test_a_pair_of_flags_has_two_variables(model, monkeypatch, values, flags, status):
    set_variables(monkeypatch, **values)
    with Server(model, *flags) as server, closing(server.send("/")) as sent:
        assert sent.getresponse().status == status


@pytest.mark.parametrize(
    ("name", "value"), [("CONTROL_VECTOR", "mood.gguf"), ("JINJA", 0), ("UI", "maybe"), ("THINK", "none")]
)
def test_a_refusal_names_the_variable(monkeypatch, name, value):
    set_variables(monkeypatch, **{name: value})
    assert_fails(weir("serve"), f"LLAMA_ARG_{name}: ")


def test_other_commands_read_no_variables(model, monkeypatch):
    set_variables(monkeypatch, CONTROL_VECTOR="mood.gguf")
    assert weir("run", "-m", model, "-p", "Hi").returncode == 0
