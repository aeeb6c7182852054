"""A loaded model."""

import json
import os
import weakref
from collections.abc import Generator, Sequence
from ctypes import POINTER, byref, c_char_p, c_float, c_int32, c_size_t, c_void_p, sizeof, string_at
from typing import Any, Self, Unpack

from weir import _library
from weir._library import Error, EventKind, RawEvent, RawOptions, RawSampling, c_string, library, set_field
from weir._types import Event, Message, Options, Reply, Request, Sampling, Text, Thought, ToolCall


class Handle(c_void_p):
    """Whoever uses it holds it, so that one thread's close() frees nothing under another."""

    def free_with(self, free: Any) -> Self:
        weakref.finalize(self, free, self.value).atexit = False
        return self


def passages(texts: Sequence[str]) -> tuple[Any, Any, int]:
    if isinstance(texts, str):
        raise TypeError("expected a list of texts")
    encoded = [text.encode() for text in texts]
    return (c_char_p * len(texts))(*encoded), (c_size_t * len(texts))(*map(len, encoded)), len(texts)


def events_of(stream: Handle) -> Generator[Event, None, None]:
    pieces: dict[int, list[str]] = {EventKind.TEXT: [], EventKind.THOUGHT: []}
    calls: list[ToolCall] = []
    open_call: list[str] = []  # the name, then pieces of the arguments
    pointer = POINTER(RawEvent)()
    while True:
        library.weir_stream_next(stream, byref(pointer))
        event = pointer.contents
        text = string_at(event.text, event.length).decode()
        match event.kind:
            case EventKind.TEXT | EventKind.THOUGHT:
                pieces[event.kind].append(text)
                yield Text(text) if event.kind == EventKind.TEXT else Thought(text)
            case EventKind.CALL_BEGIN:
                open_call = [text]
            case EventKind.CALL_ARGUMENTS:
                open_call.append(text)
            case EventKind.CALL_END:
                calls.append(ToolCall(open_call[0], json.loads("".join(open_call[1:]))))
                open_call = []
                yield calls[-1]
            case EventKind.END:
                yield Reply(
                    text="".join(pieces[EventKind.TEXT]),
                    thought="".join(pieces[EventKind.THOUGHT]),
                    calls=calls,
                    unfinished_call="".join(open_call),
                    ending="length" if event.ending == _library.ENDING_LENGTH else "stop",
                    prompt_tokens=event.prompt_tokens,
                    cached_tokens=event.cached_tokens,
                    generated_tokens=event.generated_tokens,
                )
                return


class Model:
    """Any number of threads may use it at once, and their requests are batched."""

    def __init__(self, name: str | os.PathLike[str], **options: Unpack[Options]) -> None:
        """`name` is a file, a folder or a hub name, as for `weir -m`."""
        raw = RawOptions(size=sizeof(RawOptions))
        for field, value in options.items():
            set_field(raw, field, value)
        handle = Handle()
        library.weir_model_load(c_string(os.fspath(name)), byref(raw), byref(handle))
        self._handle: Handle | None = handle.free_with(library.weir_model_free)
        facts = library.weir_model_get_facts(handle).contents
        self.context: int = facts.context
        self.dimensions: int = facts.dimensions

    def close(self) -> None:
        """Releases the memory, once the replies in progress have ended."""
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def chat(self, messages: str | Sequence[Message], **request: Unpack[Request]) -> Reply:
        """A string stands for one message from the user."""
        return next(event for event in self.stream(messages, **request) if isinstance(event, Reply))

    def stream(self, messages: str | Sequence[Message], **request: Unpack[Request]) -> Generator[Event, None, None]:
        """The last event is the whole Reply. Closing or dropping the generator stops the model."""
        handle = self._open()
        sampling = RawSampling(size=sizeof(RawSampling))
        library.weir_model_get_sampling(handle, byref(sampling))
        conversation: dict[str, Any] = {
            "messages": [{"role": "user", "content": messages}] if isinstance(messages, str) else list(messages)
        }
        if stop := request.pop("stop", None):
            stops = [stop] if isinstance(stop, str) else stop
            sampling.stops = (c_char_p * (len(stops) + 1))(*map(c_string, stops))
        for field, value in request.items():
            if field in Sampling.__optional_keys__:
                set_field(sampling, field, value)
            elif field in Request.__optional_keys__:
                conversation[field] = value
            else:
                raise TypeError(f"unexpected keyword argument {field!r}")
        stream = Handle()
        library.weir_chat(handle, json.dumps(conversation).encode(), byref(sampling), byref(stream))
        return events_of(stream.free_with(library.weir_stream_free))

    def tokenize(self, text: str, *, control_tokens: bool = False) -> list[int]:
        """As the start of a sequence. The spelling of a control token stays text, unless `control_tokens` is set."""
        flags = _library.TOKENIZE_PROMPT | (0 if control_tokens else _library.TOKENIZE_PLAIN_TEXT)
        encoded, tokens, count = text.encode(), POINTER(c_int32)(), c_size_t()
        library.weir_tokenize(self._open(), encoded, len(encoded), flags, byref(tokens), byref(count))
        try:
            return tokens[: count.value]
        finally:
            library.weir_free(tokens)

    def score(self, text: str | Sequence[int]) -> list[float]:
        """The log-probability of each token but the first, after those before it."""
        tokens = self.tokenize(text) if isinstance(text, str) else list(text)
        raw, logprobs = (c_int32 * len(tokens))(*tokens), (c_float * max(len(tokens) - 1, 0))()
        if list(raw) != tokens:
            raise ValueError("a token is out of range")
        library.weir_score(self._open(), raw, len(tokens), logprobs)
        return list(logprobs)

    def embed(self, texts: Sequence[str], *, truncate: bool = False) -> list[list[float]]:
        """A vector of length 1 for each text. A text that is too long is a ContextError, unless `truncate` is set."""
        width = self.dimensions
        values = (c_float * (len(texts) * width))()
        library.weir_embed(self._open(), *passages(texts), _library.EMBED_TRUNCATE * truncate, values)
        return [values[index * width : (index + 1) * width] for index in range(len(texts))]

    def rerank(self, query: str, texts: Sequence[str], *, truncate: bool = False) -> list[float]:
        """A score for each text. The higher it is, the better the text fits the query."""
        scores = (c_float * len(texts))()
        library.weir_rerank(self._open(), c_string(query), *passages(texts), _library.EMBED_TRUNCATE * truncate, scores)
        return list(scores)

    def _open(self) -> Handle:
        handle = self._handle
        if handle is None:
            raise Error("the model is closed")
        return handle
