"""Anthropic's Messages."""

import json

import anthropic
import pytest
from anthropic.types import ErrorResponse, Message, RawMessageStreamEvent
from pydantic import BaseModel, TypeAdapter

import agent_scripts as says
from agent_scripts import CHAT_TOOLS, user

PATH = "/v1/messages"
TOOLS = [{"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in says.FUNCTIONS]
THINK = {"type": "adaptive"}
EVENT = TypeAdapter(RawMessageStreamEvent)

whole_and_streamed = pytest.mark.parametrize("stream", [False, True])


def ask(server, messages, stream=False, **options):
    options = {"model": "any", "max_tokens": 200, "messages": messages} | options
    if not stream:
        return Message.model_validate(server.post(PATH, options), strict=True)
    with server.anthropic.messages.stream(**options) as events:
        return events.get_final_message()


def blocks_of(message):
    members = {"thinking": "thinking", "text": "text", "tool_use": "input"}
    return [(getattr(block, "name", block.type), getattr(block, members[block.type])) for block in message.content]


def count(server, messages, **options):
    return server.anthropic.messages.count_tokens(model="any", messages=messages, **options).input_tokens


def tool_loop(result, *more):
    thought = {"type": "thinking", "thinking": says.READ_THOUGHT, "signature": "x"}
    call = {"type": "tool_use", "id": "1", "name": "read", "input": {"path": "007"}}
    return [
        user(says.READ),
        {"role": "assistant", "content": [{"type": "redacted_thinking", "data": "x"}, thought, call]},
        user([{"type": "tool_result", "tool_use_id": "1"} | result, *more]),
    ]


def text(words):
    return {"type": "text", "text": words}


@whole_and_streamed
@pytest.mark.parametrize(
    ("options", "blocks", "ending"),
    [
        ({}, [("text", says.ANSWER)], ("end_turn", None)),
        ({"thinking": {"type": "disabled"}}, [("text", says.ANSWER)], ("end_turn", None)),
        ({"thinking": THINK}, [("thinking", says.THOUGHT), ("text", says.ANSWER)], ("end_turn", None)),
        ({"thinking": THINK, "max_tokens": 1}, [("thinking", "They greet me,")], ("max_tokens", None)),
        ({"stop_sequences": ["x", "🦆 f"]}, [("text", "Hello, dear ")], ("stop_sequence", "🦆 f")),
    ],
)
def test_reply(agent, stream, options, blocks, ending):
    message = ask(agent, [user("Hi")], stream, **options)
    assert (blocks_of(message), (message.stop_reason, message.stop_sequence)) == (blocks, ending)


@whole_and_streamed
def test_usage(agent, stream):
    usage = ask(agent, [user("Hi")], stream, thinking=THINK).usage
    assert usage.input_tokens + usage.cache_read_input_tokens == count(agent, [user("Hi")], thinking=THINK)
    assert (usage.output_tokens, usage.output_tokens_details.thinking_tokens) == (9, 3)


def test_events_have_the_official_shapes_and_order(agent):
    body = {"max_tokens": 200, "messages": [user(says.TWO_CALLS)], "tools": TOOLS, "thinking": THINK, "novelty": 1}
    events = [EVENT.validate_python(event, strict=True) for event in agent.typed_events(PATH + "?beta=true", body)]
    outline = [(event.type, getattr(event, "index", None)) for event in events]
    blocks = [(f"content_block_{step}", index) for index in range(4) for step in ("start", "delta", "stop")]
    assert list(dict.fromkeys(outline)) == [
        ("message_start", None),
        *blocks,
        ("message_delta", None),
        ("message_stop", None),
    ]
    assert outline.count(("content_block_delta", 2)) >= len(says.LINES)


@whole_and_streamed
def test_tool_loop(agent, stream):
    history = [user(says.READ)]
    first = ask(agent, history, stream, tools=TOOLS, thinking=THINK)
    assert blocks_of(first) == [("thinking", says.READ_THOUGHT), ("read", says.READ_ARGUMENTS)]
    assert (first.stop_reason, bool(first.content[0].signature)) == ("tool_use", True)
    history.append({"role": "assistant", "content": [block.to_dict() for block in first.content]})
    history.append(user([{"type": "tool_result", "tool_use_id": first.content[1].id, "content": "quack"}]))
    second = ask(agent, history, stream, tools=TOOLS, thinking=THINK)
    assert (second.content[-1].text, second.stop_reason) == (says.RESULT_ANSWER, "end_turn")


@whole_and_streamed
def test_text_and_two_calls(agent, stream):
    message = ask(agent, [user(says.TWO_CALLS)], stream, tools=TOOLS)
    assert blocks_of(message) == [("text", says.TWO_CALLS_TEXT), *says.TWO_CALLS_ARGUMENTS]
    assert message.content[1].id != message.content[2].id


@pytest.mark.parametrize(("cue", "limit"), [(says.TWO_CALLS, 11), (says.UNFINISHED, 200)])
def test_unfinished_call_cannot_pass_for_a_whole_one(agent, cue, limit):
    message = ask(agent, [user(cue)], tools=TOOLS, max_tokens=limit)
    (call,) = (block for block in message.content if block.type == "tool_use")
    assert (message.stop_reason, list(call.input)) == ("max_tokens", ["unparsed_arguments"])
    events = agent.typed_events(PATH, {"messages": [user(cue)], "tools": TOOLS, "max_tokens": limit})
    streamed = "".join(event.get("delta", {}).get("partial_json", "") for event in events)
    assert (streamed, events[-2]["delta"]["stop_reason"]) == (*call.input.values(), "max_tokens")
    with pytest.raises(json.JSONDecodeError):
        json.loads(streamed)


@pytest.mark.parametrize(
    ("result", "shown"),
    [
        ({"content": "quack"}, "quack"),
        ({}, ""),
        ({"content": "gone", "is_error": True}, "Error: gone"),
        ({"content": [{"type": "image", "source": {"type": "url", "url": "data:,"}}]}, [{"type": "image_url"}]),
        ({"content": [{"type": "document", "source": {"type": "text", "data": "quack"}}]}, "quack"),
        ({"content": [{"type": "document", "source": {"type": "file"}}]}, "[document not supported]"),
        ({"content": [{"type": "tool_reference", "tool_name": "write"}]}, "The tool write is available."),
    ],
)
def test_results_render_as_in_chat_completions(agent, result, shown):
    wanted = agent.count(says.chat_tool_loop(shown), tools=CHAT_TOOLS)
    assert count(agent, tool_loop(result), tools=TOOLS, thinking=THINK) == wanted


@pytest.mark.parametrize(("words", "role"), [("<system-reminder>Go.</system-reminder>", "system"), ("Stop.", "user")])
def test_reminder_beside_a_result_is_no_new_question(agent, words, role):
    wanted = agent.count([*says.chat_tool_loop("quack"), {"role": role, "content": words}])
    assert count(agent, tool_loop({"content": "quack"}, text(words)), thinking=THINK) == wanted


@pytest.mark.parametrize(
    "system",
    [
        "One.\n\nTwo.",
        "x-anthropic-billing-header: cch=1;\nOne.\n\nTwo.",
        [text("x-anthropic-billing-header: cch=22;"), text("One."), text("Two.") | {"cache_control": {}}],
    ],
)
def test_system_prompt_loses_only_the_billing_header(agent, system):
    wanted = agent.count([{"role": "system", "content": "One.\n\nTwo."}, user("Hi")])
    assert count(agent, [user("Hi")], system=system, thinking=THINK) == wanted


@pytest.mark.parametrize(
    ("cue", "choice", "names"),
    [
        ("Hi", {"type": "any"}, ["read"]),
        ("Hi", {"type": "tool", "name": "write"}, ["write"]),
        (says.READ, {"type": "none"}, []),
        (says.TWO_CALLS, {"type": "auto", "disable_parallel_tool_use": True}, ["write"]),
    ],
)
def test_choice_of_tools_is_enforced(agent, cue, choice, names):
    message = ask(agent, [user(cue)], tools=TOOLS, tool_choice=choice)
    assert [block.name for block in message.content if block.type == "tool_use"] == names


def test_budget_and_format(agent):
    class Place(BaseModel):
        city: str

    thinking = {"type": "enabled", "budget_tokens": 1}
    options = {"model": "any", "max_tokens": 200, "messages": [user("Hi")], "thinking": thinking}
    message = agent.anthropic.messages.parse(**options, output_format=Place)
    assert (message.content[0].thinking, message.parsed_output) == ("They greet me,", Place(city="Oslo"))


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"max_tokens": None}, "max_tokens"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "robot", "content": "Hi"}]}, "messages[0].role"),
        ({"messages": [{"role": "user"}]}, "messages[0].content"),
        ({"messages": [user([{"type": "image", "source": {}}])]}, "messages[0].content[0]: this model takes no images"),
        ({"system": 5}, "system"),
        ({"tools": [{"name": "read"}]}, "tools[0].input_schema"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "web_search_20250305"),
        ({"tool_choice": {"type": "all"}}, "tool_choice.type"),
        ({"mcp_servers": [{}]}, "mcp_servers"),
    ],
)
def test_bad_or_unsupported_field_is_named(agent, fields, named):
    with pytest.raises(anthropic.BadRequestError) as refusal:
        agent.anthropic.messages.create(model="any", max_tokens=1, messages=[user("Hi")], extra_body=fields)
    error = ErrorResponse.model_validate(refusal.value.body, strict=True).error
    assert (error.type, named in error.message) == ("invalid_request_error", True)


def test_errors_outside_the_route_have_the_protocols_shape(agent):
    assert agent.request(PATH, b"{")[1]["error"]["type"] == "invalid_request_error"
    assert agent.request(PATH + "/batches", {})[1]["error"]["type"] == "not_found_error"
    with agent.socket() as connection, connection.makefile("rb") as file:
        connection.sendall(b"POST /v1/messages?beta=true HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n")
        assert json.loads(file.read().partition(b"\r\n\r\n")[2])["error"]["type"] == "request_too_large"
