from contextlib import closing

import anthropic
import openai
import pytest

from harness import Server, assert_fails, weir
from tiny_model import ANSWER

HI = {"model": "any", "max_tokens": 30, "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture(scope="module")
def keyed(model, tmp_path_factory):
    saved_on_windows = tmp_path_factory.mktemp("keys") / "keys.txt"
    saved_on_windows.write_bytes("\ufeffthird\r\n# no key\r\n\r\nfourth \r\n".encode())
    flags = "--api-key", "first,second", "--api-key-file", saved_on_windows, "--allow-origin", "https://Friend.example/"
    with Server(model, *flags) as server:
        yield server


def status_of(server, path="/v1/models", **headers):
    with closing(server.send(path, None, {name.replace("_", "-"): value for name, value in headers.items()})) as sent:
        return sent.getresponse().status


@pytest.mark.parametrize("key", ["first", "second", "third", "fourth"])
def test_official_clients_get_in_with_any_key(keyed, key):
    assert keyed.client.with_options(api_key=key).chat.completions.create(**HI).choices[0].message.content == ANSWER
    assert keyed.anthropic.with_options(api_key=key).messages.create(**HI).content[0].text == ANSWER


@pytest.mark.parametrize("key", ["firs", "firstt", "FIRST", "first,second", "# no key"])
def test_official_clients_recognise_a_wrong_key(keyed, key):
    with pytest.raises(openai.AuthenticationError):
        keyed.client.with_options(api_key=key).chat.completions.create(**HI)
    with pytest.raises(anthropic.AuthenticationError, match="authentication_error"):
        keyed.anthropic.with_options(api_key=key).messages.create(**HI)


def test_only_health_and_the_page_need_no_key(keyed):
    assert [status_of(keyed, path) for path in ("/health", "/", "/page/main.js")] == [200] * 3
    assert [status_of(keyed, path) for path in ("/metrics", "/v1/models/x", "/tokenize")] == [401] * 3
    assert [status_of(keyed, Authorization=value) for value in ("bearer first", "Bearer", "Digest first")] == [
        200,
        401,
        401,
    ]
    assert "first" not in keyed.log


def test_keys_and_origins_that_cannot_work_are_refused(tmp_path):
    (tmp_path / "empty").write_text("# none\n")
    assert_fails(weir("serve", "--api-key", ""), "key")
    assert_fails(weir("serve", "--api-key", "clé"), "ASCII")
    assert_fails(weir("serve", "--api-key-file", tmp_path / "empty"), "no API key")
    assert_fails(weir("serve", "--allow-origin", "friend.example"), "https://")


def test_listening_beyond_loopback_without_a_key_is_warned_of():
    def log(*flags):
        return weir("serve", "-m", "absent.gguf", "--port", 0, *flags).stderr

    assert "anyone who can reach" in log("--host", "0.0.0.0")
    assert "anyone" not in log("--host", "0.0.0.0", "--api-key", "first") + log()


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1", "http://localhost"])
def test_page_of_another_origin_is_refused(server, origin):
    status, reply = server.request("/v1/chat/completions", HI, {"Origin": origin, "Content-Type": "text/plain"})
    assert (status, reply["error"]["code"]) == (403, "origin_not_allowed")
    assert status_of(server, Origin=server.url) == 200


def test_allowed_origin_passes_its_preflight_and_reads_errors_too(keyed):
    friend = {"Origin": "https://friend.example"}
    with closing(keyed.send("/v1/models", None, friend)) as connection:
        refused = connection.getresponse()
        refused.read()
        connection.request("OPTIONS", "/v1/messages", None, friend | {"Access-Control-Request-Headers": "x-api-key"})
        asked = connection.getresponse()
    assert (refused.status, refused.headers["Access-Control-Allow-Origin"]) == (401, friend["Origin"])
    assert (asked.status, asked.headers["Access-Control-Allow-Headers"]) == (200, "x-api-key")
    assert status_of(keyed, Origin="https://friend.example.other.example", X_Api_Key="first") == 403


@pytest.mark.parametrize(
    "host", ["localhost:1", "[::1]:80", "192.168.1.5", "gpu-box", "box.local", "host.docker.internal"]
)
def test_private_names_are_answered(server, host):
    assert status_of(server, Host=host) == 200


@pytest.mark.parametrize("host", ["other.example:8080", "127.0.0.1.other.example", "localhost.other.example"])
def test_public_name_that_points_here_is_refused(server, host):
    assert status_of(server, Host=host, Origin=f"http://{host}") == 403


def test_public_name_needs_a_key_or_a_flag(model, keyed):
    assert status_of(keyed, Host="llm.example", X_Api_Key="first") == 200
    with Server(model, "--allow-host", "LLM.example") as server:
        assert [status_of(server, Host=host) for host in ("llm.example:443", "other.example")] == [200, 403]
