"""Finding the least stream that still gives a rule, and nothing that the original did not."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.answer import Answer
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.identity import key_of
from streamdoctor.model.records import Finding, Problem, Record
from streamdoctor.model.settings import Settings
from streamdoctor.model.trace import Chunks, End, Response, Trace, held
from streamdoctor.rules.catalogue import RunId, judge_stream
from streamdoctor.runner.shrink import rebuild
from streamdoctor.runner.shrink.prune import Pruner
from streamdoctor.scenarios.pieces import Piece, Pieces, piece_of

# Runs a stream through the engines or the user's program.
Judge = Callable[[Reading], Iterable[Record]]
# Each of these stands for many ways of going wrong, which its message tells apart.
WITNESSED = ("answer-corrupted", "tool-call-corrupted", "usage-wrong", "span-disagrees")


@dataclass
class Shrinker:
    original: Reading
    rule: str
    judge: Judge
    settings: Settings
    # The result will be saved as a recording, so it can keep times, a status and a broken end.
    as_recording: bool

    def smallest(self) -> Trace:
        if not self.original.events:
            raise StreamdoctorError("the body has no events to take out")
        wanted = self._wanted()
        holds = _remembered(partial(self._holds, wanted))
        if self.original.dialect.writer:
            framing = self._pieces().framing

            def written(answer: Answer) -> tuple[Piece, ...]:
                events = rebuild.fewest_events(self.original.dialect, answer)
                # Each is let go once it is written, since its objects take far more room.
                events.reverse()
                return tuple(piece_of(events.pop(), framing) for _ in range(len(events)))

            answer = rebuild.anonymous_answer(self.original)
            if holds(written(answer)):
                return self._trace(written(rebuild.smallest(answer, lambda a: holds(written(a)))))
        pruner = Pruner(self._pieces())
        if holds(tuple(pruner.everything())):
            return self._trace(pruner.smallest(lambda events: holds(tuple(events))))
        hint = "" if self.as_recording else "; a name in .jsonl keeps times and how it ended"
        raise StreamdoctorError(
            f"`{self.rule}` is lost when the events are written afresh for sharing{hint}"
        )

    def _pieces(self) -> Pieces:
        pieces = Pieces(self.original)
        if pieces.framing == "json-array":
            pieces.framing = "sse"
        return pieces

    def _wanted(self) -> Finding:
        records = list(self.judge(self.original))
        findings = [record for record in records if isinstance(record, Finding)]
        for record in records:
            if isinstance(record, Problem):
                raise StreamdoctorError(record.message)
            if isinstance(record, Finding) and record.rule == self.rule:
                return record
        others = ", ".join(dict.fromkeys(finding.rule for finding in findings)) or "no finding"
        raise StreamdoctorError(f"it does not give `{self.rule}`; it gives {others}")

    @cached_property
    def _openings(self) -> set[str | None]:
        """A stream starts as the original did, or as its dialect's writer starts one."""
        dialect = self.original.dialect
        openings = {self.original.event_type(1)}
        if dialect.writer:
            first_name, _ = rebuild.fewest_events(dialect, Answer())[0]
            openings.add(first_name or None)
        return openings

    @cached_property
    def _flaws(self) -> set[str]:
        return self._flaws_of(self.original)

    def _holds(self, wanted: Finding, events: tuple[Piece, ...]) -> bool:
        reading = Reading(self._trace(events))
        is_valid = (
            reading.dialect is self.original.dialect
            and reading.expected.outcome() == self.original.expected.outcome()
            and reading.event_type(1) in self._openings
            and self._flaws_of(reading) <= self._flaws
        )
        return is_valid and any(
            isinstance(record, Finding) and _likeness(record) == _likeness(wanted)
            for record in self.judge(reading)
        )

    def _flaws_of(self, reading: Reading) -> set[str]:
        settings = replace(self.settings, ignore=frozenset())
        found = judge_stream(reading, RunId("", 0, None, "stream"), settings)
        # A bare body cannot say that its client left, so it will be truncated.
        left = ["stream-truncated"] * (reading.outcome == "aborted")
        return {*left, *(finding.rule for finding in found)}

    def _trace(self, events: Iterable[Piece]) -> Trace:
        events = list(events)
        times = [piece.time for piece in events if piece.time is not None and self.as_recording]
        chunks = Chunks([p.raw for p in events], times if len(times) == len(events) else None)
        end, trace = self.original.end, self.original.trace
        if not self.as_recording:
            return Trace(body=held(chunks, End()), source=trace.source, name=trace.name)
        return Trace(
            body=held(chunks, End(end.how, end.time if times else None)),
            response=Response(self.original.status),
            source=trace.source,
            name=trace.name,
        )


def _remembered(holds: Callable[[tuple[Piece, ...]], bool]) -> Callable[[tuple[Piece, ...]], bool]:
    """By hash, so that the streams that were tried need not be kept."""
    known: dict[int, bool] = {}

    def remembering(events: tuple[Piece, ...]) -> bool:
        key = hash(events)
        if key not in known:
            known[key] = holds(events)
        return known[key]

    return remembering


def _likeness(finding: Finding) -> tuple[object, ...]:
    """What must stay the same, so that shrinking does not slip to another bug."""
    how = key_of(finding).how if finding.rule in WITNESSED else None
    return finding.rule, how, finding.subject, finding.severity, finding.location, not finding.event
