#!/usr/bin/env python3
"""Writes an mmproj file with the real shape of a model's vision tower and random F16 weights, for benchmarks.

The model is a GGUF file of Gemma 4 or Qwen3.5. If it has random weights too, its vocabulary may lack the markers of
images. So a copy is written beside the tower, in which the last tokens have their names. Needs gguf.
"""

import argparse
from pathlib import Path
from typing import Any

import gguf
import numpy as np

# By the model's width: the tower's layers, width, heads and hidden width.
SMALL, LARGE = (768, 12, 3072), (1152, 16, 4304)
GEMMA = {1536: (16, *SMALL), 2560: (16, *SMALL), 2816: (27, *LARGE), 5376: (27, *LARGE)}
QWEN = {1024: (12, *SMALL), 2048: (27, *LARGE), 2560: (24, 1024, 16, 4096), 4096: (27, *LARGE), 5120: (27, *LARGE)}
GEMMA_MARKERS = ["<|image>", "<|image|>", "<image|>"]
QWEN_MARKERS = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>"]

Tensors = dict[str, Any]
DICE = np.random.default_rng(0)


def noise(*shape: int, dtype: Any = np.float16) -> Any:
    return (DICE.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[1:]))).astype(dtype)


def filled(size: int, value: float) -> Any:
    return np.full(size, value, np.float32)


def gemma_tensors(layers: int, width: int, heads: int, hidden: int, model_width: int) -> Tensors:
    tensors = {
        "v.patch_embd.weight": noise(width, 3, 16, 16, dtype=np.float32),
        "v.position_embd.weight": noise(2, 10240, width, dtype=np.float32),
        "mm.input_projection.weight": noise(model_width, width),
    }
    is_small = (width, heads, hidden) == SMALL
    if not is_small:
        tensors |= {"v.std_bias": filled(width, 0), "v.std_scale": filled(width, 1)}
    matrices = {f"attn_{part}": (width, width) for part in ("q", "k", "v", "out")}
    matrices |= {"ffn_gate": (hidden, width), "ffn_up": (hidden, width), "ffn_down": (width, hidden)}
    for block in (f"v.blk.{layer}" for layer in range(layers)):
        for name, shape in matrices.items():
            tensors[f"{block}.{name}.weight"] = noise(*shape)
            for side in ("input", "output") if is_small else ():
                tensors |= {f"{block}.{name}.{side}_min": filled(1, -20), f"{block}.{name}.{side}_max": filled(1, 20)}
        for name in ("ln1", "attn_post_norm", "ln2", "ffn_post_norm"):
            tensors[f"{block}.{name}.weight"] = filled(width, 1)
        for name in ("attn_q_norm", "attn_k_norm"):
            tensors[f"{block}.{name}.weight"] = filled(width // heads, 0.5)
    return tensors


def qwen_tensors(layers: int, width: int, _heads: int, hidden: int, model_width: int) -> Tensors:
    weights = {"v.patch_embd": noise(width, 3, 16, 16), "v.post_ln": filled(width, 1)}
    weights |= {"mm.0": noise(4 * width, 4 * width), "mm.2": noise(model_width, 4 * width)}
    for block in (f"v.blk.{layer}" for layer in range(layers)):
        weights |= {f"{block}.ln1": filled(width, 1), f"{block}.ln2": filled(width, 1)}
        weights |= {f"{block}.attn_qkv": noise(3 * width, width), f"{block}.attn_out": noise(width, width)}
        weights |= {f"{block}.ffn_up": noise(hidden, width), f"{block}.ffn_down": noise(width, hidden)}
    return (
        {f"{name}.weight": values for name, values in weights.items()}
        | {f"{name}.bias": filled(len(values), 0.01) for name, values in weights.items()}
        | {"v.patch_embd.weight.1": noise(width, 3, 16, 16)}
        | {"v.position_embd.weight": noise(48 * 48, width, dtype=np.float32)}
    )


def finish(writer: Any) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_tower(path: Path, is_gemma: bool, model_width: int) -> None:
    layers, width, heads, hidden = shape = (GEMMA if is_gemma else QWEN)[model_width]
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_type("mmproj")
    writer.add_bool("clip.has_vision_encoder", True)
    sizes = {"block_count": layers, "embedding_length": width, "attention.head_count": heads, "patch_size": 16}
    sizes |= {"feed_forward_length": hidden, "projection_dim": model_width, "image_size": 224 if is_gemma else 768}
    for key, size in sizes.items():
        writer.add_uint32(f"clip.vision.{key}", size)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    writer.add_array("clip.vision.image_mean", [0.0 if is_gemma else 0.5] * 3)
    writer.add_array("clip.vision.image_std", [1.0 if is_gemma else 0.5] * 3)
    writer.add_bool("clip.use_gelu", True)
    if is_gemma:
        writer.add_string("clip.vision.projector_type", "gemma4v")
    else:
        writer.add_string("clip.projector_type", "qwen3vl_merger")
        writer.add_uint32("clip.vision.spatial_merge_size", 2)
    for name, values in (gemma_tensors if is_gemma else qwen_tensors)(*shape, model_width).items():
        writer.add_tensor(name, values)
    finish(writer)


def copy_with_markers(reader: Any, path: Path, markers: list[str]) -> None:
    values = {key: field.contents() for key, field in reader.fields.items() if not key.startswith("GGUF.")}
    tokens, kinds = values["tokenizer.ggml.tokens"], values["tokenizer.ggml.token_type"]
    for back, marker in enumerate([marker for marker in markers if marker not in tokens], 1):
        tokens[-back], kinds[-back] = marker, int(gguf.TokenType.CONTROL)
    writer = gguf.GGUFWriter(path, values.pop("general.architecture"))
    for key, value in values.items():
        writer.add_key_value(key, value, *reader.fields[key].types)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    finish(writer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path, help="gets model.gguf and mmproj.gguf")
    options = parser.parse_args()

    reader = gguf.GGUFReader(options.model)
    architecture = reader.fields["general.architecture"].contents()
    is_gemma = architecture == "gemma4"
    options.folder.mkdir(parents=True, exist_ok=True)
    write_tower(options.folder / "mmproj.gguf", is_gemma, reader.fields[f"{architecture}.embedding_length"].contents())
    copy_with_markers(reader, options.folder / "model.gguf", GEMMA_MARKERS if is_gemma else QWEN_MARKERS)


if __name__ == "__main__":
    main()
