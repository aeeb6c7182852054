import http.client
import json
import resource
import select
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from openai.types import Model

from harness import PATIENCE, Server, assert_fails, events_of, eventually, weir
from tiny_model import ANSWER, TRAINED_CONTEXT

PATH = "/v1/completions"
ENDLESS = {"prompt": "a", "max_tokens": -1, "logit_bias": {"97": 100}}
LONG_NAME = "a" * 100_000
HEALTH = b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n"


@pytest.fixture
def narrow_server(model):
    """Runs one request at a time, with room for one that takes far longer than any test."""
    with Server(model, "-np", 1, "-c", TRAINED_CONTEXT, "--ping-interval", 0.02) as running:
        yield running


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


def read_to_end(connection):
    with connection.makefile("rb") as file:
        return file.read()


def open_stream(server, body):
    connection = server.send(PATH, body | {"stream": True})
    return connection, events_of(connection.getresponse())


def start_endless_stream(server):
    connection, events = open_stream(server, ENDLESS)
    next(event for event in events if event["choices"][0]["text"])
    return connection, events


def test_health_and_models(server):
    assert server.request("/health?probe=1") == (200, {"status": "ok"})
    (listed,) = server.client.models.list().data
    assert (listed.id, listed.max_model_len, listed.meta["n_ctx_train"]) == ("tiny.gguf", 512, TRAINED_CONTEXT)
    assert Model.model_validate(server.request("/v1/models/tiny.gguf")[1], strict=True) == listed


def test_routes_of_llama_server_without_a_version(server):
    client = server.client.with_options(base_url=server.url)
    assert [model.id for model in client.models.list()] == [model.id for model in server.client.models.list()]
    asked = [{"role": "user", "content": "Hi"}]
    assert client.chat.completions.create(model="any", messages=asked).choices[0].message.content == ANSWER
    assert client.responses.create(model="any", input="Hi").output_text == ANSWER
    assert server.post("/completions", {"prompt": "a", "n_predict": 1})["tokens_predicted"] == 1


def test_without_a_size_the_context_is_the_largest_that_fits_and_is_printed(model):
    with Server(model, "-c", 0) as server:
        assert server.client.models.list().data[0].max_model_len == TRAINED_CONTEXT
        assert str(TRAINED_CONTEXT) in server.log


