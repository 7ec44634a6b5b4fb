"""The three forms of `diff`, each from its paths to the output."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamdoctor.cli.options import engine_replay
from streamdoctor.cli.output import Output
from streamdoctor.cli.progress import progress
from streamdoctor.diff.coverage import Coverage, fields_in
from streamdoctor.diff.selection import Selection
from streamdoctor.model.excerpt import printable
from streamdoctor.model.records import EngineChoice
from streamdoctor.model.settings import Settings
from streamdoctor.runner.comparing import BothEngines
from streamdoctor.runner.engines import Replay
from streamdoctor.runner.fan_out import Job, fan_out
from streamdoctor.runner.sides import Baseline, Input, Side, compare, engines_saved, gaps_in
from streamdoctor.storage.sources import Source, find
from streamdoctor.subjects.engine.fixes import Fix

if TYPE_CHECKING:
    from streamdoctor.subjects.program import Program


@dataclass(kw_only=True)
class DiffCommand:
    output: Output
    selection: Selection
    faults: list[str]
    engine: EngineChoice | None
    fixes: list[Fix]
    program: "Program | None"
    jobs: int | None
    scheduler: str | None
    shapes: tuple[str, ...]
    fresh: bool
    settings: Settings

    def of_engines(self, path: str) -> None:
        job = BothEngines(self._through("both"), self.selection)
        coverage = Coverage(self.selection)
        for item in self._fan_out(job, list(find([path]))):
            if isinstance(item, dict):
                self.output.compared(item["source"], item["index"])
                coverage.add(item["fields"])
            else:
                self.output.add(item)
        self.output.add_all(gaps_in(coverage, path))

    def of_sides(self, old_path: str, new_path: str) -> None:
        given = Input(old_path)
        if self.program:
            old = self._shown(given.baseline_of_program(self._replay(given), self._fan_out))
            new = self._of_program(self.program)
        else:
            other = Input(new_path)
            replay = self._replay(given, other)
            old = self._shown(given.side(replay, self._fan_out))
            new = self._shown(other.side(replay, self._fan_out))
        if old.results and new.results:
            self._count(new)
            self.output.add_all(compare(old, new, self.selection))
            coverage = Coverage(self.selection)
            for result in (*old.results, *new.results):
                coverage.add(fields_in(result))
            self.output.add_all(gaps_in(coverage, new.results[0]["source"]))

    def update(self, baseline_path: str, new_path: str) -> None:
        baseline = Baseline(Path(baseline_path))
        if self.program:
            new = self._of_program(self.program)
        else:
            new = self._shown(Input(new_path).side(self._replay(*baseline.old), self._fan_out))
        self._count(new)
        print(printable(baseline.update(new)), file=sys.stderr)

    def _replay(self, *inputs: Input) -> Replay:
        return self._through(self.engine or engines_saved(*inputs))

    def _through(self, engine: EngineChoice) -> Replay:
        job = engine_replay(engine, self.fixes, self.faults, self.shapes)
        return replace(job, settings=self.settings)

    def _of_program(self, program: "Program") -> Side:
        from streamdoctor.cli.programs import program_records

        records = program_records(
            program, self.faults, self.settings, self.shapes, jobs=self.jobs, fresh=self.fresh
        )
        return self._shown(Side(not Path(program.paths[0]).is_dir()).take(records))

    def _fan_out(self, job: Job[Any], sources: list[Source]) -> Iterator[Any]:
        with progress(len(sources)) as done:
            yield from fan_out(job, sources, jobs=self.jobs, scheduler=self.scheduler, done=done)

    def _shown(self, side: Side) -> Side:
        self.output.add_all(side.unread)
        return side.without_rules(self.settings.ignore)

    def _count(self, side: Side) -> None:
        for result in side.results:
            self.output.compared(result["source"], result["index"])
        self.output.add_all(side.unchecked)
