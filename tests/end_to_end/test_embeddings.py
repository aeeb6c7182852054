"""Embeddings and ranks, against what sentence-transformers computes."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from encoder_models import EMBEDDERS, ENCODERS, expected_of, link_encoders
from harness import Server, assert_fails, weir
from mock_hub import hub  # noqa: F401

FORMS = ("", "-gguf")


@pytest.fixture(scope="module")
def encoders(tmp_path_factory, model):
    folder = link_encoders(tmp_path_factory.mktemp("encoders"))
    (folder / "chat.gguf").symlink_to(model)
    with Server(None, "--models-dir", folder, "-t", 2) as running:
        yield running


def vectors(server, name, texts, **fields):
    reply = server.post("/v1/embeddings", {"model": name, "input": texts} | fields)
    assert [entry["index"] for entry in reply["data"]] == list(range(len(reply["data"])))
    return [entry["embedding"] for entry in reply["data"]]


def scores(server, name, query, texts, **fields):
    results = server.post("/v1/rerank", {"model": name, "query": query, "documents": texts} | fields)["results"]
    assert results == sorted(results, key=lambda result: -result["relevance_score"])
    return [result["relevance_score"] for result in sorted(results, key=lambda result: result["index"])]


def changed_copy(name, target, file, change):
    shutil.copytree(ENCODERS / name / "folder", target)
    settings = json.loads((target / file).read_text())
    (target / file).write_text(json.dumps(change(settings)))
    return target


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", EMBEDDERS)
def test_vectors_and_counts_are_those_of_sentence_transformers(encoders, name, form):
    expected = expected_of(name)
    found = vectors(encoders, name + form, expected["texts"], truncate_prompt_tokens=-1)
    assert np.abs(np.array(found) - expected["vectors"]).max() < 2e-3  # keys and values have 16 bits
    for text, count in zip(expected["texts"][:-1], expected["counts"], strict=False):
        assert encoders.client.embeddings.create(model=name + form, input=text).usage.prompt_tokens == count, text


@pytest.mark.parametrize(
    ("name", "form", "kind"),
    [("bert_reranker", "", "scores"), ("roberta_reranker", "", "scores"), ("roberta_reranker", "-gguf", "logits")],
)
def test_scores_are_those_of_sentence_transformers(encoders, name, form, kind):
    expected = expected_of(name)
    found = scores(encoders, name + form, expected["query"], expected["texts"], truncate=True)
    assert found == pytest.approx(expected[kind], abs=2e-3)


def test_a_converted_reranker_that_has_lost_its_pooler_is_refused():
    assert_fails(
        weir("serve", "-m", ENCODERS / "bert_reranker/model.gguf", "--port", 0), "cls.weight", "original folder"
    )


@pytest.mark.parametrize("name", ["bert", "gemma2"])
def test_a_vector_is_the_same_in_any_batch(encoders, name):
    texts = expected_of(name)["texts"][:-1]
    alone = [vectors(encoders, name, text)[0] for text in texts]
    with ThreadPoolExecutor(3) as pool:
        batches = list(pool.map(lambda step: vectors(encoders, name, (texts * 3)[::step]), (1, -1, 2)))
    assert batches == [(alone * 3)[::step] for step in (1, -1, 2)]


def test_base64_dimensions_and_token_ids(encoders):
    (whole,) = vectors(encoders, "bert", "duck")
    # The official client asks for base64, and decodes it.
    assert np.float32(encoders.client.embeddings.create(model="bert", input="duck").data[0].embedding).tolist() == (
        np.float32(whole).tolist()
    )
    assert vectors(encoders, "bert", "duck", dimensions=8)[0] == pytest.approx(whole[:8] / np.linalg.norm(whole[:8]))
    vocabulary = json.loads((ENCODERS / "bert/folder/tokenizer.json").read_text())["model"]["vocab"]
    tokens = [vocabulary[piece] for piece in ("[CLS]", "duck", "[SEP]")]
    assert vectors(encoders, "bert", tokens) + vectors(encoders, "bert", [tokens, "duck"]) == [whole] * 3


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("name", "marker"), [("bert", "[SEP]"), ("roberta", "</s>"), ("gemma", "<eos>")])
def test_a_marker_in_a_text_stays_text(encoders, name, form, marker):
    assert encoders.client.embeddings.create(model=name + form, input=marker).usage.prompt_tokens > 3


def test_a_long_text_is_an_error_unless_truncation_is_asked_for(encoders):
    expected = expected_of("bert")
    long, count = expected["texts"][-1], expected["counts"][-1]
    error = encoders.refusal("/v1/embeddings", {"model": "bert", "input": ["duck", long]})
    assert error["code"] == "context_length_exceeded"
    assert f"{count} tokens > {expected['context']} maximum, in input 1" in error["message"]
    encoders.refusal("/v1/rerank", {"model": "bert_reranker", "query": "duck", "documents": [long]})
    assert encoders.request("/api/embed", {"model": "bert", "input": long})[0] == 400
    assert encoders.ollama.embed("bert", long, truncate=True).prompt_eval_count == expected["context"]
    cut = encoders.post("/v1/embeddings", {"model": "bert", "input": long, "truncate_prompt_tokens": 9})
    assert cut["usage"]["total_tokens"] == 9


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"input": []}, "input must be"),
        ({"input": [[]]}, "no token"),
        ({"input": [5, 99999]}, "no token 99999"),
        ({"input": [{"text": "a"}]}, "input[0] must be"),
        ({"dimensions": 65}, "this model has 64"),
        ({"encoding_format": "int8"}, "encoding_format must be"),
        ({"model": "chat"}, "generates text"),
        ({"model": "bert_reranker"}, "is a reranker"),
    ],
)
def test_bad_requests(encoders, fields, words):
    assert words in encoders.refusal("/v1/embeddings", {"model": "bert", "input": "duck"} | fields)["message"]


def test_an_embedding_model_does_not_chat(encoders):
    body = {"model": "bert", "messages": [{"role": "user", "content": "Hi"}]}
    assert "generates no text" in encoders.refusal("/v1/chat/completions", body)["message"]
    assert_fails(weir("quality", "-m", ENCODERS / "gemma/model.gguf", "-f", __file__))
    assert "vectors of 48 values" in weir("inspect", ENCODERS / "gemma2/model.gguf").stdout


def test_an_embedding_model_ranks_by_cosine(encoders):
    expected = expected_of("roberta")
    query, *texts = expected["texts"][:5]
    cosines = np.array(expected["vectors"][1:5]) @ expected["vectors"][0]
    assert scores(encoders, "roberta", query, [{"text": text} for text in texts]) == pytest.approx(cosines, abs=1e-3)
    body = {"model": "roberta", "query": query, "documents": texts, "top_n": 1, "return_documents": True}
    (best,) = encoders.post("/v1/rerank", body)["results"]
    assert best["document"]["text"] == texts[cosines.argmax()]


def test_a_default_prompt_goes_before_every_text(encoders, tmp_path):
    prompts = {"prompts": {"query": "where "}, "default_prompt_name": "query"}
    folder = changed_copy("bert", tmp_path / "prompted", "config_sentence_transformers.json", lambda old: old | prompts)
    with Server(folder) as server:
        assert vectors(server, "any", "ducks") == vectors(encoders, "bert", "where ducks")


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        ("1_Pooling/config.json", lambda old: old | {"pooling_mode": "max"}, 'pooling "max"'),
        ("config.json", lambda old: old | {"hidden_act": "relu"}, "hidden_act"),
        ("modules.json", lambda old: [*old, {"type": "x.LSTM", "path": "3"}], "x.LSTM"),
        ("modules.json", lambda old: [{"type": "x.Pooling", "path": "../1_Pooling"}], "../1_Pooling"),
        ("tokenizer.json", lambda old: old | {"normalizer": {"type": "NFKC"}}, "NFKC"),
    ],
)
def test_what_would_change_the_vectors_is_refused_by_name(tmp_path, file, change, words):
    assert_fails(weir("serve", "-m", changed_copy("bert", tmp_path / "changed", file, change), "--port", 0), words)


@pytest.mark.parametrize("part", ["folder", "model.gguf"])
def test_one_is_downloaded_with_its_modules(hub, encoders, part):  # noqa: F811
    source = ENCODERS / "gemma" / part
    paths = {str(path.relative_to(source)): path for path in source.rglob("*.*")} or {"gemma-F16.gguf": source}
    hub.repositories["org/embedder"] = {name: path.read_bytes() for name, path in paths.items()}
    with Server("org/embedder") as server:
        assert vectors(server, "any", "duck") == vectors(
            encoders, "gemma" if part == "folder" else "gemma-gguf", "duck"
        )
