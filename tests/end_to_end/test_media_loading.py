"""Towers from mmproj files, from Ollama's files and from the hub."""

import os
import re
from pathlib import Path

import gguf
import numpy as np
import pytest

import scripted_model
import tiny_model
from harness import Server, assert_fails, weir
from media_files import image_part
from media_models import Answer, golden, parts_of, question, servers, snapshots, tensors_of, write_snapshot  # noqa: F401
from mock_hub import hub  # noqa: F401
from test_downloads import ollama  # noqa: F401
from test_media_doors import RED, SCRIPTS, SEES_RED, folder  # noqa: F401
from tiny_model import write_file

# ruff: noqa: F811

CONVERTER = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, 2)


def sizes(prefix, width, **more):
    keys = {"block_count": 2, "embedding_length": width, "attention.head_count": 2} | more
    return {f"{prefix}.{key}": value for key, value in keys.items()}


def renamed(tensors, *rules):
    """Those that the first rule applies to."""
    names = {name: name for name in tensors if re.search(rules[0][0], name)}
    for pattern, replacement in rules:
        names = {old: re.sub(pattern, replacement, new) for old, new in names.items()}
    return {new: tensors[old] for old, new in names.items()}


def smolvlm_mmproj(swaps):
    tensors = {name: values for name, values in tensors_of("smolvlm").items() if re.search("vision|connector", name)}
    tensors = {CONVERTER.get_name(name, (".weight", ".bias")): values for name, values in tensors.items()}
    if swaps:
        tensors = renamed(tensors, ("", ""), ("ffn_up", "was_up"), ("ffn_down", "ffn_up"), ("was_up", "ffn_down"))
    keys = sizes("clip.vision", 64, image_size=64, preproc_image_size=128) | {"clip.vision.projector.scale_factor": 2}
    return "clip", keys | {"clip.projector_type": "idefics3", "clip.has_vision_encoder": True}, tensors


def ollamas_qwen():
    rules = [("model.visual", "v"), ("patch_embed.proj", "patch_embed"), ("blocks", "blk"), ("attn.proj", "attn_out")]
    tensors = renamed(tensors_of("qwen"), *rules)
    for name in [name for name in tensors if "qkv" in name]:
        thirds = np.split(tensors.pop(name), 3)
        tensors |= {name.replace(".qkv", f"_{letter}"): third for letter, third in zip("qkv", thirds, strict=True)}
    tensors["v.patch_embed.weight"] = tensors["v.patch_embed.weight"].reshape(-1, 2, 16, 16)
    return "qwen35", sizes("qwen35.vision", 144, shortest_edge=24 * 1024, longest_edge=48 * 1024), tensors


