"""A response as its request has it: with the request's settings, and what else that asks for."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from streamdoctor.dialects import logprobs, signing
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.dialects.openai_responses import writer
from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

# What the id of a response states if the provider has kept it.
STORED = "stored"
_NULL_UNLESS_SET = (
    *("max_output_tokens", "previous_response_id", "instructions", "max_tool_calls"),
    *("user", "safety_identifier", "prompt_cache_key"),
)


def variant_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    return replace(dialect, writer=_Writer(ask), rewrite=partial(_as_asked, ask))


def queued(events: list[WireEvent]) -> list[WireEvent]:
    """Return the events of a response that waits before it is in progress."""
    (name, created), *rest = events
    if not isinstance(created, dict) or created["response"]["status"] == "queued":
        return events
    response = created["response"] | {"status": "queued"}
    waiting = {"type": "response.queued", "sequence_number": 0, "response": dict(response)}
    return [(name, created | {"response": response}), ("response.queued", waiting), *rest]


class _Writer:
    document = staticmethod(writer.document)

    def __init__(self, ask: ModelRequest) -> None:
        self._ask = ask

    def fit(self, answer: Answer) -> Answer:
        answer = writer.fit(answer)
        id = answer.id or ""
        if self._ask.echo.get("store") is False or is_stored(id):
            return answer
        return replace(answer, id=signing.checked_id(id, STORED))

    def events(self, answer: Answer) -> list[WireEvent]:
        events = writer.events(answer)
        return queued(events) if self._ask.has("background") else events


def is_stored(id: str) -> bool:
    """Whether it is of a made-up response that was kept, or has the look of a real one."""
    # Under `item-ids-change`, a number follows.
    first = re.sub(r"_\d+$", "", id)
    return signing.states(first, STORED) or bool(re.fullmatch("resp_[0-9a-f]{32,}", first))


def _as_asked(ask: ModelRequest, value: Json) -> Json:
    value = _with_echo(ask.echo, value)
    if ask.logprobs is not None:
        value = _with_logprobs(value, ask.logprobs)
    return value


def _with_echo(echo: Json, value: Json) -> Json:
    """Some clients learn the format of the text from the settings that a response repeats."""
    if isinstance(value.get("response"), dict):
        return value | {"response": _with_echo(echo, value["response"])}
    if value.get("object") != "response":
        return value
    # A field that a shape has left out, or made null, stays so.
    return value | {
        key: echo[key]
        for key, usual in value.items()
        if key in echo and (usual is not None or key in _NULL_UNLESS_SET)
    }


def _with_logprobs(value: Any, count: int) -> Any:
    if isinstance(value, list):
        return [_with_logprobs(each, count) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("logprobs") == []:
        text = value.get("delta") or value.get("text") or ""
        return value | {"logprobs": logprobs.as_openai(text, count)}
    return {key: _with_logprobs(each, count) for key, each in value.items()}
