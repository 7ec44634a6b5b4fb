"""A body cut at its events, and the means to write events of the same kind into it."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate, pairwise, zip_longest
from typing import NamedTuple

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.dialects.reader import type_of
from streamdoctor.framing import eventstream, sse
from streamdoctor.framing.events import Events
from streamdoctor.model import jsonio
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.trace import Chunks, TimedChunk


class Piece(NamedTuple):
    """One event. `raw` is its bytes on the wire, with whatever came before it."""

    time: float | None
    raw: bytes
    name: str
    data: bytes


class Pieces:
    def __init__(self, reading: Reading, *, for_client: bool = True) -> None:
        self.reading = reading
        self.chunks: list[TimedChunk] = []
        for item in reading.trace.body():
            if isinstance(item, Chunks):
                self.chunks += zip_longest(item.times or (), item.data)
        body = b"".join(data for _, data in self.chunks)
        framer, events = type(reading.framer)(), Events()
        framer.feed(body, events)
        framer.flush(events)
        self.framing = framer.name
        ends = list(accumulate(len(data) for _, data in self.chunks))
        names = {name: name.decode(errors="replace") for name in set(events.names)}
        self.events = [
            Piece(
                self.chunks[bisect_left(ends, end, hi=len(ends) - 1)][0],
                body[start:end],
                names[name],
                data,
            )
            for (start, end), name, data in zip(
                pairwise([0, *events.ends]), events.names, events.data, strict=True
            )
        ]
        # Comments after the last event, an array's bracket, or an event that was cut.
        self.rest = body[events.ends[-1] if events.ends else 0 :]
        # Real reads go out as they came. Anything else goes out one event at a time.
        if not reading.trace.has_boundaries:
            if for_client:
                self._restore_framing()
            self.chunks = self.timed(self.events, rest=True)

    def timed(self, pieces: Iterable[Piece], *, rest: bool = False) -> list[TimedChunk]:
        chunks = [(piece.time, piece.raw) for piece in pieces if piece.raw]
        if rest and self.rest:
            chunks.append((self.chunks[-1][0], self.rest))
        return chunks

    def written(self, event: WireEvent, time: float | None) -> Piece:
        name, value = event
        # Copied, since orjson leaves kilobytes of spare room in each value that it writes.
        data = value if isinstance(value, bytes) else bytes(memoryview(jsonio.dumps(value)))
        match self.framing:
            case "sse":
                raw = sse.encode(name, data)
            case "ndjson" | "json":
                raw = data + b"\n"
            case "eventstream":
                raw = eventstream.encode(name, data)
            case _:
                raise DoesNotApply("events cannot be written into a JSON array")
        return Piece(time, raw, name, data)

    def _restore_framing(self) -> None:
        """No client can read a dump of parsed chunks, or events whose blank lines were lost."""
        dialect = self.reading.dialect
        is_dump = self.framing in ("ndjson", "json") and dialect.name and dialect.framing == "sse"
        if not is_dump and Anomaly.NO_BLANK_LINE not in self.reading.anomalies:
            return
        self.framing = "sse"
        events: list[WireEvent] = [(piece.name, piece.data) for piece in self.events]
        if is_dump:
            events = [(_name_in(p.data, dialect.names_events_by), p.data) for p in self.events]
            if dialect.has_sentinel and self.reading.right.ended and events[-1][1] != sse.DONE:
                events.append(("", sse.DONE))
        self.events = [self.written(event, None) for event in events]


def _name_in(data: bytes, key: str | None) -> str:
    value = jsonio.loads_or(data)
    name = type_of(value, key) if key and isinstance(value, dict) else ""
    return name if name.isprintable() else ""
