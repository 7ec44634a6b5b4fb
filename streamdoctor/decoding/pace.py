"""When a stream's content came, summed up in one pass over its events' times."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import sub

from streamdoctor.model.records import Timing

AT_ONCE_SECONDS = 0.001
WAIT_SECONDS = 0.5
_SLICE = 4096


@dataclass
class StreamPace:
    """A gap is the time between two events that bring content."""

    first: float
    last: float
    gaps: int = 0
    longest_gap: float = 0.0
    at_once: int = 0
    # The gaps that are long enough to be called waits.
    waits: list[float] = field(default_factory=list)

    def add(self, times: Sequence[float]) -> None:
        gaps = list(map(sub, times, [self.last, *times]))
        self.last, self.gaps = times[-1], self.gaps + len(gaps)
        longest = max(gaps)
        self.longest_gap = max(self.longest_gap, longest)
        if longest >= WAIT_SECONDS or min(gaps) < AT_ONCE_SECONDS:
            gaps.sort()
            self.at_once += bisect_left(gaps, AT_ONCE_SECONDS)
            self.waits += gaps[bisect_left(gaps, WAIT_SECONDS) :]

    def timing(self, tokens: int | None) -> Timing:
        seconds = self.last - self.first
        return Timing(
            time_to_first_token=round(self.first, 4),
            longest_gap=round(self.longest_gap, 4) if self.gaps else None,
            tokens_per_second=round(tokens / seconds, 1) if tokens and seconds > 0 else None,
        )


def pace_of(times: Sequence[float], content: Iterable[range]) -> StreamPace | None:
    pace = None
    for run in content:
        if pace is None:
            pace, run = StreamPace(times[run.start - 1], times[run.start - 1]), run[1:]
        for start in run[::_SLICE]:
            pace.add(list(times[start - 1 : min(start + _SLICE, run.stop) - 1]))
    return pace
