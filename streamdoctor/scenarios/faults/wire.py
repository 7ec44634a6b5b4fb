"""What goes on the wire for a trace under a fault."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from streamdoctor.framing.sse import Sse
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.trace import Chunks, End, Ending, Response, Script, Trace, held
from streamdoctor.scenarios.faults import breaks, variations
from streamdoctor.scenarios.faults.fault import Fault
from streamdoctor.scenarios.faults.pieces import Pieces

_MAKERS: dict[str, Callable[[Script, Pieces, int], Script]] = {
    "cut": breaks.cut,
    "eof": breaks.eof,
    "error": breaks.error,
    "malformed": breaks.malformed,
    "stall": breaks.stall,
    "runaway": breaks.runaway,
    "http-error": breaks.http_error,
    "rechunk": variations.rechunk,
    "reframe": variations.reframe,
    "split-deltas": variations.split_deltas,
}
_ENDINGS: dict[str, Ending] = {"end": "complete", "cut": "cut"}
# Enough of a runaway to see what it is.
_RUNAWAY_EVENTS = 20


def broken(script: Script, pieces: Pieces, fault: Fault) -> Script:
    """The script under a fault of the wire, or a legal variation."""
    event = fault.event_in(pieces.reading)
    try:
        return _MAKERS[fault.kind](script, pieces, event)
    except DoesNotApply as cause:
        raise DoesNotApply(f"`{fault}` does not apply: {cause}") from None


def as_trace(script: Script) -> Trace:
    """What a recorder in front of the server would hold."""
    endless = list(islice(script.endless(), _RUNAWAY_EVENTS))
    data = [chunk for _, chunk in script.chunks] + endless
    times = [time for time, _ in script.chunks if time is not None]
    times += times[-1:] * len(endless)
    chunks = Chunks(data, times if len(times) == len(data) else None)
    return replace(
        script.trace,
        body=held(chunks, End(_ENDINGS.get(script.then, "stalled"))),
        response=script.response,
        has_boundaries=True,
        line_offset=None,
    )


def clean(pieces: Pieces) -> Script:
    reading = pieces.reading
    response = reading.trace.response or Response()
    is_reframed = pieces.framing != reading.framer.name
    if is_reframed or "content-type" not in response.headers:
        framer = Sse if is_reframed else type(reading.framer)
        kind = (
            framer.content_type if reading.is_stream or not reading.has_json else "application/json"
        )
        response = replace(response, headers={**response.headers, "content-type": kind})
    is_whole = reading.end.how == "complete" or (
        reading.end.how != "cut" and reading.expected.ended
    )
    return Script(
        trace=replace(reading.trace, dialect=reading.dialect.name),
        response=response,
        chunks=pieces.chunks,
        then="end" if is_whole else "cut",
    )
