"""What the `agent` server's model says, and the tools that it expects. A message picks a script by its cue."""

from scripted_model import AFTER_RESULT, ANY_PROMPT, call, script

CONTEXT = 8192

# The cues.
READ, TWO_CALLS, JSON_ANSWER, PATCH, NAMESPACED, UNFINISHED = "\x01\x02\x03\x04\x05\x06"

THOUGHT, ANSWER = "They greet me, so I greet them.", "Hello, dear 🦆 friend."
READ_THOUGHT, READ_ARGUMENTS = "I need the file.", {"path": "007", "limit": 12345678901234567890123}
RESULT_ANSWER = "The file says quack."
LINES = [f'line {number}: "é" <b>\\ {"x" * 3000}\n' for number in range(10)]
TWO_CALLS_TEXT = "I will do both."
TWO_CALLS_ARGUMENTS = [("write", {"path": "big.txt", "text": "".join(LINES)}), ("read", {"path": "old.txt"})]
PATCH_TEXT = '*** Begin Patch\n+say "hi"\\\n*** End Patch'

SCRIPTS = {
    ANY_PROMPT: script(["They greet me,", " so I", " greet them."], ["Hello,", " dear 🦆", " friend."]),
    READ: script([READ_THOUGHT], calls=[call("read", path="007", limit=str(READ_ARGUMENTS["limit"]))]),
    TWO_CALLS: script(
        ["Write, then read."],
        [TWO_CALLS_TEXT],
        [call("write", path="big.txt", text=LINES), call("read", path="old.txt")],
    ),
    JSON_ANSWER: script(["It is Oslo."], ['{"city": ', '"Oslo"}']),
    PATCH: script(["A patch will do."], calls=[call("apply_patch", input=[PATCH_TEXT[:20], PATCH_TEXT[20:]])]),
    NAMESPACED: script(["Ask the files."], calls=[call("files__read", path="a.txt")]),
    UNFINISHED: script(["I will trail off."], calls=[call("read", path=["half a na", "<|im_end|>"])]),
    AFTER_RESULT: script(["That worked."], [RESULT_ANSWER]),
}


def schema(**types):
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": [next(iter(types))], "additionalProperties": False}


FUNCTIONS = [
    {"name": "read", "description": "Reads a file.", "parameters": schema(path="string", limit="integer")},
    {"name": "write", "description": "Writes a file.", "parameters": schema(path="string", text="string")},
]
CHAT_TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
CITY = schema(city="string")


def user(text):
    return {"role": "user", "content": text}


def chat_tool_loop(result):
    """READ's first turn and its result, as Chat Completions has them."""
    calls = [{"id": "1", "type": "function", "function": {"name": "read", "arguments": {"path": "007"}}}]
    return [
        user(READ),
        {"role": "assistant", "reasoning_content": READ_THOUGHT, "tool_calls": calls},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]
