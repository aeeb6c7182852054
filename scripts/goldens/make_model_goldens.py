#!/usr/bin/env python3
"""Records what transformers computes, in float32, for small random models of every variant.

Writes tests/data/models/NAME.json: the model's config.json, a recipe for each tensor, and log-probabilities.
The weights themselves are not stored: tests/models/golden.cpp derives the same values from the recipes.
Needs torch and transformers.
"""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file

OUTPUT = Path(__file__).resolve().parents[2] / "tests" / "data" / "models"

# The rows on both sides of the convolution's reach, of the windows, of pages and of position 256.
POSITIONS = [0, 1, 2, 3, 4, 23, 24, 31, 32, 39, 40, 64, 129, 255, 256, 257, 289]
GREEDY_PROMPT = [1, 0, 63, 127, 63]
GREEDY_TOKENS = 4

COMMON = {
    "vocab_size": 131,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 4096,
}

LOCAL, GLOBAL = "sliding_attention", "full_attention"
GEMMA = COMMON | {
    "model_type": "gemma4_text",
    "intermediate_size": 96,
    "global_head_dim": 64,
    "sliding_window": 24,
    "final_logit_softcapping": 6.0,
    "hidden_size_per_layer_input": 0,
    "num_hidden_layers": 3,
    "layer_types": [LOCAL, LOCAL, GLOBAL],
}
GEMMA_LARGE = GEMMA | {"attention_k_eq_v": True, "num_global_key_value_heads": 1}

QWEN: dict[str, Any] = COMMON | {
    "model_type": "qwen3_5_text",
    "intermediate_size": 96,
    "head_dim": 64,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e7,
        "partial_rotary_factor": 0.25,
        "mrope_section": [3, 3, 2],
        "mrope_interleaved": True,
    },
}
QWEN_EXPERTS = {
    "model_type": "qwen3_5_moe_text",
    "num_experts": 5,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
    "shared_expert_intermediate_size": 64,
}
QWEN_ATTENTION_ONLY = QWEN | {
    "num_hidden_layers": 1,
    "full_attention_interval": 1,
    "hidden_size": 256,
    "num_key_value_heads": 1,
    "vocab_size": 128,
}

# Six blocks are chosen, so attention is sparse from position 27 on.
QWEN4 = QWEN | {
    "model_type": "qwen4_text",
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "hc_lowrank": 32,
    "indexer_n_heads": 12,
    "indexer_head_dim": 32,
    "indexer_budget": 24,
}
QWEN4_EXPERTS = QWEN_EXPERTS | {
    "model_type": "qwen4_moe_text",
    "output_gate_type": "sigmoid",
    "ple_layer_ids": [1],
    "ple_embed_dim": 128,
    "heads_per_ngram": 2,
    "ngram_vocab_size_base": 50,
    "split_ngram_parts": 4,
}

VARIANTS: dict[str, dict[str, Any]] = {
    "gemma_e": GEMMA
    | {
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 256,
        "global_head_dim": 512,
        "sliding_window": 40,
        "num_hidden_layers": 6,
        "layer_types": [LOCAL, GLOBAL, LOCAL, GLOBAL, LOCAL, GLOBAL],
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
        "hidden_size_per_layer_input": 32,
        "vocab_size_per_layer_input": 131,
    },
    "gemma_dense": GEMMA_LARGE,
    "gemma_experts": GEMMA_LARGE
    | {"enable_moe_block": True, "num_experts": 5, "top_k_experts": 2, "moe_intermediate_size": 32},
    "qwen_dense": QWEN | {"num_hidden_layers": 4, "full_attention_interval": 4, "tie_word_embeddings": True},
    "qwen_experts": QWEN
    | QWEN_EXPERTS
    | {"num_hidden_layers": 2, "full_attention_interval": 2, "linear_num_value_heads": 6},
    "qwen_ends_recurrent": QWEN
    | {"num_hidden_layers": 3, "full_attention_interval": 2, "linear_num_value_heads": 6, "linear_value_head_dim": 32},
    "qwen_no_attention": QWEN | {"num_hidden_layers": 1, "full_attention_interval": 4, "linear_key_head_dim": 32},
    "qwen_attention_only": QWEN_ATTENTION_ONLY,
    "qwen_attention_only_experts": QWEN_ATTENTION_ONLY | QWEN_EXPERTS,
    # With this budget no two blocks are so close that keys in f16 would change the choice.
    "qwen4_dense": QWEN4 | {"num_hidden_layers": 3, "full_attention_interval": 2, "indexer_budget": 16},
    # The prompts hold the first of these tokens, which ends n-grams.
    "qwen4_experts": QWEN4
    | QWEN4_EXPERTS
    | {"num_hidden_layers": 2, "full_attention_interval": 2, "eos_token_id": [63, 5]},
    # Rows of 80 cannot be quantised.
    "llama": COMMON
    | {
        "model_type": "llama",
        "num_hidden_layers": 2,
        "hidden_size": 96,
        "num_attention_heads": 6,
        "intermediate_size": 80,
        "tie_word_embeddings": True,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e5},
    },
}

