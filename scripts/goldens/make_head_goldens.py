#!/usr/bin/env python3
"""Records the drafts of small random multi-token prediction heads, in float32, as make_model_goldens.py does.

Gemma's assistant and Qwen4's head are transformers' own. For Qwen3.5's head, it is the decoder with one attention
layer, fed by hand. Needs torch and transformers.
"""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers.modeling_layers import MtpLayerHC

import make_model_goldens as models
from make_model_goldens import GLOBAL, LOCAL

# The tokens that the model has seen: one, and enough for a draft to cross a page, or for the window to have moved.
LENGTHS = [1, 31, 70]
DEPTH = 3

GEMMA = models.GEMMA_LARGE | {"vocab_size": 128, "num_hidden_layers": 4, "layer_types": [LOCAL, GLOBAL] * 2}
ASSISTANT = {
    "model_type": "gemma4_assistant",
    "backbone_hidden_size": 64,
    "text_config": GEMMA
    | {
        "hidden_size": 32,
        "num_attention_heads": 2,
        "num_hidden_layers": 2,
        "layer_types": [LOCAL, GLOBAL],
        "num_kv_shared_layers": 2,
        "vocab_size_per_layer_input": 0,
        "final_logit_softcapping": None,
    },
}
CENTROIDS = {"use_ordered_embeddings": True, "num_centroids": 16, "centroid_intermediate_top_k": 3}
QWEN = models.QWEN | {
    "num_hidden_layers": 2,
    "full_attention_interval": 2,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
}

# Takes the context, whose last token the model has not seen. Returns the logits of each guess.
Drafter = Callable[[list[int]], list[torch.Tensor]]


def build(settings: dict[str, Any], first_seed: int = 0) -> tuple[Any, dict[str, Any], list[dict[str, Any]]]:
    with tempfile.TemporaryDirectory() as folder:
        model, recipes = models.build(settings, Path(folder), first_seed)
        return model, json.loads((Path(folder) / "config.json").read_text()), recipes


def gemma(settings: dict[str, Any]) -> tuple[dict[str, Any], Drafter]:
    model, config, recipes = build(GEMMA)
    assistant, head_config, head_recipes = build(settings, 100)

    def draft(context: list[int]) -> list[torch.Tensor]:
        seen = model.model(torch.tensor([context[:-1]]), use_cache=False, return_shared_kv_states=True)
        # The window ends at the newest token, which has no key yet.
        shared = dict(seen.shared_kv_states)
        shared[LOCAL] = tuple(part[:, :, 1 - model.config.sliding_window :] for part in shared[LOCAL])
        token, hidden, rows = torch.tensor([context[-1:]]), seen.last_hidden_state[:, -1:], []
        for _ in range(DEPTH):
            guess = assistant(
                inputs_embeds=torch.cat([model.model.embed_tokens(token), hidden], dim=-1),
                position_ids=torch.tensor([[len(context) - 1]]),
                shared_kv_states=shared,
            )
            token, hidden = guess.logits.argmax(dim=-1), guess.last_hidden_state
            rows.append(guess.logits[0, 0])
        return rows

    return {"config": config, "tensors": recipes, "head_config": head_config, "head_tensors": head_recipes}, draft


