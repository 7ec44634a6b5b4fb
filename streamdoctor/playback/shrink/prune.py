"""Shrinking by leaving events out, for a fault that lies in the events and not in their parts."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from streamdoctor import jsonio
from streamdoctor.errors import DoesNotApply
from streamdoctor.faults.deltas import plain_deltas
from streamdoctor.faults.pieces import Piece, Pieces
from streamdoctor.playback.shrink.minimize import minimize

# Where streams repeat the request, or carry what identifies an account.
_PRIVATE = frozenset(
    {
        *("instructions", "system_instruction", "tools", "tool_choice", "prompt", "format"),
        *("metadata", "user", "safety_identifier", "prompt_cache_key", "conversation", "billing"),
        *("chat_history", "messages", "documents", "context", "rawEvent", "snapshot", "trace"),
        *("obfuscation", "encrypted_content", "thoughtSignature", "previous_response_id"),
    }
)
# What a model wrote for a tool is its output, whatever its keys are called.
_ARGUMENTS = frozenset({"arguments", "args", "parameters"})


def public_events(pieces: Pieces) -> list[Piece]:
    """Every event written afresh, with no comment, and with nothing of the request."""
    events = []
    for piece in pieces.events:
        value = jsonio.loads_or(piece.data)
        data = _public(value, is_envelope=True) if isinstance(value, dict) else piece.data
        events.append(pieces.written((piece.name, data), piece.time))
    return events


def smallest(pieces: Pieces, holds: Callable[[list[Piece]], bool]) -> list[Piece]:
    events = dict(enumerate(public_events(pieces), 1))

    def holds_for(numbers: list[int]) -> bool:
        return holds([events[number] for number in sorted(numbers)])

    # Deltas that a snapshot repeats can only go all at once, and so can the events of an item.
    kept = list(events)
    for group_of in (lambda n: _place(events[n]), pieces.reading.event_type):
        groups: dict[object, list[int]] = defaultdict(list)
        for number in kept:
            groups[group_of(number)].append(number)
        left = minimize([*groups.values()], lambda some: holds_for([n for g in some for n in g]))
        kept = sorted(number for group in left for number in group)
    kept = minimize(kept, holds_for)
    with suppress(DoesNotApply):
        for delta in (d for d in plain_deltas(pieces) if d.event in kept and len(d.text) > 1):
            whole = events[delta.event]
            public = delta._replace(value=_public(delta.value, is_envelope=True))
            events[delta.event] = public.saying(delta.text[0], pieces)
            if not holds_for(kept):
                events[delta.event] = whole
    return [events[number] for number in kept]


def _place(piece: Piece) -> str:
    value = jsonio.loads_or(piece.data)
    keys = ("output_index", "index", "contentBlockIndex", "messageId", "toolCallId")
    return str([value.get(key) for key in keys]) if isinstance(value, dict) else ""


def _public(value: Any, *, is_envelope: bool = False) -> Any:
    if isinstance(value, list):
        return list(map(_public, value))
    if not isinstance(value, dict):
        return value
    # In a response or a run, `input` is the request. In a tool call it is the model's output.
    has_request = is_envelope and not str(value.get("type")).startswith(("tool-", "response.c"))
    return {
        key: child
        if key in _ARGUMENTS or key == "input"
        else _public(child, is_envelope=key in ("response", "interaction"))
        for key, child in value.items()
        if key not in _PRIVATE and not (key == "input" and has_request)
    }
