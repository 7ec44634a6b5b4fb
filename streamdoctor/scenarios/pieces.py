"""A body cut at its events, and the means to write events of the same kind into it."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, zip_longest
from typing import NamedTuple

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.dialects.reader import type_of
from streamdoctor.framing import sse
from streamdoctor.framing.detect import encode
from streamdoctor.framing.events import Events, Framer
from streamdoctor.model import jsonio
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.trace import Chunks, TimedChunk

_BLOCK_BYTES = 1 << 17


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
        framer = type(reading.framer)()
        self.framing = framer.name
        # `rest` is comments after the last event, an array's bracket, or an event that was cut.
        self.events, self.rest = _cut_at_events(self.chunks, framer)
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
        return piece_of(event, self.framing, time)

    def _restore_framing(self) -> None:
        """No client can read a dump of parsed chunks, or events whose blank lines were lost."""
        dialect = self.reading.dialect
        is_dump = self.reading.lacks_framing and dialect.framing == "sse"
        if not is_dump and Anomaly.NO_BLANK_LINE not in self.reading.anomalies:
            return
        if self.framing == "json-array":
            self.rest = b""
        self.framing = "sse"
        events: list[WireEvent] = [(piece.name, piece.data) for piece in self.events]
        if is_dump:
            events = [(_name_in(p.data, dialect.names_events_by), p.data) for p in self.events]
            if dialect.has_sentinel and self.reading.expected.ended and events[-1][1] != sse.DONE:
                events.append(("", sse.DONE))
        self.events = [self.written(event, None) for event in events]


def piece_of(event: WireEvent, framing: str, time: float | None = None) -> Piece:
    name, value = event
    # Copied, since orjson leaves kilobytes of spare room in each value that it writes.
    data = value if isinstance(value, bytes) else bytes(memoryview(jsonio.dumps(value)))
    if framing in ("json-array", "none"):
        raise DoesNotApply("events cannot be written into a JSON array")
    return Piece(time, encode(framing, name, data), name, data)


def _cut_at_events(chunks: list[TimedChunk], framer: Framer) -> tuple[list[Piece], bytes]:
    """The pieces, and the bytes after the last."""
    body = b"".join(data for _, data in chunks)
    chunk_ends = list(accumulate(len(data) for _, data in chunks))
    pieces, start, decoded = [], 0, cache(lambda name: name.decode(errors="replace"))
    # A block at a time, since a framer takes several times the room of what it is fed.
    for at in range(0, len(body) + _BLOCK_BYTES, _BLOCK_BYTES):
        events = Events()
        if at < len(body):
            framer.feed(body[at : at + _BLOCK_BYTES], events)
        else:
            framer.flush(events)
        for end, name, data in zip(events.ends, events.names, events.data, strict=True):
            time = chunks[bisect_left(chunk_ends, end, hi=len(chunks) - 1)][0]
            pieces.append(Piece(time, body[start:end], decoded(name), data))
            start = end
    return pieces, body[start:]


def _name_in(data: bytes, key: str | None) -> str:
    value = jsonio.loads_or(data)
    name = type_of(value, key) if key and isinstance(value, dict) else ""
    return name if name.isprintable() else ""
