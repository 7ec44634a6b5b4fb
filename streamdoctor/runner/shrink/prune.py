"""Shrinking by leaving events out, for a fault that lies in the events and not in their parts."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from streamdoctor.decoding import repeats
from streamdoctor.model import jsonio
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.updates import Deltas, StreamedPart
from streamdoctor.runner.shrink.minimize import minimize
from streamdoctor.runner.shrink.public import public
from streamdoctor.scenarios.deltas import plain_deltas
from streamdoctor.scenarios.pieces import Piece, Pieces

# The fields in which a later event repeats a part's whole value.
_SNAPSHOT_KEYS = ("text", "code", "arguments", "input", "refusal")


class Pruner:
    """Events by number, written afresh with no comment and nothing of the request."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self._events: dict[int, Piece] = {}
        for number, piece in enumerate(pieces.events, 1):
            value = jsonio.loads_or(piece.data)
            data = public(value) if isinstance(value, dict) else piece.data
            self._events[number] = pieces.written((piece.name, data), piece.time)
        self._deltas: dict[StreamedPart, dict[int, str]] = defaultdict(dict)
        for update in pieces.reading.updates:
            if isinstance(update, Deltas):
                self._deltas[update.part].update(zip(update.events, update.pieces(), strict=True))
        self._wholes = {part: "".join(texts.values()) for part, texts in self._deltas.items()}
        self._with_delta = {number for texts in self._deltas.values() for number in texts}

    def everything(self) -> list[Piece]:
        return list(self._events.values())

    def smallest(self, holds: Callable[[list[Piece]], bool]) -> list[Piece]:
        def holds_for(numbers: Iterable[int]) -> bool:
            return holds(self._stream(sorted(numbers)))

        # The events of one item can often go only all at once, and so can those of one type.
        kept = list(self._events)
        for group_of in (self._item_of, self._pieces.reading.event_type):
            groups: dict[object, list[int]] = defaultdict(list)
            for number in kept:
                groups[group_of(number)].append(number)
            left = minimize([*groups.values()], lambda some: holds_for(n for g in some for n in g))
            kept = sorted(number for group in left for number in group)
        kept = minimize(kept, holds_for)
        with suppress(DoesNotApply):
            for delta in (each for each in plain_deltas(self._pieces) if each.event in kept):
                self._say(delta.part, delta.event, delta.path, delta.text[0])
                if not holds_for(kept):
                    self._say(delta.part, delta.event, delta.path, delta.text)
        return self._stream(kept)

    def _stream(self, numbers: list[int]) -> list[Piece]:
        """Each snapshot is made to repeat the deltas that are left."""
        kept = set(numbers)
        now = {
            self._wholes[part]: "".join(text for number, text in texts.items() if number in kept)
            for part, texts in self._deltas.items()
        }
        return [
            self._events[number] if number in self._with_delta else self._agreeing(number, now)
            for number in numbers
        ]

    def _agreeing(self, number: int, now: dict[str, str]) -> Piece:
        piece = self._events[number]
        value = jsonio.loads_or(piece.data)
        changed = _restated(value, now)
        return (
            piece if changed == value else self._pieces.written((piece.name, changed), piece.time)
        )

    def _say(self, part: StreamedPart, number: int, path: repeats.Path, text: str) -> None:
        piece = self._events[number]
        value = jsonio.loads(piece.data)
        repeats.put(value, path, text)
        self._events[number] = self._pieces.written((piece.name, value), piece.time)
        self._deltas[part][number] = text

    def _item_of(self, number: int) -> str:
        value = jsonio.loads_or(self._events[number].data)
        keys = ("output_index", "index", "contentBlockIndex", "messageId", "toolCallId")
        return str([value.get(key) for key in keys]) if isinstance(value, dict) else ""


def _restated(value: Any, now: dict[str, str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _restated(child, now, name) for name, child in value.items()}
    if isinstance(value, list):
        return [_restated(child, now) for child in value]
    return now.get(value, value) if key in _SNAPSHOT_KEYS and isinstance(value, str) else value
