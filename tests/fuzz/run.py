"""Runs the fuzzers of build-fuzz, each in a folder of its own there, which keeps its corpus and its findings."""

import argparse
import json
import math
import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf

import agent_scripts
import media_files
import scripted_model
import tiny_model
from zod_schemas import ZOD

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests/data"
BUILD = ROOT / "build-fuzz"


class HeaderReader(gguf.GGUFReader):
    def _build_tensors(self, *_):
        """The library does not know every weight type that weir reads."""


def parts(*texts):
    return b"\n---\n".join(text if isinstance(text, bytes) else text.encode() for text in texts)


def gguf_seeds(folder, models):
    own = [tiny_model.write_gguf(folder / "llama.gguf"), tiny_model.write_attention_only_qwen(folder / "qwen.gguf")]
    own.append(tiny_model.write_gguf(folder / "gemma.gguf", tiny_model.add_gemma_vocabulary))
    own += DATA.glob("encoders/*/model.gguf")
    for path in [*own, *(DATA / "formats").glob("*.gguf"), *filter(Path.is_file, models)]:
        yield path.read_bytes()[: HeaderReader(path).data_offset]


def safetensors_seeds(folder, models):
    for snapshot in [
        tiny_model.write_snapshot(folder / "llama"),
        *DATA.glob("encoders/*/folder"),
        *filter(Path.is_dir, models),
    ]:
        config, whole = (snapshot / "config.json").read_text(), (snapshot / "model.safetensors").read_bytes()
        end = 8 + struct.unpack("<Q", whole[:8])[0]
        yield parts(config, '{"eos_token_id": [1, 2], "top_k": 20}', "", b"%d\n" % (len(whole) - end) + whole[8:end])
        yield parts(config, "", '{"weight_map": {"a": "model.safetensors"}}', whole[:end])


def adapters_seeds(*_):
    def header(golden):
        entries, end = {}, 0
        for recipe in golden["tensors"]:
            span = [end, end := end + 2 * math.prod(recipe["shape"])]
            entries[recipe["name"]] = {"dtype": "BF16", "shape": recipe["shape"], "data_offsets": span}
        return f"{end}\n{json.dumps(entries)}"

    for path in DATA.glob("models/*_lora.json"):
        adapter = json.loads(path.read_text())
        model = json.loads(path.with_stem(adapter["model"]).read_text())
        yield parts(json.dumps(model["config"]), header(model), json.dumps(adapter["adapter_config"]), header(adapter))


def tokenizer_seeds(*_):
    for folder in [*(DATA / "text").iterdir(), *DATA.glob("encoders/*/folder")]:
        files = [(folder / name).read_text() for name in ("tokenizer.json", "tokenizer_config.json")]
        yield parts(*files, "<bos>It's  123 thére\n\n\t日本<|im_end|>")


def names_seeds(*_):
    roles = ("model", "adapter", "params", "system")
    layers = [{"mediaType": f"application/vnd.ollama.image.{role}", "digest": "sha256:" + "a" * 64} for role in roles]
    urls = ["https://hf.co/o/r/blob/refs%2Fpr%2F1/Q8/mtp-m.gguf?download=true", "hf.co/o/r?show_file_info=m.gguf"]
    for name in ["m", "o/r:Q8_0", "gemma4:26b-a4b-it-q8_0", "host:1/a/b:c", *urls]:
        yield parts(name, json.dumps({"layers": layers}))


def jinja_seeds(*_):
    yield from (path.read_bytes() for path in DATA.glob("*/*.jinja"))
    yield from (DATA / "jinja/language.txt").read_bytes().splitlines()


def dialects_seeds(*_):
    for choice in range(0, 16, 2):
        call = '<|tool_call>call:read{path:<|"|>a<|"|>,lines:[1,null],more:{limit:2}}<tool_call|>'
        yield bytes([choice]) + f"<|channel>thought\nHm.\n<channel|>Wait.{call}<|tool_response>".encode()
        for script in (agent_scripts.READ, agent_scripts.UNFINISHED):
            yield bytes([choice + 1]) + "".join(agent_scripts.SCRIPTS[script]).encode()
        yield bytes([choice + 1]) + b'<tool_call>{"name": "read", "arguments": {"path": "\\u00e9"}}</tool_call>'


