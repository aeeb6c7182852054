"""A model with random weights samples at random under the mask, and jsonschema judges what the server returns."""

import json

import gguf
import jsonschema
import pytest

import tiny_model
from harness import Server

TURNS = (
    "{% for tool in tools or [] %}{{ tool.function.name }}{% endfor %}"
    "{% for m in messages %}OPEN{{ m.role }}\n{{ m.content }}CLOSE\n{% endfor %}OPENassistant\n"
)
DIALECTS = {
    "gemma": {
        "control": ["<|turn>", "<turn|>", "<|tool_response>"],
        "markers": ["<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", '<|"|>'],
        "words": ["},", "]}", '",', ",path:"],
        "thinking": "{{ '<|channel>thought\n' + ('' if enable_thinking else '<channel|>') }}",
    },
    "qwen": {
        "control": ["<|im_start|>", "<|im_end|>"],
        "markers": ["<think>", "</think>", "<tool_call>", "</tool_call>"],
        "words": ["},", "]}", '",', "\n</parameter>", ">\n<", "\n</function>"],
        "thinking": "{{ '<think>\n' + ('' if enable_thinking else '\n</think>\n\n') }}",
    },
}

SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "required": ["path", "edits", "size"],
    "properties": {
        "path": {"type": "string", "minLength": 1},
        "size": {"type": "integer", "minimum": -5, "exclusiveMaximum": 300},
        "share": {"type": "number", "exclusiveMinimum": 0, "maximum": 2.5},
        "dry": {"type": ["boolean", "null"]},
        "code": {"type": "string", "pattern": "^[A-Z]{2}-\\d+$"},
        "day": {"type": "string", "format": "date"},
        "note": {"anyOf": [{"type": "string", "maxLength": 4}, {"type": "null"}]},
        "mode": {"enum": ["007", "a,b}", 7, {"k": [True]}]},
        "flags": {"type": "object", "additionalProperties": {"type": "boolean"}},
        "edits": {"type": "array", "minItems": 1, "maxItems": 2, "items": {"$ref": "#/$defs/edit"}},
    },
    "$defs": {
        "edit": {
            "type": "object",
            "required": ["kind"],
            "properties": {"old": {"type": "string"}, "at": {"type": "number"}},
            "oneOf": [{"properties": {"kind": {"const": kind}}} for kind in ("cut", "add")],
        }
    },
}
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA, format_checker=jsonschema.FormatChecker(["date"]))
TOOLS = [{"type": "function", "function": {"name": name, "strict": True, "parameters": SCHEMA}} for name in ("a", "b")]


@pytest.fixture(scope="module", params=DIALECTS)
def walker(request, tmp_path_factory):
    """Returns the server, and a function that asks it for one random reply."""
    dialect = DIALECTS[request.param]
    kinds = {f"<0x{byte:02X}>": gguf.TokenType.BYTE for byte in range(256)}
    kinds |= dict.fromkeys(["<bos>", *dialect["control"]], gguf.TokenType.CONTROL)
    kinds |= dict.fromkeys(dialect["markers"], gguf.TokenType.USER_DEFINED)
    kinds |= dict.fromkeys([*dialect["words"], "▁", "▁▁"], gguf.TokenType.NORMAL)
    ids = {spelling: token for token, spelling in enumerate(kinds)}
    start, end = dialect["control"][:2]

    def add_vocabulary(writer):
        writer.add_tokenizer_model("gemma4")
        writer.add_token_list(list(kinds))
        writer.add_token_types(list(kinds.values()))
        writer.add_token_merges(["▁ ▁"])
        writer.add_bos_token_id(ids["<bos>"])
        writer.add_eos_token_id(ids[end])

    # Tokens that end things are likelier, so that a reply is short.
    bias = dict.fromkeys([*range(256, len(ids)), ord('"')], 3.5) | {ids[end]: 5}

    def ask(seed, thinking=True, **fields):
        messages = [{"role": "user", "content": "Hi"}]
        sampling = {"seed": seed, "temperature": 1, "top_k": 0, "top_p": 1, "logit_bias": bias}
        body = {"messages": messages, "chat_template_kwargs": {"enable_thinking": thinking}} | sampling | fields
        return server.post("/v1/chat/completions", body)["choices"][0]

    template = TURNS.replace("OPEN", start).replace("CLOSE", end) + dialect["thinking"]
    path = tiny_model.write_gguf(tmp_path_factory.mktemp(request.param) / "model.gguf", add_vocabulary, template)
    with Server(path, "--parallel", 1) as server:
        yield server, ask


def without_repeated_keys(pairs):
    assert len(dict(pairs)) == len(pairs) or all(isinstance(value, bool) for _, value in pairs), pairs
    return dict(pairs)


def finished(choices):
    whole = [choice for choice in choices if choice["finish_reason"] != "length"]
    assert len(whole) >= len(choices) / 2
    return whole


def test_content_validates(walker):
    _, ask = walker
    wanted = {"type": "json_schema", "json_schema": {"name": "edit", "schema": SCHEMA}}
    for choice in finished([ask(seed, seed % 2 == 0, response_format=wanted) for seed in range(16)]):
        VALIDATOR.validate(json.loads(choice["message"]["content"], object_pairs_hook=without_repeated_keys))


def test_strict_calls_validate(walker):
    _, ask = walker
    fields = {"tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": False}
    for choice in finished([ask(seed, seed % 2 == 0, **fields) for seed in range(24)]):
        assert choice["finish_reason"] == "tool_calls"
        (call,) = choice["message"]["tool_calls"]
        VALIDATOR.validate(json.loads(call["function"]["arguments"], object_pairs_hook=without_repeated_keys))


def test_a_budget_ends_an_endless_thought(walker):
    _, ask = walker
    choice = ask(0, logit_bias={ord("x"): 100}, thinking_budget=200, max_tokens=210)
    assert choice["message"]["reasoning_content"] == "x" * 200
    assert choice["message"]["content"].startswith("x")


def test_an_unsupported_keyword_is_named(walker):
    server, _ = walker
    wanted = {"type": "json_schema", "json_schema": {"name": "set", "schema": {"type": "array", "uniqueItems": True}}}
    body = {"messages": [{"role": "user", "content": "Hi"}], "response_format": wanted}
    assert "uniqueItems" in server.refusal("/v1/chat/completions", body)["message"]
