"""Tools, schemas and budgets in Chat Completions."""

import json

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import BaseModel

import agent_scripts as says
from agent_scripts import CHAT_TOOLS, user
from harness import Server, events_of

PATH = "/v1/chat/completions"

whole_and_streamed = pytest.mark.parametrize("stream", [False, True])
thinking_on_and_off = pytest.mark.parametrize("effort", ["high", "none"])


def ask(server, messages, stream=False, **options):
    options = {"model": "any", "messages": messages, "tools": CHAT_TOOLS} | options
    if not stream:
        return ChatCompletion.model_validate(server.post(PATH, options), strict=True).choices[0]
    with server.client.chat.completions.stream(**options) as events:
        return events.until_done().current_completion_snapshot.choices[0]


def calls_of(choice):
    return [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls or []]


@whole_and_streamed
def test_tool_loop(agent, stream):
    first = ask(agent, [user(says.READ)], stream)
    assert (first.finish_reason, calls_of(first)) == ("tool_calls", [("read", says.READ_ARGUMENTS)])
    assert (first.message.reasoning_content, first.message.content) == (says.READ_THOUGHT, "" if stream else None)
    result = {"role": "tool", "tool_call_id": first.message.tool_calls[0].id, "content": "quack"}
    second = ask(agent, [user(says.READ), first.message.to_dict(), result], stream)
    assert (second.finish_reason, second.message.content, calls_of(second)) == ("stop", says.RESULT_ANSWER, [])


@whole_and_streamed
def test_text_and_two_calls(agent, stream):
    choice = ask(agent, [user(says.TWO_CALLS)], stream)
    assert (choice.message.content, calls_of(choice)) == (says.TWO_CALLS_TEXT, says.TWO_CALLS_ARGUMENTS)
    assert (choice.finish_reason, len({call.id for call in choice.message.tool_calls})) == ("tool_calls", 2)


def test_arguments_stream_as_they_are_generated(agent):
    body = {"messages": [user(says.TWO_CALLS)], "tools": CHAT_TOOLS, "stream": True}
    *events, _ = events_of(agent.send(PATH, body).getresponse())
    deltas = [ChatCompletionChunk.model_validate(event, strict=True).choices[0].delta for event in events]
    pieces = [piece for delta in deltas for piece in delta.tool_calls or []]
    assert [(piece.index, piece.function.name) for piece in pieces if piece.id] == [(0, "write"), (1, "read")]
    assert sum(piece.index == 0 for piece in pieces) >= len(says.LINES)


@whole_and_streamed
def test_cut_call_stays_unclosed_and_does_not_block_the_next_request(agent, stream):
    choice = ask(agent, [user(says.TWO_CALLS)], stream, max_tokens=14)
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, "line 0" in call.function.arguments) == ("length", True)
    with pytest.raises(json.JSONDecodeError):
        json.loads(call.function.arguments)
    result = {"role": "tool", "tool_call_id": call.id, "content": "bad arguments"}
    assert ask(agent, [user("Hi"), choice.message.to_dict(), result]).message.content == says.RESULT_ANSWER


@thinking_on_and_off
@pytest.mark.parametrize(
    ("cue", "options", "names"),
    [
        ("Hi", {"tool_choice": "required"}, ["read"]),
        (says.READ, {"tool_choice": "none"}, []),
        (says.READ, {"tool_choice": {"type": "function", "function": {"name": "write"}}}, ["write"]),
        (says.TWO_CALLS, {"parallel_tool_calls": False}, ["write"]),
    ],
)
def test_choice_of_tools_is_enforced(agent, effort, cue, options, names):
    choice = ask(agent, [user(cue)], reasoning_effort=effort, max_tokens=200, **options)
    assert [name for name, _ in calls_of(choice)] == names
    assert choice.finish_reason == ("tool_calls" if names else "stop")


def test_allowed_tools_are_the_only_ones_shown(agent):
    allowed = {"mode": "auto", "tools": [{"type": "function", "function": {"name": "write"}}]}
    narrowed = agent.count(
        [user("Hi")], tools=CHAT_TOOLS, tool_choice={"type": "allowed_tools", "allowed_tools": allowed}
    )
    assert narrowed == agent.count([user("Hi")], tools=CHAT_TOOLS[1:])


@thinking_on_and_off
def test_response_format(agent, effort):
    class Place(BaseModel):
        city: str

    options = {"model": "any", "messages": [user("Hi")], "reasoning_effort": effort, "max_tokens": 200}
    message = agent.client.chat.completions.parse(**options, response_format=Place).choices[0].message
    assert message.parsed == Place(city="Oslo")
    assert getattr(message, "reasoning_content", "") == (says.THOUGHT if effort == "high" else "")
    reply = agent.client.chat.completions.create(**options, response_format={"type": "json_object"})
    assert json.loads(reply.choices[0].message.content) == {"city": "Oslo"}


@pytest.mark.parametrize(
    "fields",
    [
        {"thinking": {"type": "enabled", "budget_tokens": 2}},
        {"reasoning": {"max_tokens": 2}},
        {"thinking_budget_tokens": 2},
        {"thinking_token_budget": 2},
        {"thinking_budget": 2},
        {"chat_template_kwargs": {"thinking_budget": 2}},
    ],
)
def test_budget_closes_the_thought(agent, fields):
    message = ask(agent, [user("Hi")], **fields).message
    assert (message.reasoning_content, message.content) == ("They greet me, so I", says.ANSWER)


def test_strict_format_leaves_no_call_unclosed(agent, agent_model):
    question = [user(says.UNFINISHED)]
    with pytest.raises(json.JSONDecodeError):
        calls_of(ask(agent, question))
    with Server(agent_model, "-c", says.CONTEXT, "--strict-format") as strict:
        choice = ask(strict, question, max_tokens=200)
    assert (choice.finish_reason, calls_of(choice)[0][0]) == ("tool_calls", "read")


def test_model_without_a_syntax_for_calls_refuses_tools(gemma_server):
    assert "tools" in gemma_server.refusal(PATH, {"messages": [user("Hi")], "tools": CHAT_TOOLS[:1]})["message"]


@pytest.mark.parametrize("name", ["日" * 50, "a" + "日" * 50, "ab" + "日" * 50])
def test_long_name_of_a_missing_tool_is_quoted_wherever_it_is_cut(agent, name):
    chosen = {"type": "function", "function": {"name": name}}
    body = {"messages": [user(says.READ)], "tools": CHAT_TOOLS, "tool_choice": chosen}
    assert "not among the tools" in agent.refusal("/v1/chat/completions", body)["message"]
