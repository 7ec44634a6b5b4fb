"""What a model span states of an answer, in whichever convention it is written."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from streamdoctor.dialects.asking import value_at
from streamdoctor.model.answer import Part
from streamdoctor.model.jsonio import Json, parsed
from streamdoctor.model.records import Span
from streamdoctor.rules.witness.shown import Count, call_in

# The names of OpenTelemetry, new and old, then OpenInference, Vercel and openai-agents.
_COUNTS: dict[Count, tuple[str, ...]] = {
    "input": (
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.prompt_tokens",
        "llm.token_count.prompt",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
        "usage.input_tokens",
    ),
    "output": (
        "gen_ai.usage.output_tokens",
        "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
        "ai.usage.outputTokens",
        "ai.usage.completionTokens",
        "usage.output_tokens",
    ),
    "total": (
        "gen_ai.usage.total_tokens",
        "llm.usage.total_tokens",
        "llm.token_count.total",
        "ai.usage.totalTokens",
        "usage.total_tokens",
    ),
}
# The counts that are a share of those, by their names in `Tokens`.
_SHARES = {
    "cache_read": "gen_ai.usage.cache_read.input_tokens",
    "cache_written": "gen_ai.usage.cache_creation.input_tokens",
    "reasoning": "gen_ai.usage.reasoning.output_tokens",
}
_IDS = ("gen_ai.response.id", "ai.response.id", "response_id")
_MODELS = ("gen_ai.response.model", "llm.model_name", "ai.response.model")
_FINISHES = (
    "gen_ai.response.finish_reasons",
    "gen_ai.response.finish_reason",
    "llm.finish_reason",
    "llm.response.finish_reason",
    "ai.response.finishReason",
)
# Traceloop and OpenInference spread each message over numbered attributes.
_NUMBERED = re.compile(r"(?:gen_ai\.completion|llm\.completions|llm\.output_messages)\.(\d+)\.(.+)")
_NUMBERED_TEXT = re.compile(r"contents\.(\d+)\.message_content\.text")
_NUMBERED_CALL = re.compile(
    r"tool_calls\.(\d+)\.(?:tool_call\.)?(?:function\.)?(id|name|arguments)"
)
_TEXT_TYPES = ("text", "output_text")
_CALL_TYPES = ("tool_call", "function_call", "function", "tool-call", "tool_use")


@dataclass
class Statements:
    """What a span does not state is empty."""

    id: str = ""
    model: str = ""
    counts: dict[Count, int] = field(default_factory=dict)
    shares: dict[str, int] = field(default_factory=dict)
    finishes: list[str] = field(default_factory=list)
    # One for each message, or part of one.
    texts: list[str] = field(default_factory=list)
    calls: list[Part] = field(default_factory=list)
    # It has messages that cannot be read, as when a length limit cut their JSON.
    is_illegible: bool = False


def statements_of(span: Span) -> Statements:
    attributes = span.attributes
    stated = Statements(_first_text(attributes, _IDS), _first_text(attributes, _MODELS))
    for which, names in _COUNTS.items():
        for value in (_at(attributes, name) for name in names):
            if isinstance(value, int | float | str) and re.fullmatch(r"\d{1,15}(\.0)?", str(value)):
                stated.counts.setdefault(which, int(float(value)))
    for share, name in _SHARES.items():
        if type(count := attributes.get(name)) is int:
            stated.shares[share] = count
    for name in _FINISHES:
        stated.finishes += _words(attributes.get(name))
    for message in _messages(attributes):
        _read(message, stated)
    return stated


def _at(attributes: Json, name: str) -> Any:
    """openai-agents nests what the others name with dots."""
    return attributes.get(name, value_at(attributes, *name.split(".")))


def _first_text(attributes: Json, names: tuple[str, ...]) -> str:
    values = map(attributes.get, names)
    return next((value for value in values if value and isinstance(value, str)), "")


def _words(value: Any) -> list[str]:
    return [each for each in _listed(value) if each and isinstance(each, str)]


def _listed(value: Any) -> list[Any]:
    """A list may be written as JSON text, and a list of one as its member."""
    if isinstance(value, str):
        value = parsed(value)
    if isinstance(value, list | tuple):
        return list(value)
    return [value] if value else []


def _messages(attributes: Json) -> list[Any]:
    """From one convention only, since a span may repeat its answer in several."""
    if messages := _listed(attributes.get("gen_ai.output.messages")):
        return messages
    if messages := list(_numbered_messages(attributes)):
        return messages
    text, calls = attributes.get("ai.response.text"), attributes.get("ai.response.toolCalls")
    if text or calls:
        return [{"content": text, "tool_calls": calls}]
    if attributes.get("output.mime_type") == "text/plain":
        return [{"content": attributes.get("output.value")}]
    return _listed(attributes.get("output")) if attributes.get("type") == "generation" else []


def _numbered_messages(attributes: Json) -> Iterator[Json]:
    messages: dict[str, Json] = defaultdict(dict)
    for name, value in attributes.items():
        if found := _NUMBERED.fullmatch(name):
            messages[found[1]][found[2].removeprefix("message.")] = value
    for message in _by_number(messages):
        texts: dict[str, Json] = {}
        calls: dict[str, Json] = defaultdict(dict)
        for name, value in message.items():
            if found := _NUMBERED_TEXT.fullmatch(name):
                kind = message.get(name.removesuffix("text") + "type", "text")
                texts[found[1]] = {"type": kind, "text": value}
            elif found := _NUMBERED_CALL.fullmatch(name):
                calls[found[1]][found[2]] = value
        content = _by_number(texts) or message.get("content")
        yield message | {"content": content, "tool_calls": _by_number(calls)}


def _by_number(members: dict[str, Json]) -> list[Json]:
    return [members[number] for number in sorted(members, key=lambda each: (len(each), each))]


def _read(item: Any, stated: Statements) -> None:
    """A message, a part of one, or a whole response with its items."""
    if not isinstance(item, dict):
        stated.is_illegible = True
        return
    kind = item.get("type")
    if kind in _CALL_TYPES:
        stated.calls.append(_call(item))
    elif kind in _TEXT_TYPES:
        _read_text(item.get("content") or item.get("text"), stated)
    elif kind in (None, "message") and item.get("role") in (None, "assistant", "model"):
        stated.finishes += _words(item.get("finish_reason"))
        _read_text(item.get("content"), stated)
        for members in (item.get("output"), item.get("parts"), item.get("content")):
            for member in members if isinstance(members, list) else ():
                _read(member, stated)
        for call in _listed(item.get("tool_calls")):
            _read(call | {"type": "tool_call"} if isinstance(call, dict) else call, stated)


def _read_text(text: Any, stated: Statements) -> None:
    if isinstance(text, str) and text.strip():
        stated.texts.append(text)


def _call(item: Json) -> Part:
    call = call_in(item)
    # JSON text may be encoded once more.
    return replace(call, value=inner) if isinstance(inner := parsed(call.value), str) else call
