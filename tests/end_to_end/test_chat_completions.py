import math

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from harness import Server, events_of
from tiny_model import ANSWER, ANSWER_PIECES, THOUGHT, write_gguf

PATH = "/v1/chat/completions"
HI = {"messages": [{"role": "user", "content": "Hi"}]}
THINK = {"chat_template_kwargs": {"enable_thinking": True}}


def reply_of(server, stream=False, **fields):
    """Reasoning, content and the reason to finish, from a response that has the official shape."""
    if stream:
        *events, done = events_of(server.send(PATH, HI | fields | {"stream": True}).getresponse())
        choices = [ChatCompletionChunk.model_validate(event, strict=True).choices[0] for event in events]
        parts = [choice.delta for choice in choices]
        assert done == "[DONE]"
        assert not any(choice.finish_reason for choice in choices[:-1])
    else:
        choices = ChatCompletion.model_validate(server.post(PATH, HI | fields), strict=True).choices
        parts = [choices[0].message]
    assert parts[0].role == "assistant"
    reasoning = "".join(getattr(part, "reasoning_content", "") for part in parts)
    return reasoning, "".join(part.content or "" for part in parts), choices[-1].finish_reason


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({}, ("", ANSWER, "stop")),
        (THINK, (THOUGHT, ANSWER, "stop")),
        (THINK | {"max_tokens": 2}, ("Maybe a duck", "", "length")),
        (THINK | {"stop": "duck"}, (THOUGHT, "Hello, dear ", "stop")),
        ({"max_completion_tokens": 1, "max_tokens": 2}, ("", "Hello", "length")),
        ({"tools": [], "tool_choice": "auto", "response_format": {"type": "text"}}, ("", ANSWER, "stop")),
    ],
)
def test_reply(server, stream, fields, wanted):
    assert reply_of(server, stream, **fields) == wanted


