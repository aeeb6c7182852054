"""Ollama's protocol, through its own client and LangChain's."""

import hashlib
import io
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import jsonschema
import ollama
import pytest
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_ollama import ChatOllama, OllamaEmbeddings, OllamaLLM
from PIL import Image

import agent_scripts as scripts
import scripted_model
import tiny_model
from encoder_models import ENCODERS, expected_of
from harness import Server, eventually
from mock_hub import COMMIT, hub  # noqa: F401

RED = "\xf5"
SEEING = {
    scripted_model.ANY_PROMPT: scripted_model.script(["Hm."], ["No red."]),
    RED: scripted_model.script(["Oh."], ["It is red."]),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, model, agent_model):
    made = tmp_path_factory.mktemp("ollama-models")
    for name, target in {"duck": model, "agent": agent_model, "bert": ENCODERS / "bert/model.gguf"}.items():
        (made / f"{name}.gguf").symlink_to(target)
    (made / "seer").mkdir()
    scripted_model.write_gguf(made / "seer/seer.gguf", SEEING)
    scripted_model.write_mmproj(made / "seer/mmproj-seer.gguf", SEEING, RED)
    return made


@pytest.fixture(scope="module")
def server(folder):
    with Server(None, "--models-dir", folder, "-c", 2048) as running:
        yield running


def said(text):
    return [{"role": "user", "content": text}]


def joined(parts, field):
    return "".join(part.message.get(field) or "" for part in parts)


def test_a_reply_streams_by_default_and_ends_with_its_counts(server):
    with closing(server.send("/api/chat", {"model": "agent:latest", "messages": said("Hi")})) as connection:
        response = connection.getresponse()
        assert response.getheader("Content-Type") == "application/x-ndjson"
        parts = [ollama.ChatResponse(**json.loads(line)) for line in response]
    assert (joined(parts, "thinking"), joined(parts, "content")) == (scripts.THOUGHT, scripts.ANSWER)
    *others, last = parts
    assert len(others) > 3 and not any(part.done for part in others)
    assert (last.model, last.done_reason, last.prompt_eval_count) == (
        "agent:latest",
        "stop",
        server.count(said("Hi"), model="agent"),
    )
    assert last.total_duration > last.eval_duration > 0 < last.eval_count
    assert abs(datetime.fromisoformat(last.created_at) - datetime.now(UTC)) < timedelta(hours=1)


def test_think_and_options(server):
    chat = server.ollama.chat
    assert chat("agent", said("Hi"), think=False).message.model_dump(exclude_none=True) == {
        "role": "assistant",
        "content": scripts.ANSWER,
    }
    cut = chat("agent", said("Hi"), options={"num_predict": 2, "num_ctx": 8, "num_gpu": 0, "mirostat": 0})
    assert (cut.done_reason, cut.eval_count) == ("length", 2)
    assert chat("agent", said("Hi"), options={"stop": ["dear"]}).message.content == "Hello, "
    drawn = [
        chat(
            "duck", said("Hi"), options={"temperature": 50, "top_k": 0, "top_p": 1, "seed": seed, "num_predict": 9}
        ).message
        for seed in (1, 1, 2)
    ]
    assert drawn[0] == drawn[1] != drawn[2]
    scored = chat("duck", said("Hi"), logprobs=True, top_logprobs=2).logprobs
    expected = server.chat(model="duck", logprobs=True).choices[0].logprobs.content
    assert [(one.logprob, len(one.top_logprobs)) for one in scored] == [(one.logprob, 2) for one in expected]


@pytest.mark.parametrize("stream", [False, True])
def test_calls_come_whole_and_their_results_go_back(server, stream):
    messages = said(scripts.TWO_CALLS)
    reply = server.ollama.chat("agent", messages, tools=scripts.CHAT_TOOLS, stream=stream)
    calls = [call.function for part in (reply if stream else [reply]) for call in part.message.tool_calls or []]
    assert [(call.name, call.arguments) for call in calls] == scripts.TWO_CALLS_ARGUMENTS
    messages += [{"role": "assistant", "tool_calls": [{"function": calls[1]}]}]
    messages += [{"role": "tool", "tool_name": "read", "content": "quack"}]
    assert server.ollama.chat("agent", messages, tools=scripts.CHAT_TOOLS).message.content == scripts.RESULT_ANSWER


def test_a_result_finds_its_call_without_ids(model):
    template = "{% for m in messages %}{{ m.tool_call_id }}"
    template += "{% for c in m.tool_calls or [] %}{{ c.id }}{% endfor %},{% endfor %}"
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("a", "b", "c")]
    results = [{"role": "tool", "content": "", "tool_name": name} for name in ("b", None, None)]
    with Server(
        model, "--chat-template", "{% set all %}" + template + "{% endset %}{{ raise_exception(all) }}"
    ) as server:
        _, error = server.request("/api/chat", {"messages": [{"role": "assistant", "tool_calls": calls}, *results]})
    assert "call_0call_1call_2,call_1,call_0,call_2," in error["error"]


