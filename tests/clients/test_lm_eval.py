"""lm-eval scores a task through weir as it does through transformers."""

import json
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache

from harness import Server

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = [
    {"question": "What is the capital of France?", "choices": ["Paris", "Rome", "a small town in Norway"], "label": 0},
    {"question": "Which bird quacks?", "choices": ["An owl", "A duck 🦆", "Ein Küken"], "label": 1},
    {"question": "What is 12 + 30?", "choices": ["1230", "18", "42"], "label": 2},
]
TASK = {
    "task": "riddles",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": {"test": "riddles.json"}},
    "test_split": "test",
    "output_type": "multiple_choice",
    "doc_to_text": "Question: {{question}}\nAnswer:",
    "doc_to_choice": "choices",
    "doc_to_target": "label",
    "metric_list": [{"metric": "acc"}],
}


def test_log_likelihoods_equal_those_of_transformers(tmp_path, shell, snippet):
    snapshot = Path(try_to_load_from_cache(MODEL, "model.safetensors")).parent
    (tmp_path / "riddles.json").write_text(json.dumps(QUESTIONS))
    (tmp_path / "riddles.yaml").write_text(json.dumps(TASK))

    def score(command, folder):
        shell(f"{command} --log_samples --output_path {folder}", HF_HUB_OFFLINE="1")
        (samples,) = (tmp_path / folder).rglob("samples_*.jsonl")
        pairs = [pair for line in samples.read_text().splitlines() for pair in json.loads(line)["filtered_resps"]]
        return [float(score) for score, _ in pairs], [is_greedy for _, is_greedy in pairs]

    with Server(snapshot, "--port", 8080):
        scores, greedy = score(snippet("lm-eval").replace("arc_easy", "riddles.yaml"), "weir")
    reference = f"lm_eval --model hf --model_args pretrained={snapshot},dtype=float32 --device cpu --tasks riddles.yaml"
    wanted_scores, wanted_greedy = score(reference, "transformers")

    print("largest difference:", max(abs(a - b) for a, b in zip(scores, wanted_scores, strict=True)))
    assert len(scores) == 9
    assert scores == pytest.approx(wanted_scores, abs=0.02)
    assert greedy == wanted_greedy
