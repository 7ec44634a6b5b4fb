"""Finding the events that carry one delta and nothing else, and writing more like them."""

from collections.abc import Iterator
from typing import NamedTuple

from streamdoctor.decoding import repeats
from streamdoctor.model import jsonio
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.updates import Counted, Deltas, PartOpened, Started, StreamedPart
from streamdoctor.scenarios.pieces import Piece, Pieces


class Delta(NamedTuple):
    event: int
    part: StreamedPart
    text: str
    # Where `text` is in the event's data.
    path: repeats.Path

    def saying(self, text: str, pieces: Pieces) -> Piece:
        piece = pieces.events[self.event - 1]
        value = jsonio.loads(piece.data)
        repeats.put(value, self.path, text)
        return pieces.written((piece.name, value), piece.time)


def plain_deltas(pieces: Pieces) -> list[Delta]:
    """The deltas whose event can be sent twice without anything else happening twice."""
    found: dict[int, tuple[StreamedPart, str] | None] = {}
    for update in pieces.reading.updates:
        if isinstance(update, Deltas):
            for event, text in zip(update.events, update.pieces(), strict=True):
                found[event] = None if event in found else (update.part, text)
    for update in pieces.reading.updates:
        opens_text = isinstance(update, PartOpened) and not update.part.kind.endswith("call")
        if not opens_text and not isinstance(update, Deltas | Started | Counted):
            found[update.event] = None
    deltas = list(_located(pieces, found))
    if not deltas:
        raise DoesNotApply("the stream has no event that is just a delta")
    return deltas


def _located(pieces: Pieces, found: dict[int, tuple[StreamedPart, str] | None]) -> Iterator[Delta]:
    # Nearly all are the same, so they share one.
    paths: dict[repeats.Path, repeats.Path] = {}
    for event in sorted(found):
        if (delta := found[event]) is None:
            continue
        value = jsonio.loads_or(pieces.events[event - 1].data)
        path = repeats.path_to(delta[1], value) if isinstance(value, dict) else None
        if path and pieces.reading.event_type(event) not in pieces.reading.dialect.opening_events:
            yield Delta(event, *delta, paths.setdefault(path, path))


def renumbered(events: list[Piece], pieces: Pieces, start: int = 0) -> Iterator[Piece]:
    """Number the events on from `events[start - 1]`, where the dialect numbers them."""
    dialect = pieces.reading.dialect
    first = dialect.number_of(jsonio.loads_or(events[max(start, 1) - 1].data)) if events else None
    if first is None:
        yield from events
        return
    yield from events[:start]
    for number, piece in enumerate(events[start:], first + bool(start)):
        value = jsonio.loads_or(piece.data)
        if dialect.number_of(value) not in (None, number):
            (event,) = dialect.numbered([(piece.name, value)], number)
            piece = pieces.written(event, piece.time)
        yield piece
