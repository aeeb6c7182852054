"""Every tower agrees with transformers, and the promises hold for what it gives."""

import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import Server, eventually
from media_files import image_part, picture, saved
from media_models import NAMES, Answer, golden, parts_of, servers, snapshots, tensors_of, text, write_snapshot  # noqa: F401

# ruff: noqa: F811

PICTURE, TWIN = (image_part(saved(picture(seed=seed))) for seed in (1, 2))


def count_encodings(server, requests):
    """Once the log tells of this many requests."""
    server.wait_for_log(rf"(?s)(prompt tokens, .*){{{requests}}}")
    return len(re.findall(r"encoded \d+ tokens", server.log))


@pytest.mark.parametrize("name", NAMES)
def test_answers_are_those_of_transformers(servers, name):
    for case in golden(name)["cases"]:
        answer = Answer(servers(name), *parts_of(case))
        assert answer.tokens == case["prompt_tokens"], case["name"]
        np.testing.assert_allclose(answer.scores, case["top_logprobs"], atol=0.004, err_msg=case["name"])


@pytest.mark.parametrize("name", NAMES)
def test_the_route_changes_no_bit(servers, snapshots, name):
    # With two tokens to choose from, a reply soon repeats itself, and is drafted.
    fields = {"max_tokens": 40, "logit_bias": {"64": 100, "65": 100}, "temperature": 2, "seed": 1}
    cases = [parts_of(case) for case in golden(name)["cases"]]
    expected = [Answer(servers(name), *parts, **fields).scores for parts in cases]
    flags = ["-c", 4096, "-t", 3, "-ub", 7, "--cache-ram", 0, "--spec-type", "ngram", "--draft-length", 3]
    with Server(snapshots[name], *flags) as other, ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda parts: Answer(other, *parts, **fields), cases))
    assert [answer.scores for answer in answers] == expected
    assert sum(answer.reply["timings"]["draft_n_accepted"] for answer in answers) > 0


@pytest.mark.parametrize("name", ["gemma_large", "qwen"])
def test_an_image_is_encoded_once(snapshots, servers, name, tmp_path):
    flags, before = ["-c", 4096, "-v", "--cache-dir", tmp_path], text("Look closely at this picture. ")
    with Server(snapshots[name], *flags) as server:
        first = Answer(server, before, PICTURE, text("What?"))
        second = Answer(server, before, PICTURE, text("Then?"))
        assert second.tokens - second.cached == len("Then?") + 12  # the end of the turn, and the start of the next
        assert second.scores == Answer(servers(name), before, PICTURE, text("Then?")).scores
        Answer(server, text("Other words first."), PICTURE)
        assert count_encodings(server, 3) == 1

        twin = Answer(server, before, TWIN, text("What?"))
        assert (twin.tokens, twin.cached < 40, twin.scores == first.scores) == (first.tokens, True, False)
        assert Answer(server, before, PICTURE, text("What?"), cache_salt="other").scores == first.scores
        assert count_encodings(server, 5) == 3

    with Server(snapshots[name], *flags) as restarted:
        assert Answer(restarted, before, PICTURE, text("Then?")).scores == second.scores
        assert count_encodings(restarted, 1) == 0


def test_the_next_turn_is_prepared_with_its_images(servers):
    """A request that comes before the server has been idle interrupts that work, so it may take another try."""
    server, questions = servers("qwen"), (text(f"Question {number}?") for number in itertools.count())

    def is_prepared():
        asked = next(questions)
        first = Answer(server, TWIN, asked, logit_bias={"64": 100})
        time.sleep(0.1)
        messages = [{"role": "user", "content": [TWIN, asked]}, first.reply["choices"][0]["message"]]
        return Answer(server, messages=[*messages, {"role": "user", "content": "More"}]).cached > first.tokens

    eventually(is_prepared)


def test_saved_state_is_not_used_with_another_tower(snapshots, tmp_path):
    tensors = tensors_of("qwen")
    tensors["model.visual.merger.linear_fc2.weight"][-1, -1] += 1
    other = write_snapshot(tmp_path / "other", "qwen", tensors)
    answers = []
    for tower in (snapshots["qwen"], other):
        with Server(snapshots["qwen"], "--mmproj", tower, "--cache-dir", tmp_path / "cache") as server:
            answers.append(Answer(server, text("x" * 64), PICTURE))
    assert answers[1].cached <= 72
    assert answers[1].scores != answers[0].scores


@pytest.mark.parametrize(
    ("name", "flags", "rows"),
    [
        ("gemma_large", [], {"auto": 60, "low": 60, "high": 33 * 25}),
        ("gemma_large", ["--image-max-tokens", 20], {"auto": 15, "low": 15, "high": 15}),
        ("gemma_large", ["--image-min-tokens", 140], {"auto": 135, "low": 135}),
        ("qwen", ["--image-max-tokens", 2000], {"auto": 32 * 19, "low": 45, "high": 32 * 19}),
        ("qwen", ["--image-min-tokens", 1000, "--image-max-tokens", 2000], {"auto": 42 * 25}),
        ("qwen", ["-c", 60], {"auto": 28}),
    ],
)
def test_flags_and_detail_set_the_budget(snapshots, name, flags, rows):
    file = saved(picture(1024, 600))
    with Server(snapshots[name], "-c", 4096, *flags) as server:
        markers = server.count([{"role": "user", "content": ""}]) + 2
        count = lambda detail: server.count([{"role": "user", "content": [image_part(file, detail=detail)]}])  # noqa: E731
        assert {detail: count(detail) - markers for detail in rows} == rows
