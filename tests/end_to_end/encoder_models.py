"""The small embedding models and rerankers of scripts/goldens/make_encoder_goldens.py."""

import json
from pathlib import Path

ENCODERS = Path(__file__).resolve().parents[1] / "data/encoders"
EMBEDDERS, RERANKERS = ("bert", "roberta", "gemma", "gemma2"), ("bert_reranker", "roberta_reranker")


def expected_of(name):
    """Its last text is longer than the context."""
    return json.loads((ENCODERS / name / "expected.json").read_text())


def link_encoders(folder):
    """Each is NAME as a folder, and NAME-gguf as a file."""
    for name in EMBEDDERS + RERANKERS:
        (folder / name).symlink_to(ENCODERS / name / "folder")
        (folder / f"{name}-gguf.gguf").symlink_to(ENCODERS / name / "model.gguf")
    return folder