def test_wrong_route_and_method(server):
    assert "/v1/nothing" in server.refusal("/v1/nothing", {}, 404)["message"]
    response = server.send(PATH).getresponse()
    assert (response.status, response.headers["Allow"]) == (405, "POST")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"prompt":', "not valid JSON"),
        (b'{"prompt":"a"} x', "not valid JSON"),
        (b'{"prompt":"' + b"a" * 100_000 + b'\xff"}', "UTF-8"),
        (b'{"prompt":"\\ud83e"}', "surrogate"),
        (b'{"max_tokens":1e999}', "overflow"),
        (b"[]", "object"),
        (b'{"x":' + b"[" * 128 + b"]" * 128 + b"}", "128"),
        (b"[" * 200_000, "128"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_json(server, body, cause):
    message = server.refusal(PATH, body)["message"]
    assert cause in message
    assert len(message) < 300


def test_unusual_but_valid_json(server):
    many_keys = json.dumps({str(key): 0 for key in range(100_000)}).encode()
    deepest = b"[" * 127 + b"]" * 127
    body = b'\xef\xbb\xbf{"prompt":"a","wide":%s,"deep":%s,"prompt":"b"}' % (many_keys, deepest)
    assert server.post("/tokenize", body)["tokens"] == [98]


def test_client_text_is_logged_only_on_request_and_cannot_forge_a_line(model, server):
    body = {"prompt": "a", "logit_bias": {"1": "\nforged\x9b"}}
    assert "forged" in server.refusal("/completion", body)["message"]
    server.wait_for_log(r'"/completion": status 400, invalid_value')
    assert "forged" not in server.log
    with Server(model, "--verbose") as verbose:
        verbose.refusal(PATH, body)
        assert "\x9b" not in verbose.wait_for_log(r"status 400.*forged.*\n")[0]


def test_one_connection_carries_streams_errors_and_pipelined_requests(server):
    connection = server.send(PATH, {"prompt": "\n\n", "stream": True})
    first = connection.sock
    assert list(events_of(connection.getresponse()))[-1] == "[DONE]"
    for method, path, status in [("POST", PATH, 400), ("HEAD", "/health", 200), ("GET", "/health", 200)]:
        connection.request(method, path)
        response = connection.getresponse()
        response.read()
        assert (response.status, connection.sock) == (status, first)
    first.sendall(HEALTH * 2 + b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n")
    assert read_to_end(first).count(b'{"status":"ok"}') == 3


def test_expect_continue_and_a_chunked_body(server):
    with server.socket() as connection:
        connection.sendall(b"POST /tokenize HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b'a\r\n{"prompt":\r\n4\r\n"a"}\r\n0\r\n\r\n')
        assert read_response(connection)[1]["tokens"] == [97]


def test_old_protocol_gets_a_stream_without_chunks(server):
    body = b'{"prompt":"a","stream":true}'
    with server.socket() as connection:
        connection.sendall(b"POST /v1/completions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        events = read_to_end(connection).partition(b"\r\n\r\n")[2]
    assert events.startswith(b"data: {")
    assert events.endswith(b"data: [DONE]\n\n")


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"POST /tokenize HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 268435457\r\n\r\n", 413),
        (b"POST /tokenize HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n10000001\r\n", 413),
        (b"POST /tokenize HTTP/1.1\r\nContent-Length: 268435457\r\n\r\n" + b" " * 8_000_000, 413),
        (b"GET /health HTTP/1.1\r\nCookie: " + b"a" * 40_000 + b"\r\n\r\n", 431),
        (b"POST /tokenize HTTP/1.1\r\nContent-Length: many\r\n\r\n", 400),
        (b"\x16\x03\x01 is how TLS starts\r\n\r\n", 400),
    ],
    ids=["announced", "chunked", "being sent", "header", "length", "not HTTP"],
)
def test_unreadable_request_gets_an_error(server, sent, status):
    with server.socket() as connection:
        connection.sendall(sent)
        found, reply = read_response(connection)
    assert (found, reply["error"]["type"]) == (status, "invalid_request_error")


@pytest.mark.parametrize("sent", [b"", b"GET /hea", b"POST /tokenize HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"])
def test_stalled_client_is_dropped(model, sent):
    with Server(model, "-to", 0.3) as server, server.socket() as connection:
        connection.sendall(sent)
        assert read_to_end(connection)[:12] == (b"HTTP/1.1 408" if sent else b"")


@pytest.mark.parametrize("start", [b"Slow: a", b"Content-Length: 500\r\n\r\n"], ids=["header", "body"])
def test_request_cannot_trickle_in_for_ever(model, start):
    with Server(model, "-to", 0.5) as server, server.socket() as connection:
        connection.sendall(b"POST /tokenize HTTP/1.1\r\n" + start)
        for _ in range(400):
            if select.select([connection], [], [], 0.05)[0]:
                break
            connection.sendall(b" ")
        else:
            pytest.fail("the server went on reading")
        assert read_response(connection)[0] == 408


@pytest.mark.parametrize("earlier", [b"", HEALTH], ids=["first", "second"])
def test_header_wins_no_time_by_arriving_as_fast_as_a_body_must(model, earlier):
    with Server(model, "-to", 0.5) as server, server.socket() as connection:
        if earlier:
            connection.sendall(earlier)
            assert read_response(connection)[0] == 200
        connection.sendall(b"GET /health HTTP/1.1\r\nSlow: ")
        # With no deadline for the whole header, this goes on until the header is too long, which is a 431.
        while not select.select([connection], [], [], 0.05)[0]:
            connection.sendall(b"a" * 200)
        assert read_response(connection)[0] == 408


@pytest.mark.parametrize(
    "sent",
    [b"", HEALTH, b"GET /hea", b"POST /tokenize HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"],
    ids=["silent", "kept alive", "in its header", "in its body"],
)
def test_idle_connections_make_way_and_busy_ones_stay(model, sent):
    with Server(model, "-np", 1, "-c", TRAINED_CONTEXT, "-to", 9999) as server, ExitStack() as stack:
        endless, _ = start_endless_stream(server)
        queued, events = open_stream(server, {"prompt": "\n\n"})
        stack.enter_context(closing(queued))
        for _ in range(520):
            stack.enter_context(server.socket()).sendall(sent)
        assert server.request("/health")[0] == 200
        endless.close()
        assert "".join(event["choices"][0]["text"] for event in events if event != "[DONE]") == ANSWER


@pytest.mark.unsanitized
def test_idle_connections_make_way_when_descriptors_run_out(model):
    with Server(model, "-to", 9999) as server, ExitStack() as stack:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (40, 40))
        for _ in range(45):
            stack.enter_context(server.socket())
        assert server.request("/health")[0] == 200


