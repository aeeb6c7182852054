"""Published embedding models and a reranker, against sentence-transformers."""

import random

import numpy as np
import pytest
from sentence_transformers import CrossEncoder, SentenceTransformer

from harness import Server

TEXTS = [
    "The quick brown fox jumps over the lazy dog.",
    "Über dem Wehr schwimmen Enten, naïve café; 河里有鸭子。 Утки! 🦆 ﬁsh İstanbul",
    "  a\tb\r\nc ",
    "한국어 문장입니다. ภาษาไทย مرحبا بالعالم हिन्दी",
    "duck " * 600,
]


def odd_texts():
    draw = random.Random(1)
    pieces = [*"".join(TEXTS[:4]), *"\u200b\u00a0\u00ad\u0301\u3000\x7f\ufffd①½Ǆß$^`~", " the ", "ing", "  "]
    return ["a" + "".join(draw.choices(pieces, k=draw.randint(1, 40))) for _ in range(300)]


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "intfloat/e5-small-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_embeddings(name):
    texts = TEXTS + odd_texts()
    expected = SentenceTransformer(name).encode(texts, normalize_embeddings=True)
    with Server(name) as server:
        found = [
            item["embedding"] for item in server.post("/v1/embeddings", {"input": texts, "truncate": True})["data"]
        ]
        assert server.post("/v1/embeddings", {"input": texts[1]})["data"][0]["embedding"] == found[1]
    assert [
        text for text, cosine in zip(texts, (np.array(found) * expected).sum(1), strict=True) if cosine < 0.9999
    ] == []


def test_scores():
    name, query = "cross-encoder/ms-marco-MiniLM-L6-v2", "What jumps over the dog?"
    expected = CrossEncoder(name).predict([(query, text) for text in TEXTS])
    with Server(name) as server:
        results = server.post("/v1/rerank", {"query": query, "documents": TEXTS, "truncate": True})["results"]
    assert {one["index"]: one["relevance_score"] for one in results} == pytest.approx(
        dict(enumerate(expected)), abs=0.01
    )
