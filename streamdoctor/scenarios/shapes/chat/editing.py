"""Finding the pieces of a chat stream, and writing more of them."""

from copy import deepcopy
from functools import partial

from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.shapes.shape import shape
from streamdoctor.scenarios.shapes.steps import WireEvents

CHAT = ("openai-chat",)
chat_shape = partial(shape, dialects=CHAT)


def chunks(events: WireEvents) -> list[Json]:
    return [value for _, value in events if isinstance(value, dict) and "choices" in value]


def choices(events: WireEvents) -> list[Json]:
    return [choice for chunk in chunks(events) for choice in chunk["choices"] or ()]


def deltas(events: WireEvents) -> list[Json]:
    return [choice["delta"] for choice in choices(events) if choice.get("delta") is not None]


def entries(events: WireEvents) -> list[Json]:
    """Every item of every `tool_calls`. Only OpenAI sends calls of custom tools."""
    found = [entry for delta in deltas(events) for entry in delta.get("tool_calls") or ()]
    if any("custom" in entry for entry in found):
        raise DoesNotApply("a call is of a custom tool")
    return found


def with_role_apart(events: WireEvents) -> WireEvents:
    """Return the stream with its role in a chunk of its own, where a lone call starts beside it."""
    opening = next(iter(deltas(events[:1])), {})
    if not (opening.get("role") and opening.get("tool_calls")):
        return events
    return [events[0], saying(events, {"tool_calls": opening.pop("tool_calls")}), *events[1:]]


def heads(events: WireEvents) -> list[Json]:
    """The entries that open a call."""
    return [entry for entry in entries(events) if entry.get("id")]


def fragments(events: WireEvents) -> list[Json]:
    """The entries that continue a call."""
    return [entry for entry in entries(events) if not entry.get("id")]


def calls(events: WireEvents) -> list[list[Json]]:
    """The entries of each call, its head first."""
    by_index: dict[int | None, list[Json]] = {}
    for entry in entries(events):
        by_index.setdefault(entry.get("index"), []).append(entry)
    return list(by_index.values())


def places_of(events: WireEvents, field: str) -> list[int]:
    """Where the deltas are that say something in this field. There is at least one."""
    places = [at for at, event in enumerate(events) if any(d.get(field) for d in deltas([event]))]
    if not places:
        raise DoesNotApply(f"no delta has `{field}`")
    return places


def finish_at(events: WireEvents) -> int:
    for at, event in enumerate(events):
        if any(choice.get("finish_reason") for choice in choices([event])):
            return at
    raise DoesNotApply("the stream has no finish reason")


def finishing(events: WireEvents) -> Json:
    """The choice that has the finish reason."""
    return choices([events[finish_at(events)]])[0]


def usage_at(events: WireEvents) -> int:
    for at, event in enumerate(events):
        if any(chunk.get("usage") and not chunk["choices"] for chunk in chunks([event])):
            return at
    raise DoesNotApply("the stream has no chunk of usage alone")


def chunk_at(events: WireEvents, at: int) -> Json:
    return chunks([events[at]])[0]


def saying(events: WireEvents, delta: Json, finish_reason: str | None = None) -> WireEvent:
    """A new chunk of this stream."""
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
    return "", deepcopy(chunks(events)[-1]) | {"choices": [choice]} | _no_usage(events)


def with_calls(events: WireEvents, groups: list[list[Json]]) -> WireEvents:
    """The stream with a chunk for each group of entries, in place of its own calls."""
    events = with_role_apart(events)
    places = places_of(events, "tool_calls")
    written = [saying(events, {"tool_calls": group}) for group in groups if group]
    rest = [event for at, event in enumerate(events) if at > places[0] and at not in places]
    return [*events[: places[0]], *written, *rest]


def _no_usage(events: WireEvents) -> Json:
    return {"usage": None} if "usage" in chunks(events)[-1] else {}
