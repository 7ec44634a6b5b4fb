"""The jobs that `diff` runs on each file."""

from collections.abc import Iterator
from dataclasses import dataclass

from streamdoctor.decoding.reading import Reading
from streamdoctor.diff.coverage import fields_in
from streamdoctor.diff.fields import changes
from streamdoctor.diff.pairing import difference
from streamdoctor.diff.selection import Selection
from streamdoctor.model import jsonio
from streamdoctor.model.errors import NotAStream
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Corruption
from streamdoctor.model.records import Difference, Finding, Problem, ProgramResult, Record, Result
from streamdoctor.runner.engines import Replay, result_of
from streamdoctor.runner.streams import readings
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.storage import results
from streamdoctor.storage.sources import Source


@dataclass(frozen=True)
class BothEngines:
    """Gives each stream's place, and then how the legacy result differs from the reference.

    For a saved run of a service, the two sides are its upstream and its downstream.
    """

    replay: Replay
    selection: Selection

    def __call__(self, source: Source) -> Iterator[Json | Difference | Problem]:
        for reading in readings(source):
            if reading.trace.is_run:
                yield from self._of_service(reading)
                continue
            for scenario in self.replay.scenarios(reading):
                if isinstance(scenario, Problem):
                    yield scenario
                else:
                    yield from self._compared(scenario)

    def _of_service(self, saved: Reading) -> Iterator[Json | Difference]:
        from streamdoctor.runner.service_sides import sides_of

        if not (sides := sides_of(saved)):
            raise NotAStream("it is a saved run of a program; give two of them to compare")
        yield {"source": saved.trace.source, "index": 0, "fields": self._fields(sides.downstream)}
        for change in sides.changes(ids=self.selection.ids):
            if self.selection.keeps(change.field):
                yield difference(sides.upstream, change)

    def _fields(self, result: Json) -> dict[str, bool]:
        return fields_in(result) if self.selection.only or self.selection.ignore else {}

    def _compared(self, scenario: Scenario) -> Iterator[Json | Difference]:
        legacy = self.replay.run(scenario, "legacy")
        old = jsonio.plain(result_of(scenario, "legacy", legacy))
        new = jsonio.plain(result_of(scenario, "reference", self.replay.run(scenario, "reference")))
        partings = {
            wrong.field: wrong.departure.event
            for wrong in reversed(legacy.facts.all(Corruption))
            if wrong.departure
        }
        yield {"source": new["source"], "index": new["index"], "fields": self._fields(new)}
        for change in changes(old, new, ids=self.selection.ids):
            if self.selection.keeps(change.field):
                yield difference(old, change, partings.get(change.field, legacy.ran.event))


@dataclass(frozen=True)
class OneSide:
    """Gives a file's results as plain JSON, whether it holds streams, runs or spans."""

    replay: Replay

    def __call__(self, source: Source) -> Iterator[Json | Record]:
        if source.named and source.name.endswith((".jsonl", ".json")) and not any(source.blocks()):
            raise NotAStream("it is empty")
        if spans := results.spans_in(source):
            yield spans
        else:
            for record in self.replay(source):
                if isinstance(record, Result | ProgramResult):
                    yield jsonio.plain(record)
                elif isinstance(record, Problem) or _is_about_program(record):
                    yield record


def _is_about_program(record: Record) -> bool:
    return isinstance(record, Finding) and record.subject == "program"
