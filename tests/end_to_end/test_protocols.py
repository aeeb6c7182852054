"""What clients need of every chat protocol: the context's limits, keep-alives, cancellation and cached tokens."""

import re
import signal
from contextlib import closing
from itertools import islice

import pytest

from harness import Server, events_of, typed_events_of
from tiny_model import TRAINED_CONTEXT

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"

every_protocol = pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])


def request_for(path, text, limit=100, **fields):
    if path == RESPONSES:
        return {"input": text, "max_output_tokens": limit} | fields
    return {"messages": [{"role": "user", "content": text}], "max_tokens": limit} | fields


def tokens_of(path, reply):
    """In the prompt, cached, and generated."""
    usage = reply["usage"]
    if path == CHAT:
        return usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"], usage["completion_tokens"]
    if path == RESPONSES:
        return usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"], usage["output_tokens"]
    cached = usage["cache_read_input_tokens"]
    return usage["input_tokens"] + cached, cached, usage["output_tokens"]


def open_stream(server, path, text):
    connection = server.send(path, request_for(path, text, stream=True))
    return connection, (events_of if path == CHAT else typed_events_of)(connection.getresponse())


@pytest.fixture
def slow_server(model):
    """A prompt that fills its context takes minutes."""
    with Server(model, "-c", TRAINED_CONTEXT, "-ub", 32, "--ping-interval", 0.01) as running:
        yield running


@every_protocol
@pytest.mark.parametrize("stream", [False, True])
def test_prompt_past_the_context_is_refused_with_both_counts(server, path, stream):
    length = server.count([{"role": "user", "content": "a" * 600}])
    status, reply = server.request(path, request_for(path, "a" * 600, stream=stream))
    assert (status, re.findall(r"\d+", reply["error"]["message"])) == (400, [str(length), "512"])
    if path == MESSAGES:
        assert reply["error"]["message"] == f"prompt is too long: {length} tokens > 512 maximum"
    else:
        assert reply["error"]["code"] == "context_length_exceeded"


@every_protocol
def test_limit_past_the_context_is_clamped(server, path):
    reply = server.post(path, request_for(path, "a" * 450, 64000, ignore_eos=True))
    prompt, _, generated = tokens_of(path, reply)
    assert prompt + generated == 512
    if path == MESSAGES:
        assert reply["stop_reason"] == "model_context_window_exceeded"


@every_protocol
def test_long_prefill_is_kept_alive_with_events_and_a_disconnect_ends_it(slow_server, path):
    connection, events = open_stream(slow_server, path, "a" * (TRAINED_CONTEXT - 200))
    with closing(connection):
        _, *pings = islice(events, 5)
    if path == CHAT:
        assert [ping["choices"][0]["delta"] for ping in pings] == [{}] * 4
    else:
        assert [ping["type"] for ping in pings] == ["ping" if path == MESSAGES else "response.in_progress"] * 4
    slow_server.wait_for_log("cancelled after 0 tokens")


@pytest.mark.parametrize("path", [RESPONSES, MESSAGES])
def test_stream_that_fails_ends_with_the_protocols_error(slow_server, path):
    connection, events = open_stream(slow_server, path, "a" * (TRAINED_CONTEXT - 200))
    with closing(connection):
        slow_server.process.send_signal(signal.SIGINT)
        *_, last = events
    assert slow_server.process.wait(60) == 0
    if path == MESSAGES:
        assert (last["type"], last["error"]["type"]) == ("error", "overloaded_error")
    else:
        assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", "server_error")


@every_protocol
def test_cached_tokens_are_reported(server, path):
    body = request_for(path, path * 15)
    server.post(path, body)
    reply = server.post(path, body)
    prompt, cached, _ = tokens_of(path, reply)
    assert prompt > cached == reply["timings"]["cache_n"] > prompt / 2


def test_retry_resumes_an_abandoned_prefill(slow_server):
    connection, _ = open_stream(slow_server, CHAT, "a" * 6000)
    with closing(connection):
        slow_server.chat()  # its steps also advance the long prompt
    slow_server.wait_for_log(r"cancelled after|: 6\d\d\d prompt tokens")
    assert slow_server.chat("a" * 6000).usage.prompt_tokens_details.cached_tokens >= 100
