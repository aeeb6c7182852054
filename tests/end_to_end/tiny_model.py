"""A two-layer Llama with random weights, its tokenizers and template, and its forward pass in numpy.

A few strong rows in the output projection make it recite a thought and an answer, in Qwen's format.
"""

import json
import struct
from itertools import pairwise

import gguf
import numpy as np

WIDTH, HIDDEN, HEADS, HEAD_SIZE, LAYERS = 128, 128, 2, 64, 2
TRAINED_CONTEXT = 1 << 18
EPSILON, ROPE_BASE = 1e-5, 10000.0

# Token i < 256 is byte i. Only "\n\n" has a merge, so the other words are never in a tokenised prompt.
WORDS = [b"\n\n", b"Maybe", b" a duck", b".\n", b"Hello", b", dear", b" duck ", b"\x1b[31m", b"\xc2\x9b", b" bye"]
CONTROL = [b"<|endoftext|>", b"<|im_start|>", b"<|im_end|>"]
USER_DEFINED = [b"<think>", b"</think>"]
PIECES = [bytes([byte]) for byte in range(256)] + WORDS + CONTROL + USER_DEFINED
ID = {piece: token for token, piece in enumerate(PIECES)}
END = ID[b"<|im_end|>"]

THOUGHT_PIECES = [b"Maybe", b" a duck", b".\n", b"</think>", b"\n\n"]
ANSWER_PIECES = [b"Hello", b", dear", b" duck ", b"\xf0", b"\x9f", b"\xa6", b"\x86", b"\x1b[31m", b"\xc2\x9b", b" bye"]
SCRIPT = [b"\n", *THOUGHT_PIECES, *ANSWER_PIECES, b"<|im_end|>"]  # each piece calls for the next
THOUGHT = "Maybe a duck."
ANSWER = b"".join(ANSWER_PIECES).decode()

TEMPLATE = r"""
{%- for message in messages %}
{{- '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
{{- '<|im_start|>assistant\n<think>\n' + ('' if enable_thinking else '\n</think>\n\n') }}
{%- endif %}""".lstrip()

GEMMA_BOS, GEMMA_SPACE = 257, 260
GEMMA_SPECIALS = ["<eos>", "<bos>", "<|turn>", "<turn|>"]
GEMMA_TEMPLATE = "{% for m in messages %}<|turn>{{ m.role }}\n{{ m.content }}<turn|>\n{% endfor %}<|turn>model\n"

LAYER_TENSORS = {  # GGUF's name: the snapshot's name, and the shape
    "attn_norm": ("input_layernorm", (WIDTH,)),
    "attn_q": ("self_attn.q_proj", (HEADS * HEAD_SIZE, WIDTH)),
    "attn_k": ("self_attn.k_proj", (HEAD_SIZE, WIDTH)),
    "attn_v": ("self_attn.v_proj", (HEAD_SIZE, WIDTH)),
    "attn_output": ("self_attn.o_proj", (WIDTH, HEADS * HEAD_SIZE)),
    "ffn_norm": ("post_attention_layernorm", (WIDTH,)),
    "ffn_gate": ("mlp.gate_proj", (HIDDEN, WIDTH)),
    "ffn_up": ("mlp.up_proj", (HIDDEN, WIDTH)),
    "ffn_down": ("mlp.down_proj", (WIDTH, HIDDEN)),
}


def make_weights():
    dice = np.random.default_rng(1)
    weights = {
        "token_embd": dice.normal(size=(len(PIECES), WIDTH)),
        "output_norm": np.ones(WIDTH),
        "output": dice.normal(size=(len(PIECES), WIDTH)) * 0.1,
    }
    for layer in range(LAYERS):
        for name, (_, shape) in LAYER_TENSORS.items():
            weights[f"blk.{layer}.{name}"] = np.ones(shape) if len(shape) == 1 else dice.normal(size=shape) * 0.05
    for before, after in pairwise(SCRIPT):
        weights["output"][ID[after]] = weights["token_embd"][ID[before]] * 0.1
    return {name: values.astype(np.float32) for name, values in weights.items()}


WEIGHTS = make_weights()


def reference_logprobs(tokens):
    """[len(tokens), vocabulary]: the distribution after each token."""
    count = len(tokens)
    turns = np.exp(1j * np.outer(np.arange(count), ROPE_BASE ** (-np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)))

    def norm(x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON)

    def rotated_heads(x):  # -> [heads, count, HEAD_SIZE]
        pairs = x.reshape(count, -1, HEAD_SIZE).view(np.complex128) * turns[:, None]
        return pairs.view(np.float64).transpose(1, 0, 2)

    def log_softmax(x):
        return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)

    x = WEIGHTS["token_embd"][tokens].astype(np.float64)
    for layer in range(LAYERS):
        w = {name: WEIGHTS[f"blk.{layer}.{name}"].T for name in LAYER_TENSORS}
        scores = rotated_heads(norm(x) @ w["attn_q"]) @ rotated_heads(norm(x) @ w["attn_k"])[0].T / HEAD_SIZE**0.5
        attended = np.exp(log_softmax(np.where(np.tri(count), scores, -np.inf))) @ (norm(x) @ w["attn_v"])
        x = x + attended.transpose(1, 0, 2).reshape(count, -1) @ w["attn_output"]
        gate = norm(x) @ w["ffn_gate"]
        x = x + (gate / (1 + np.exp(-gate)) * (norm(x) @ w["ffn_up"])) @ w["ffn_down"]
    return log_softmax(norm(x) @ WEIGHTS["output"].T)


