import pytest

from harness import Server
from tiny_model import END, GEMMA_BOS, PIECES, TEMPLATE, add_gemma_vocabulary, write_gguf


def test_vllm_form(server):
    assert server.post("/tokenize", {"prompt": "a<|im_end|>", "return_token_strs": True}) == {
        "tokens": [97, END],
        "token_strs": ["a", "<|im_end|>"],
        "count": 2,
        "max_model_len": 512,
    }


def test_llama_cpp_form(server):
    pieces = server.post("/tokenize", {"content": "aé", "with_pieces": True})["tokens"]
    assert pieces == [{"id": 97, "piece": "a"}, {"id": 0xC3, "piece": [0xC3]}, {"id": 0xA9, "piece": [0xA9]}]
    assert server.post("/tokenize", {"content": "<|im_end|>", "parse_special": False})["tokens"] == list(b"<|im_end|>")


@pytest.mark.parametrize("text", ["", "a\0b\r\n", "日本語 🦆<think>"])
def test_round_trip(server, text):
    tokens = server.post("/tokenize", {"prompt": text})["tokens"]
    assert server.post("/detokenize", {"tokens": tokens}) == {"prompt": text, "content": text}


def test_half_a_character_is_replaced(server):
    assert server.post("/detokenize", {"tokens": [0xF0, 0x9F, 97]})["prompt"] == "\ufffda"


@pytest.mark.parametrize(
    ("body", "tokens"),
    [
        ({"prompt": "a"}, [GEMMA_BOS, 97]),
        ({"prompt": "<bos>a"}, [GEMMA_BOS, 97]),
        ({"prompt": "a", "add_special_tokens": False}, [97]),
        ({"prompt": "<bos><bos>a", "add_special_tokens": False}, [GEMMA_BOS, GEMMA_BOS, 97]),
        ({"content": "a"}, [97]),
        ({"content": "a", "add_special": True}, [GEMMA_BOS, 97]),
        ({"content": "<bos>a", "add_special": True}, [GEMMA_BOS, 97]),
    ],
)
def test_bos_rule_in_tokenize(gemma_server, body, tokens):
    assert gemma_server.post("/tokenize", body)["tokens"] == tokens


@pytest.mark.parametrize(
    ("prompt", "extra", "labels", "offsets"),
    [
        ("ab", {}, ["<bos>", "a", "b"], [0, 0, 1]),
        ("<bos>ab", {}, ["<bos>", "a", "b"], [0, 5, 6]),
        ("", {}, ["<bos>"], [0]),
        ("ab", {"add_special_tokens": False}, ["a", "b"], [0, 1]),
        ([97, 98], {}, ["a", "b"], [0, 1]),
    ],
)
def test_bos_rule_in_completions(gemma_server, prompt, extra, labels, offsets):
    choice = gemma_server.complete(prompt, extra, echo=True, logprobs=0, max_tokens=0).choices[0]
    assert (choice.logprobs.tokens, choice.logprobs.text_offset) == (labels, offsets)
    assert choice.text == (prompt if isinstance(prompt, str) else "ab")


def test_bos_rule_in_chat(gemma_server):
    tokens = gemma_server.post("/tokenize", {"messages": [{"role": "user", "content": "<bos>"}]})["tokens"]
    assert (tokens[0], tokens.count(GEMMA_BOS)) == (GEMMA_BOS, 1)


def test_tokenizer_flag_overrides_the_checkpoint(tmp_path, snapshot):
    with Server(write_gguf(tmp_path / "other.gguf", add_gemma_vocabulary), "--tokenizer", snapshot) as server:
        assert server.post("/tokenize", {"prompt": "a<|im_end|>"})["tokens"] == [97, END]


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/tokenize", {}, "prompt"),
        ("/tokenize", {"content": [1]}, "content"),
        ("/detokenize", {}, "tokens"),
        ("/detokenize", {"tokens": "a"}, "tokens"),
        ("/detokenize", {"tokens": [len(PIECES)]}, "tokens[0]"),
    ],
)
def test_bad_field_is_named(server, path, body, named):
    assert server.refusal(path, body)["param"] == named


def test_tokenizer_info(server, gemma_server):
    _, info = server.request("/tokenizer_info")
    assert info == {"bos_token": None, "eos_token": "<|im_end|>", "chat_template": TEMPLATE, "model_max_length": 512}
    assert gemma_server.request("/tokenizer_info")[1]["bos_token"] == "<bos>"


def test_apply_template(server):
    reply = server.post("/apply-template", {"messages": [{"role": "user", "content": "é"}], "reasoning_effort": "low"})
    assert reply == {"prompt": "<|im_start|>user\né<|im_end|>\n<|im_start|>assistant\n<think>\n"}
