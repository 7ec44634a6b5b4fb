"""The wire breaks. Each fault takes the place of event N, so the events before it arrive."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model import jsonio
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.trace import Response, Script
from streamdoctor.scenarios.faults.deltas import plain_deltas, renumbered
from streamdoctor.scenarios.faults.pieces import Piece, Pieces

_MESSAGE = "The server had an error (injected by streamdoctor)."
_WHITESPACE = " " * 31 + "\n"


def cut(clean: Script, pieces: Pieces, event: int) -> Script:
    piece = pieces.events[event - 1]
    inside = len(piece.raw.rstrip()) - max(1, len(piece.data) // 2)
    half = piece._replace(raw=piece.raw[: max(1, inside)])
    return replace(clean, chunks=pieces.timed([*pieces.events[: event - 1], half]), then="cut")


def eof(clean: Script, pieces: Pieces, event: int) -> Script:
    return replace(clean, chunks=pieces.timed(_before(pieces, event)), then="end")


def stall(clean: Script, pieces: Pieces, event: int) -> Script:
    return replace(clean, chunks=pieces.timed(pieces.events[: event - 1]), then="stall")


def error(clean: Script, pieces: Pieces, event: int) -> Script:
    error_events = pieces.reading.dialect.error_events
    if error_events is None:
        raise DoesNotApply("the shape of this dialect's errors is not known")
    events = error_events(_MESSAGE)
    before, time = _before(pieces, event), pieces.events[event - 1].time
    sent = renumbered([*before, *(pieces.written(e, time) for e in events)], pieces, len(before))
    return replace(clean, chunks=pieces.timed(sent), then="end")


def malformed(clean: Script, pieces: Pieces, event: int) -> Script:
    events = list(pieces.events)
    piece = events[event - 1]
    if pieces.framing in ("json", "json-array"):
        # Brackets delimit these events, so they have to stay.
        events[event - 1] = piece._replace(raw=piece.raw.replace(b":", b" ", 1))
    else:
        half = piece.data.decode(errors="ignore")[: len(piece.data) // 2].rstrip("} ")
        events[event - 1] = pieces.written((piece.name, half.encode() or b"{"), piece.time)
    return replace(clean, chunks=pieces.timed(events, rest=True))


def runaway(clean: Script, pieces: Pieces, event: int) -> Script:
    deltas = plain_deltas(pieces)
    last = next((delta for delta in reversed(deltas) if delta.event < event), deltas[0])
    before, blank = pieces.events[: last.event], last.saying(_WHITESPACE, pieces)

    def endless() -> Iterator[bytes]:
        piece = before[-1]
        while True:
            _, piece = renumbered([piece, blank], pieces, 1)
            yield piece.raw

    return replace(clean, chunks=pieces.timed(before), then="runaway", endless=endless)


def http_error(clean: Script, pieces: Pieces, event: int) -> Script:
    detail = {"type": "api_error", "code": 500, "status": "INTERNAL", "message": _MESSAGE}
    # One body that every SDK finds its message in. Those that read JSON lines take a string.
    is_plain = pieces.reading.dialect.framing == "ndjson"
    body = {"type": "error", "message": _MESSAGE, "error": _MESSAGE if is_plain else detail}
    # SDKs retry a 500. This lets them do it without their back-off.
    headers = {"content-type": "application/json", "retry-after-ms": "1"}
    if pieces.reading.dialect.framing == "eventstream":
        headers["x-amzn-errortype"] = "InternalServerException"
    response = Response(500, headers)
    return replace(clean, response=response, chunks=[(None, jsonio.dumps(body))], then="end")


def _before(pieces: Pieces, event: int) -> list[Piece]:
    """The events before this one, and never the terminal one."""
    ended = pieces.reading.expected.ended
    return pieces.events[: min(event, ended.event if ended else event) - 1]
