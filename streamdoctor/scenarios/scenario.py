"""A scenario: what a subject is sent in one run, and what that means."""

from dataclasses import dataclass, replace
from functools import cached_property

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.answer import Answer
from streamdoctor.model.exchanges import Shaped
from streamdoctor.model.records import UNBROKEN, Outcome
from streamdoctor.model.trace import Script
from streamdoctor.scenarios.faults import wire
from streamdoctor.scenarios.faults.fault import Fault
from streamdoctor.scenarios.faults.pieces import Pieces


@dataclass(frozen=True, eq=False)
class Turn:
    """One reply of the stand-in."""

    script: Script
    fault: Fault | None = None
    # The event that the fault strikes.
    event: int | None = None
    # What a made-up reply that is no stream says.
    unstreamed: Answer | None = None
    # Its shape damages it.
    is_damaged: bool = False

    @property
    def answer(self) -> Answer | None:
        """None for a reply that is neither a stream nor made up."""
        return self.reading.answer if self.reading.is_stream else self.unstreamed

    @cached_property
    def reading(self) -> Reading:
        """Of what is sent, without a runaway's endless part."""
        return Reading(wire.as_trace(replace(self.script, endless=tuple)))

    @property
    def outcome(self) -> Outcome:
        return self.reading.expected.outcome()

    @property
    def outcome_if_stopped(self) -> Outcome:
        last = self.reading.expected.failed or self.reading.expected.ended
        return self.outcome if last and last.event <= (self.event or 0) else "aborted"

    @property
    def is_healthy(self) -> bool:
        is_harmless = self.fault is None or self.fault.group == "legal"
        return is_harmless and self.outcome in UNBROKEN

    @property
    def is_broken(self) -> bool:
        """The answer does not arrive whole."""
        if self.is_damaged or (self.fault and self.fault.group != "legal"):
            return True
        if self.reading.is_stream:
            return self.outcome not in UNBROKEN
        return bool(self.reading.expected.failed) or self.script.then != "end"

    @property
    def is_sound(self) -> bool:
        """A program has no cause to fail on it, as it has on a refusal or a limit."""
        is_refused = self.reading.expected.joined("refusal")
        return not (self.is_broken or self.outcome == "incomplete" or is_refused)

    @cached_property
    def error_end(self) -> int | None:
        """How many bytes of the body must be read to have read the error in it."""
        failed = self.reading.expected.failed
        if not failed:
            return None
        events = Pieces(self.reading).events[: failed.event]
        # A reader can act on an event before the last byte of its CRLF.
        return len(b"".join(piece.raw for piece in events).removesuffix(b"\n"))


@dataclass(frozen=True)
class Scenario:
    # What the subject gets in the turn that has the fault. The run is reported under it.
    stream: Reading
    fault: Fault | None = None
    # The event that the fault strikes.
    event: int | None = None
    # What the stand-in serves. An engine that reads a stream as it was recorded needs none.
    turns: tuple[Turn, ...] = ()
    # Which of them has the fault.
    struck: int = 0
    # Set if the turns are in a shape of the catalogue.
    shaped: Shaped | None = None

    @property
    def name(self) -> str | None:
        if self.shaped:
            return self.shaped.name
        return str(self.fault) if self.fault else None

    @property
    def turn(self) -> Turn:
        return self.turns[self.struck]
