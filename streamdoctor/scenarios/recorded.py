"""A trace under one fault: what the stand-in sends, and what a program should make of it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.records import Outcome
from streamdoctor.model.trace import Script, Trace
from streamdoctor.probes.python.responses import STOP_HEADER
from streamdoctor.scenarios.faults import wire
from streamdoctor.scenarios.faults.fault import KINDS, Fault, expand
from streamdoctor.scenarios.faults.pieces import Pieces

# The other consumer faults raise inside the engines' own pipeline.
STOPS = ("close", "cancel", "timeout")


@dataclass(frozen=True, eq=False)
class Serving:
    script: Script
    fault: Fault | None = None
    # The event that the fault strikes.
    event: int | None = None

    @classmethod
    def of(cls, trace: Trace, fault: Fault | None = None) -> "Serving":
        """Raises DoesNotApply."""
        if fault and fault.group == "consumer":
            return _stopping(trace, fault)
        script = wire.script(trace, fault)
        strikes = fault and fault.group == "wire" and fault.kind != "http-error"
        return cls(script, fault, fault.event_in(Reading(trace)) if fault and strikes else None)

    @cached_property
    def reading(self) -> Reading:
        """Of what is sent, without a runaway's endless part."""
        return Reading(wire.as_trace(replace(self.script, endless=tuple)))

    @property
    def outcome(self) -> Outcome:
        return self.reading.right.outcome()

    @property
    def outcome_if_stopped(self) -> Outcome:
        last = self.reading.right.failed or self.reading.right.ended
        return self.outcome if last and last.event <= (self.event or 0) else "aborted"

    @property
    def is_healthy(self) -> bool:
        is_harmless = self.fault is None or self.fault.group == "legal"
        return is_harmless and self.outcome in ("completed", "incomplete")

    @cached_property
    def error_end(self) -> int | None:
        """How many bytes of the body must be read to have read the error in it."""
        failed = self.reading.right.failed
        if not failed:
            return None
        events = Pieces(self.reading).events[: failed.event]
        # A reader can act on an event before the last byte of its CRLF.
        return len(b"".join(piece.raw for piece in events).removesuffix(b"\n"))


def faults_for(specs: Iterable[str], *, can_stop: bool) -> list[Fault | None]:
    """The runs to make. `can_stop` says that streamdoctor itself is the consumer."""
    runs: list[Fault | None] = []
    for fault in expand(specs, set(KINDS.values()) if can_stop else ("wire", "legal")):
        if fault is None or fault.group != "consumer" or fault.kind in STOPS:
            runs.append(fault)
        elif not fault.optional:
            raise StreamdoctorError(f"`{fault.kind}` needs the engines: it raises in their hooks")
        if fault and fault.optional and fault.kind == "close":
            runs.append(Fault("close", "last", optional=True))
    return list({str(fault): fault for fault in runs}.values())


def _stopping(trace: Trace, fault: Fault) -> Serving:
    """One event to a read, and a header that tells the consumer where to stop."""
    script = wire.script(trace, None)
    pieces = Pieces(Reading(wire.as_trace(script)))
    event = fault.event_in(pieces.reading)
    before = pieces.events[:event]
    stop = f"{fault.kind} {sum(len(piece.raw) for piece in before)}"
    response = replace(script.response, headers=script.response.headers | {STOP_HEADER: stop})
    if fault.kind == "close":
        script = replace(script, chunks=pieces.timed(pieces.events, rest=True))
    else:
        script = replace(script, chunks=pieces.timed(before), then="stall")
    return Serving(replace(script, response=response), fault, event)