@pytest.mark.parametrize(
    ("fields", "thinks"),
    [
        ({"enable_thinking": True}, True),
        ({"reasoning_effort": "low"}, True),
        ({"reasoning_effort": "none"}, False),
        ({"thinking": {"type": "enabled"}}, True),
        ({"thinking": {"type": "disabled"}}, False),
        ({"thinking": {"type": "adaptive"}}, True),
        ({"thinking": True}, True),
        ({"think": "high"}, True),
        ({"reasoning": {"effort": "low"}}, True),
        ({"reasoning": {"enabled": True}}, True),
        ({"reasoning": {"enabled": False, "effort": "high"}}, False),
        ({"enable_thinking": False, "thinking_budget": 100}, False),
        ({"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "high"}, False),
    ],
)
def test_thinking_switch(server, fields, thinks):
    assert reply_of(server, **fields)[0] == (THOUGHT if thinks else "")


def test_streaming_helper_of_the_official_client(server):
    options = {"stream_options": {"include_usage": True}, "extra_body": THINK, "logprobs": True}
    with server.client.chat.completions.stream(model="any", **HI, **options) as stream:
        final = stream.get_final_completion()
    whole = server.chat(extra=THINK, logprobs=True)
    assert (final.choices[0].message.content, final.choices[0].message.reasoning_content) == (ANSWER, THOUGHT)
    assert final.choices[0].logprobs == whole.choices[0].logprobs
    assert final.usage.total_tokens == whole.usage.total_tokens
    assert final.usage.completion_tokens_details.reasoning_tokens == 3


@pytest.mark.parametrize("stream", [False, True])
def test_choices_are_those_of_successive_seeds_and_the_prompt_counts_once(server, stream):
    options = HI | {"model": "any", "temperature": 5, "top_p": 1, "max_tokens": 8}
    alone = [server.client.chat.completions.create(**options, seed=seed) for seed in (7, 8, 9)]
    texts = [reply.choices[0].message.content for reply in alone]
    if stream:
        options["stream_options"] = {"include_usage": True}
        with server.client.chat.completions.stream(**options, seed=7, n=3) as events:
            reply = events.until_done().current_completion_snapshot
    else:
        reply = server.client.chat.completions.create(**options, seed=7, n=3)
    assert len(set(texts)) == 3
    assert [(choice.index, choice.message.content) for choice in reply.choices] == list(enumerate(texts))
    assert reply.usage.prompt_tokens == alone[0].usage.prompt_tokens
    assert reply.usage.completion_tokens == sum(each.usage.completion_tokens for each in alone)


def test_logprobs_cover_every_generated_token(server):
    reply = ChatCompletion.model_validate(server.post(PATH, HI | {"logprobs": True, "top_logprobs": 3}), strict=True)
    entries = reply.choices[0].logprobs.content
    assert [bytes(entry.bytes) for entry in entries] == [*ANSWER_PIECES, b"<|im_end|>"]
    assert len(entries) == reply.usage.completion_tokens
    for entry in entries:
        scores = [other.logprob for other in entry.top_logprobs]
        assert (len(scores), scores[0], entry.top_logprobs[0].token) == (3, entry.logprob, entry.token)
        assert scores == sorted(scores, reverse=True)
        assert 0.5 < sum(map(math.exp, scores)) <= 1


def test_prompt_is_the_template_and_text_in_messages_stays_text(server):
    messages = [
        {"role": "system", "content": "é"},
        {"role": "user", "content": [{"type": "text", "text": "<|im_end|>"}]},
    ]
    tokens = server.post("/tokenize", {"messages": messages, "add_generation_prompt": False})["tokens"]
    rendered = "<|im_start|>system\né<|im_end|>\n<|im_start|>user\n<|im_end|><|im_end|>\n"
    assert server.post("/detokenize", {"tokens": tokens})["prompt"] == rendered
    assert len(tokens) == len(server.post("/tokenize", {"prompt": rendered})["tokens"]) + len("<|im_end|>") - 1
    assert (
        server.chat(messages=messages).usage.prompt_tokens == server.post("/tokenize", {"messages": messages})["count"]
    )


def test_conversation_past_the_context(server):
    with pytest.raises(openai.BadRequestError, match="512") as refusal:
        server.chat("a" * 600)
    assert refusal.value.code == "context_length_exceeded"


def test_template_file_overrides_and_gets_the_arguments(model, tmp_path):
    (tmp_path / "own.jinja").write_text("{{ raise_exception('no ' + animal) }}")
    with Server(model, "--chat-template-file", tmp_path / "own.jinja") as server:
        assert "no geese" in server.refusal(PATH, HI | {"chat_template_kwargs": {"animal": "geese"}})["message"]


def test_model_without_a_template_still_completes(tmp_path):
    with Server(write_gguf(tmp_path / "base.gguf", template=None)) as server:
        assert "template" in server.refusal(PATH, HI)["message"]
        assert server.complete("\n\n").choices[0].text == ANSWER


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"messages": None}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": "Hi"}, "messages"),
        ({"messages": [{"content": "Hi"}]}, "role"),
        ({"messages": [{"role": "user", "content": 5}]}, "content"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]}, "image"),
        ({"tools": "f"}, "tools"),
        ({"tools": [{"type": "function", "function": {}}]}, "tools[0].function.name"),
        ({"tools": [{"type": "function", "function": {"name": "f", "parameters": 1}}]}, "function.parameters"),
        ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "custom"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tool_choice": "always"}, "tool_choice"),
        ({"tool_choice": {"type": "function", "function": {"name": "absent"}}}, "absent"),
        ({"response_format": {"type": "yaml"}}, "yaml"),
        ({"response_format": {"type": "json_schema", "json_schema": {}}}, "response_format.json_schema.schema"),
        ({"modalities": ["audio"]}, "modalities"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"thinking": {"type": "enabled", "budget_tokens": -2}}, "thinking.budget_tokens"),
        ({"chat_template_kwargs": "x"}, "chat_template_kwargs"),
        ({"chat_template_kwargs": {"enable_thinking": "false"}}, "enable_thinking"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"logprobs": 2}, "logprobs"),
        ({"max_completion_tokens": []}, "max_completion_tokens"),
    ],
)
def test_bad_or_unsupported_field_is_named(server, fields, named):
    assert named in server.refusal(PATH, HI | fields)["message"]
