"""OpenAI's Responses."""

import json

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

import agent_scripts as says
from agent_scripts import CHAT_TOOLS, user

PATH = "/v1/responses"
TOOLS = [{"type": "function", "strict": False} | function for function in says.FUNCTIONS]
EVENT = TypeAdapter(ResponseStreamEvent)

whole_and_streamed = pytest.mark.parametrize("stream", [False, True])


def respond(server, stream=False, **body):
    """Checks the official shapes, and that a stream's events add up to its last."""
    if not stream:
        return Response.model_validate(server.post(PATH, body), strict=True)
    events = [EVENT.validate_python(event, strict=True) for event in server.typed_events(PATH, body)]
    response = events[-1].response
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert (events[0].type, events[-1].type) == ("response.created", f"response.{response.status}")
    for index, item in enumerate(response.output):
        added, *between, done = (event for event in events if getattr(event, "output_index", None) == index)
        assert (added.type, added.item.id, done.item) == ("response.output_item.added", item.id, item)
        assert {event.item_id for event in between} == {item.id}
        assert "".join(event.delta for event in between if event.type.endswith(".delta")) == text_of(item)
    return response


def text_of(item):
    return item.content[0].text if hasattr(item, "content") else getattr(item, "arguments", None) or item.input


def items_of(response):
    return [(item.type, text_of(item)) for item in response.output]


def count(server, **body):
    return server.client.responses.input_tokens.count(**body).input_tokens


@whole_and_streamed
def test_thought_answer_and_usage(agent, stream):
    response = respond(agent, stream, instructions="Be kind.", input="Hi", reasoning={"effort": "low"}, novelty=[1])
    assert items_of(response) == [("reasoning", says.THOUGHT), ("message", says.ANSWER)]
    assert (response.status, response.instructions, response.output_text) == ("completed", "Be kind.", says.ANSWER)
    usage, prompt = response.usage, agent.count([{"role": "system", "content": "Be kind."}, user("Hi")])
    assert (usage.input_tokens, usage.output_tokens, usage.total_tokens) == (prompt, 9, prompt + 9)
    assert usage.output_tokens_details.reasoning_tokens == 3
    assert response.timings["prompt_n"] == prompt - usage.input_tokens_details.cached_tokens


def test_effort_none_switches_thinking_off(agent):
    assert items_of(respond(agent, input="Hi", reasoning={"effort": "none"})) == [("message", says.ANSWER)]


def test_tool_loop_with_the_streaming_helper(agent):
    history = [user(says.READ)]
    with agent.client.responses.stream(model="any", input=history, tools=TOOLS) as stream:
        thought, call = stream.get_final_response().output
    assert (call.name, json.loads(call.arguments)) == ("read", says.READ_ARGUMENTS)
    history += [thought, call, {"type": "function_call_output", "call_id": call.call_id, "output": "quack"}]
    with agent.client.responses.stream(model="any", input=history, tools=TOOLS) as stream:
        assert stream.get_final_response().output_text == says.RESULT_ANSWER


@pytest.mark.parametrize("kept", ["content", "encrypted_content", "summary"])
def test_history_renders_as_in_chat_completions(agent, kept):
    thought = respond(agent, input=says.READ, tools=TOOLS, include=["reasoning.encrypted_content"]).output[0].to_dict()
    thought["summary"] = [{"type": "summary_text", "text": says.READ_THOUGHT}]
    history = [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": says.READ}]},
        {"type": "reasoning", "encrypted_content": "another server's"} | {kept: thought[kept]},
        {"type": "function_call", "call_id": "1", "name": "read", "arguments": '{"path": "007"}'},
        {"type": "function_call_output", "call_id": "1", "output": [{"type": "input_image", "image_url": "data:,"}]},
    ]
    wanted = agent.count(says.chat_tool_loop([{"type": "image_url"}]), tools=CHAT_TOOLS)
    assert count(agent, input=history, tools=TOOLS) == wanted
    assert respond(agent, input=history, tools=TOOLS).usage.input_tokens == wanted


@whole_and_streamed
def test_text_and_two_calls(agent, stream):
    _, message, *calls = respond(agent, stream, input=says.TWO_CALLS, tools=TOOLS).output
    assert [(call.name, json.loads(call.arguments)) for call in calls] == says.TWO_CALLS_ARGUMENTS
    assert (text_of(message), len({call.call_id for call in calls})) == (says.TWO_CALLS_TEXT, 2)


