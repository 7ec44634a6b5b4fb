"""Turns made of a recording: the recorded bytes, clean or with a fault."""

from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

from streamdoctor.decoding.reading import Reading
from streamdoctor.framing.sse import Sse
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.facts import Consumed
from streamdoctor.model.trace import Response, Script
from streamdoctor.probes.python import STOP_HEADER
from streamdoctor.scenarios.pieces import Pieces
from streamdoctor.scenarios.scenario import Scenario, Turn
from streamdoctor.scenarios.shapes.shape import STOPS, Shape

# Enough of a runaway for an engine to see what it is.
_RUNAWAY_EVENTS = 20


def stops_for(consumed: Consumed | None) -> tuple[str, ...]:
    """The ways to stop a target early. Only an async iterator can be cancelled."""
    if consumed is None:
        return ()
    return ("close",) if consumed.is_async is False else STOPS


class Recorded:
    """Its body is parsed once, however many turns are made of it."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.trace = reading.trace

    @cached_property
    def clean(self) -> Turn:
        pieces, reading = self._pieces, self.reading
        response = self.trace.response or Response()
        is_reframed = pieces.framing != reading.framer.name
        if is_reframed or "content-type" not in response.headers:
            kind = (Sse if is_reframed else reading.framer).content_type
            if reading.has_json and not reading.is_stream:
                kind = "application/json"
            response = replace(response, headers={**response.headers, "content-type": kind})
        how = reading.end.how
        is_whole = how == "complete" or (how != "cut" and reading.expected.ended)
        trace = replace(self.trace, dialect=reading.dialect.name)
        then: Literal["end", "cut"] = "end" if is_whole else "cut"
        return Turn(Script(trace=trace, response=response, chunks=pieces.chunks, then=then))

    def checked(self) -> Self:
        """Raises StreamdoctorError now if it cannot be served."""
        self.turn(None)
        return self

    def for_engines(self, fault: Shape | None) -> Scenario:
        """An engine stops by itself, so only a fault of the wire needs the bytes in memory."""
        if fault is None:
            return Scenario(self.reading)
        if fault.stop:
            return Scenario(self.reading, fault, fault.event_in(self.reading))
        turn = self.turn(fault)
        sent = Reading(turn.script.as_trace(_RUNAWAY_EVENTS))
        return Scenario(sent, fault, turn.event, (turn,))

    def turn(self, fault: Shape | None) -> Turn:
        """Raises DoesNotApply."""
        if fault is None:
            return self.clean
        if fault.edit_recorded is None:
            return self._stopping(fault)
        event = fault.event_in(self.reading)
        try:
            script = fault.edit_recorded(self.clean.script, self._pieces, event)
        except DoesNotApply as cause:
            raise DoesNotApply(f"`{fault}` does not apply: {cause}") from None
        if not fault.breaks:
            return Turn(script, fault)
        has_events = script.response is self.clean.script.response
        script = replace(script, is_edited=True)
        return Turn(
            script, fault, event if has_events else None, effect="broken", intact=self.clean
        )

    @cached_property
    def _pieces(self) -> Pieces:
        if not self.reading.dialect.is_on_wire:
            raise DoesNotApply(
                "an event log holds a function's yields, and not the bytes on the wire"
            )
        return Pieces(self.reading)

    @cached_property
    def _served_pieces(self) -> Pieces:
        return Pieces(self.clean.reading)

    def _stopping(self, fault: Shape) -> Turn:
        """One event to a read, and a header that tells the consumer where to stop."""
        script, pieces = self.clean.script, self._served_pieces
        event = fault.event_in(pieces.reading)
        before = pieces.events[:event]
        stop = f"{fault.stop} {sum(len(piece.raw) for piece in before)}"
        response = replace(script.response, headers=script.response.headers | {STOP_HEADER: stop})
        if fault.stop == "close":
            script = replace(script, chunks=pieces.timed(pieces.events, rest=True))
        else:
            script = replace(script, chunks=pieces.timed(before), then="stall")
        return Turn(
            replace(script, response=response, is_edited=True), fault, event, effect="broken"
        )


def scenario_of(recordings: list[Recorded], faulted: Recorded, fault: Shape | None) -> Scenario:
    """The recordings as the turns of one run, with the fault in one of them."""
    turn = faulted.turn(fault)
    turns = tuple(turn if each is faulted else each.clean for each in recordings)
    return Scenario(turn.reading, fault, turn.event, turns, recordings.index(faulted))