def qwen(settings: dict[str, Any]) -> tuple[dict[str, Any], Drafter]:
    model, config, recipes = build(settings)
    block, _, block_recipes = build(settings | {"num_hidden_layers": 1, "full_attention_interval": 1}, 100)
    for recipe in block_recipes:
        if recipe["name"].startswith("model.") and "embed_tokens" not in recipe["name"]:
            recipes.append(recipe | {"name": "mtp." + recipe["name"].split("model.")[-1]})
    width = settings["hidden_size"]
    shapes = {"fc": [width, 2 * width], "pre_fc_norm_embedding": [width], "pre_fc_norm_hidden": [width]}
    own = [models.recipe_for("qwen", f"mtp.{name}.weight", shapes[name], seed) for seed, name in enumerate(shapes, 200)]
    projection, embedding_weight, hidden_weight = map(models.tensor_of, own)

    def norm(rows: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.rms_norm(rows, [width], 1 + weight, model.config.rms_norm_eps)

    def draft(context: list[int]) -> list[torch.Tensor]:
        # Row i joins the hidden state of token i with token i + 1.
        hidden = model.model(torch.tensor([context[:-1]]), use_cache=False).last_hidden_state
        tokens, rows = context[1:], []
        for _ in range(DEPTH):
            embedded = model.model.embed_tokens(torch.tensor([tokens]))
            joined = torch.cat([norm(embedded, embedding_weight), norm(hidden, hidden_weight)], dim=-1)
            last = block.model(inputs_embeds=joined @ projection.T, use_cache=False).last_hidden_state[:, -1:]
            rows.append(model.lm_head(last)[0, 0])
            tokens.append(int(rows[-1].argmax()))
            hidden = torch.cat([hidden, last], dim=1)
        return rows

    return {"config": config, "tensors": recipes + own}, draft


def qwen4(settings: dict[str, Any]) -> tuple[dict[str, Any], Drafter]:
    model, config, recipes = build(settings)
    block, _, block_recipes = build(
        settings | {"num_hidden_layers": 1, "full_attention_interval": 1, "ple_layer_ids": []}, 100
    )
    for recipe in block_recipes:
        if recipe["name"].startswith("model.") and "embed_tokens" not in recipe["name"]:
            recipes.append(recipe | {"name": "mtp." + recipe["name"].split("model.")[-1]})
    width, text = settings["hidden_size"], block.model
    head = MtpLayerHC(
        block.config,
        type(text.layers[0]),
        type(text.hyper_connection_mixer.hc_norm),
        type(text.hyper_connection_mixer),
        0,
    )
    head.mtp_block, head.hyper_connection_mixer = text.layers[0], text.hyper_connection_mixer
    parts = {
        "fc_embedding": head.e_proj,
        "fc_hidden": head.h_proj,
        "pre_fc_norm_embedding": head.enorm,
        "pre_fc_norm_hidden": head.hnorm,
    }
    for seed, (name, part) in enumerate(parts.items(), 200):
        recipes.append(models.recipe_for("qwen", f"mtp.{name}.weight", list(part.weight.shape), seed))
        part.weight.data = models.tensor_of(recipes[-1])
    # What a last mixer is given: the streams, and for the head's block its positions and its mask.
    streams: list[torch.Tensor] = []
    given: dict[str, Any] = {}
    for mixer in (model.model.hyper_connection_mixer, head.hyper_connection_mixer):
        mixer.register_forward_pre_hook(lambda _, inputs: streams.append(inputs[0]))
    head.mtp_block.register_forward_pre_hook(lambda _, __, named: given.update(named), with_kwargs=True)

    def draft(context: list[int]) -> list[torch.Tensor]:
        model.model(torch.tensor([context[:-1]]), use_cache=False)
        hidden, tokens, rows = streams[-1], context[1:], []
        for _ in range(DEPTH):
            text(inputs_embeds=torch.zeros(1, len(tokens), width), use_cache=False)
            embedded = model.model.embed_tokens(torch.tensor([tokens]))
            mixed = head(embedded, hidden, given["position_embeddings"], given["attention_mask"], None, None)
            rows.append(model.lm_head(mixed)[0, -1])
            tokens.append(int(rows[-1].argmax()))
            hidden = torch.cat([hidden, streams[-1][:, -1:]], dim=1)
        return rows

    return {"config": config, "tensors": recipes}, draft


def record(golden: dict[str, Any], draft: Drafter) -> dict[str, Any]:
    tokens = (models.levels(1000, LENGTHS[-1] + 1) % 128).tolist()
    with torch.no_grad():
        rows = [row for length in LENGTHS for row in draft(tokens[: length + 1])]
    return golden | {"tokens": tokens, "positions": LENGTHS, "draft_logits": models.rounded(torch.stack(rows))}


def main() -> None:
    variants = {
        "gemma_assistant": gemma(ASSISTANT),
        "gemma_centroids": gemma(ASSISTANT | CENTROIDS),
        "qwen_head": qwen(QWEN | {"tie_word_embeddings": True}),
        "qwen_experts_head": qwen(QWEN | models.QWEN_EXPERTS),
        # Within its budget. Beyond it, weir's head has its blocks one position earlier.
        "qwen4_head": qwen4(models.VARIANTS["qwen4_experts"] | {"indexer_budget": 72}),
    }
    for name, (golden, draft) in variants.items():
        (models.OUTPUT / f"{name}.json").write_text(models.as_text(record(golden, draft)))


if __name__ == "__main__":
    main()
