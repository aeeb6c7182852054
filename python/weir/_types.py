"""What a model takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

Message = Mapping[str, Any]


class Options(TypedDict, total=False):
    """The fields of weir_options."""

    device: str
    weights: str
    cache_type_keys: str
    cache_type_values: str
    cache_folder: str
    chat_template_file: str
    draft_type: str
    draft_head: str
    context: int
    threads: int
    parallel: int
    cache_mebibytes: int
    lora: str
    mmproj: str
    no_mmproj: bool
    image_min_tokens: int
    image_max_tokens: int


class Sampling(TypedDict, total=False):
    seed: int
    stop: str | Sequence[str]
    max_tokens: int
    ignore_eos: bool
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float


class Request(Sampling, total=False):
    """As in Chat Completions. What is left out has the model's default."""

    tools: Sequence[Mapping[str, Any]]
    tool_choice: str | Mapping[str, Any]
    parallel_tool_calls: bool
    response_format: Mapping[str, Any]
    enable_thinking: bool
    reasoning_effort: str
    chat_template_kwargs: Mapping[str, Any]


@dataclass(frozen=True)
class Text:
    """A piece of the answer."""

    text: str


@dataclass(frozen=True)
class Thought:
    """A piece of the reasoning."""

    text: str


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Reply:
    text: str
    thought: str
    calls: list[ToolCall]
    unfinished_call: str  # the name and arguments so far of one that was cut off
    ending: Literal["stop", "length"]
    prompt_tokens: int
    cached_tokens: int
    generated_tokens: int


Event = Text | Thought | ToolCall | Reply
