"""chat.py MODEL QUESTION: streams an answer, through ctypes."""

import json
import os
import sys
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_int, c_size_t, c_void_p, string_at

EVENT_TEXT = 2

weir = CDLL("libweir.so.0")
weir.weir_error_get_message.restype = c_char_p
weir.weir_model_load.restype = weir.weir_chat.restype = weir.weir_stream_next.restype = c_void_p


class Event(Structure):
    """The first fields of weir_event."""

    _fields_ = [("text", c_void_p), ("length", c_size_t), ("kind", c_int)]


def check(error: int | None) -> None:
    if error:
        sys.exit(weir.weir_error_get_message(c_void_p(error)).decode(errors="replace"))


def main(name: str, question: str) -> None:
    model, stream, event = c_void_p(), c_void_p(), POINTER(Event)()
    check(weir.weir_model_load(os.fsencode(name), None, byref(model)))
    conversation = json.dumps({"messages": [{"role": "user", "content": question}]})
    check(weir.weir_chat(model, conversation.encode(), None, byref(stream)))
    while True:
        check(weir.weir_stream_next(stream, byref(event)))
        if not event:
            break
        if event.contents.kind == EVENT_TEXT:
            print(string_at(event.contents.text, event.contents.length).decode(), end="", flush=True)
    print()
    weir.weir_stream_free(stream)
    weir.weir_model_free(model)


if __name__ == "__main__":
    main(*sys.argv[1:])
