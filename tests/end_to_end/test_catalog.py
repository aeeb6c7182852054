"""Several models behind one port."""

import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import agent_scripts
import tiny_model
from encoder_models import ENCODERS
from harness import Server, assert_fails, events_of, eventually, weir
from mock_hub import hub  # noqa: F401

ANSWERS = {"duck": tiny_model.ANSWER, "twin": tiny_model.ANSWER, "agent": agent_scripts.ANSWER}
QUESTION = "Tell me all that you know of the ducks on this river. " * 3


@pytest.fixture
def folder(tmp_path, model, agent_model):
    made = tmp_path / "models"
    made.mkdir()
    for name, target in {"duck.gguf": model, "twin.gguf": model, "agent.gguf": agent_model}.items():
        (made / name).symlink_to(target)
    (made / "bert").symlink_to(ENCODERS / "bert/folder")
    (made / "notes.txt").write_text("no model")
    return made


def ask(server, name, text="Hi", **options):
    reply = server.chat(text, model=name, **options)
    assert (reply.model, reply.choices[0].message.content) == (name, ANSWERS[name])
    return reply


def cached(reply):
    return reply.usage.prompt_tokens_details.cached_tokens


def listed(server):
    return {model.id: model.status["value"] for model in server.client.models.list()}


def test_a_folder_starts_with_nothing_loaded_and_lists_the_names_for_an_unknown_one(folder):
    with Server(None, "--models-dir", folder) as server:
        assert server.request("/health") == (200, {"status": "ok"})
        assert listed(server) == dict.fromkeys(["agent", "duck", "twin", "bert"], "unloaded")
        for name in ("goose", str(folder / "duck.gguf"), "../models/duck", "duck.gguf", ""):
            error = server.refusal("/v1/completions", {"model": name, "prompt": "a"}, 404)
            assert (error["code"], "agent, duck, twin, bert" in error["message"]) == ("model_not_found", True)
        assert server.loaded() == []
        assert server.request("/props?x=1&model=%64uck")[1]["model_alias"] == "duck"
        assert server.client.models.retrieve("duck").max_model_len == 512
        (folder / "new one.gguf").symlink_to(folder / "agent.gguf")
        assert server.chat(model="new one:latest").model == "new one"


def test_a_model_alone_answers_to_every_name_and_a_default_only_to_unknown_ones(folder, hub, agent_model):  # noqa: F811
    hub.repositories["org/agent"] = {"agent-Q8_0.gguf": agent_model.read_bytes()}
    hub.repositories["ggml-org/Qwen3.5-0.8B-GGUF"] = {"a-Q4_0.gguf": (folder / "duck.gguf").read_bytes()}
    hub.repositories["org/never"] = hub.repositories["org/agent"]
    assert weir("pull", "org/agent").returncode == 0

    def answers(server, *names):
        return [server.chat(model=name).choices[0].message.content for name in names]

    with Server(folder / "duck.gguf") as server:
        assert (list(listed(server)), answers(server, "org/agent")) == (["duck.gguf"], [ANSWERS["duck"]])
    for flags in ([], ["-m", folder / "duck.gguf", "--models-dir", folder]):
        with Server(None, *flags) as server:
            assert answers(server, "org/agent", "org/agent:Q8_0") == [ANSWERS["agent"]] * 2
            assert answers(server, "gpt-4", "org/never", str(agent_model)) == [ANSWERS["duck"]] * 3
            assert len(server.loaded()) == 2
    assert "org/never" not in hub.asked


def test_the_least_recently_used_model_leaves(folder):
    with Server(None, "--models-dir", folder, "--models-max", 2) as server:
        for name in ("duck", "agent", "duck", "twin"):
            ask(server, name)
            server.request("/health")
        assert server.loaded() == ["duck", "twin"]
        with closing(server.send("/metrics")) as connection:
            metrics = connection.getresponse().read().decode()
        assert re.search(r'weir_snapshots\{model_name="duck"\} \d+\nweir_snapshots\{model_name="twin"\}', metrics)


