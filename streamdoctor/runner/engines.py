"""Replaying a file's streams through the built-in engines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from streamdoctor.decoding.reading import Reading
from streamdoctor.framing.body import FramedBody
from streamdoctor.model import jsonio
from streamdoctor.model.errors import DoesNotApply, unknown
from streamdoctor.model.records import (
    EngineChoice,
    EngineName,
    Event,
    Finding,
    Problem,
    Record,
    Result,
    Usage,
)
from streamdoctor.model.settings import Settings
from streamdoctor.rules.catalogue import RunId, judge_run, judge_stream
from streamdoctor.rules.run import Run
from streamdoctor.runner.streams import readings
from streamdoctor.scenarios.faults import expand
from streamdoctor.scenarios.recorded import Recorded
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.scenarios.shapes.shape import Shape
from streamdoctor.storage.sources import Source
from streamdoctor.subjects.engine.fixes import ALL_FIXES, Fix, Fixes
from streamdoctor.subjects.engine.run import Assembled, Engine

_ENGINES: dict[str, tuple[EngineName, ...]] = {
    "reference": ("reference",),
    "legacy": ("legacy",),
    "both": ("reference", "legacy"),
}


@dataclass(frozen=True, kw_only=True)
class Replay:
    """What to do with each stream."""

    engines: tuple[EngineName, ...] = ("reference", "legacy")
    # What is mended in the legacy engine.
    fixes: Fixes = frozenset()
    faults: tuple[Shape | None, ...] = (None,)
    # What `--scenario` gave. Each is a run besides those of the faults.
    shapes: tuple[str, ...] = ()
    events: bool = False
    span_content: bool = False
    settings: Settings = field(default_factory=Settings)

    @classmethod
    def of(
        cls,
        engine: EngineChoice,
        fixes: Iterable[Fix],
        faults: Sequence[str],
        shapes: Sequence[str],
    ) -> Self:
        """From the options as the user gives them. Raises StreamdoctorError for a wrong name."""
        if engine not in _ENGINES:
            raise unknown("engine", engine, _ENGINES)
        runs = tuple(expand(faults))
        if shapes:
            from streamdoctor.scenarios import reshaped

            reshaped.wanted(shapes)
            if not faults:
                runs = ()  # Shapes take the place of the clean run, as faults do.
        return cls(
            engines=_ENGINES[engine], fixes=frozenset(fixes), faults=runs, shapes=tuple(shapes)
        )

    def __call__(self, source: Source) -> Iterator[Record]:
        for reading in readings(source):
            if not reading.trace.is_run:
                yield from self.records(reading)
            if reading.trace.is_run or (reading.end.facts and None in self.faults):
                from streamdoctor.runner.program_records import saved_records

                yield from saved_records(reading, self.settings)

    def records(self, reading: Reading) -> Iterator[Record]:
        # What a fault does to the stream is no finding. What the stream held already is reported
        # with the clean run, or else with the first that is meant to change nothing.
        legal = (fault for fault in self.faults if fault and not fault.breaks)
        judged = None if None in self.faults else next(legal, None)
        is_judged = False
        for scenario in self.scenarios(reading):
            if isinstance(scenario, Problem):
                yield scenario
                continue
            is_due = scenario.fault == judged
            if scenario.shaped:
                is_due = not is_judged and bool(scenario.turns) and not scenario.turn.is_broken
            is_judged |= is_due
            yield from self._records(scenario, reading if is_due else None)

    def scenarios(self, reading: Reading) -> Iterator[Scenario | Problem]:
        recorded = Recorded(reading)
        for fault in self.faults:
            try:
                yield recorded.for_engines(fault)
            except DoesNotApply as error:
                if not (fault and fault.is_optional):
                    yield Problem(source=reading.trace.source, message=str(error))
        if self.shapes:
            yield from self._shaped(recorded)

    def _shaped(self, recorded: Recorded) -> Iterator[Scenario | Problem]:
        from streamdoctor.scenarios import reshaped

        for name, optional in reshaped.wanted(self.shapes, besides=self.faults):
            try:
                yield reshaped.for_engines(recorded, name)
            except DoesNotApply as error:
                # If the plain shape does not apply then none does, and that must not pass unsaid.
                if not optional or name == "plain":
                    yield Problem(source=recorded.trace.source, message=str(error))

    def run(self, scenario: Scenario, engine: EngineName) -> Run:
        fixes = ALL_FIXES if engine == "reference" else self.fixes
        return Run(Engine(fixes, self.span_content).run(scenario))

    def _records(self, scenario: Scenario, stream: Reading | None) -> Iterator[Record]:
        trace = scenario.stream.trace
        run_id = RunId(trace.source, trace.index, scenario.name, "stream", scenario.stream)
        if self.events:
            yield from _events(scenario)
        findings: list[Finding] = []
        if stream:
            findings += judge_stream(stream, replace(run_id, reading=stream), self.settings)
        for engine in self.engines:
            run = self.run(scenario, engine)
            found = judge_run(run, replace(run_id, subject=engine), self.settings)
            is_just_compared = engine == "legacy" and "reference" in self.engines
            findings += map(_uncounted, found) if is_just_compared else found
            result = result_of(scenario, engine, run)
            del run  # Each of these may be most of the memory in use.
            yield result
            del result
        yield from findings


def result_of(scenario: Scenario, engine: EngineName, run: Run) -> Result:
    stream, (assembled,) = scenario.stream, run.facts.all(Assembled)
    got, started = assembled.got, stream.expected.started
    return Result(
        source=stream.trace.source,
        name=stream.trace.name,
        index=stream.trace.index,
        fault=scenario.name,
        subject=engine,
        engine=engine,
        merge=got.merge.name,
        dialect=stream.dialect.name,
        model=started.model if started else None,
        events=stream.events,
        outcome=assembled.outcome,
        text=got.joined("text"),
        reasoning=got.joined("reasoning"),
        refusal=got.joined("refusal"),
        tool_calls=got.tool_calls(),
        builtin_calls=got.tool_calls("builtin-call"),
        code=got.code(),
        usage=got.usage,
        timing=stream.timing,
        span=run.spans[0].span,
        lifecycle=run.lifecycle(),
        signatures=tuple(part.signature for part in got.values if part.signature),
        whole_usage=_whole_usage(got.usage, stream),
    )


def _whole_usage(usage: Usage, stream: Reading) -> Usage | None:
    """A run that stopped before the last counts has no whole ones."""
    if usage != stream.expected.usage or not (tokens := stream.tokens):
        return None
    whole = Usage(tokens.input, tokens.output)
    is_same = whole == Usage(usage.input_tokens or 0, usage.output_tokens or 0)
    return None if is_same else whole


def _events(scenario: Scenario) -> Iterator[Event]:
    stream, number = scenario.stream, 0
    for events, times, _ in FramedBody(stream.trace) if stream.is_stream else ():
        for at, (name, data) in enumerate(zip(events.names, events.data, strict=True)):
            number += 1
            yield Event(
                source=stream.trace.source,
                index=stream.trace.index,
                fault=scenario.name,
                event=number,
                name=name.decode(errors="replace") or stream.event_type(number),
                line=stream.line(number),
                time=times[at] if times else None,
                data=jsonio.loads_or(data, data.decode(errors="replace")),
            )


def _uncounted(finding: Finding) -> Finding:
    severity = "warning" if finding.severity == "error" else finding.severity
    return replace(finding, severity=severity, counted=False)
