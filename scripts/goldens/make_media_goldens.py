#!/usr/bin/env python3
"""Records what transformers computes, in float32, when small random models of every variant see and hear.

Writes tests/data/media/NAME.json: a snapshot's small files, a recipe for each tensor, and each case's answer. The
pictures and the sound lie beside them. Needs torch, transformers, Pillow and soundfile.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import tokenizers
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from make_model_goldens import (
    GEMMA,
    GEMMA_LARGE,
    GLOBAL,
    LOCAL,
    QWEN,
    QWEN4,
    QWEN4_EXPERTS,
    as_text,
    hash_recipe,
    levels,
    recipe_for,
    rounded,
    tensor_of,
)

OUTPUT = Path(__file__).resolve().parents[2] / "tests" / "data" / "media"
PICTURES = {"wide.png": (150, 70), "tall.png": (41, 333)}
STEPS = 3

CHAT_MARKERS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
GEMMA_TOKENS = {"boi": "<|image>", "image": "<|image|>", "eoi": "<image|>", "boa": "<|audio>", "audio": "<|audio|>"}
GEMMA_TOKENS |= {"eoa": "<audio|>", "video": "<|video|>"}
QWEN_TOKENS = {"vision_start": "<|vision_start|>", "image": "<|image_pad|>", "vision_end": "<|vision_end|>"}
QWEN_TOKENS |= {"video": "<|video_pad|>"}
SMOL_TOKENS = {"image": "<image>", "fake_image": "<fake_token_around_image>", "global_image": "<global-img>"}
SMOL_TOKENS |= {f"row_{row}_{column}": f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2)}
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.content is string %}{{ m.content }}{% else %}"
    "{% for p in m.content %}{{ p.text if p.type == 'text' else 'IMAGE' if p.type == 'image' else 'AUDIO' }}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)

TEXT = {"vocab_size": 272, "pad_token_id": 0}
GEMMA_VISION = {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2, "intermediate_size": 48}
GEMMA_VISION |= {"position_embedding_size": 100}
BIDIRECTIONAL = GEMMA_LARGE | TEXT | {"use_bidirectional_attention": "vision"}
VARIANTS: dict[str, dict[str, Any]] = {
    "gemma_e": {
        "model_type": "gemma4",
        "text_config": GEMMA | TEXT | {"hidden_size_per_layer_input": 32, "vocab_size_per_layer_input": 272},
        "vision_config": GEMMA_VISION | {"hidden_size": 64, "head_dim": 32, "use_clipped_linears": True},
        "audio_config": {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2, "output_proj_dims": 48}
        | {"subsampling_conv_channels": [128, 4]},
    },
    "gemma_large": {
        "model_type": "gemma4",
        # A global layer that is not the last, so that it matters what an image's rows see there.
        "text_config": BIDIRECTIONAL | {"num_hidden_layers": 4, "layer_types": [LOCAL, GLOBAL] * 2},
        "vision_config": GEMMA_VISION | {"hidden_size": 144, "head_dim": 72, "standardize": True},
    },
    "gemma_unified": {
        "model_type": "gemma4_unified",
        "text_config": {key: value for key, value in BIDIRECTIONAL.items() if key != "hidden_size_per_layer_input"}
        | {"model_type": "gemma4_unified_text"},
        "vision_config": {"mm_embed_dim": 32, "output_proj_dims": 32, "mm_posemb_size": 70},
        "audio_config": {},
    },
    "qwen": {
        "model_type": "qwen3_5",
        "text_config": QWEN
        | TEXT
        | {"num_hidden_layers": 3, "full_attention_interval": 2, "linear_value_head_dim": 32}
        # A low base lets the few positions of a small picture turn every pair.
        | {"rope_parameters": QWEN["rope_parameters"] | {"rope_theta": 30.0}},
        "vision_config": {"depth": 2, "hidden_size": 144, "num_heads": 2, "intermediate_size": 48}
        | {"num_position_embeddings": 49, "out_hidden_size": 64},
    },
    "smolvlm": {
        "model_type": "idefics3",
        "scale_factor": 2,
        "text_config": {"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 2}
        | {"intermediate_size": 64, "max_position_embeddings": 4096}
        | TEXT,
        "vision_config": {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 48}
        | {"image_size": 64, "patch_size": 16},
    },
}

VARIANTS["qwen4"] = VARIANTS["qwen"] | {
    "model_type": "qwen4_moe",
    "text_config": QWEN4 | VARIANTS["qwen"]["text_config"] | QWEN4_EXPERTS | {"eos_token_id": 0},
}

# A name with a dot is a file.
CASES = {
    "one": ["wide.png", "What is this?"],
    "two": ["Compare ", "tall.png", " with ", "wide.png"],
    "sound": ["Listen: ", "sound.wav"],
    "both": ["sound.wav", "wide.png", "Do they match?"],
}


def write_samples() -> None:
    for seed, (name, size) in enumerate(PICTURES.items()):
        coarse = Image.frombytes("RGB", (7, 5), (levels(seed, 105) + 128).to(torch.uint8).numpy().tobytes())
        coarse.resize(size, Image.Resampling.NEAREST).save(OUTPUT / name, optimize=True)
    time = np.arange(11111) / 16000
    chirp = 0.3 * np.sin(2 * np.pi * (200 + 3000 * time) * time) * (time < 0.6)
    soundfile.write(OUTPUT / "sound.wav", chirp + levels(9, len(time)).numpy() / 128 * 0.002 * (time < 0.5), 16000)


def make_tokenizer(named: dict[str, str], image: str) -> Any:
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({letter: index for index, letter in enumerate(letters)}, []))
    splitters = [tokenizers.pre_tokenizers.Digits(True), tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)]
    core.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(splitters)
    core.add_special_tokens([*CHAT_MARKERS, *named.values()])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="<|endoftext|>",
        extra_special_tokens={f"{name}_token": token for name, token in named.items()},
        chat_template=TEMPLATE.replace("IMAGE", image).replace("AUDIO", named.get("audio", "")),
    )


def make_processor(model_type: str) -> tuple[Any, dict[str, str]]:
    if model_type.startswith("qwen"):
        tokenizer = make_tokenizer(QWEN_TOKENS, "<|vision_start|><|image_pad|><|vision_end|>")
        size = {"shortest_edge": 24 * 1024, "longest_edge": 48 * 1024}
        images = transformers.Qwen2VLImageProcessorPil(
            size=size, patch_size=16, image_mean=[0.5] * 3, image_std=[0.5] * 3
        )
        return transformers.Qwen3VLProcessor(images, tokenizer, transformers.Qwen3VLVideoProcessor()), QWEN_TOKENS
    if model_type == "idefics3":
        images = transformers.Idefics3ImageProcessorPil(size={"longest_edge": 128}, max_image_size={"longest_edge": 64})
        return transformers.Idefics3Processor(images, make_tokenizer(SMOL_TOKENS, "<image>"), 4), SMOL_TOKENS
    family = "Gemma4Unified" if model_type == "gemma4_unified" else "Gemma4"
    processor = getattr(transformers, f"{family}Processor")(
        feature_extractor=getattr(transformers, f"{family}AudioFeatureExtractor")(),
        image_processor=getattr(transformers, f"{family}ImageProcessor{'Pil' if family == 'Gemma4' else ''}")(
            max_soft_tokens=70
        ),
        tokenizer=make_tokenizer(GEMMA_TOKENS, "<|image|>"),
        video_processor=getattr(transformers, f"{family}VideoProcessor")(),
    )
    return processor, GEMMA_TOKENS


def media_recipe(text_type: str, name: str, shape: list[int], seed: int) -> dict[str, Any]:
    is_tower = any(word in name for word in ("vis", "audio", "connector"))
    recipe = recipe_for("tower" if is_tower else text_type, name, shape, seed)
    if name.endswith(("_min", "_max")):
        return recipe | {"centre": -2 if name.endswith("_min") else 2, "amplitude": 0.5}
    if name.endswith(("bias", "per_dim_scale")) and is_tower:
        return recipe | {"centre": 0, "amplitude": 0.5}
    if "patch_embed" in name and len(shape) > 3:
        return recipe | {"amplitude": 0.0625}
    if "pos" in name and "embed" in name and len(shape) > 1:
        return recipe | {"amplitude": 1}
    if is_tower and name.endswith("q_norm.weight"):
        return recipe | {"centre": 0.25, "amplitude": 0.125}
    return recipe


def answer(model: Any, processor: Any, parts: list[str]) -> dict[str, Any]:
    kinds = {".png": "image", ".wav": "audio"}
    content = [{"type": kinds.get(part[-4:], "text"), "text": part} for part in parts]
    text = processor.tokenizer.apply_chat_template([{"role": "user", "content": content}], tokenize=False)
    files = {
        "images": [Image.open(OUTPUT / part) for part in parts if part.endswith(".png")],
        "audio": [soundfile.read(OUTPUT / part, dtype="float32")[0] for part in parts if part.endswith(".wav")],
    }
    inputs = processor(text=text, return_tensors="pt", **{kind: found for kind, found in files.items() if found})
    # Only with a static cache does the 12B take the masks of its generate(), which are those of the other Gemmas.
    cache = {"cache_implementation": "static", "disable_compile": True} if "unified" in model.config.model_type else {}
    output = model.generate(
        **inputs, **cache, max_new_tokens=STEPS, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    best = torch.cat(output.logits).log_softmax(-1).topk(5).values
    return {"parts": parts, "prompt_tokens": inputs["input_ids"].shape[1], "top_logprobs": rounded(best)}


def record(settings: dict[str, Any]) -> dict[str, Any]:
    processor, named = make_processor(settings["model_type"])
    ids = {f"{name}_token_id": processor.tokenizer.convert_tokens_to_ids(token) for name, token in named.items()}
    config = transformers.AutoConfig.for_model(**json.loads(json.dumps(settings)), **ids)
    config.get_text_config().bos_token_id = None
    config.get_text_config().eos_token_id = settings["text_config"].get("eos_token_id")
    with tempfile.TemporaryDirectory() as name:
        folder, loader = Path(name), transformers.AutoModelForImageTextToText
        loader.from_config(config).save_pretrained(folder)
        processor.save_pretrained(folder)
        recipes = [
            hash_recipe(key, tensor) or media_recipe(config.model_type, key, list(tensor.shape), seed)
            for seed, (key, tensor) in enumerate(sorted(load_file(folder / "model.safetensors").items()))
        ]
        save_file({one["name"]: tensor_of(one) for one in recipes}, folder / "model.safetensors", {"format": "pt"})
        model = loader.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
        files = {path.name: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}
    files["tokenizer_config.json"] = {"eos_token": "<|im_end|>", "chat_template": processor.tokenizer.chat_template}
    cases = {name: parts for name, parts in CASES.items() if "audio_config" in settings or "sound.wav" not in parts}
    answers = [{"name": name} | answer(model, processor, parts) for name, parts in cases.items()]
    return files | {"tensors": recipes, "cases": answers}


def main() -> None:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    write_samples()
    for name, settings in VARIANTS.items():
        (OUTPUT / f"{name}.json").write_text(as_text(record(settings)))


if __name__ == "__main__":
    main()
