import re
import subprocess

import pytest

from harness import Server, assert_fails, weir
from tiny_model import ANSWER, GEMMA_TEMPLATE, TEMPLATE, WEIGHTS, add_gemma_vocabulary, write_gguf


def test_version_and_help():
    assert re.fullmatch(r"weir \d+\.\d+\.\d+\n", weir("--version").stdout)
    assert all(command in weir().stdout for command in ("run", "serve", "bench"))
    assert all(flag in weir("serve", "--help").stdout for flag in ("-np", "--ctx-size", "--port", "--temp"))


@pytest.mark.parametrize(
    "flags",
    [
        "-c 256 -t 2 -np 2 -ub 7 -fa on -n -1 -s -1",
        "--ctx-size=256 --threads -1 --parallel 2 --ubatch-size 7 --flash-attn auto --seed 3",
        "-fa -c 100 -c256 -t1",
        "--temp 0.1 --top-k 1 --top-p 0.9 --min-p 0.1 --repeat-penalty 1.1 --presence-penalty -0.5 -fa",
    ],
)
def test_flags_as_llama_cpp_spells_them(model, flags):
    assert weir("run", "-m", model, "-p", "Hi", *flags.split()).stdout == ANSWER + "\n"


def test_value_that_looks_like_a_flag_stays_a_value(model, tmp_path):
    (tmp_path / "show.jinja").write_text("{{ raise_exception('[' + messages[0].content + ']') }}")
    assert "[-np]" in weir("run", "-m", model, "--chat-template-file", tmp_path / "show.jinja", "-p", "-np").stderr


def test_attention_cannot_be_unfused_and_says_so(model):
    done = weir("run", "-m", model, "-p", "Hi", "-fa", "off")
    assert (done.returncode, "always fused" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("chat", "chat"),
        ("serve -ngl most", "--n-gpu-layers"),
        ("serve --nothing", "--nothing"),
        ("serve stray", "stray"),
        ("run -m one two", "--model"),
        ("sevre", "did you mean serve?"),
        ("serve --prot 80", "did you mean --port?"),
        ("serve --ctx=4", "did you mean --ctx-size?"),
        ("serve -ngll 4", "did you mean -ngl?"),
        ("serve --control-vector mood.gguf", "no control vectors"),
        ("serve --nnodes 2", "start a replica"),
        ("serve --kv_cache_dtype=nvfp4", "-ctk q8_0"),
        ("serve --reasoning-format none", "reasoning_content"),
        ("serve -b", "needs a value"),
        ("serve --port 0 --chat-template-kwargs [1]", "JSON object"),
        ("serve -c", "--ctx-size"),
        ("serve -c 4k", "--ctx-size"),
        ("serve -c 99999999999", "--ctx-size"),
        ("serve -ub 0", "--ubatch-size"),
        ("serve --port 70000", "--port"),
        ("serve -fa maybe", "--flash-attn"),
        ("serve --weights q3", "--weights"),
        ("run --temp nan", "--temp"),
        ("run --top-p 2", "--top-p"),
        ("run -l 15", "--logit-bias"),
        ("run -l 15+inf", "--logit-bias"),
        ("run -f absent.txt", "absent.txt"),
        ("bench -r 0", "--repetitions"),
    ],
)
def test_bad_argument_is_one_line_that_names_it(arguments, named):
    assert_fails(weir(*arguments.split()), named)


def test_empty_host_does_not_mean_every_interface():
    assert_fails(weir("serve", "--host", "", "--port", 0), "--host")


@pytest.mark.parametrize("command", [["serve", "--port", 0], ["run", "-p", "Hi"], ["bench"]])
@pytest.mark.parametrize("damage", ["absent", "empty", "text", "header cut", "data cut", "tensor missing"])
def test_broken_model_is_one_line_that_names_the_file(model, tmp_path, command, damage):
    path, whole = tmp_path / "broken.gguf", model.read_bytes()
    contents = {"empty": b"", "text": b"<html>" * 20, "header cut": whole[:300], "data cut": whole[:-100]}
    if damage in contents:
        path.write_bytes(contents[damage])
    elif damage == "tensor missing":
        write_gguf(path, weights={name: values for name, values in WEIGHTS.items() if name != "blk.1.ffn_up"})
    assert_fails(weir(*command, "-m", path), path)


def test_file_name_cannot_break_the_line_or_drive_the_terminal():
    assert_fails(weir("bench", "-m", "a\nb\x1b[2J.gguf"), "a b␛[2J.gguf")


