"""Turns made of a recording: the recorded bytes, clean or with a fault."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Self

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.model.facts import Consumed
from streamdoctor.probes.python import STOP_HEADER
from streamdoctor.scenarios.faults import wire
from streamdoctor.scenarios.faults.fault import GROUPS, Fault, expand
from streamdoctor.scenarios.faults.pieces import Pieces
from streamdoctor.scenarios.scenario import Scenario, Turn

# The other consumer faults raise inside the engines' own pipeline.
STOPS = ("close", "cancel", "timeout")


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
        return Turn(wire.clean(self._pieces))

    def checked(self) -> Self:
        """Raises StreamdoctorError now if it cannot be served."""
        self.turn(None)
        return self

    def for_engines(self, fault: Fault | None) -> Scenario:
        """An engine stops by itself, so only a fault of the wire needs the bytes in memory."""
        if fault is None:
            return Scenario(self.reading)
        if fault.group == "consumer":
            return Scenario(self.reading, fault, fault.event_in(self.reading))
        turn = self.turn(fault)
        return Scenario(Reading(wire.as_trace(turn.script)), fault, turn.event, (turn,))

    def turn(self, fault: Fault | None) -> Turn:
        """Raises DoesNotApply."""
        if fault is None:
            return self.clean
        if fault.group == "consumer":
            return self._stopping(fault)
        script = wire.broken(self.clean.script, self._pieces, fault)
        script = replace(script, is_broken=fault.group == "wire")
        strikes_an_event = fault.group == "wire" and fault.kind != "http-error"
        event = fault.event_in(self._pieces.reading) if strikes_an_event else None
        return Turn(script, fault, event)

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

    def _stopping(self, fault: Fault) -> Turn:
        """One event to a read, and a header that tells the consumer where to stop."""
        script, pieces = self.clean.script, self._served_pieces
        event = fault.event_in(pieces.reading)
        before = pieces.events[:event]
        stop = f"{fault.kind} {sum(len(piece.raw) for piece in before)}"
        response = replace(script.response, headers=script.response.headers | {STOP_HEADER: stop})
        if fault.kind == "close":
            script = replace(script, chunks=pieces.timed(pieces.events, rest=True))
        else:
            script = replace(script, chunks=pieces.timed(before), then="stall")
        return Turn(replace(script, response=response, is_broken=True), fault, event)


def scenario_of(recordings: list[Recorded], struck: Recorded, fault: Fault | None) -> Scenario:
    """The recordings as the turns of one run, with the fault in one of them."""
    turn = struck.turn(fault)
    turns = tuple(turn if each is struck else each.clean for each in recordings)
    return Scenario(turn.reading, fault, turn.event, turns, recordings.index(struck))


def faults_for(specs: Iterable[str], *, can_stop: bool) -> list[Fault | None]:
    """The runs to make. `can_stop` says that streamdoctor itself is the consumer."""
    runs: list[Fault | None] = []
    for fault in expand(specs, GROUPS if can_stop else ("wire", "legal")):
        if fault is None or fault.group != "consumer" or fault.kind in STOPS:
            runs.append(fault)
        elif not fault.optional:
            raise StreamdoctorError(f"`{fault.kind}` needs the engines: it raises in their hooks")
        if fault and fault.optional and fault.kind == "close":
            runs.append(Fault("close", "last", optional=True))
    return list({str(fault): fault for fault in runs}.values())