def requests_seeds(folder, _):
    scripted_model.write_gguf(folder / "agent.gguf", agent_scripts.SCRIPTS)
    scripted_model.write_mmproj(folder / "mmproj.gguf", agent_scripts.SCRIPTS, agent_scripts.READ)
    read, asked = agent_scripts.FUNCTIONS[0], [agent_scripts.user(agent_scripts.READ)]
    schema = {
        "type": "array",
        "maxItems": 3,
        "items": {"anyOf": [{"$ref": "#"}, {"type": "string", "pattern": "^a+$"}]},
    }
    call = {"type": "function_call", "call_id": "1", "name": "read", "arguments": "{}"}
    use = {"type": "tool_use", "id": "1", "name": "read", "input": {}}
    loop = [{"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, use]}]
    loop.append(agent_scripts.user([{"type": "tool_result", "tool_use_id": "1", "content": "quack"}]))
    strict = {"type": "function", "function": read | {"strict": True}}
    named = {"tools": [strict], "tool_choice": {"type": "function", "function": {"name": "read"}}}
    sampling = {"top_p": 0.9, "min_p": 0.1, "seed": 1, "presence_penalty": 1, "repeat_penalty": 1.1, "ignore_eos": True}
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 4}, "max_tokens": 9}
    custom = {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "a"}}
    spaces = {"tools": [{"type": "namespace", "name": "files", "tools": [custom]}], "tool_choice": "required"}
    picture = media_files.image_part(media_files.pictures()["gif"], detail="low")
    result = {"type": "function_call_output", "call_id": "1", "output": [{"type": "input_image"}]}
    numbers = {"n": {"type": "integer", "minimum": -3, "maximum": 40}, "x": {"type": "number", "exclusiveMinimum": 0.5}}
    words = {"a": {"enum": ["é", 1, None]}, "b": {"type": "string", "minLength": 1, "maxLength": 4, "format": "date"}}
    record = {"properties": numbers | words, "required": ["n"], "additionalProperties": {"$ref": "#/$defs/list"}}
    record["$defs"] = {"list": {"prefixItems": [{"const": {}}], "minItems": 1, "allOf": [{"type": "array"}]}}
    editor = {"samplers": ["dry", "top_k", "infill"], "top_k": 9, "dry_multiplier": 1, "dry_sequence_breakers": ["ab"]}
    editor |= {"response_fields": ["timings/cache_n"], "stream": True, "return_progress": True, "repeat_last_n": 3}
    bodies = [
        ("/v1/chat/completions", {"messages": asked, "logprobs": True, "top_logprobs": 2} | named | sampling),
        ("/v1/responses", {"input": [*asked, call, result], "include": ["message.output_text.logprobs"]} | spaces),
        ("/v1/messages", {"messages": asked, "output_format": {"type": "json_schema", "schema": record}} | thinking),
        ("/v1/completions", {"prompt": ["a", [1, 2]], "echo": True, "logprobs": 2, "stop": ["b"], "n": 2}),
        ("/completion", {"prompt": "a", "n_predict": 3, "logit_bias": [[1, False]], "top_k": 4, "temperature": 1}),
        ("/completion", {"prompt": [[1, "a"], "b"], "n_probs": 2, "post_sampling_probs": True, "n_indent": 2} | editor),
        ("/infill", {"input_prefix": "a", "input_suffix": "b", "input_extra": [{"text": "c"}]}),
        (
            "/v1/chat/completions",
            {"messages": agent_scripts.chat_tool_loop("a"), "tools": agent_scripts.CHAT_TOOLS[:1]},
        ),
        ("/v1/chat/completions", {"messages": asked, "response_format": {"type": "json_schema", "schema": schema}}),
        ("/v1/responses", {"input": [*asked, call], "tools": [{"type": "function", "strict": True} | read]}),
        ("/v1/messages", {"messages": asked + loop, "tools": [{"name": "read", "input_schema": schema}]} | thinking),
        ("/v1/chat/completions", {"messages": [agent_scripts.user([picture, {"type": "text", "text": "a"}])]}),
        (
            "/api/chat",
            {"messages": asked, "tools": agent_scripts.CHAT_TOOLS[:1], "options": sampling, "keep_alive": "1h2.5s"},
        ),
        ("/api/generate", {"prompt": "a", "system": "b", "context": [1, 2], "format": schema, "think": "low"}),
        ("/api/show", {"model": "agent"}),
        ("/v1/embeddings", {"input": ["a", [1, 2]], "dimensions": 2, "truncate_prompt_tokens": 4}),
        ("/v1/rerank", {"query": "a", "documents": ["b", {"text": "c"}], "top_n": 1}),
        ("/tokenize", {"content": "a", "with_pieces": True}),
        ("/detokenize", {"tokens": [1, 200]}),
        ("/apply-template", {"messages": asked, "chat_template_kwargs": {"enable_thinking": False}}),
    ]
    return [parts(path, json.dumps(body | {"stream": stream})) for path, body in bodies for stream in (False, True)]


