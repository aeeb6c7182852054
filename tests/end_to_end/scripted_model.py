"""A one-layer Llama whose weights are set by hand, so that it recites scripts in Qwen's format.

A script is a list of tokens: markers, tags and phrases. No merge leads to a phrase, so no prompt has one.
The attention head finds the model's place: the phrase that it wrote last, or else the highest cue in the prompt.
The output projection then prefers the nearest token after that place that follows the current one in any script.
Where a mask forbids that token, the model so goes on with another script that fits.
"""

import re
from itertools import chain, pairwise

import gguf
import numpy as np

from tiny_model import TRAINED_CONTEXT, byte_level_spellings, write_file

CONTROL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<image>"]
USER_DEFINED = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]
MARKERS = ["\n", "\n\n", *CONTROL, *USER_DEFINED]

# A cue is a single token. Of those that a prompt has, the last in the dictionary of scripts wins.
ANY_PROMPT = "<|im_start|>"
AFTER_RESULT = "<tool_response>"

CLASSES = 96  # the residual stream is the current token's class and the place's, each one-hot
WIDTH = 2 * CLASSES

TEMPLATE = r"""
{%- if tools %}{{ '<|im_start|>system\n' }}{% for tool in tools %}{{ tool | tojson }}{{ '\n' }}{% endfor %}
{{- '<|im_end|>\n' }}{% endif %}
{%- set question = namespace(index=0) %}
{%- for message in messages %}
  {%- if message.role == 'user' %}{% set question.index = loop.index %}{% endif %}
{%- endfor %}
{%- for message in messages %}
  {%- if message.role == 'tool' %}
    {{- '<|im_start|>user\n<tool_response>\n' + message.content + '\n</tool_response>' }}
  {%- else %}
    {{- '<|im_start|>' + message.role + '\n' }}
    {%- if message.role == 'assistant' and loop.index > question.index %}
      {{- '<think>\n' + (message.reasoning_content or '') + '\n</think>\n\n' }}
    {%- endif %}
    {{- message.content }}
    {%- for call in message.tool_calls or [] %}
      {{- ('\n\n' if message.content else '') if loop.first else '\n' }}
      {{- '<tool_call>\n<function=' + call.function.name + '>\n' }}
      {%- for key, value in call.function.arguments | items %}
        {{- '<parameter=' + key + '>\n' + (value if value is string else value | tojson) + '\n</parameter>\n' }}
      {%- endfor %}
      {{- '</function>\n</tool_call>' }}
    {%- endfor %}
  {%- endif %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n<think>\n' + ('\n</think>\n\n' if enable_thinking is false else '') }}
{%- endif %}""".lstrip()


def call(name, **arguments):
    """Each value is a string, or a list of the phrases that it comes in."""
    pieces = ["<tool_call>", "\n<function", f"={name}>\n"]
    for key, value in arguments.items():
        pieces += [f"<parameter={key}>\n", *([value] if isinstance(value, str) else value), "\n</parameter>\n"]
    return [*pieces, "</function>\n", "</tool_call>"]


def is_phrase(piece):
    return piece not in MARKERS and not re.fullmatch(r"\n<function|\n?[<=].*>\n", piece)


def script(thought, answer=(), calls=()):
    """With thinking off, the prompt ends in the "\\n\\n" that follows the thought, and the model starts there."""
    pieces = ["\n", *thought[:-1], thought[-1] + "\n", "</think>", "\n\n", *answer]
    for index, written in enumerate(calls):
        pieces += ["\n"] if index else ["\n\n"] if answer else []
        pieces += written
    return [*pieces, "<|im_end|>"]


def classes_of(scripts):
    places = [*scripts, *filter(is_phrase, chain(*scripts.values()))]
    return {piece: index for index, piece in enumerate(dict.fromkeys([None, *places, *chain(*scripts.values())]))}