def byte_level_spellings(pieces=PIECES):
    """GPT-2 spells a visible byte as itself, and the others as the characters from U+0100."""
    hidden = [byte for byte in range(256) if not (33 <= byte <= 126 or byte >= 161) or byte == 173]
    letters = {byte: chr(256 + index) for index, byte in enumerate(hidden)}
    return [piece.decode("latin-1").translate(letters) for piece in pieces]


def add_qwen_vocabulary(writer):
    kinds = dict.fromkeys(CONTROL, gguf.TokenType.CONTROL) | dict.fromkeys(USER_DEFINED, gguf.TokenType.USER_DEFINED)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen35")
    writer.add_token_list(byte_level_spellings())
    writer.add_token_types([kinds.get(piece, gguf.TokenType.NORMAL) for piece in PIECES])
    writer.add_token_merges(["Ċ Ċ"])
    writer.add_eos_token_id(END)


def add_gemma_vocabulary(writer):
    """Its metadata denies the BOS, as early Gemma files do."""
    words = ["▁", "▁▁"]
    writer.add_tokenizer_model("gemma4")
    writer.add_token_list([f"<0x{byte:02X}>" for byte in range(256)] + GEMMA_SPECIALS + words)
    writer.add_token_types([gguf.TokenType.BYTE] * 256 + [gguf.TokenType.CONTROL] * 4 + [gguf.TokenType.NORMAL] * 2)
    writer.add_token_merges(["▁ ▁"])
    writer.add_eos_token_id(256)
    writer.add_bos_token_id(GEMMA_BOS)
    writer.add_add_bos_token(False)


def write_file(path, architecture, keys, tensors):
    """A GGUF file of any contents."""
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in keys.items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, values in tensors.items():
        writer.add_tensor(name, np.atleast_1d(np.ascontiguousarray(values, np.float32)))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def safetensors_of(tensors):
    header, size = {}, 0
    for name, values in tensors.items():
        span = [size, size + values.nbytes]
        header[name] = {
            "dtype": "I64" if values.dtype == np.int64 else "F32",
            "shape": values.shape,
            "data_offsets": span,
        }
        size += values.nbytes
    text = json.dumps(header).encode()
    return b"".join([struct.pack("<Q", len(text)), text, *(values.tobytes() for values in tensors.values())])


def write_gguf(path, add_vocabulary=add_qwen_vocabulary, template=TEMPLATE, weights=WEIGHTS, architecture="llama"):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_block_count(LAYERS)
    writer.add_context_length(TRAINED_CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(1)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_rope_freq_base(ROPE_BASE)
    writer.add_float32("general.sampling.temp", 0.0)
    add_vocabulary(writer)
    if template:
        writer.add_chat_template(template)
    for name, values in weights.items():
        writer.add_tensor(f"{name}.weight", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_attention_only_qwen(path):
    """The same shape, as a Qwen3.5 without a DeltaNet layer."""

    def add_metadata(writer):
        add_qwen_vocabulary(writer)
        writer.add_key_length(HEAD_SIZE)
        writer.add_rope_dimension_count(HEAD_SIZE // 4)
        writer.add_uint32("qwen35.full_attention_interval", 1)

    weights = {name.replace("ffn_norm", "post_attention_norm"): values for name, values in WEIGHTS.items()}
    for layer in range(LAYERS):
        weights[f"blk.{layer}.attn_q"] = np.tile(weights[f"blk.{layer}.attn_q"], (2, 1))  # with the gates
        weights[f"blk.{layer}.attn_q_norm"] = weights[f"blk.{layer}.attn_k_norm"] = np.ones(HEAD_SIZE, np.float32)
    return write_gguf(path, add_metadata, weights=weights, architecture="qwen35")


def safetensors_bytes():
    tensors = {"model.embed_tokens": WEIGHTS["token_embd"], "model.norm": WEIGHTS["output_norm"]}
    tensors["lm_head"] = WEIGHTS["output"]
    for layer in range(LAYERS):
        for name, (snapshot_name, shape) in LAYER_TENSORS.items():
            values = WEIGHTS[f"blk.{layer}.{name}"]
            if name in ("attn_q", "attn_k"):  # transformers pairs a head's halves, and GGUF its neighbours
                values = values.reshape(-1, HEAD_SIZE // 2, 2, WIDTH).swapaxes(1, 2).reshape(shape)
            tensors[f"model.layers.{layer}.{snapshot_name}"] = values
    return safetensors_of({f"{name}.weight": values for name, values in tensors.items()})


def write_snapshot(folder):
    """The same model as write_gguf's, with SmolLM2's splitter."""
    added = CONTROL + USER_DEFINED
    splitters = [
        {"type": "Digits", "individual_digits": True},
        {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
    ]
    vocabulary = {spelling: token for token, spelling in enumerate(byte_level_spellings())}
    files = {
        "config.json": {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "hidden_size": WIDTH,
            "intermediate_size": HIDDEN,
            "num_attention_heads": HEADS,
            "num_key_value_heads": 1,
            "num_hidden_layers": LAYERS,
            "max_position_embeddings": TRAINED_CONTEXT,
            "rms_norm_eps": EPSILON,
            "rope_theta": ROPE_BASE,
            "vocab_size": len(PIECES),
            "eos_token_id": END,
        },
        "tokenizer.json": {
            "added_tokens": [{"id": ID[p], "content": p.decode(), "special": p in CONTROL} for p in added],
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters},
            "model": {"type": "BPE", "vocab": vocabulary, "merges": ["Ċ Ċ"]},
        },
        "tokenizer_config.json": {"eos_token": "<|im_end|>", "chat_template": TEMPLATE},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "model.safetensors").write_bytes(safetensors_bytes())
    return folder