def gbnf_seeds(*_):
    return [
        b'root ::= item ("," item){0,3} # list\nitem ::= [^,\\x00-\\x1f]+ | "(" root? ")" | .\n',
        b'root ::= ( "\\u00e9" | [a-c]{2,} |\n "" )* "1"{200} <end> !<[1,3-5]>',
    ]


def schemas_seeds(*_):
    item = {"prefixItems": [{"enum": [1, "a", None]}, {"multipleOf": 0.5, "maximum": 1, "minimum": 0}]}
    record = {"properties": {"a": {"type": "boolean"}, "b": {"$ref": "#"}}, "required": ["a"]}
    keys = {"propertyNames": {"pattern": "^[ab]+$", "maxLength": 2}, "minProperties": 2, "maxProperties": 5}
    schemas = [{"items": {"anyOf": [item, record]}, "uniqueItems": True, "minItems": 3}, keys, *ZOD.values()]
    patterns = [rb"^(?=.*\d)(?!ab)[\w.-]{2,5}\b(x|\p{Lu}*)?$", rb"(?i)a[^b-d\s]+?|\u00e9{2}"]
    return [json.dumps(schema).encode() for schema in schemas] + patterns


def media_seeds(*_):
    return [*media_files.pictures().values(), *media_files.sounds(0.05).values()]


def forms_seeds(*_):
    field = b'--b\r\nContent-Disposition: form-data; name="%s"; filename="a;b"\r\nContent-Type: a/b\r\n\r\nRIFF\r\n'
    body = field % b"model" + field % b"file" + b"--b--\r\n"
    return [
        parts("multipart/form-data; boundary=b", body),
        parts('multipart/form-data; a=c; boundary="b"', b"\r\n" + body),
    ]


def disk_cache_seeds(*_):
    return [
        parts(bytes([file, kind, 16, 70]), bytes([file + 1, 3, 40, 1, 2])) for file in range(7) for kind in range(4)
    ]


SEEDS = {name.removesuffix("_seeds"): make for name, make in list(globals().items()) if name.endswith("_seeds")}


def passes(name, arguments):
    folder = BUILD / "runs" / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[name](folder, arguments.model)):
        (folder / f"corpus/seed-{index}").write_bytes(seed)
    command = [BUILD / f"tests/fuzz/fuzz_{name}", "corpus", f"-max_total_time={arguments.seconds}", "-timeout=30"]
    with open(folder / "log", "wb") as log:
        status = subprocess.run(command, cwd=folder, stderr=log).returncode
    print(f"{name}: {(folder / 'log').read_text(errors='replace').splitlines()[-1]} (see {folder})", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(SEEDS))
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--model", type=Path, action="append", default=[], help="a small GGUF or snapshot, as a seed")
    arguments = parser.parse_args()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sys.exit(not all(list(pool.map(lambda name: passes(name, arguments), arguments.targets))))


if __name__ == "__main__":
    main()
