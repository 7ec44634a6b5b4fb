"""A stream that is interrupted at an event, by the wire or by its consumer.

Each takes the place of event N, so the events before it arrive.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from streamdoctor.dialects.asking import object_at
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.trace import Script
from streamdoctor.scenarios.deltas import plain_deltas, renumbered
from streamdoctor.scenarios.pieces import Piece, Pieces
from streamdoctor.scenarios.shapes.evidence import (
    ANY_NETWORK,
    ANY_PROVIDER,
    FRAGMENTING,
    GITHUB,
    IN_BAND,
    RFCS,
)
from streamdoctor.scenarios.shapes.shape import Evidence, Shape, shape
from streamdoctor.scenarios.shapes.steps import error_reply, stopped_half_way, values

_MESSAGE = "The server had an error (injected by streamdoctor)."
_WHITESPACE = " " * 31 + "\n"
# A runaway that a token limit ends has at most so many tokens, in so many deltas.
_MOST_TOKENS, _MOST_DELTAS = 4096, 256
_ENDING_EARLY = Evidence(
    "providers and proxies that give up",
    f"{GITHUB}/anthropics/anthropic-sdk-typescript/issues/842",
    "all",
)
# No recording shows it. It stands for any event that a client cannot read.
_DAMAGING = Evidence("a proxy that damages a stream", f"{RFCS}/rfc9110#section-7.7")
_LOOPING = Evidence(
    "a model that is stuck", "https://platform.openai.com/docs/guides/structured-outputs", "all"
)

_interruption = partial(shape, stage="edit_recorded", effect="broken")


@_interruption(ANY_NETWORK, is_beyond_events=True)
def cut(clean: Script, pieces: Pieces, event: int) -> Script:
    """The connection drops in the middle of an event."""
    piece = pieces.events[event - 1]
    inside = len(piece.raw.rstrip()) - max(1, len(piece.data) // 2)
    half = piece._replace(raw=piece.raw[: max(1, inside)])
    return replace(clean, chunks=pieces.timed([*pieces.events[: event - 1], half]), then="cut")


@_interruption(_ENDING_EARLY)
def eof(clean: Script, pieces: Pieces, event: int) -> Script:
    """The body ends cleanly, half way through the answer."""
    return replace(clean, chunks=pieces.timed(_before(pieces, event)), then="end")


@_interruption(IN_BAND)
def error(clean: Script, pieces: Pieces, event: int) -> Script:
    """The provider reports an error half way through the answer."""
    error_events = pieces.reading.dialect.error_events
    if error_events is None:
        raise DoesNotApply("the shape of this dialect's errors is not known")
    events = error_events(_MESSAGE)
    # An event that repeats the whole response has the stream's own, as it was begun.
    begun = object_at(jsonio.loads_or(pieces.events[0].data), "response")
    for value in values(events):
        if begun and "response" in value:
            value["response"] = begun | {key: value["response"][key] for key in ("status", "error")}
    before, time = _before(pieces, event), pieces.events[event - 1].time
    sent = renumbered([*before, *(pieces.written(e, time) for e in events)], pieces, len(before))
    return replace(clean, chunks=pieces.timed(sent), then="end")


@_interruption(_DAMAGING)
def malformed(clean: Script, pieces: Pieces, event: int) -> Script:
    """One event is not valid JSON."""
    events = list(pieces.events)
    piece = events[event - 1]
    if pieces.framing in ("json", "json-array"):
        # Brackets delimit these events, so they have to stay.
        events[event - 1] = piece._replace(raw=piece.raw.replace(b":", b" ", 1))
    else:
        half = piece.data.decode(errors="ignore")[: len(piece.data) // 2].rstrip("} ")
        events[event - 1] = pieces.written((piece.name, half.encode() or b"{"), piece.time)
    return replace(clean, chunks=pieces.timed(events, rest=True))


@_interruption(ANY_NETWORK, is_beyond_events=True, waits=True)
def stall(clean: Script, pieces: Pieces, event: int) -> Script:
    """The stream goes silent half way, and stays open."""
    return replace(clean, chunks=pieces.timed(pieces.events[: event - 1]), then="stall")


def _runaway_to_limit(ask: ModelRequest) -> Shape:
    def with_whitespace(answer: Answer) -> Answer:
        answer = stopped_half_way(answer, "length")
        *whole, last = answer.parts
        tokens = min(ask.max_tokens or 0, _MOST_TOKENS)
        count = min(tokens, _MOST_DELTAS)
        blanks = [_WHITESPACE * (tokens // count)] * count
        return replace(answer, parts=(*whole, last.with_deltas([*last.deltas, *blanks])))

    return Shape(
        name="runaway",
        doc=runaway.doc,
        evidence=_LOOPING,
        needs=("text",),
        edit_answer=with_whitespace,
    )


@_interruption(_LOOPING, is_beyond_events=True, waits=True, under_limit=_runaway_to_limit)
def runaway(clean: Script, pieces: Pieces, event: int) -> Script:
    """The model sends whitespace without end, or until the request's token limit."""
    deltas = plain_deltas(pieces)
    last = next((delta for delta in reversed(deltas) if delta.event < event), deltas[0])
    before, blank = pieces.events[: last.event], last.saying(_WHITESPACE, pieces)

    def endless() -> Iterator[bytes]:
        piece = before[-1]
        while True:
            _, piece = renumbered([piece, blank], pieces, 1)
            yield piece.raw

    return replace(clean, chunks=pieces.timed(before), then="runaway", endless=endless)


@_interruption(ANY_PROVIDER, waits=True)
def http_error(clean: Script, pieces: Pieces, event: int) -> Script:
    """Every attempt gets status 500."""
    detail = {"type": "api_error", "code": 500, "status": "INTERNAL", "message": _MESSAGE}
    # It suits every SDK, and never changes, since baselines hold what programs print of it.
    is_plain = pieces.reading.dialect.framing == "ndjson"
    body = {"type": "error", "message": _MESSAGE, "error": _MESSAGE if is_plain else detail}
    return error_reply(clean, pieces.reading.dialect, 500, jsonio.dumps(body))


def _in_call(interruption: Shape, doc: str) -> Shape:
    name = f"{interruption.name}-in-call"
    return replace(interruption, name=name, doc=doc, needs=("calls",), dialects=FRAGMENTING)


cut_in_call = _in_call(cut, "The connection drops inside a call's arguments.")
eof_in_call = _in_call(eof, "The body ends cleanly inside a call's arguments.")
error_in_call = _in_call(error, "The provider reports an error inside a call's arguments.")
malformed_in_call = _in_call(malformed, "An event with part of a call's arguments is not JSON.")


def _stop(name: str, doc: str) -> Shape:
    caller = ANY_NETWORK._replace(who="any caller")
    return Shape(
        name=name, doc=doc, evidence=caller, stop=name, effect="broken", is_beyond_events=True
    )


close = _stop("close", "The consumer closes the stream half way.")
cancel = _stop("cancel", "The consumer is cancelled while it waits for an event.")
timeout = _stop("timeout", "The consumer times out while it waits for an event.")
disconnect = replace(
    cancel,
    name="disconnect",
    doc="The user stops the answer half way: a client leaves, a tab closes, or Ctrl-C is pressed.",
)
retry_after_partial = replace(
    cut,
    name="retry-after-partial",
    doc="The connection drops half way, and a retry gets the whole answer, which counts once.",
    once=True,
)


def _before(pieces: Pieces, event: int) -> list[Piece]:
    """The events before this one, and never the terminal one."""
    ended = pieces.reading.expected.ended
    return pieces.events[: min(event, ended.event if ended else event) - 1]
