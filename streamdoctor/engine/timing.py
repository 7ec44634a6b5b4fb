"""How fast a stream's content came, where its trace has times."""

from array import array
from operator import sub

from streamdoctor.engine.reading import Reading
from streamdoctor.records import Timing


def content_times(reading: Reading) -> "array[float]":
    times = array("f")
    for run in reading.content if reading.times else ():
        times += reading.times[run.start - 1 : run.stop - 1]
    return times


def gaps_between(times: "array[float]") -> "array[float]":
    return array("f", map(sub, times[1:], times))


def timing(reading: Reading) -> Timing | None:
    if not reading.times:
        return None
    times = content_times(reading)
    if not times:
        return Timing(None, None, None)
    tokens, duration = reading.right.usage.output_tokens, times[-1] - times[0]
    return Timing(
        time_to_first_token=round(times[0], 4),
        longest_gap=round(max(gaps_between(times)), 4) if len(times) > 1 else None,
        tokens_per_second=round(tokens / duration, 1) if tokens and duration > 0 else None,
    )
