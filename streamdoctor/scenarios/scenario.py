"""A scenario: what a subject is sent in one run, and what that means."""

from dataclasses import dataclass
from functools import cached_property

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.answer import Answer
from streamdoctor.model.exchanges import Shaped
from streamdoctor.model.records import UNBROKEN, Outcome
from streamdoctor.model.trace import Delivery, Script
from streamdoctor.scenarios.pieces import Pieces
from streamdoctor.scenarios.shapes.shape import Shape


@dataclass(frozen=True, eq=False)
class Turn:
    """One reply of the stand-in."""

    script: Script
    # The shape that was put into its bytes, and the event at which it was.
    fault: Shape | None = None
    event: int | None = None
    # What a made-up reply says, where a reading of its bytes would not give all of that.
    meaning: Answer | None = None
    # The same reply without its fault.
    intact: "Turn | None" = None
    # That of its shapes.
    effect: Delivery = "whole"

    @property
    def answer(self) -> Answer | None:
        """None for a reply that is neither a stream nor made up."""
        return self.meaning or (self.reading.answer if self.reading.is_stream else None)

    @cached_property
    def reading(self) -> Reading:
        """Of what is sent, without a runaway's endless part."""
        return Reading(self.script.as_trace())

    @property
    def outcome(self) -> Outcome:
        return self.reading.expected.outcome()

    @property
    def outcome_if_stopped(self) -> Outcome:
        last = self.reading.expected.failed or self.reading.expected.ended
        return self.outcome if last and last.event <= (self.event or 0) else "aborted"

    @cached_property
    def delivery(self) -> Delivery:
        expected = self.reading.expected
        if self.reading.is_stream:
            has_failed = self.outcome not in UNBROKEN
        else:
            has_failed = bool(expected.failed) or self.script.then != "end"
        if has_failed or self.effect == "broken":
            return "broken"
        return (
            "cut-short" if self.outcome == "incomplete" or expected.joined("refusal") else "whole"
        )

    @property
    def is_broken(self) -> bool:
        return self.delivery == "broken"

    @property
    def finish_end(self) -> int | None:
        """How many bytes must be read to have read its finish reason, if reads end at events."""
        finished, chunks = self.reading.expected.finished, self.script.chunks
        if not finished or self.is_broken:
            return None
        before = chunks[: finished.event] if len(chunks) == self.reading.events else chunks
        # A reader can act on an event before its blank line.
        return sum(len(data) for _, data in before) - len(b"\r\n\r\n")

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
    # As in that turn.
    fault: Shape | None = None
    event: int | None = None
    # What the stand-in serves. An engine that reads a stream as it was recorded needs none.
    turns: tuple[Turn, ...] = ()
    # Which of them has the fault.
    faulted: int = 0
    # Set if the turns are in a shape of the catalogue.
    shaped: Shaped | None = None

    @property
    def name(self) -> str | None:
        if self.shaped:
            return self.shaped.name
        return str(self.fault) if self.fault else None

    @property
    def turn(self) -> Turn:
        return self.turns[self.faulted]