def test_crowd(server):
    def ask(index):
        chunks = server.chat("?" * index, stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    with ThreadPoolExecutor(80) as pool:
        assert list(pool.map(ask, range(160))) == [ANSWER] * 160


def test_full_queue_is_refused_and_leaves_nothing_behind(model):
    batch = ENDLESS | {"prompt": ["a"] * 1000}
    with Server(model, "-np", 64, "-c", TRAINED_CONTEXT) as server:
        with ExitStack() as stack:
            # Each has two prompts in the queue for every place.
            for _ in range(9):
                stack.enter_context(closing(open_stream(server, batch)[0]))
            assert server.refusal(PATH, batch, 429)["code"] == "queue_full"
        eventually(lambda: server.request(PATH, {"prompt": "a", "max_tokens": 0})[0] == 200)
        assert server.complete("\n\n").choices[0].text == ANSWER


def test_waiting_stream_is_kept_alive_and_runs_when_the_other_client_leaves(narrow_server):
    endless, _ = start_endless_stream(narrow_server)
    connection, events = open_stream(narrow_server, {"prompt": "\n\n"})
    with closing(connection):
        assert [next(events)["choices"][0]["text"] for _ in range(3)] == [""] * 3
        endless.close()
        assert "".join(event["choices"][0]["text"] for event in events if event != "[DONE]") == ANSWER


@pytest.mark.parametrize("stream", [False, True])
def test_disconnect_cancels_a_queued_request(narrow_server, stream):
    endless, _ = start_endless_stream(narrow_server)
    with closing(endless):
        narrow_server.send(PATH, ENDLESS | {"stream": stream}).close()
        narrow_server.wait_for_log("cancelled after 0 tokens")


def test_disconnect_cancels_a_running_request_that_is_not_streamed(narrow_server):
    endless = narrow_server.send(PATH, ENDLESS)
    while True:  # until a probe has to wait for it
        probe, events = open_stream(narrow_server, {"prompt": "\n\n", "max_tokens": 1})
        with closing(probe):
            if all(next(events)["choices"][0]["text"] == "" for _ in range(10)):
                break
    endless.close()
    assert narrow_server.complete("\n\n").choices[0].text == ANSWER


def request_without_reading(server, tokens):
    """The server's alias should be long: every chunk repeats it, which soon fills the socket's buffers."""
    body = json.dumps(ENDLESS | {"max_tokens": tokens, "stream": True}).encode()
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", server.port))
    connection.sendall(b"POST /v1/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
    assert connection.recv(12) == b"HTTP/1.1 200"
    return connection


def test_client_that_does_not_read_holds_up_neither_the_engine_nor_the_exit(model):
    with ExitStack() as outliving, Server(model, "-np", 1, "-a", LONG_NAME) as server:
        outliving.enter_context(request_without_reading(server, 200))
        assert server.complete("\n\n").choices[0].text == ANSWER


def test_client_that_never_reads_is_dropped(model):
    with (
        Server(model, "-c", TRAINED_CONTEXT, "-to", 0.5, "-a", LONG_NAME) as server,
        request_without_reading(server, -1),
    ):
        server.wait_for_log("cancelled after")


def test_interrupt_ends_open_requests_with_an_error_and_exits_cleanly(narrow_server):
    connection, events = start_endless_stream(narrow_server)
    with closing(connection), narrow_server.socket():
        narrow_server.process.send_signal(signal.SIGINT)
        assert list(events)[-1]["error"]["code"] == "cancelled"
        assert narrow_server.process.wait(PATIENCE) == 0


def test_terminate_refuses_new_requests_and_lets_the_others_finish(narrow_server):
    endless, _ = start_endless_stream(narrow_server)
    connection, events = open_stream(narrow_server, {"prompt": "\n\n"})
    with closing(connection), narrow_server.socket():
        narrow_server.process.terminate()
        narrow_server.wait_for_log("waiting for 2 replies")
        assert "stopping" in narrow_server.refusal("/health", None, 503)["message"]
        assert narrow_server.refusal(PATH, {"prompt": "a"}, 503)["code"] == "unavailable"
        endless.close()
        assert "".join(event["choices"][0]["text"] for event in events if event != "[DONE]") == ANSWER
        assert narrow_server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("again", [False, True])
def test_terminate_gives_up_at_its_timeout_or_a_second_signal(model, again):
    with Server(model, "-c", TRAINED_CONTEXT, "--shutdown-timeout", 9999 if again else 0.1) as server:
        connection, events = start_endless_stream(server)
        with closing(connection):
            server.process.terminate()
            server.wait_for_log("waiting for 1 replies")
            if again:
                server.process.terminate()
            assert list(events)[-1]["error"]["code"] == "cancelled"
            assert server.process.wait(PATIENCE) == 0


def test_port_in_use_is_reported_before_the_model_is_looked_for(server):
    assert_fails(weir("serve", "-m", "absent.gguf", "--port", server.port), server.port, "in use")
