#!/usr/bin/env python3
"""Makes small random embedding models and rerankers, and records what sentence-transformers computes with them.

Writes tests/data/encoders/NAME: `folder` as sentence-transformers saves it, `model.gguf` from llama.cpp's converter,
and `expected.json`. Needs torch, sentence-transformers, sentencepiece, protobuf and a checkout of llama.cpp.
"""

import argparse
import json
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
import tokenizers
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from sentencepiece import sentencepiece_model_pb2
from transformers.convert_slow_tokenizer import generate_merges

DATA = Path(__file__).resolve().parents[2] / "tests/data/encoders"
CONTEXT = 320
QUERY = "Where do the ducks swim?"
CORPUS = [
    "The ducks swim above the weir, where the river is slow and wide.",
    "A weir holds back the water, and fish leap over it in spring.",
    "Herons wait in the shallows; they don't care for bread at all!",
    "Über dem Wehr schwimmen 12 Enten, naïve café visitors watch them.",
    "Утки плавают в реке. 河里有鸭子。",
]
TEXTS = [
    *CORPUS,
    "duck",
    "  Two  spaces,\ttabs\r\nand\n\nlines <b> ",
    "ﬁsh ＡＢ e\u0301 İ \u200b\u00a0🦆🦆 $5+x^2",
    " ".join(CORPUS[:3]) * 2,  # longer than a window, and than a segment of attention
]
SHAPE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 1}
GEMMA_SHAPE = SHAPE | {
    "num_attention_heads": 2,
    "head_dim": 32,
    "num_key_value_heads": 1,
    "sliding_window": 12,
    "layer_types": ["sliding_attention", "full_attention"],
    "max_position_embeddings": CONTEXT,
}


def train(folder: Path, name: str, **options: Any) -> Any:
    with (folder / name).open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS * 4), model_writer=file, hard_vocab_limit=False, minloglevel=2, **options
        )
    return sentencepiece_model_pb2.ModelProto.FromString((folder / name).read_bytes())


def word_piece(_: Path) -> Any:
    letters = sorted(set("".join(TEXTS).lower()) - set(" \t\r\n🦆"))
    words = ["the", "duck", "weir", "where", "swim", "fish", "cafe", "##s", "##er", "##ing", "##ive"]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters), *words]
    return transformers.BertTokenizer({piece: token for token, piece in enumerate(dict.fromkeys(pieces))})


def unigram(folder: Path) -> Any:
    rules = folder / "rules.tsv"
    rules.write_text("FB01\t66 69\nFF21\t41\nFF22\t42\n65 301\tE9\n200B\t20\nA0\t20\n9\t20\nA\t20\nD\t20\n")
    model = train(folder, "sentencepiece.bpe.model", vocab_size=120, normalization_rule_tsv=str(rules))
    vocabulary = [(name, 0.0) for name in ("<s>", "<pad>", "</s>", "<unk>")]
    vocabulary += [(piece.piece, piece.score) for piece in model.pieces[3:]] + [("<mask>", 0.0)]
    table = model.normalizer_spec.precompiled_charsmap
    return transformers.XLMRobertaTokenizer(vocab=vocabulary, _spm_precompiled_charsmap=table)


def gemma_pairs(folder: Path) -> Any:
    added = ["\n", "\n\n", "▁▁"]
    special = {"pad": "<pad>", "eos": "<eos>", "bos": "<bos>", "unk": "<unk>"}
    model = train(
        folder,
        "tokenizer.model",
        model_type="bpe",
        vocab_size=440,
        byte_fallback=True,
        user_defined_symbols=added,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        **{f"{name}_id": token for token, name in enumerate(special)},
        **{f"{name}_piece": spelling for name, spelling in special.items()},
    )
    vocabulary = {piece.piece: token for token, piece in enumerate(model.pieces)}
    merges = generate_merges(vocabulary, [(piece.piece, piece.score) for piece in model.pieces])
    made = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True))
    made.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    stages = tokenizers.decoders
    made.decoder = stages.Sequence([stages.Replace("▁", " "), stages.ByteFallback(), stages.Fuse()])
    made.add_tokens([tokenizers.AddedToken(text, normalized=False) for text in added])
    made.post_processor = tokenizers.processors.TemplateProcessing(
        single="<bos> $A <eos>", pair="<bos> $A <eos> <bos>:1 $B:1 <eos>:1", special_tokens=[("<bos>", 2), ("<eos>", 1)]
    )
    names = {f"{name}_token": spelling for name, spelling in special.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=made, **names)


