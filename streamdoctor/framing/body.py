"""A trace's body as batches of events, each event with its time and its line in the file."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from operator import sub
from typing import NamedTuple, TypeVar

from streamdoctor.framing import detect
from streamdoctor.framing.events import Events, Framer
from streamdoctor.model.trace import Chunks, End, Trace

T = TypeVar("T")
_MOST_CHUNKS = 4096


class Batch(NamedTuple):
    events: Events
    times: list[float] | None
    lines: list[int] | None


class FramedBody:
    """Iterate once. `head` and `framer` are known from the first batch, `end` after the last."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._size = 0
        self.head = b""
        self.framer: Framer = detect.Opaque()
        self.end = End()
        # The longest wait between two chunks, whatever was in them.
        self.silence = 0.0

    def __iter__(self) -> Iterator[Batch]:
        last = None
        previous: list[float] = []
        for chunks in self._blocks():
            last = chunks
            data, events = b"".join(chunks.data), Events()
            if not self._size:
                self.head = data[: detect.HEAD_BYTES]
                self.framer = detect.choose(self.head)()
            if isinstance(self.framer, detect.Opaque) and not chunks.lines:
                return  # Nothing more is to be learnt from a large file of another kind.
            self.framer.feed(data, events)
            ends = list(accumulate(map(len, chunks.data), initial=self._size))[1:]
            self._size += len(data)
            if chunks.times:
                times = previous + chunks.times
                self.silence = max(self.silence, *map(sub, times[1:], times), 0.0)
                previous = times[-1:]
            yield self._placed(events, chunks, ends)
        if last:
            events = Events()
            self.framer.flush(events)
            yield self._placed(events, last, ends)

    def _blocks(self) -> Iterator[Chunks]:
        """The body's chunks, with enough of them in the first block to choose a framing."""
        held, size = Chunks([], [], []), 0
        for item in _in_batches(self._trace.body()):
            if isinstance(item, End):
                self.end = item
            elif size >= detect.HEAD_BYTES:
                yield item
            else:
                held = Chunks(
                    held.data + item.data,
                    _chained(held.times, item.times),
                    _chained(held.lines, item.lines),
                )
                size += sum(map(len, item.data))
                if size >= detect.HEAD_BYTES:
                    yield held
        if 0 < size < detect.HEAD_BYTES:
            yield held

    def _placed(self, events: Events, chunks: Chunks, ends: list[int]) -> Batch:
        times, lines = chunks.times, chunks.lines
        if (times or lines) and events.ends != ends:
            # An event is there once its last byte is.
            owners = [bisect_left(ends, end, hi=len(ends) - 1) for end in events.ends]
            times = times and [times[owner] for owner in owners]
            lines = lines and [lines[owner] for owner in owners]
        offset = self._trace.line_offset
        if lines is None and offset is not None:
            lines = events.lines
            if offset:
                # Line 0 stands for none, in a binary framing.
                lines = [line and line + offset for line in lines]
        return Batch(events, times, lines)


def _in_batches(items: Iterator[Chunks | End]) -> Iterator[Chunks | End]:
    """A body in memory comes as one block, whose events would all be parsed at once."""
    for item in items:
        if isinstance(item, End) or len(item.data) <= _MOST_CHUNKS:
            yield item
            continue
        for start in range(0, len(item.data), _MOST_CHUNKS):
            part = slice(start, start + _MOST_CHUNKS)
            yield Chunks(
                item.data[part], item.times and item.times[part], item.lines and item.lines[part]
            )


def _chained(first: list[T] | None, second: list[T] | None) -> list[T] | None:
    return None if first is None or second is None else first + second
