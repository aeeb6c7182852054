"""include/weir/weir.h, for ctypes."""

from ctypes import CDLL, POINTER, Structure, c_char_p, c_float, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any

ERROR_MEMORY, ERROR_CONTEXT = 5, 4
TOKENIZE_PROMPT, TOKENIZE_PLAIN_TEXT = 1, 2
EMBED_TRUNCATE = 1
ENDING_LENGTH = 2


class Error(Exception):
    """weir refused or failed. The message names the cause."""


class ContextError(Error):
    """The text is longer than the model's context."""


class EventKind(IntEnum):
    TEXT = 2
    THOUGHT = 3
    CALL_BEGIN = 4
    CALL_ARGUMENTS = 5
    CALL_END = 6
    END = 7


def fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class RawOptions(Structure):
    _fields_ = fields(
        (c_size_t, "size"),
        (c_char_p, "device weights cache_type_keys cache_type_values cache_folder chat_template_file"),
        (c_char_p, "draft_type draft_head"),
        (c_int32, "context threads parallel cache_mebibytes"),
        (c_char_p, "lora mmproj"),
        (c_int32, "no_mmproj image_min_tokens image_max_tokens"),
    )


class RawFacts(Structure):
    _fields_ = fields(
        (c_char_p, "architecture device"), (c_int32, "vocabulary context takes_images takes_audio dimensions")
    )


class RawSampling(Structure):
    _fields_ = fields(
        (c_size_t, "size"),
        (c_int64, "seed"),
        (POINTER(c_char_p), "stops"),
        (c_int32, "max_tokens ignore_eos"),
        (c_float, "temperature"),
        (c_int32, "top_k"),
        (c_float, "top_p min_p repetition_penalty presence_penalty frequency_penalty"),
        (c_int32, "logprobs"),
    )


class RawEvent(Structure):
    _fields_ = fields(
        (c_void_p, "text"),
        (c_size_t, "length"),
        (c_int, "kind"),
        (c_int32, "token"),
        (c_float, "logprob"),
        (c_int, "ending"),
        (c_int32, "prompt_tokens cached_tokens generated_tokens"),
    )


library = CDLL(str(Path(__file__).parent / "lib/libweir.so.0"))


def raise_error(error: int | None, *_: Any) -> None:
    if not error:
        return
    kind = library.weir_error_get_kind(error)
    message = library.weir_error_get_message(error).decode(errors="replace")
    library.weir_error_free(error)
    raise {ERROR_CONTEXT: ContextError, ERROR_MEMORY: MemoryError}.get(kind, Error)(message)


def declare(name: str, result: Any, *arguments: Any) -> None:
    """A result of Error stands for weir_error*, which is raised."""
    function = getattr(library, f"weir_{name}")
    function.argtypes = arguments
    function.restype = c_void_p if result is Error else result
    if result is Error:
        function.errcheck = raise_error


declare("error_get_kind", c_int, c_void_p)
declare("error_get_message", c_char_p, c_void_p)
declare("error_free", None, c_void_p)
declare("free", None, c_void_p)
declare("model_load", Error, c_char_p, c_void_p, c_void_p)
declare("model_free", None, c_void_p)
declare("model_get_facts", POINTER(RawFacts), c_void_p)
declare("model_get_sampling", Error, c_void_p, c_void_p)
declare("tokenize", Error, c_void_p, c_char_p, c_size_t, c_uint32, c_void_p, c_void_p)
declare("score", Error, c_void_p, c_void_p, c_size_t, c_void_p)
declare("embed", Error, c_void_p, c_void_p, c_void_p, c_size_t, c_uint32, c_void_p)
declare("rerank", Error, c_void_p, c_char_p, c_void_p, c_void_p, c_size_t, c_uint32, c_void_p)
declare("chat", Error, c_void_p, c_char_p, c_void_p, c_void_p)
declare("stream_next", Error, c_void_p, c_void_p)
declare("stream_free", None, c_void_p)


def c_string(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"{text!r} holds a zero byte")
    return text.encode(errors="surrogateescape")


def set_field(struct: Structure, name: str, value: Any) -> None:
    """ctypes itself would take any name, and wrap an integer that does not fit."""
    if name == "size" or not hasattr(type(struct), name):
        raise TypeError(f"unexpected keyword argument {name!r}")
    setattr(struct, name, c_string(value) if isinstance(value, str) else value)
    if isinstance(stored := getattr(struct, name), int) and stored != value:
        raise ValueError(f"{name} is out of range")
