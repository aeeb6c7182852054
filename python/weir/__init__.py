"""Runs Gemma 4, the Qwen hybrids and embedding models in this process. See docs/python.md."""

from weir._library import ContextError, Error
from weir._model import Model
from weir._types import Event, Options, Reply, Request, Text, Thought, ToolCall

__all__ = ["ContextError", "Error", "Event", "Model", "Options", "Reply", "Request", "Text", "Thought", "ToolCall"]