@pytest.mark.parametrize(
    ("flags", "named"), [(["--chat-template-file", "absent.jinja"], "absent.jinja"), (["-l", "99999+1"], "99999")]
)
def test_flag_that_does_not_suit_the_model_fails_before_serving(model, flags, named):
    done = weir("serve", "-m", model, "--port", 0, *flags)
    assert (done.returncode, named in done.stderr.splitlines()[-1]) == (1, True)


def test_bench_reports_rates_and_their_share_of_the_limits(model):
    done = weir("bench", "-m", model, "-t", 1, "-p", 48, "-n", 8, "-r", 2)
    lines = re.findall(r"(\w+) +(\d+) tokens +([\d.]+) tokens/s .* ([\d.]+) of ([\d.]+) .*, (\d+)%", done.stdout)
    assert [line[:2] for line in lines] == [("prefill", "48"), ("decode", "8")], done
    # Decoding reads every matrix once, but only one row of the embedding table.
    read = sum(values.nbytes for name, values in WEIGHTS.items() if values.ndim == 2 and name != "token_embd")
    rate, used, limit, share = map(float, lines[1][2:])
    assert used == pytest.approx(rate * read / 1e9, abs=0.06)
    assert share == pytest.approx(100 * used / limit, rel=0.1, abs=6 / limit + 1)


def test_bench_refuses_a_context_that_is_too_small(model):
    assert "needs 513 tokens" in weir("bench", "-m", model, "-c", 100).stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--jinja -b 2048 --no-mmap -cb --metrics --reasoning-format deepseek -a duck --ctx-size 300",
        "--served-model-name duck --max_model_len=300 --max-num-seqs 2 --dtype auto --tensor-parallel-size 1 "
        "--enable-auto-tool-choice --tool-call-parser gemma4 --gpu-memory-utilization 0.9",
    ],
)
def test_command_lines_of_other_servers_work(model, flags):
    with Server(model, *flags.split()) as server:
        (listed,) = server.client.models.list().data
        assert (listed.id, listed.max_model_len) == ("duck", 300)
        assert "changes nothing" in server.log


@pytest.mark.parametrize("flags", [["--reasoning", "on"], ["--chat-template-kwargs", '{"enable_thinking": true}']])
def test_a_request_overrides_the_thinking_of_the_flags(model, flags):
    with Server(model, *flags) as server:
        assert server.chat().choices[0].message.reasoning_content == "Maybe a duck."
        assert "reasoning_content" not in server.chat(reasoning_effort="none").choices[0].message.model_extra


def test_reasoning_budget_applies_to_requests_without_one(model):
    with Server(model, "--think", "--reasoning-budget", 1) as server:
        assert server.chat(max_tokens=30).choices[0].message.reasoning_content == "Maybe"
        assert server.chat(extra={"thinking_budget": 50}).choices[0].message.reasoning_content == "Maybe a duck."


def test_inspect_describes_the_model_and_its_memory(model, tmp_path):
    shown = weir("inspect", model, "-c", 65536, "-ctk", "q8_0", "-np", 1).stdout
    assert "2 layers of width 128" in shown and "100.0% F32" in shown and "none is added" in shown
    assert "2 layers keep 1 x 64 keys as q8_0 and values as f16" in shown
    # 2 layers of 68 bytes of key and 128 of value.
    assert "392 bytes a token" in shown
    assert re.search(r"-c 65536 +25 MiB of state", shown)
    assert re.search(r"blk.1.attn_k.weight +F32 +64 x 128\n", weir("inspect", model, "--tensors").stdout)
    assert weir("inspect", "--template", model).stdout == TEMPLATE
    gemma = write_gguf(tmp_path / "gemma.gguf", add_gemma_vocabulary, GEMMA_TEMPLATE)
    assert "exactly one <bos>" in weir("inspect", gemma).stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("se", "serve"),
        ("serve --po", "--port"),
        ("run -ctk q", "q8_0 q4_0"),
        ("run --device v", "vulkan"),
        ("run -m x", ""),
    ],
)
def test_completion(typed, offered):
    words = f"COMP_WORDS=(weir {typed}); COMP_CWORD={len(typed.split())}"
    script = f'{weir("completion").stdout}\n{words}; _weir; echo "${{COMPREPLY[*]}}"'
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == offered


def test_manual_has_every_flag():
    page = weir("manual").stdout.replace("\\-", "-")
    flags = set(re.findall(r"--[a-z-]+", weir("serve", "--help").stdout)) - {"--help"}
    assert len(flags) > 40
    assert [flag for flag in flags if flag not in page] == []