def test_half_a_call_becomes_text(server):
    reply = server.ollama.chat("agent", said(scripts.UNFINISHED), tools=scripts.CHAT_TOOLS).message
    assert (reply.tool_calls, "read" in reply.content, "half a na" in reply.content) == (None, True, True)


@pytest.mark.parametrize("form", ["json", scripts.CITY])
def test_format(server, form):
    jsonschema.validate(json.loads(server.ollama.chat("agent", said("Hi"), format=form).message.content), scripts.CITY)
    jsonschema.validate(json.loads(server.ollama.generate("agent", "Hi", format=form).response), scripts.CITY)


@pytest.mark.parametrize(("colour", "answer"), [("red", "It is red."), ("green", "No red.")])
def test_images(server, colour, answer):
    picture = io.BytesIO()
    Image.new("RGB", (40, 30), colour).save(picture, "PNG")
    images = [picture.getvalue()]
    assert (
        server.ollama.chat("seer", [{"role": "user", "content": "Colour?", "images": images}]).message.content == answer
    )
    assert server.ollama.generate("seer", "Colour?", images=images).response == answer


def test_generate_renders_a_turn_or_takes_the_prompt_raw(server):
    first = server.ollama.generate("agent", "Hi", system="Be brief.", think=True)
    assert (first.thinking, first.response) == (scripts.THOUGHT, scripts.ANSWER)
    text = server.post("/detokenize", {"model": "agent", "tokens": first.context})["content"]
    assert text.startswith("<|im_start|>system\nBe brief.") and text.endswith("friend.<|im_end|>")
    second = server.ollama.generate("agent", "More", context=first.context)
    assert second.context[: len(first.context)] == first.context
    raw = server.ollama.generate("duck", "x\n", raw=True)
    assert (raw.response[:13], raw.prompt_eval_count, raw.context) == ("Maybe a duck.", 2, None)


@pytest.mark.parametrize(
    ("path", "fields", "status", "words"),
    [
        ("chat", {"messages": said("a" * 3000), "truncate": True}, 400, "prompt is too long"),
        ("generate", {"prompt": "a" * 3000}, 400, "prompt is too long"),
        ("chat", {"model": "goose"}, 404, '"goose" not found'),
        ("chat", {"options": {"temperature": "warm"}}, 400, "options.temperature must be"),
        ("chat", {"options": {"mirostat": 2}}, 400, "options.mirostat"),
        ("chat", {"format": "yaml"}, 400, "format must be"),
        ("chat", {"keep_alive": "5 parsecs"}, 400, "keep_alive must be"),
        ("generate", {"prompt": "a", "template": "{{ .System }}"}, 400, "does not support template"),
        ("generate", {"prompt": "a", "suffix": "b"}, 501, "fim_prefix"),
        ("push", {}, 404, "no route"),
    ],
)
def test_errors_have_ollamas_shape(server, path, fields, status, words):
    found, reply = server.request(f"/api/{path}", {"model": "agent", "messages": said("Hi")} | fields)
    assert (found, list(reply), words in reply["error"]) == (status, ["error"], True), reply


def test_show_and_tags_load_nothing(folder):
    with Server(None, "--models-dir", folder) as server:
        tags = {entry.model: entry for entry in server.ollama.list().models}
        assert {name: entry.details.family for name, entry in tags.items()} == dict.fromkeys(
            ["agent", "duck", "seer"], "llama"
        ) | {"bert": "bert"}
        assert tags["duck"].size == sum(values.nbytes for values in tiny_model.WEIGHTS.values())
        assert server.ollama.show("seer").capabilities == ["completion", "tools", "thinking", "vision"]
        assert server.ollama.show("bert").capabilities == ["embedding"]
        shown = server.ollama.show("duck")
        assert (shown.template, shown.modelinfo["llama.context_length"]) == (tiny_model.TEMPLATE, 512)
        assert server.request("/api/version")[1]["version"].count(".") == 2
        assert server.loaded() == []


def test_keep_alive(folder):
    with Server(None, "--models-dir", folder) as server:
        assert server.ollama.generate("duck", keep_alive="1h30m").done_reason == "load"
        (running,) = server.ollama.ps().models
        assert timedelta(minutes=80) < running.expires_at - datetime.now(UTC) <= timedelta(minutes=90)
        assert server.ollama.chat("duck", keep_alive=0).done_reason == "unload"
        assert server.loaded() == []
        server.ollama.chat("duck", said("Hi"), keep_alive=-1)
        assert server.ollama.chat("agent", said("Hi"), keep_alive="20ms").message.content == scripts.ANSWER
        eventually(lambda: server.loaded() == ["duck"])