@whole_and_streamed
def test_cut_call_is_incomplete(agent, stream):
    response = respond(agent, stream, input=says.TWO_CALLS, tools=TOOLS, max_output_tokens=14)
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert [item.status for item in response.output] == ["completed", "completed", "incomplete"]
    with pytest.raises(json.JSONDecodeError):
        json.loads(response.output[-1].arguments)


@whole_and_streamed
def test_custom_tool_round_trips(agent, stream):
    grammar = {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}
    tools = [{"type": "custom", "name": "apply_patch", "description": "Edits files.", "format": grammar}]
    call = respond(agent, stream, input=says.PATCH, tools=tools).output[-1]
    assert (call.type, call.name, call.input) == ("custom_tool_call", "apply_patch", says.PATCH_TEXT)

    result = {"type": "custom_tool_call_output", "call_id": call.call_id, "output": "done"}
    as_written = {"type": "function_call", "call_id": call.call_id, "name": "apply_patch"}
    as_written["arguments"] = json.dumps({"input": says.PATCH_TEXT})
    second = respond(agent, stream, input=[user(says.PATCH), call.to_dict(), result], tools=tools)
    assert second.usage.input_tokens == count(agent, input=[user(says.PATCH), as_written, result], tools=tools)
    assert second.output_text == says.RESULT_ANSWER


@whole_and_streamed
def test_namespace_round_trips(agent, stream):
    tools = [*TOOLS, {"type": "namespace", "name": "files", "description": "Remote files.", "tools": TOOLS}]
    call = respond(agent, stream, input=says.NAMESPACED, tools=tools).output[-1]
    assert (call.namespace, call.name, json.loads(call.arguments)) == ("files", "read", {"path": "a.txt"})

    def length(item):
        return count(agent, input=[user("Hi"), item, {"type": "function_call_output", "output": "ok"}], tools=tools)

    assert length(call.to_dict()) == length(call.to_dict() | {"namespace": None, "name": "files__read"})


def test_hosted_tool_is_skipped_with_a_warning(agent):
    response = respond(agent, input=says.READ, tools=[{"type": "web_search"}, *TOOLS])
    assert ([tool.name for tool in response.tools], response.output[-1].name) == (["read", "write"], "read")
    agent.wait_for_log(r'W skipping tools\[0\].*"web_search"')


def test_choice_of_tool_and_format(agent):
    class Place(BaseModel):
        city: str

    choice = {"type": "function", "name": "write"}
    assert respond(agent, input="Hi", tools=TOOLS, tool_choice=choice, max_output_tokens=200).output[-1].name == "write"
    parsed = agent.client.responses.parse(model="any", input="Hi", text_format=Place, max_output_tokens=200)
    assert parsed.output_parsed == Place(city="Oslo")


@whole_and_streamed
def test_logprobs_are_those_of_the_answer(agent, stream):
    response = respond(agent, stream, input="Hi", include=["message.output_text.logprobs"], top_logprobs=2)
    entries = response.output[-1].content[0].logprobs
    assert b"".join(bytes(entry.bytes) for entry in entries).decode() == says.ANSWER
    assert {len(entry.top_logprobs) for entry in entries} == {2}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"conversation": "conv_1"}, "conversation"),
        ({"background": True}, "background"),
        ({"truncation": "auto"}, "truncation"),
        ({"input": None}, "input"),
        ({"input": []}, "input"),
        ({"input": [5]}, "input[0]"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0].type"),
        ({"input": [{"role": "robot", "content": "Hi"}]}, "input[0].role"),
        ({"input": [user([{"type": "input_file", "file_data": "data:,"}])]}, "input[0].content[0].type"),
        ({"tools": [TOOLS[0], TOOLS[0]]}, "tools[1].name"),
        ({"tool_choice": {"type": "file_search"}}, "tool_choice.type"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema"),
        ({"max_output_tokens": "many"}, "max_output_tokens"),
    ],
)
def test_bad_or_unsupported_field_is_named(agent, fields, named):
    with pytest.raises(openai.BadRequestError) as refusal:
        agent.client.responses.create(model="any", input="Hi", extra_body=fields)
    assert refusal.value.param == named
    assert named in refusal.value.body["message"]