def make_weights(scripts, phrases, token_of):
    places, class_of = [*scripts, *phrases], classes_of(scripts)
    assert len(class_of) <= CLASSES

    embedding, output = np.zeros((2, len(token_of), WIDTH))
    for piece, token in token_of.items():
        embedding[token, class_of.get(piece, 0)] = 1
    for cue, pieces in scripts.items():
        for before, after in pairwise(pieces):
            output[token_of[after], class_of[before]] = 8
        for index, place in [(0, cue), *((i, piece) for i, piece in enumerate(pieces) if piece in phrases)]:
            for distance, piece in reversed(list(enumerate(pieces[index + 1 :]))):
                output[token_of[piece], CLASSES + class_of[place]] = 4 - distance / 10

    # RoPE hardly turns a head's last pair, so the score there is the place's rank, at any distance.
    query, key = np.zeros((2, CLASSES, WIDTH))
    query[-1, :CLASSES] = 300
    for rank, place in enumerate(places, 1):
        key[-1, class_of[place]] = rank
    normed = WIDTH**0.5  # what the norm makes of a one
    return {
        "token_embd": embedding,
        "output_norm": np.ones(WIDTH),
        "output": output,
        "blk.0.attn_norm": np.ones(WIDTH) / normed,
        "blk.0.attn_q": query,
        "blk.0.attn_k": key,
        "blk.0.attn_v": np.eye(CLASSES, WIDTH),
        "blk.0.attn_output": np.eye(WIDTH, CLASSES, -CLASSES),
        "blk.0.ffn_norm": np.ones(WIDTH),
        "blk.0.ffn_gate": np.zeros((32, WIDTH)),
        "blk.0.ffn_up": np.zeros((32, WIDTH)),
        "blk.0.ffn_down": np.zeros((WIDTH, 32)),
    }


def write_gguf(path, scripts):
    """`scripts` maps each cue to a script."""
    phrases = [*filter(is_phrase, chain(*scripts.values()))]
    assert len(set(phrases)) == len(phrases), "each phrase must be unique"
    words = [word for word in dict.fromkeys(chain(MARKERS, *scripts.values())) if len(word) > 1]
    token_of = {piece: token for token, piece in enumerate([*map(chr, range(256)), *words])}
    kinds = dict.fromkeys(CONTROL, gguf.TokenType.CONTROL) | dict.fromkeys(USER_DEFINED, gguf.TokenType.USER_DEFINED)

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(TRAINED_CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(32)
    writer.add_head_count(1)
    writer.add_key_length(CLASSES)
    writer.add_layer_norm_rms_eps(1e-9)
    writer.add_rope_freq_base(1e9)
    writer.add_float32("general.sampling.temp", 0.0)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen35")
    writer.add_token_list(byte_level_spellings([bytes([byte]) for byte in range(256)] + [w.encode() for w in words]))
    writer.add_token_types([kinds.get(piece, gguf.TokenType.NORMAL) for piece in token_of])
    writer.add_token_merges(["Ċ Ċ"])
    writer.add_eos_token_id(token_of["<|im_end|>"])
    writer.add_chat_template(TEMPLATE)
    for name, values in make_weights(scripts, phrases, token_of).items():
        writer.add_tensor(f"{name}.weight", values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_mmproj(path, scripts, cue):
    """A tower of SmolVLM's kind. It gives a picture one row, which is the cue only if the picture is red."""
    side, redness = 16, np.array([1, -1, 0])
    kernel = np.zeros((2, 3, side, side))
    kernel[0] = redness[:, None, None] / side**2
    # The norm makes (1, -1) of a red picture, and (-1, 1) of another. Its own weights turn that into (1, 0) and (0, 1).
    projection = np.zeros((WIDTH, 2))
    projection[classes_of(scripts)[cue], 0] = projection[0, 1] = 1
    tensors = {"v.patch_embd.weight": kernel, "v.patch_embd.bias": [0, 1], "v.position_embd.weight": [[0, 0]]}
    tensors |= {"v.post_ln.weight": [0.5, 0.5], "v.post_ln.bias": [0.5, 0.5], "mm.model.fc.weight": projection}
    sizes = {"block_count": 0, "embedding_length": 2, "image_size": side, "preproc_image_size": side}
    keys = {f"clip.vision.{key}": size for key, size in (sizes | {"projector.scale_factor": 1}).items()}
    return write_file(
        path, "clip", keys | {"clip.projector_type": "idefics3", "clip.has_vision_encoder": True}, tensors
    )