def test_pull_use_and_delete(folder, hub, agent_model):  # noqa: F811
    hub.repositories["org/agent"] = {"agent-Q8_0.gguf": agent_model.read_bytes()}
    with Server(None, "--models-dir", folder) as server:
        first, *middle, last = server.ollama.pull("hf.co/org/agent:Q8_0", stream=True)
        assert (first.status, middle[-1].completed, last.status) == (
            "pulling manifest",
            agent_model.stat().st_size,
            "success",
        )
        assert server.ollama.chat("hf.co/org/agent:Q8_0", said("Hi")).message.content == scripts.ANSWER
        assert server.ollama.pull("duck").status == "success"
        assert server.ollama.delete("org/agent:Q8_0").status == "success"
        assert (len(server.ollama.list().models), server.loaded()) == (4, [])
        for name in ("org/absent", str(agent_model)):
            assert server.request("/api/pull", {"model": name})[0] == 404
        for name, status in (("duck", 403), ("org/agent", 404), (str(folder / "duck.gguf"), 404)):
            assert server.request("/api/delete", {"model": name}, method="DELETE")[0] == status
        assert (folder / "duck.gguf").exists()


def test_another_programs_download_is_served_but_not_deleted(folder, hub, tmp_path, agent_model):  # noqa: F811
    hub.repositories["org/agent"] = {"agent-Q8_0.gguf": agent_model.read_bytes()}
    repository = tmp_path / "hub/models--org--agent"
    blob = repository / "blobs" / hashlib.sha256(agent_model.read_bytes()).hexdigest()
    pointer = repository / "snapshots" / COMMIT / "agent-Q8_0.gguf"
    for made in (blob.parent, pointer.parent, repository / "refs"):
        made.mkdir(parents=True)
    blob.write_bytes(agent_model.read_bytes())
    pointer.symlink_to(f"../../blobs/{blob.name}")
    (repository / "refs/main").write_text(COMMIT)
    with Server(None, "--models-dir", folder) as server:
        assert server.ollama.pull("org/agent").status == "success"
        assert server.ollama.chat("org/agent", said("Hi")).message.content == scripts.ANSWER
        with pytest.raises(ollama.ResponseError, match=r"another program.*403"):
            server.ollama.delete("org/agent")
        assert (pointer.exists(), server.loaded()) == (True, ["org/agent:Q8_0"])


@pytest.mark.parametrize(
    ("flags", "headers", "status"),
    [
        ([], {"Host": "localhost:11434"}, 404),
        ([], {"Host": "[::1]:11434"}, 404),
        ([], {"Host": "192.168.1.4"}, 403),
        ([], {"X-Forwarded-For": "127.0.0.1"}, 403),
        ([], {"Forwarded": "for=127.0.0.1"}, 403),
        ([], {"X-Real-IP": "127.0.0.1"}, 403),
        ([], {"Origin": "https://example.com"}, 403),
        (["--host", "0.0.0.0"], {}, 403),
        (["--api-key", "k"], {}, 401),
        (["--api-key", "k"], {"Authorization": "Bearer k", "X-Forwarded-For": "192.168.1.4"}, 404),
    ],
)
def test_who_may_pull_and_delete(folder, flags, headers, status):
    """404 is the answer to someone who is let in."""
    with Server(None, "--models-dir", folder, *flags) as server:
        for path, method in (("/api/pull", "POST"), ("/api/delete", "DELETE")):
            assert server.request(path, {"model": "org/absent"}, headers, method)[0] == status


def test_langchain(server):
    chat = ChatOllama(model="agent", base_url=server.url, reasoning=True, validate_model_on_init=True)
    reply = chat.invoke("Hi")
    assert (reply.content, reply.additional_kwargs["reasoning_content"]) == (scripts.ANSWER, scripts.THOUGHT)
    agent = chat.bind_tools(scripts.CHAT_TOOLS)
    messages = [HumanMessage(scripts.READ)]
    messages.append(agent.invoke(messages))
    (call,) = messages[-1].tool_calls
    assert (call["name"], call["args"]["limit"]) == ("read", scripts.READ_ARGUMENTS["limit"])
    assert agent.invoke([*messages, ToolMessage("quack", tool_call_id=call["id"])]).content == scripts.RESULT_ANSWER
    assert chat.with_structured_output(scripts.CITY | {"title": "City"}).invoke(scripts.JSON_ANSWER) == {"city": "Oslo"}
    assert OllamaLLM(model="agent", base_url=server.url).invoke("Hi") == scripts.ANSWER
    expected = expected_of("bert")
    found = OllamaEmbeddings(model="bert", base_url=server.url).embed_documents(expected["texts"][:2])
    assert found == [pytest.approx(vector, abs=1e-3) for vector in expected["vectors"][:2]]
    assert server.ollama.embeddings("bert", expected["texts"][0]).embedding == found[0]
