"""Replaying a file's streams through the built-in engines."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import cast

from streamdoctor.decoding.reading import Reading
from streamdoctor.framing.body import FramedBody
from streamdoctor.model import jsonio
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.records import EngineName, Event, Finding, Problem, Record, Result
from streamdoctor.model.settings import Settings
from streamdoctor.rules.catalogue import Occasion, judge_conduct, judge_stream
from streamdoctor.runner.streams import readings
from streamdoctor.scenarios.faults.fault import Fault
from streamdoctor.storage.sources import Source
from streamdoctor.subjects.engine.fixes import ALL_FIXES, Fixes
from streamdoctor.subjects.engine.run import Run, Stop, StopKind, run


@dataclass(frozen=True, kw_only=True)
class Replay:
    """What to do with each stream."""

    engines: tuple[EngineName, ...] = ("reference", "legacy")
    # What is mended in the legacy engine.
    fixes: Fixes = frozenset()
    faults: tuple[Fault | None, ...] = (None,)
    events: bool = False
    span_content: bool = False
    settings: Settings = field(default_factory=Settings)

    def __call__(self, source: Source) -> Iterator[Record]:
        for reading in readings(source):
            if not reading.trace.is_run:
                yield from self.judge(reading)
            if reading.trace.is_run or (reading.end.facts and None in self.faults):
                from streamdoctor.runner.program_verdicts import judge_saved

                yield from judge_saved(reading, reading.end, self.settings)

    def judge(self, reading: Reading) -> Iterator[Record]:
        # What a fault does to the stream is no finding. What the stream held already is reported
        # with the clean run, or else with the first that is meant to change nothing.
        unchanged = (f for f in self.faults if f and f.group == "legal" and None not in self.faults)
        judged = next(map(str, unchanged), None)
        for trial in self.trials(reading):
            if isinstance(trial, Problem):
                yield trial
            else:
                yield from self._records(trial, reading if trial.fault == judged else None)

    def trials(self, reading: Reading) -> Iterator["Trial | Problem"]:
        for fault in self.faults:
            try:
                yield Trial.of(reading, fault)
            except DoesNotApply as error:
                if not (fault and fault.optional):
                    yield Problem(source=reading.trace.source, message=str(error))

    def run(self, trial: "Trial", engine: EngineName) -> Run:
        fixes = ALL_FIXES if engine == "reference" else self.fixes
        return run(trial.reading, fixes, trial.stop, content=self.span_content)

    def _records(self, trial: "Trial", stream: Reading | None) -> Iterator[Record]:
        if self.events:
            yield from trial.events()
        findings: list[Finding] = []
        if stream:
            findings += judge_stream(stream, replace(trial.occasion, reading=stream), self.settings)
        for engine in self.engines:
            result, found = self._judged(trial, engine)
            findings += found
            yield result
            del result  # It may be most of the memory in use.
        yield from findings

    def _judged(self, trial: "Trial", engine: EngineName) -> tuple[Result, list[Finding]]:
        ran = self.run(trial, engine)
        found = judge_conduct(ran.conduct, replace(trial.occasion, subject=engine), self.settings)
        is_just_compared = engine == "legacy" and "reference" in self.engines
        return trial.result(engine, ran), [*map(_uncounted, found)] if is_just_compared else found


@dataclass(frozen=True)
class Trial:
    """One stream under one fault: what arrives, and where the consumer stops."""

    reading: Reading
    fault: str | None
    stop: Stop | None

    @classmethod
    def of(cls, reading: Reading, fault: Fault | None) -> "Trial":
        stop = None
        if fault and fault.group == "consumer":
            stop = Stop(cast(StopKind, fault.kind), fault.event_in(reading))
        elif fault:
            from streamdoctor.scenarios.faults import wire

            script = wire.script(reading.trace, fault)
            reading = Reading(wire.as_trace(script))
            # These never end, so the consumer's timeout or its guard hook has to end them.
            stops: dict[str, StopKind] = {"stall": "timeout", "runaway": "hook-raises"}
            stop = Stop(stops[script.then], reading.events) if script.then in stops else None
        return cls(reading, str(fault) if fault else None, stop)

    @property
    def occasion(self) -> Occasion:
        trace = self.reading.trace
        return Occasion(trace.source, trace.index, self.fault, "stream", self.reading)

    def result(self, engine: EngineName, ran: Run) -> Result:
        trace, got, started = self.reading.trace, ran.got, self.reading.right.started
        return Result(
            source=trace.source,
            name=trace.name,
            index=trace.index,
            fault=self.fault,
            subject=engine,
            engine=engine,
            merge=got.merge.name,
            dialect=self.reading.dialect.name,
            model=started.model if started else None,
            events=self.reading.events,
            outcome=ran.outcome,
            text=got.joined("text"),
            reasoning=got.joined("reasoning"),
            refusal=got.joined("refusal"),
            tool_calls=got.tool_calls(),
            code=got.code(),
            usage=got.usage,
            timing=self.reading.timing,
            span=ran.span,
            lifecycle=ran.conduct.lifecycle(),
        )

    def events(self) -> Iterator[Event]:
        trace, number = self.reading.trace, 0
        for events, times, _ in FramedBody(trace) if self.reading.is_stream else ():
            for at, (name, data) in enumerate(zip(events.names, events.data, strict=True)):
                number += 1
                yield Event(
                    source=trace.source,
                    index=trace.index,
                    fault=self.fault,
                    event=number,
                    name=name.decode(errors="replace") or self.reading.event_type(number),
                    line=self.reading.line(number),
                    time=times[at] if times else None,
                    data=jsonio.loads_or(data, data.decode(errors="replace")),
                )


def _uncounted(finding: Finding) -> Finding:
    severity = "warning" if finding.severity == "error" else finding.severity
    return replace(finding, severity=severity, counted=False)