def ollamas_gemma():
    tensors = renamed(
        tensors_of("gemma_e"),
        (r"^model\.(?=.*(vision|audio))", ""),
        (r"\.linear\.", "."),
        ("embed_vision.embedding_projection", "mm.input_projection"),
        ("embed_audio.embedding_projection", "mm.a.input_projection"),
        ("audio_tower.output_proj", "mm.a.fc"),
        (r".*input_proj_linear", "a.pre_encode.out"),
        (r".*projection\.layer(\d)(\.conv)?", r"a.conv1d.\1"),
        (r"(.)\w+_tower(.encoder)?.layers", r"\1.blk"),
        (".*patch_embedder.input_proj", "v.patch_embd"),
        (".*position_embedding_table", "v.position_embd.weight"),
        ("self_attn.relative_k_proj", "linear_pos"),
        ("self_attn.per_dim_scale", "per_dim_scale.weight"),
        ("self_attn.(post|o_proj)", "attn_out"),
        (r"self_attn.(.)(_proj)?", r"attn_\1"),
        (r"mlp.(\w+)_proj", r"ffn_\1"),
        ("input_layernorm|norm_pre_attn", "ln1"),
        ("pre_feedforward_layernorm|norm_post_attn", "ln2"),
        ("post_attention_layernorm", "attn_post_norm"),
        ("post_feedforward_layernorm", "ffn_post_norm"),
        (r"feed_forward1\.(\w+)", r"\1"),
        (r"feed_forward2\.(\w+)", r"\1_1"),
        ("lconv1d.conv_norm", "norm_conv"),
        ("lconv1d.pre_layer_norm", "conv_norm"),
        ("lconv1d.linear_start", "conv_pw1"),
        ("lconv1d.linear_end", "conv_pw2"),
        ("lconv1d.depthwise_conv1d", "conv_dw"),
        ("ffw_layer_1", "ffn_up"),
        ("ffw_layer_2", "ffn_down"),
        ("pre_layer_norm", "ffn_norm"),
        ("post_layer_norm", "ffn_post_norm"),
        ("norm_out", "layer_pre_norm"),
    )
    tensors["v.patch_embd.weight"] = tensors["v.patch_embd.weight"].reshape(-1, 16, 16, 3).transpose(0, 3, 1, 2)
    tensors |= {name: np.log1p(np.exp(values)) for name, values in tensors.items() if "per_dim_scale" in name}
    keys = sizes("gemma4.vision", 64, image_max_pixels=70 * 48 * 48) | sizes("gemma4.audio", 32)
    return "gemma4", keys, tensors | {"v.clamp_data": np.zeros(60)}


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("smolvlm", lambda: smolvlm_mmproj(False)),
        ("smolvlm", lambda: smolvlm_mmproj(True)),
        ("qwen", ollamas_qwen),
        ("gemma_e", ollamas_gemma),
    ],
)
def test_other_spellings_of_a_tower(snapshots, tmp_path, name, make):
    with Server(snapshots[name], "-c", 4096, "-mm", write_file(tmp_path / "towers.gguf", *make())) as server:
        for case in golden(name)["cases"]:
            np.testing.assert_allclose(Answer(server, *parts_of(case)).scores, case["top_logprobs"], atol=0.004)


def sees(*flags):
    done = weir("run", "-t", 1, "-c", 512, "--think", "off", *flags, input=RED)
    assert done.stdout == "That is red.\n" or "takes no images" in done.stderr, done
    return done.returncode == 0


def test_a_file_alone_takes_no_tower_from_its_folder(folder):
    assert sees("-m", folder)
    assert not sees("-m", folder / "model.gguf")
    assert sees("-m", folder / "model.gguf", "--mmproj", folder)


def test_a_hub_name_brings_its_mmproj(hub, folder):
    model, tower = (folder / "model.gguf").read_bytes(), (folder / "mmproj.gguf").read_bytes()
    files = {"m-Q8_0.gguf": model, "m-Q4_0.gguf": model + b"\0", "mmproj-m-F16.gguf": tower, "mmproj-m-Q8_0.gguf": b"?"}
    hub.repositories["org/m"] = files
    listed = lambda: weir("list").stdout.split()  # noqa: E731
    assert not sees("-m", "org/m:Q8_0", "--no-mmproj")
    assert "mmproj" not in listed()
    assert Path(weir("pull", "org/m:Q4_0").stdout.removesuffix("\n")).name == "m-Q4_0.gguf"
    assert listed().count("mmproj") == 1

    hub.repositories.clear()
    assert sees("-m", "org/m:Q8_0")
    weir("rm", "org/m:Q4_0")
    assert sees("-m", "org/m:Q8_0")
    weir("rm", "org/m")
    assert listed() == []


def test_a_broken_mmproj_on_the_hub_costs_only_a_note(hub, folder):
    hub.repositories["org/m"] = {"m.gguf": (folder / "model.gguf").read_bytes(), "mmproj.gguf": b"GGUF"}
    done = weir("pull", "org/m")
    assert (done.returncode, done.stdout.count("\n")) == (0, 1) and "not downloading an mmproj" in done.stderr


def test_ollamas_projector_layer(ollama, folder):
    ollama("seer:latest", model=(folder / "model.gguf").read_bytes(), projector=(folder / "mmproj.gguf").read_bytes())
    assert sees("-m", "seer")


