"""When the content came. These rules need a recording, which has a time for each read."""

from collections.abc import Iterator
from itertools import chain, pairwise

from streamdoctor.decoding.decoder import KEEP_ALIVES
from streamdoctor.decoding.pace import AT_ONCE_SECONDS, WAIT_SECONDS
from streamdoctor.decoding.reading import Reading
from streamdoctor.model.excerpt import plural
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.stream import Stream

_NO_PROGRESS = (None, "message", *KEEP_ALIVES)
_FEWEST_EVENTS = 16
_FEWEST_AT_ONCE = 4


@rule("warning", "time out on the gap between deltas; keep-alives reset a read timeout")
def stream_stalled(stream: Stream) -> Iterator[Hit]:
    """The content pauses for 10 seconds or more (`stall-seconds`).

    The wait for the first content does not count, and neither does a pause in which other events
    show progress, as while the provider runs a tool.
    """
    reading, longest = stream.reading, stream.settings.stall_seconds
    if not reading.pace:
        return
    last, stalls = reading.content[-1][-1], []
    if reading.pace.longest_gap >= longest:
        for before, after in pairwise(chain.from_iterable(reading.content)):
            stalls += _stall(reading, before, after, reading.times[after - 1], longest)
    # What follows the last content is a stall too, up to the terminal event or the body's end.
    final = reading.expected.ended.event if reading.expected.ended else reading.events + 1
    until = reading.times[final - 1] if final <= reading.events else reading.end.time
    stalls += _stall(reading, last, final, until or reading.times[-1], longest)
    if stalls:
        gap, event = max(stalls)
        is_silent = reading.silence >= 0.9 * gap or reading.times[-1] <= reading.times[event - 1]
        kept = "nothing came meanwhile" if is_silent else "keep-alives still came"
        yield Hit(
            f"the content pauses for {gap:.1f} s after this event; {kept}", event, len(stalls)
        )


@rule("warning", "turn off response buffering and compression in the proxy (X-Accel-Buffering: no)")
def proxy_buffering(stream: Stream) -> Iterator[Hit]:
    """Long waits alternate with bursts of events, or all events come together after one wait.

    Something between the model and the client holds the stream back until a buffer is full. It
    fires when there are 16 or more deltas, four in five come within a millisecond of the one
    before, and waits of half a second or more take up four fifths of the time.

    It also fires on a whole stream of four or more deltas that starts after a second or more, and
    then takes under 2 ms an event and a twentieth of that wait. A model that thinks in silence is
    not reported, since its opening event comes early.
    """
    pace, times = stream.reading.pace, stream.reading.times
    if not pace:
        return
    deltas, waited, lasted = pace.gaps + 1, times[0], times[-1] - times[0]
    is_at_once = lasted < min(2 * AT_ONCE_SECONDS * len(times), waited / 20)
    if is_at_once and deltas >= _FEWEST_AT_ONCE and waited >= 2 * WAIT_SECONDS:
        message = f"all {deltas:,} deltas came at once, after a wait of {waited:.1f} s"
        yield Hit(message, stream.reading.content[0][0])
        return
    if deltas < _FEWEST_EVENTS or pace.last < 2 * WAIT_SECONDS:
        return
    waits = [pace.first, *pace.waits] if pace.first >= WAIT_SECONDS else pace.waits
    if pace.at_once >= 0.8 * pace.gaps and sum(waits) >= 0.8 * pace.last:
        message = (
            f"{deltas:,} deltas came in {plural(len(waits), 'burst')}, "
            f"after waits of up to {max(waits):.1f} s"
        )
        yield Hit(message, stream.reading.content[0][0])


def _stall(
    reading: Reading, before: int, after: int, until: float, longest: float
) -> list[tuple[float, int]]:
    """The longest wait after content event `before` in which no event showed progress."""
    if until - reading.times[before - 1] < longest:
        return []
    progress = (n for n in range(before + 1, after) if reading.event_type(n) not in _NO_PROGRESS)
    resumed = next(progress, None)
    gap = (reading.times[resumed - 1] if resumed else until) - reading.times[before - 1]
    return [(gap, before)] if gap >= longest else []
