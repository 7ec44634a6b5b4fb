"""What the page shows of each stream or run. No prompt and no header is in it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from streamdoctor.decoding.reading import Reading
from streamdoctor.framing.body import FramedBody
from streamdoctor.model import jsonio, limits
from streamdoctor.model.excerpt import printable, shorten, stream_name
from streamdoctor.model.jsonio import Json
from streamdoctor.model.public import public_finding
from streamdoctor.model.records import Finding, Problem, ProgramResult, Record, Result
from streamdoctor.model.settings import Settings
from streamdoctor.runner.engines import Replay
from streamdoctor.runner.program_records import saved_records
from streamdoctor.runner.saving import as_saved
from streamdoctor.runner.streams import readings
from streamdoctor.runner.subject import Tried
from streamdoctor.runner.views.clock import clock_of
from streamdoctor.runner.views.parts import parts_of
from streamdoctor.runner.views.program import program_of, span_tree
from streamdoctor.runner.views.scenario import scenario_of
from streamdoctor.runner.views.service import service_of
from streamdoctor.storage import facts
from streamdoctor.storage.sources import Source

_LONGEST_EVENT = 100_000
_RAW_BYTES = 32 * limits.MIB
_SCENARIO_RAW_BYTES = 64 * 1024


@dataclass(frozen=True)
class Viewing:
    """Gives each stream or saved run of a file as the JSON that the page's scripts read."""

    settings: Settings

    def __call__(self, source: Source) -> Iterator[Json | Problem]:
        for reading in readings(source):
            records = list(self._records(reading))
            yield from (record for record in records if isinstance(record, Problem))
            yield self.entry(reading, records)

    def _records(self, reading: Reading) -> Iterator[Record]:
        if not reading.trace.is_run:
            yield from Replay(settings=self.settings).records(reading)
        if reading.trace.is_run or reading.end.facts:
            yield from saved_records(reading, self.settings)

    def entry(self, reading: Reading, records: list[Record]) -> Json:
        trace, right = reading.trace, reading.expected
        findings = [record for record in records if isinstance(record, Finding)]
        results = [record for record in records if isinstance(record, Result | ProgramResult)]
        program = next((result for result in results if isinstance(result, ProgramResult)), None)
        run = program if trace.is_run else None
        # A saved run's chunks have the times of the recording, and not those of the run.
        is_timed = bool(reading.times) and not trace.is_run
        has_stalled = any(finding.rule == "stream-stalled" for finding in findings)
        stall_seconds = self.settings.stall_seconds if has_stalled else None
        seen = facts.load(reading.end.facts if program else ())
        scenario = scenario_of(reading, seen, findings) if run else None
        return {
            "name": stream_name(*((run.name, run.index) if run else (trace.name, trace.index))),
            "source": printable(trace.source),
            "fault": run and run.fault and printable(run.fault),
            "dialect": reading.dialect.name,
            "model": right.started and right.started.model,
            "status": reading.status,
            "outcome": run.outcome if run else reading.outcome,
            "failure": right.failed and printable(shorten(right.failed.message, 400)),
            "ending": reading.end.how,
            "usage": right.usage,
            "tokens": reading.tokens,
            "findings": jsonio.plain([public_finding(finding, seen) for finding in findings]),
            "consumers": [*map(_consumer, results)],
            "program": program and program_of(program, seen),
            "scenario": scenario,
            "service": service_of(reading) if program and not scenario else None,
            "count": reading.events,
            "types": [*_type_runs(reading)],
            "marks": [*_marks(reading)],
            "parts": [*parts_of(reading, with_prefix_merge=not run)],
            "clock": clock_of(reading, stall_seconds) if is_timed else None,
            "body": None if reading.events else reading.head.decode(errors="replace"),
            "raw": [*_raw_events(reading, _SCENARIO_RAW_BYTES if scenario else _RAW_BYTES)],
        }


@dataclass
class KeptRuns:
    """The runs of a check, which wait for their records, since a gate may accept some findings."""

    _runs: dict[tuple[str | None, int], Reading] = field(default_factory=dict)

    def keep(self, tried: Tried) -> None:
        self._runs[tried.seen.ran.fault, tried.seen.ran.index or 0] = Reading(as_saved(tried))

    def entry(self, run: tuple[str | None, int], records: list[Record]) -> Json:
        return Viewing(Settings()).entry(self._runs[run], records)


def _consumer(result: Result | ProgramResult) -> Json:
    spans = (result.span,) if isinstance(result, Result) else result.spans
    return {
        "subject": result.subject,
        "lifecycle": result.lifecycle,
        "spans": [*map(span_tree, spans)],
    }


def _type_runs(reading: Reading) -> Iterator[Json]:
    for name, run in groupby(range(1, reading.events + 1), reading.event_type):
        events = list(run)
        yield {"name": printable(shorten(name or "data")), "first": events[0], "last": events[-1]}


def _marks(reading: Reading) -> Iterator[Json]:
    right = reading.expected
    reason = printable(shorten(right.finished.reason, 40)) if right.finished else ""
    marks = (
        (right.started, "started"),
        (right.finished, f"finished: {reason}"),
        (right.failed, "failed"),
        (right.ended, "terminal event" if reading.dialect.name else "last event"),
    )
    for update, label in marks:
        if update:
            yield {"event": update.event, "label": label, "is_failure": update is right.failed}


def _raw_events(reading: Reading, room: int) -> Iterator[str]:
    """The data of each event, until there is too much for a page."""
    for batch in FramedBody(reading.trace) if reading.events else ():
        for data in batch.events.data:
            text = shorten(data.decode(errors="replace"), _LONGEST_EVENT)
            room -= len(text)
            if room < 0:
                return
            yield text