BERT = SHAPE | {"max_position_embeddings": CONTEXT}
ROBERTA = SHAPE | {"max_position_embeddings": CONTEXT + 2, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
# Its GGUF does not say which layers slide, so they are as in the published model.
FIRST_GEMMA = GEMMA_SHAPE | {
    "use_bidirectional_attention": True,
    "query_pre_attn_scalar": 32,
    "num_hidden_layers": 6,
    "layer_types": ["sliding_attention"] * 5 + ["full_attention"],
}
SECOND_GEMMA = GEMMA_SHAPE | {"global_head_dim": 64, "hidden_size_per_layer_input": 32, "embedding_dim": 48}
# The class, its settings, its tokenizer, and its pooling or None for a reranker.
VARIANTS: dict[str, tuple[str, dict[str, Any], Any, str | None]] = {
    "bert": ("BertModel", BERT | {"hidden_size": 64, "num_attention_heads": 2}, word_piece, "mean"),
    "bert_reranker": ("BertForSequenceClassification", BERT | {"num_labels": 1}, word_piece, None),
    "roberta": ("XLMRobertaModel", ROBERTA, unigram, "cls"),
    "roberta_reranker": ("XLMRobertaForSequenceClassification", ROBERTA | {"num_labels": 1}, unigram, None),
    "gemma": ("Gemma3TextModel", FIRST_GEMMA, gemma_pairs, "mean"),
    "gemma2": ("EmbeddingGemma2TextModel", SECOND_GEMMA, gemma_pairs, "mean"),
}


def randomise(model: Any) -> None:
    """Norms, biases and scalars too, so that leaving any out shows."""
    for name, values in model.state_dict().items():
        is_factor = values.ndim == 1 and "bias" not in name
        spread = 0.3 if values.ndim == 1 else 1.5 / values.shape[1] ** 0.5
        drawn = torch.randn(values.shape) * spread + (0.8 if is_factor else 0)
        # The converter adds 1 to Gemma's norms in 16 bits, which is exact for these.
        values.copy_((drawn * 256).round() / 256 if is_factor else drawn.half())


def save_model(name: str, scratch: Path) -> Any:
    """Returns it as sentence-transformers loads it."""
    kind, settings, make_tokenizer, pooling = VARIANTS[name]
    torch.manual_seed(1)
    tokenizer = make_tokenizer(scratch)
    tokenizer.model_max_length = CONTEXT
    model_class = getattr(transformers, kind)
    model = model_class(model_class.config_class(vocab_size=len(tokenizer), **settings))
    randomise(model)
    model.half().save_pretrained(scratch)
    tokenizer.save_pretrained(scratch)
    exact = {"dtype": torch.float32}
    if pooling is None:
        return CrossEncoder(str(scratch), model_kwargs=exact)
    width = settings.get("embedding_dim", settings["hidden_size"])
    parts = [modules.Transformer(str(scratch)), modules.Pooling(width, pooling)]
    if name == "gemma":
        parts += [modules.Dense(*sizes, bias=False, activation_function=None) for sizes in ((32, 64), (64, 32))]
    SentenceTransformer(modules=[*parts, modules.Normalize()]).half().save(str(scratch), create_model_card=False)
    return SentenceTransformer(str(scratch), model_kwargs=exact)


def convert(llama: Path, folder: Path, target: Path) -> None:
    sys.path[:0] = [str(llama), str(llama / "gguf-py")]
    conversion = __import__("conversion.base").base
    conversion.TextModel.get_vocab_base_pre = lambda *_: "default"  # it knows only published vocabularies
    config = json.loads((folder / "config.json").read_text())
    if config.pop("architectures") == ["EmbeddingGemma2TextModel"]:  # and only the whole model, with its towers
        whole = {"architectures": ["EmbeddingGemma2Model"], "model_type": "embedding_gemma2", "text_config": config}
        (folder / "config.json").write_text(json.dumps(whole))
    sys.argv = ["", str(folder), "--outtype=f16", f"--outfile={target}", "--sentence-transformers-dense-modules"]
    runpy.run_path(str(llama / "convert_hf_to_gguf.py"), run_name="__main__")


def record(model: Any) -> dict[str, Any]:
    texts = [*TEXTS, TEXTS[-1] * 5]
    if isinstance(model, CrossEncoder):
        pairs = [(QUERY, text) for text in texts]
        counts = [len(model.tokenizer(*pair).input_ids) for pair in pairs]
        logits = model.predict(pairs, activation_fn=torch.nn.Identity()).tolist()
        results = {"query": QUERY, "scores": model.predict(pairs).tolist(), "logits": logits}
    else:
        counts = [len(model.tokenizer(text).input_ids) for text in texts]
        results = {"vectors": [[round(value, 6) for value in row] for row in model.encode(texts).tolist()]}
    assert max(counts[:-1]) <= CONTEXT < counts[-1], counts
    return {"texts": texts, "counts": counts, "context": CONTEXT} | results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama", type=Path, help="a checkout of llama.cpp")
    llama = parser.parse_args().llama
    shutil.rmtree(DATA, ignore_errors=True)
    for name in VARIANTS:
        with tempfile.TemporaryDirectory() as temporary:
            scratch = Path(temporary) / name
            scratch.mkdir()
            expected = record(save_model(name, scratch))
            shutil.copytree(scratch, DATA / name / "folder", ignore=shutil.ignore_patterns("*.model", "*.tsv"))
            (DATA / name / "expected.json").write_text(json.dumps(expected) + "\n")
            convert(llama, scratch, DATA / name / "model.gguf")


if __name__ == "__main__":
    main()
