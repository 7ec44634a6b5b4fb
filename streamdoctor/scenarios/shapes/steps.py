"""Steps that the shapes of several dialects share."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from streamdoctor.dialects import signing
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model.answer import Answer, Failure, Finish, Kind, Part
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import Response, Script

WireEvents = list[WireEvent]

# What a search looks for, and the address and title of each page that an answer cites.
SOURCE_TITLE = "A source"
SOURCES = {f"https://example.com/{word}": f"On {word}" for word in ("kivotaruq", "demuzapiq")}
# Base64, as encrypted reasoning is.
OPAQUE = "b3BhcXVlIHRvIHRoZSBjbGllbnQsIGFuZCB0byBiZSBrZXB0"
_AWS_ERRORS = {
    400: "ValidationException",
    401: "UnrecognizedClientException",
    404: "ResourceNotFoundException",
    429: "ThrottlingException",
    500: "InternalServerException",
    503: "ServiceUnavailableException",
}


def error_reply(script: Script, dialect: Dialect, status: int, body: bytes) -> Script:
    """Return the script with a JSON error in place of its stream."""
    headers = {"content-type": "application/json"}
    if status >= 500:
        headers["retry-after-ms"] = "1"  # So that an SDK retries without its back-off.
    if dialect.framing == "eventstream":
        headers["x-amzn-errortype"] = _AWS_ERRORS[status]
    # Gemini gives the wait in its body.
    if status == 429 and b"retryDelay" not in body:
        headers["retry-after"] = "1"
    return replace(script, response=Response(status, headers), chunks=[(None, body)], then="end")


def values(events: WireEvents, *names: str) -> list[Json]:
    """The JSON of the events that have one of these names, or of all if none is given."""
    named = (value for name, value in events if not names or name in names)
    return [value for value in named if isinstance(value, dict)]


def fields(event: WireEvent) -> Json:
    """Empty for an event that is not JSON, such as `[DONE]`."""
    return event[1] if isinstance(event[1], dict) else {}


def typed(name: str, **given: Any) -> WireEvent:
    """An event of a dialect that repeats its name as `type`."""
    return name, {"type": name, **given}


def objects(value: Any) -> Iterator[Json]:
    """Every JSON object inside, at any depth. Each may be changed as it is given."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for inner in value:
            yield from objects(inner)


def leave_out(holder: Json, *keys: str) -> None:
    for key in keys:
        holder.pop(key, None)


def inserted(events: WireEvents, new: WireEvents, key: str, after: tuple[str, ...]) -> WireEvents:
    """Put new blocks first, behind the opening events. `key` numbers the blocks, from 0."""
    count = len({value[key] for value in values(new)})
    for value in values(events):
        if key in value:
            value[key] += count
    at = next((at for at, (name, _) in enumerate(events) if name not in after), len(events))
    return [*events[:at], *new, *events[at:]]


def in_turns(events: WireEvents, key: str, indexes: list[int]) -> WireEvents:
    """The blocks with these indexes are open together, and each sends one event in its turn."""
    places = [at for at, event in enumerate(events) if fields(event).get(key) in indexes]
    blocks = [[event for event in events if fields(event).get(key) == index] for index in indexes]
    mixed = (event for turn in zip_longest(*blocks) for event in turn if event)
    for at, event in zip(places, mixed, strict=True):
        events[at] = event
    return events


def with_each(answer: Answer, kind: Kind, change: Callable[[Part], Part]) -> Answer:
    parts = (change(part) if part.kind == kind else part for part in answer.parts)
    return replace(answer, parts=tuple(parts))


def with_uncut_calls(answer: Answer) -> Answer:
    return with_each(answer, "call", lambda call: replace(call, cuts=()))


def without_call_ids(answer: Answer) -> Answer:
    return with_each(answer, "call", lambda call: replace(call, id=None))


def with_signature_only(answer: Answer) -> Answer:
    def hidden(part: Part) -> Part:
        signature = part.signature
        if signature and signing.is_made_up(signature):
            signature = signing.signature("", signature)
        return replace(part.with_deltas([]), signature=signature)

    return with_each(answer, "reasoning", hidden)


def with_reasoning_redacted(answer: Answer) -> Answer:
    """All the reasoning of the answer, or some that is added, is encrypted data."""
    redacted = Part("reasoning", "", signature=OPAQUE, form="redacted")
    others = (part for part in answer.parts if part.kind != "reasoning")
    return replace(answer, parts=(redacted, *others))


def with_texts_halved(answer: Answer) -> Answer:
    parts: list[Part] = []
    for part in answer.parts:
        deltas = part.deltas
        half = len(deltas) // 2
        if part.kind == "text" and half:
            parts += [part.with_deltas(deltas[:half]), part.with_deltas(deltas[half:])]
        else:
            parts.append(part)
    return replace(answer, parts=tuple(parts))


def with_search_first(answer: Answer, id: str, name: str) -> Answer:
    search = Part("server-call", "", id, name).with_deltas(['{"query":"a s', 'ource"}'])
    others = (part for part in answer.parts if part.kind != "reasoning")
    return replace(answer, parts=(*answer.of_kind("reasoning"), search, *others))


def without_parts(answer: Answer) -> Answer:
    return replace(answer, parts=())


def filtered(answer: Answer) -> Answer:
    return replace(answer, finish="filter")


def stopped_half_way(answer: Answer, finish: Finish | None) -> Answer:
    """Return the answer up to the middle of its last part."""
    *whole, last = answer.parts
    half = last.with_deltas(last.deltas[: (len(last.deltas) + 1) // 2])
    return replace(answer, parts=(*whole, half), finish=finish)


def failed_half_way(answer: Answer, message: str) -> Answer:
    return replace(stopped_half_way(answer, None), failure=Failure(None, message))


def failing_with(answer: Answer, code: str) -> Answer:
    return replace(answer, failure=answer.failure and replace(answer.failure, code=code))
