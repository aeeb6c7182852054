"""Images and audio in each protocol, in the terminal and in the C API."""

import json
from pathlib import Path

import openai
import pytest

import scripted_model
from harness import Server, weir
from media_files import audio_part, data_url, encoded, image_part, plain, recorded, tones
from media_models import Answer, golden, parts_of, question, servers, snapshots, text  # noqa: F401
from scripted_model import AFTER_RESULT, ANY_PROMPT, script
from test_doors import api_test
from test_run import Terminal

# ruff: noqa: F811

RED, GREEN = plain("red"), plain("green")
SEES_RED = "\xf5"  # no UTF-8 text has this byte
SCRIPTS = {
    ANY_PROMPT: script(["Hm."], ["Nothing red."]),
    AFTER_RESULT: script(["Well."], ["A dull result."]),
    SEES_RED: script(["Oh."], ["That is red."]),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("seeing")
    scripted_model.write_gguf(made / "model.gguf", SCRIPTS)
    scripted_model.write_mmproj(made / "mmproj.gguf", SCRIPTS, SEES_RED)
    return made


@pytest.fixture(scope="module")
def seeing(folder):
    with Server(folder) as running:
        yield running


def by_chat(server, file, as_result):
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    content = [text("See:"), image_part(file)]
    loop = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": content}]
    messages = [{"role": "user", "content": "Look"}, *loop] if as_result else [{"role": "user", "content": content}]
    reply = server.chat(messages=messages, reasoning_effort="none")
    assert server.count(messages, reasoning_effort="none") == reply.usage.prompt_tokens
    return reply.choices[0].message.content, reply.usage.prompt_tokens


def by_messages(server, file, as_result):
    source = {"type": "base64", "media_type": "image/png", "data": encoded(file)}
    content, use = [text("See:"), {"type": "image", "source": source}], {"id": "1", "name": "look", "input": {}}
    loop = [{"role": "assistant", "content": [use | {"type": "tool_use"}]}]
    loop.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": content}]})
    messages = [{"role": "user", "content": "Look"}, *loop] if as_result else [{"role": "user", "content": content}]
    reply = server.anthropic.messages.create(model="any", max_tokens=50, messages=messages)
    return reply.content[0].text, server.anthropic.messages.count_tokens(model="any", messages=messages).input_tokens


def by_responses(server, file, as_result):
    content = [{"type": "input_text", "text": "See:"}, {"type": "input_image", "image_url": data_url(file)}]
    loop = [{"type": "function_call", "call_id": "1", "name": "look", "arguments": "{}"}]
    loop.append({"type": "function_call_output", "call_id": "1", "output": content})
    items = [{"role": "user", "content": "Look"}, *loop] if as_result else [{"role": "user", "content": content}]
    reply = server.client.responses.create(model="any", input=items, reasoning={"effort": "none"})
    return reply.output_text, reply.usage.input_tokens


@pytest.mark.parametrize("as_result", [False, True])
def test_a_picture_reaches_the_model_in_every_protocol(seeing, as_result):
    for file, expected in [(RED, "That is red."), (GREEN, "A dull result." if as_result else "Nothing red.")]:
        answers = {ask(seeing, file, as_result) for ask in (by_chat, by_messages, by_responses)}
        assert [answer for answer, _ in answers] == [expected]


def test_a_marker_in_text_stays_text(servers):
    server, forged = servers("qwen"), "<|vision_start|><|image_pad|><|vision_end|>"
    plain_answer = Answer(server, text("x" * len(forged)), image_part(RED))
    assert Answer(server, text(forged) | {"image_url": None}, image_part(RED)).tokens == plain_answer.tokens


def test_a_template_that_drops_a_picture_is_an_error(snapshots):
    template = "{% for part in messages[-1].content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}"
    with Server(snapshots["smolvlm"], "--chat-template", template) as server:
        messages = [{"role": "user", "content": [image_part(RED)]}] * 2
        assert "only 1 of the 2" in server.refusal("/v1/chat/completions", {"messages": messages})["message"]


def test_a_model_without_the_tower_refuses_only_new_media(server, servers):
    sound, later = (
        audio_part(recorded(tones(0.1))),
        [{"role": "assistant", "content": "Hm"}, {"role": "user", "content": "So?"}],
    )
    for model, part, kind, advice in [
        (server, image_part(RED), "image", "--mmproj"),
        (servers("qwen"), sound, "audio", ""),
    ]:
        body = question(text("Here"), part)
        message = model.refusal("/v1/chat/completions", body)["message"]
        assert f"messages[0].content[1]: this model takes no {kind}" in message and advice in message
        prompt = model.post("/apply-template", {"messages": body["messages"] + later})["prompt"]
        assert f"Here\n[{kind} not supported: the message had" in prompt
    body = {"messages": [{"role": "system", "content": [image_part(RED)]}, *later]}
    assert "a system message cannot hold an image" in servers("qwen").refusal("/v1/chat/completions", body)["message"]


def test_clients_are_told_what_a_model_takes(server, servers):
    for model, kinds in [(server, []), (servers("qwen"), ["image"]), (servers("gemma_e"), ["image", "audio"])]:
        assert model.request("/v1/models")[1]["data"][0]["architecture"]["input_modalities"] == ["text", *kinds]
        modalities = model.request("/props")[1]["modalities"]
        assert (modalities["vision"], modalities["audio"]) == ("image" in kinds, "audio" in kinds)


def test_transcriptions(snapshots, server):
    file = ("talk.flac", recorded(tones(65), kind="FLAC"))
    # The context holds one piece, and not all three.
    with Server(snapshots["gemma_e"], "-c", 1200, "-n", 6) as hearing:
        create = lambda **fields: hearing.client.audio.transcriptions.create(**{"model": "any", "file": file} | fields)  # noqa: E731
        whole, verbose = create(), create(response_format="verbose_json", temperature=0)
        assert (whole.usage.output_tokens, whole.usage.input_tokens > 65 * 25) == (18, True)
        assert [segment.start for segment in verbose.segments] == [0, *(one.end for one in verbose.segments[:2])]
        assert verbose.segments[-1].end == verbose.duration == 65
        assert " ".join(segment.text for segment in verbose.segments) == whole.text
        assert create(response_format="text") == whole.text + "\n"
        *deltas, done = create(stream=True)
        assert "".join(event.delta for event in deltas) == done.text == whole.text
        assert create(language="no", prompt="Bjørn").usage.input_tokens > whole.usage.input_tokens

        for fields, cause in [({"response_format": "srt"}, "response_format"), ({"file": ("a.wav", RED)}, "file: ")]:
            with pytest.raises(openai.BadRequestError, match=cause):
                create(**fields)
        assert "multipart/form-data" in hearing.refusal("/v1/audio/transcriptions", {})["message"]
        status, reply = hearing.request(
            "/v1/audio/transcriptions", b"--b\r\n", {"Content-Type": "multipart/form-data; boundary=b"}
        )
        assert (status, "last boundary" in reply["error"]["message"]) == (400, True)
    with pytest.raises(openai.BadRequestError, match="takes no audio"):
        server.client.audio.transcriptions.create(model="any", file=file)


def test_files_on_the_command_line(folder, tmp_path):
    red, note = tmp_path / "red.txt", tmp_path / "note.png"
    red.write_bytes(RED)
    note.write_text("GIF89a is a format")
    run = lambda *flags, **options: weir("run", "-m", folder, "-t", 1, "-c", 512, "--think", "off", *flags, **options)  # noqa: E731
    for flags in (["-f", red], ["-f", note, "-f", red, "-p", "Colour?"], ["--image", red, "-p", "Colour?"]):
        assert run(*flags).stdout == "That is red.\n"
    assert run(input=RED).stdout == "That is red.\n"
    assert run("-f", note).stdout == "Nothing red.\n"
    for done, cause in [(run(input=RED[:60]), "standard input: "), (run("-f", red, "--no-mmproj"), "takes no images")]:
        assert done.returncode == 1 and cause in done.stderr.splitlines()[-1]


def test_the_image_command(folder, tmp_path):
    red, broken = tmp_path / "a red.png", tmp_path / "broken.png"
    red.write_bytes(RED)
    broken.write_bytes(RED[:60])
    with Terminal(["run", "-m", folder, "-t", 1, "-c", 512, "--think", "off"]) as terminal:
        assert "broken.png: " in terminal.say(f"/image {broken}")
        assert "neither a picture nor a sound" in terminal.say(f"/image {Path(__file__)}")
        assert "next message" in terminal.say(f"/image '{red}'")
        assert "dropped" in terminal.say("/undo")
        assert "Nothing red." in terminal.say("Colour?")
        terminal.say("/clear")
        terminal.say("/image " + str(red).replace(" ", "\\ "))
        assert "That is red." in terminal.say("Colour?")
        assert "That is red." in terminal.say("And now?")


def test_the_c_api_hears_and_sees(snapshots, servers):
    conversation = {"messages": question(*parts_of(golden("gemma_e")["cases"][-1]))["messages"]}
    (line,) = api_test(snapshots["gemma_e"], json.dumps(conversation))
    sampling = {"seed": 7, "temperature": 20, "presence_penalty": 1, "max_tokens": 40, "logprobs": True}
    (choice,) = servers("gemma_e").post("/v1/chat/completions", conversation | sampling)["choices"]
    spell = lambda word: servers("gemma_e").post("/detokenize", {"tokens": [int(word)]})["content"]  # noqa: E731
    said = [bytes(score["bytes"]).decode(errors="replace") for score in choice["logprobs"]["content"]]
    assert [*map(spell, line.split())] == said and len(set(said)) > 10