def test_a_swap_keeps_the_conversation_to_the_last_bit_and_within_its_scope(folder):
    with Server(None, "--models-dir", folder, "--models-max", 1) as server:
        first = ask(server, "duck", QUESTION, logprobs=True)
        assert cached(ask(server, "twin", QUESTION)) == 0
        again = ask(server, "duck", QUESTION, logprobs=True)
        assert (cached(again), again.choices[0].logprobs) == (first.usage.prompt_tokens - 1, first.choices[0].logprobs)
        assert cached(ask(server, "twin", QUESTION, extra={"cache_salt": "other"})) == 0
        assert cached(ask(server, "twin", QUESTION)) > len(QUESTION)


def test_the_snapshots_of_a_replaced_file_are_dropped(folder):
    def write(scale):
        # It changes no sample of the weights, and none of the probe's logits.
        table = tiny_model.WEIGHTS["token_embd"].copy()
        table[ord("k")] *= scale
        os.replace(tiny_model.write_gguf(folder / "next", weights=tiny_model.WEIGHTS | {"token_embd": table}), path)
        eventually(lambda: time.time() - path.stat().st_ctime > 0.1)

    path = folder / "duck.gguf"
    write(1)
    with Server(None, "--models-dir", folder, "--models-max", 1) as server:
        ask(server, "duck", QUESTION)
        ask(server, "agent")
        write(1.01)
        assert cached(ask(server, "duck", QUESTION)) == 0
        assert "dropping the model's snapshots" in server.log


def test_parked_snapshots_stay_within_the_caches_budget(folder):
    prompt = {"prompt": "a" * 1500, "max_tokens": 1}  # 750 KiB of state
    (folder / "third.gguf").symlink_to(folder / "duck.gguf")
    with Server(None, "--models-dir", folder, "--models-max", 1, "--cache-ram", 1, "-c", 2048) as server:
        replies = [
            server.post("/v1/completions", prompt | {"model": name})
            for name in ("duck", "twin", "third", "twin", "duck")
        ]
        assert [reply["usage"]["prompt_tokens_details"]["cached_tokens"] > 1400 for reply in replies[3:]] == [
            True,
            False,
        ]
        ask(server, "agent")
        assert (
            server.post("/v1/completions", prompt | {"model": "duck"})["usage"]["prompt_tokens_details"][
                "cached_tokens"
            ]
            > 1400
        )


def test_a_busy_model_finishes_its_reply_and_takes_no_newcomer_before_it_leaves(folder):
    endless = {"model": "duck", "prompt": "a", "stream": True, "max_tokens": -1, "ignore_eos": True}
    flags = ("--models-dir", folder, "--models-max", 1, "-c", tiny_model.TRAINED_CONTEXT)
    with Server(None, *flags) as server, ThreadPoolExecutor(2) as pool:
        with closing(server.send("/v1/completions", endless)) as stream:
            events = events_of(stream.getresponse())
            next(events)
            other = pool.submit(ask, server, "agent")
            server.wait_for_log("waiting for duck to finish")
            newcomer = pool.submit(ask, server, "duck")
            for _ in range(1000):
                assert "error" not in next(events)
            assert (other.done(), newcomer.done()) == (False, False)
        other.result()
        newcomer.result()
        assert re.findall(r" loading (\w+)", server.log) == ["duck", "agent", "duck"]


@pytest.mark.unsanitized
def test_a_model_leaves_when_memory_is_short(folder):
    """Each context takes 128 MiB."""
    with Server(
        None, "--models-dir", folder, "-c", tiny_model.TRAINED_CONTEXT, "--cache-ram", 4, "--memory", "260M"
    ) as server:
        ask(server, "duck", QUESTION)
        server.ollama.embed("bert", "duck")
        assert server.loaded() == ["bert", "duck"]
        ask(server, "twin")
        assert "duck" not in server.loaded()
        assert cached(ask(server, "duck", QUESTION)) > len(QUESTION)


def test_a_model_that_cannot_load_fails_only_its_own_requests(folder):
    (folder / "broken.gguf").write_bytes((folder / "duck.gguf").read_bytes()[:5000])
    with Server(None, "--models-dir", folder, "--models-max", 1) as server:
        ask(server, "duck")
        message = server.refusal("/v1/completions", {"model": "broken", "prompt": "a"}, 503)["message"]
        assert "broken cannot be loaded" in message and str(folder) not in message
        assert (server.loaded(), "broken" in listed(server)) == (["duck"], False)


