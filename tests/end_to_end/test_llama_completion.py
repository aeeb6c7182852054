"""llama.cpp's /completion."""

import pytest

from harness import events_of
from tiny_model import ANSWER, ANSWER_PIECES, END, ID

PATH = "/completion"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "content", "ending"),
    [
        ({}, ANSWER, ("eos", "", len(ANSWER_PIECES) + 1)),
        ({"n_predict": 2}, "Hello, dear", ("limit", "", 2)),
        ({"stop": ["r d"]}, "Hello, dea", ("word", "r d", 3)),
        ({"n_predict": 2, "logit_bias": [[97, 100]]}, "aa", ("limit", "", 2)),
    ],
)
def test_reply(server, stream, fields, content, ending):
    body = {"prompt": "ab\n\n", "stream": stream, "cache_prompt": True} | fields
    *chunks, last = events_of(server.send(PATH, body).getresponse()) if stream else [server.post(PATH, body)]
    assert "".join(chunk["content"] for chunk in [*chunks, last]) == content
    assert (last["stop_type"], last["stopping_word"], last["tokens_predicted"]) == ending
    assert last["tokens_evaluated"] == last["timings"]["prompt_n"] + last["timings"]["cache_n"] == 3
    assert [chunk["stop"] for chunk in [*chunks, last]] == [False] * len(chunks) + [True]


def test_tokens_in_and_out(server):
    reply = server.post(PATH, {"prompt": [ID[b"\n\n"]], "return_tokens": True})
    assert reply["tokens"] == [*(ID[piece] for piece in ANSWER_PIECES), END]


@pytest.mark.parametrize("fields", [{"prompt": None}, {"grammar": "root ::= 'a'"}, {"n_probs": 2}, {"n": 2}])
def test_bad_or_unsupported_field_is_named(server, fields):
    assert [server.refusal(PATH, {"prompt": "a"} | fields)["param"]] == list(fields)
