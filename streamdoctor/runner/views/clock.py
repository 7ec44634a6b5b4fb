"""When a stream's chunks and events came, and where its content paused."""

from collections.abc import Iterator
from heapq import nlargest
from itertools import chain, pairwise

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import Chunks

# A short pause is shown if it is among the first few, and is not slight beside the longest.
_FIRST_FEW = 3
_SLIGHT_SHARE = 0.1
_MOST_PAUSES = 50
_LONG_SECONDS = 1.0


def clock_of(reading: Reading, stall_seconds: float | None) -> Json:
    """`stall_seconds` is None if the stream was not found to stall."""
    chunks = (item for item in reading.trace.body() if isinstance(item, Chunks))
    end = max(reading.end.time or 0.0, reading.times[-1])
    return {
        "events": [round(time, 6) for time in reading.times],
        "chunks": [round(time, 6) for item in chunks for time in item.times or ()],
        "first_content": reading.content[0][0] if reading.content else None,
        "end": end,
        "pauses": [*_pauses(reading, end, stall_seconds)],
    }


def _pauses(reading: Reading, end: float, stall_seconds: float | None) -> Iterator[Json]:
    """Longest first. Each follows the content event `after`, which is 0 for the first wait."""
    content = [*chain.from_iterable(reading.content)]
    ended = reading.expected.ended
    until = reading.times[ended.event - 1] if ended and ended.event else end
    if reading.times[-1] - until >= _LONG_SECONDS:
        until = reading.times[-1]  # The token counts came long after the finish.
    times = [0.0, *(reading.times[event - 1] for event in content), until]
    gaps = [stop - start for start, stop in pairwise(times)]
    slight = max(0.0, *gaps) * _SLIGHT_SHARE
    for rank, at in enumerate(nlargest(_MOST_PAUSES, range(len(gaps)), key=gaps.__getitem__)):
        if gaps[at] < _LONG_SECONDS and (rank >= _FIRST_FEW or gaps[at] <= slight):
            return
        yield {
            "start": times[at],
            "end": times[at + 1],
            "after": content[at - 1] if at else 0,
            "is_stall": at > 0 and stall_seconds is not None and gaps[at] >= stall_seconds,
        }