def test_an_idle_model_sleeps_and_wakes_with_its_conversation(model):
    with Server(model, "--sleep-idle-seconds", 0.05, "--alias", "duck") as server:
        ask(server, "duck", QUESTION)
        eventually(lambda: server.request("/health")[0] == 200 and server.loaded() == [])
        assert cached(ask(server, "duck", QUESTION)) > len(QUESTION)


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_presets_come_after_the_command_line_and_before_the_defaults(folder, tmp_path, model, line_end):
    lines = ["\ufeffversion = 1", "; all", "[*]", "n-predict = 2", "c = 64", "jinja = true", "[twin:latest]"]
    lines += ["n = 3 ; short", "[my duck 1.5]", f"model = {model}", "LLAMA_ARG_N_PREDICT = 4", "load-on-startup = true"]
    (tmp_path / "presets.ini").write_bytes(line_end.join([*lines, "[dukc]", "n = 5"]).encode())
    with Server(None, "--models-dir", folder, "--models-preset", tmp_path / "presets.ini") as server:
        names = ("duck", "twin", "my duck 1.5")
        assert [server.chat(model=name).usage.completion_tokens for name in names] == [2, 3, 4]
        assert {running.context_length for running in server.ollama.ps().models} == {512}
        assert "[dukc] names none" in server.log and server.log.count("names none") == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[a]\nctx-sise = 4", ["[a]", "ctx-sise", "--ctx-size"]),
        ("[a]\nc = many", ["[a]", "--ctx-size must be"]),
        ("[a\nc = 4", ["line 1"]),
        ("c = 4", ["before the first section"]),
    ],
)
def test_a_bad_preset_is_named_at_the_start(tmp_path, text, words):
    (tmp_path / "presets.ini").write_text(text)
    assert_fails(weir("serve", "--models-preset", tmp_path / "presets.ini", "--port", 0), "presets.ini", *words)


def test_the_default_models_own_files_are_not_given_to_others(folder):
    with Server(
        folder / "duck.gguf", "--models-dir", folder, "--chat-template", "{{ raise_exception('mine') }}"
    ) as server:
        ask(server, "agent")
        body = {"model": "duck", "messages": [{"role": "user", "content": "Hi"}]}
        assert "mine" in server.refusal("/v1/chat/completions", body)["message"]


def test_each_model_has_its_own_cache_folder(folder, tmp_path):
    for least in (0, len(QUESTION)):
        with Server(None, "--models-dir", folder, "--cache-dir", tmp_path / "cache") as server:
            assert min(cached(ask(server, name, QUESTION)) for name in ("duck", "agent")) >= least


def soak(server, count, seed):
    """Mixed requests from eight clients, of which some hang up."""

    def send(number):
        dice = random.Random(seed + number)
        name, kind, text = dice.choice(["duck", "agent"]), dice.randrange(6), f"Question {dice.randrange(50)}"
        messages = [{"role": "user", "content": text}]
        if kind == 0:
            assert len(server.ollama.embed("bert", [text] * 3).embeddings) == 3
        elif kind == 1:
            parts = server.ollama.chat(name, messages, stream=True)
            assert "".join(part.message.content for part in parts) == ANSWERS[name]
        elif kind == 2:
            assert (
                server.anthropic.messages.create(model=name, messages=messages, max_tokens=99).content[-1].text
                == ANSWERS[name]
            )
        elif kind == 3:
            server.send("/v1/chat/completions", {"model": name, "messages": messages}).close()
        else:
            ask(server, name, text)
        assert len(server.loaded()) <= 2

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send, range(count)))


def test_a_crowd_over_three_models_with_room_for_two_loses_nothing(folder):
    with Server(None, "--models-dir", folder, "--models-max", 2, "-t", 2) as server:
        soak(server, 60, 0)
        assert server.log.count("unloading") > 1


@pytest.mark.unsanitized
def test_a_soak_levels_off_in_memory(folder):
    with Server(None, "--models-dir", folder, "--models-max", 2, "--cache-ram", 4) as server:
        sizes = []
        for part in range(10):
            soak(server, 1000, 1000 * part)
            sizes.append(server.resident_mebibytes())
        print(server.log.count("unloading"), "swaps; MiB after each thousand requests:", sizes)
        assert min(sizes[-3:]) < max(sizes[1:4]) + 4, sizes