# Scaled RoPE. The original contexts are short, so that the prompt reaches beyond them.
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
SCALED = {
    "qwen_yarn": ("qwen_attention_only", YARN | {"rope_theta": 1e4}),
    "llama_yarn": ("llama", YARN | {"truncate": False, "beta_fast": 8, "beta_slow": 2, "attention_factor": 1.25}),
    "llama_linear": ("llama", {"rope_type": "linear", "factor": 3.0}),
}
VARIANTS |= {
    name: VARIANTS[plain] | {"rope_parameters": VARIANTS[plain]["rope_parameters"] | rope}
    for name, (plain, rope) in SCALED.items()
}


def levels(seed: int, count: int) -> torch.Tensor:
    """Integers in [-128, 128): the top bytes of SplitMix64."""
    state = np.uint64(seed) + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return torch.from_numpy((state >> np.uint64(56)).astype(np.int64) - 128)


def spread(model_type: str, name: str, shape: list[int]) -> tuple[float, float]:
    """A tensor's centre and amplitude, such that every part of the model shows in its output."""
    if len(shape) > 1:
        gain = 2 if "embed_tokens" in name or "lm_head" in name else 1
        return 0, gain * 2.0 ** round(math.log2(3 / shape[-1]) / 2)
    if name.endswith("A_log"):
        return -2, 2
    if name.endswith("dt_bias"):
        return 0, 1
    if name.endswith("q_norm.weight") and model_type.startswith("gemma"):
        return 0.125, 0.0625
    adds_one = model_type.startswith("qwen") and "linear_attn.norm" not in name
    return 0 if adds_one else 1, 0.25


def recipe_for(model_type: str, name: str, shape: list[int], seed: int) -> dict[str, Any]:
    if name.endswith("token_ordering"):
        return {"name": name, "shape": shape, "ids": levels(seed, shape[0]).argsort(stable=True).tolist()}
    centre, amplitude = spread(model_type, name, shape)
    return {"name": name, "shape": shape, "seed": seed, "centre": centre, "amplitude": amplitude}


def hash_recipe(name: str, tensor: torch.Tensor) -> dict[str, Any] | None:
    """The constants of Qwen4's hash stay as transformers made them."""
    is_constant = "ple_embedding" in name and tensor.dtype == torch.int64
    return {"name": name, "shape": list(tensor.shape), "ids": tensor.tolist()} if is_constant else None


def tensor_of(recipe: dict[str, Any]) -> torch.Tensor:
    if "ids" in recipe:
        return torch.tensor(recipe["ids"])
    values = levels(recipe["seed"], math.prod(recipe["shape"])).float()
    return (recipe["centre"] + recipe["amplitude"] / 128 * values).reshape(recipe["shape"])


def build(settings: dict[str, Any], folder: Path, first_seed: int = 0) -> tuple[Any, list[dict[str, Any]]]:
    """Saves the model as transformers lays it out, fills its tensors from recipes, and loads it again."""
    config = transformers.AutoConfig.for_model(**settings)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    path = folder / "model.safetensors"
    recipes = [
        hash_recipe(name, tensor) or recipe_for(config.model_type, name, list(tensor.shape), seed)
        for seed, (name, tensor) in enumerate(sorted(load_file(path).items()), first_seed)
    ]
    save_file({recipe["name"]: tensor_of(recipe) for recipe in recipes}, path, metadata={"format": "pt"})
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    return model, recipes


def log_probabilities(model: Any, tokens: list[int]) -> torch.Tensor:
    with torch.no_grad():
        return torch.log_softmax(model(torch.tensor([tokens]), use_cache=False).logits[0], dim=-1)


def rounded(rows: torch.Tensor) -> list[list[float]]:
    return [[round(value, 4) for value in row] for row in rows.tolist()]


def prompt_tokens(vocabulary: int) -> list[int]:
    return ((levels(1000, POSITIONS[-1] + 1) + 128) % vocabulary).tolist()


def record(settings: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        model, recipes = build(settings, Path(folder))
        config = json.loads((Path(folder) / "config.json").read_text())
        tokens = prompt_tokens(settings["vocab_size"])
        greedy = list(GREEDY_PROMPT)
        for _ in range(GREEDY_TOKENS):
            rows = log_probabilities(model, greedy)
            greedy.append(int(rows[-1].argmax()))
        return {
            "config": config,
            "tokens": tokens,
            "positions": POSITIONS,
            "greedy_prompt": GREEDY_PROMPT,
            "greedy_tokens": greedy[-GREEDY_TOKENS:],
            "tensors": recipes,
            "log_probabilities": rounded(log_probabilities(model, tokens)[POSITIONS]),
            "greedy_log_probabilities": rounded(rows[-GREEDY_TOKENS:]),
        }


def as_text(golden: dict[str, Any]) -> str:
    """JSON with a line for each tensor and each row."""

    def field(value: Any) -> str:
        if isinstance(value, list) and isinstance(value[0], (list, dict)):
            return "[\n" + ",\n".join(json.dumps(item, separators=(",", ":")) for item in value) + "\n]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'"{key}": {field(value)}' for key, value in golden.items()) + "\n}\n"


def main() -> None:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for name, settings in VARIANTS.items():
        (OUTPUT / f"{name}.json").write_text(as_text(record(settings)))


if __name__ == "__main__":
    main()