def test_ollamas_single_file(tmp_path):
    _, keys, tensors = ollamas_qwen()
    for name in ("v.merger.linear_fc2.weight", "v.merger.linear_fc2.bias"):
        tensors[name] = np.concatenate([tensors[name]] * 2)  # for a wider model
    reader = gguf.GGUFReader(tiny_model.write_attention_only_qwen(tmp_path / "text.gguf"))
    own = {key: field.contents() for key, field in reader.fields.items() if not key.startswith(("GGUF", "general.a"))}
    own["tokenizer.ggml.tokens"][tiny_model.ID[b"<|endoftext|>"]] = "<|image_pad|>"
    text = {tensor.name: tensor.data for tensor in reader.tensors}
    write_file(tmp_path / "text.gguf.new", "qwen35", own, text)
    write_file(tmp_path / "tower.gguf", "qwen35", keys, tensors)
    with (
        Server(write_file(tmp_path / "whole.gguf", "qwen35", own | keys, text | tensors)) as whole,
        Server(tmp_path / "text.gguf.new", "--mmproj", tmp_path / "tower.gguf") as apart,
    ):
        assert Answer(whole, image_part(RED)).scores == Answer(apart, image_part(RED)).scores


def test_a_tower_that_does_not_fit_is_an_error_only_if_it_was_asked_for(snapshots, folder, model, tmp_path):
    tower = folder / "mmproj.gguf"
    for flags, cause in [
        (["-m", model, "--mmproj", tower], "for a model of width 192, and this one has 128"),
        (["-m", snapshots["qwen"], "--mmproj", tower], '"idefics3", which does not fit a qwen35 model'),
        (["-m", snapshots["qwen"], "--mmproj", model], "holds no tower"),
        (["-m", snapshots["qwen"], "--mmproj", snapshots["gemma_e"]], "is missing"),
        (["-m", snapshots["qwen"], "--image-min-tokens", 9, "--image-max-tokens", 8], "--image-min-tokens is 9"),
        (["-m", tower], "give it to --mmproj"),
    ]:
        assert_fails(weir("run", "-p", "Hi", *flags), cause)

    os.link(model, tmp_path / "model.gguf")
    os.link(tower, tmp_path / "mmproj.gguf")
    tensors = tensors_of("qwen") | {"model.visual.deepstack_merger_list.0.norm.weight": np.ones(4, np.float32)}
    for path, cause in [(tmp_path, "width 192"), (write_snapshot(tmp_path / "odd", "qwen", tensors), "deepstack")]:
        with Server(path) as server:
            server.wait_for_log(f"skipping the towers.*{cause}")
            assert server.chat(max_tokens=1).choices


def test_a_tower_that_is_overwritten_is_not_used(folder, tmp_path):
    tower = scripted_model.write_mmproj(tmp_path / "mmproj.gguf", SCRIPTS, SEES_RED)
    with Server(folder / "model.gguf", "--mmproj", tower) as server:
        with open(tower, "r+b") as file:
            file.truncate(100)
        assert (
            "mmproj.gguf was overwritten"
            in server.refusal("/v1/chat/completions", question(image_part(RED)), 503)["message"]
        )


@pytest.mark.unsanitized
def test_a_tower_costs_no_memory_until_it_is_used(snapshots, tmp_path):
    architecture, keys, tensors = ollamas_qwen()
    shapes = {"fc1.weight": (1 << 16, 144), "fc1.bias": (1 << 16,), "fc2.weight": (144, 1 << 16)}
    tensors |= {f"v.blk.{block}.mlp.linear_{name}": np.zeros(shapes[name]) for name in shapes for block in (0, 1)}
    tower = write_file(tmp_path / "large.gguf", architecture, keys, tensors)
    with Server(snapshots["qwen"], "--no-mmproj") as blind, Server(snapshots["qwen"], "--mmproj", tower) as server:
        for one in (blind, server):
            one.chat(max_tokens=1)
        assert server.peak_mebibytes() - blind.peak_mebibytes() < 30
        Answer(server, image_part(RED))
        assert server.peak_mebibytes() - blind.peak_mebibytes() > 144
