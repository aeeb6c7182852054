import json
import os
import signal
import subprocess
import termios

import pexpect
import pytest

from harness import BINARY, PATIENCE, assert_fails, weir
from tiny_model import ANSWER, TEMPLATE, THOUGHT, TRAINED_CONTEXT, write_gguf

ENDLESS = ["-c", TRAINED_CONTEXT, "-l", "120+99"]
SHOWN_ANSWER = "Hello, dear duck 🦆␛[31m\ufffd bye"
UP, LEFT = "\x1b[A", "\x1b[D"

# A message that starts with "show" is refused with the whole conversation as the reason, which lets a test see it.
REVEALING_TEMPLATE = """{% if messages[-1].content.startswith('show') %}
{{- raise_exception('<<' ~ (messages | map(attribute='content') | list | tojson) ~ '>>') }}{% endif %}"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = write_gguf(tmp_path_factory.mktemp("run") / "revealing.gguf", template=REVEALING_TEMPLATE + TEMPLATE)
    return ["run", "-m", path, "-t", 1, "-c", 256]


def revealed(text):
    return json.loads(text[text.index("<<") + 2 : text.index(">>")].replace("\ufffd", "\x9b"))


class Terminal:
    def __init__(self, arguments, columns=80):
        environment = os.environ | {"TERM": "xterm", "LC_ALL": "C"}
        self.child = pexpect.spawn(
            BINARY,
            [*map(str, arguments)],
            env=environment,
            encoding="utf-8",
            timeout=PATIENCE,
            dimensions=(24, columns),
        )
        self.child.delaybeforesend = None

    def __enter__(self):
        self.until_prompt()
        return self

    def __exit__(self, failure, *_):
        with self.child:
            if not failure:
                self.child.sendeof()
                self.child.expect(pexpect.EOF)
                assert self.child.wait() == 0

    def until_prompt(self):
        """What is printed up to the next prompt, which is shown a moment before the terminal is ready for keys."""
        self.child.expect_exact("\x1b[?2004h")
        printed = self.child.before
        self.child.expect_exact("> ")
        while termios.tcgetattr(self.child.child_fd)[3] & termios.ICANON:
            os.sched_yield()
        return printed

    def say(self, keys):
        self.child.send(keys + "\r")
        self.child.expect_exact("\x1b[?2004l")
        return self.until_prompt()

    def conversation(self):
        return revealed(self.say("show"))[:-1]


def test_only_the_answer_reaches_a_pipe_and_its_bytes_are_exact(run):
    done = weir(*run, "-p", "Hi", "--think")
    assert (done.returncode, done.stdout) == (0, ANSWER + "\n")
    assert THOUGHT in done.stderr
    assert "\x1b" not in done.stderr


def test_piped_input_is_one_question(run):
    assert weir(*run, input=b"Hi\n").stdout == ANSWER + "\n"
    assert revealed(weir(*run, "-sys", "Be é", input="\ufeffshow\r\n日本\r\n".encode()).stderr) == [
        "Be é",
        "show\n日本",
    ]


def test_prompt_takes_input_only_when_asked_to(run):
    assert revealed(weir(*run, "-p", "show", "-f", "-", input=b"more").stderr) == ["show\n\nmore"]
    said = weir(*run, "-p", "show", input=b"more").stderr
    assert (revealed(said), "-f -" in said) == (["show"], True)


@pytest.mark.parametrize(
    ("text", "cause"), [(b" \n", "empty"), (b"\xff", "UTF-8"), (b"a" * (33 << 20), "limit")], ids=range(3)
)
def test_unusable_input_is_refused(run, text, cause):
    assert_fails(weir(*run, input=text), cause)


def test_question_past_the_context_fails(run):
    done = weir(*run, "-p", "a" * 300)
    assert (done.returncode, done.stdout, "256" in done.stderr.splitlines()[-1]) == (1, "", True)


def test_answer_that_is_cut_short_says_why(run):
    done = weir(*run, "-p", "Hi", "-n", 1)
    assert (done.stdout, "-n allows 1" in done.stderr) == ("Hello\n", True)
    assert "context of 256 tokens is full" in weir(*run, "-p", "Hi", "-l", "120+99").stderr


def test_answer_that_cannot_be_written_fails(run):
    with open("/dev/full", "wb") as full:
        command = [BINARY, *map(str, run), "-p", "Hi"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, timeout=PATIENCE, check=False)
    assert (done.returncode, b"cannot write" in done.stderr) == (1, True)


def test_interrupted_single_answer_exits_as_interrupted(run):
    with subprocess.Popen([BINARY, *map(str, run + ENDLESS), "-p", "Hi"], stdout=subprocess.PIPE) as process:
        assert process.stdout.read(3) == b"xxx"
        process.send_signal(signal.SIGINT)
        assert process.stdout.read().endswith(b"\n")
    assert process.returncode == 130


def test_conversation_is_remembered_and_escape_codes_are_shown_not_obeyed(run):
    with Terminal(run) as terminal:
        assert terminal.say("one").strip() == SHOWN_ANSWER
        terminal.say("two")
        assert terminal.conversation() == ["one", ANSWER, "two", ANSWER]


def test_thoughts_are_dimmed_and_can_be_switched(run):
    with Terminal([*run, "--think", "on"]) as terminal:
        shown = terminal.say("Hi")
        assert "\x1b[2m duck.\x1b[0m" in shown
        assert shown.strip().endswith("\r\n" + SHOWN_ANSWER)
        terminal.say("/think off")
        assert "Maybe" not in terminal.say("Hi")


def test_no_color_leaves_thoughts_plain(run, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    with Terminal([*run, "--think", "on"]) as terminal:
        assert "Maybe a duck" in terminal.say("Hi")


def test_commands(run):
    with Terminal([*run, "--system", "first"]) as terminal:
        for text in ("one", "/usr/two", " /three", "/undo", "/forget", "", "  "):
            terminal.say(text)
        assert terminal.conversation() == ["first", "/usr/two", ANSWER]
        terminal.say("/system second prompt")
        terminal.say("/clear")
        assert "empty" in terminal.say("/undo")
        assert "unknown command /nothing" in terminal.say("/nothing")
        assert "/forget" in terminal.say("/help")
        assert terminal.conversation() == ["second prompt"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("show 日本語\x7f" + LEFT + "é", "show 日é本"),
        ("how\x01s", "show"),
        ("show\x1b\rtwo", "show\ntwo"),
        ("\x1b[200~show\r\tcode\r\n\r\n\n/quit\x1b[201~!", "show\n\tcode\n\n\n/quit!"),
        ("\x1b[200~show" + "long line\r" * 300 + "\x1b[201~", "show" + "\n".join(["long line"] * 300)),
    ],
    ids=["wide characters", "Ctrl-A", "Alt-Enter", "paste", "long paste"],
)
def test_editing_and_history(run, keys, message):
    with Terminal(run) as terminal:
        assert revealed(terminal.say(keys)) == [message]
        assert revealed(terminal.say(UP)) == [message]


def test_control_c_stops_the_reply_and_keeps_what_was_said(run):
    with Terminal(run + ENDLESS) as terminal:
        terminal.child.send("Hi\r")
        terminal.child.expect_exact("xxx")
        terminal.child.send("\x03")
        shown = terminal.until_prompt()
        assert "[stopped]" in shown
        question, answer = terminal.conversation()
        assert (question, answer[:3]) == ("Hi", "xxx")


def test_control_c_at_the_prompt_discards_the_line(run):
    with Terminal(run) as terminal:
        terminal.child.send("never sent\x03")
        terminal.until_prompt()
        assert terminal.conversation() == []


def test_full_context_loses_neither_the_conversation_nor_the_message(run):
    with Terminal(run) as terminal:
        terminal.say("a" * 120)
        assert "tokens > 256 maximum" in terminal.say("b" * 120)
        assert terminal.conversation() == ["a" * 120, ANSWER]
        terminal.say("/forget")
        assert SHOWN_ANSWER in terminal.say(UP * 3)
        assert terminal.conversation() == ["b" * 120, ANSWER]


def test_a_saved_chat_goes_on_in_another_process(run, tmp_path):
    saved, other = tmp_path / "a chat.json", tmp_path / "notes.txt"
    other.write_text("mine")
    with Terminal([*run, "-sys", "Be é"]) as terminal:
        terminal.say("Hi 🦆")
        before = terminal.conversation()
        assert "saved 1 turn" in terminal.say(f"/save {saved}")
        assert "saved 1 turn" in terminal.say(f"/save {saved}")
        assert "saved 1" not in terminal.say(f"/save {other}")
    assert other.read_text() == "mine"
    (tmp_path / "later.json").write_text(json.dumps(json.loads(saved.read_text()) | {"version": 2}))
    with Terminal(run) as terminal:
        terminal.say(f"/load {saved}")
        for refused in (other, tmp_path / "later.json", tmp_path / "absent"):
            assert refused.name in terminal.say(f"/load {refused}")
        assert terminal.conversation() == before == ["Be é", "Hi 🦆", ANSWER]


def test_another_model_takes_over_the_conversation(run, tmp_path):
    with Terminal(run) as terminal:
        terminal.say("Hi")
        assert "absent.gguf" in terminal.say(f"/model {tmp_path}/absent.gguf")
        assert terminal.conversation() == ["Hi", ANSWER]
        other = write_gguf(tmp_path / "goose.gguf", template=REVEALING_TEMPLATE + TEMPLATE)
        assert "chatting with goose" in terminal.say(f"/model {other}")
        assert terminal.conversation() == ["Hi", ANSWER]


def test_a_terminal_wraps_at_words_and_shows_a_long_prompts_progress(run):
    with Terminal(run, columns=14) as terminal:
        assert "Hello, dear\r\nduck 🦆" in terminal.say("Hi")
    with Terminal([*run, "-c", 1024, "-ub", 64]) as terminal:
        assert "reading the prompt" not in terminal.say("Hi")
        assert "reading the prompt" in terminal.say("a" * 600)
