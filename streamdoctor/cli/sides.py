"""Getting the results of each side of a `diff`, and reporting how they differ."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from streamdoctor.cli.options import EngineChoice, engine_replay
from streamdoctor.cli.output import Output
from streamdoctor.cli.progress import progress
from streamdoctor.diff.pairing import differences, name_of
from streamdoctor.diff.selection import Selection
from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import plural, printable
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Finding, Problem, ProgramResult, Record, Skipped
from streamdoctor.model.settings import Settings
from streamdoctor.runner.comparing import BothEngines, OneSide
from streamdoctor.runner.fan_out import fan_out
from streamdoctor.storage import results as saved
from streamdoctor.storage.sources import Source, find
from streamdoctor.subjects.engine.fixes import Fix
from streamdoctor.subjects.program import Program


@dataclass
class Comparison:
    output: Output
    selection: Selection
    faults: list[str]
    fixes: list[Fix]
    jobs: int | None
    scheduler: str | None
    has_problem: bool = False
    # What the program was found to do, which says where a difference comes from.
    findings: list[Finding] = field(default_factory=list)

    def of_engines(self, path: str) -> None:
        job = BothEngines(engine_replay("both", self.fixes, self.faults), self.selection)
        sources = list(find([path]))
        with progress(len(sources)) as done:
            for item in fan_out(job, sources, jobs=self.jobs, scheduler=self.scheduler, done=done):
                if isinstance(item, dict):
                    self.output.compared(item["source"], item["index"])
                else:
                    self.output.add(item)

    def of_sides(
        self, old_path: str, new_path: str, engine: EngineChoice | None, program: Program | None
    ) -> None:
        old_sources = list(find([old_path]))
        if old_sources and old_sources[0].error and program:
            raise StreamdoctorError(
                f"{old_path}: {old_sources[0].error}; --update writes a baseline"
            )
        new_sources = list(find([new_path])) if new_path != "-" or not program else []
        engine = engine or _engines_saved([*old_sources[:1], *new_sources[:1]])
        old = self._results(old_sources, engine, old_path)
        if program and old and not any(result["subject"] == "program" for result in old):
            raise StreamdoctorError(f"{old_path} holds no run of a program; --update writes one")
        new = self._of_program(program) if program else self._results(new_sources, engine, new_path)
        if program:
            old = [result for result in old if result["subject"] == "program"]
        if old and new:
            are_files = all(source.named for source in (*old_sources, *new_sources))
            are_single = all(len(set(map(name_of, side))) == 1 for side in (old, new))
            self._report(old, new, by_name=not (are_files and are_single))

    def accept(
        self, baseline: Path, path: str, engine: EngineChoice | None, program: Program | None
    ) -> None:
        sources = list(find([str(baseline)])) if baseline.is_file() else []
        if baseline.is_dir() or (sources and sources[0].size and not saved.is_output(sources[0])):
            raise StreamdoctorError(f"--update would replace {baseline}, which is no baseline")
        if program:
            new = self._of_program(program)
        else:
            new = self._results(list(find([path])), engine or _engines_saved(sources), path)
        for result in new:
            self.output.compared(result["source"], result["index"])
        if new and not self.has_problem:
            said = f"wrote {plural(len(new), 'result')} to {baseline}{self._accepted(sources, new)}"
            saved.write_baseline(baseline, new)
        else:
            said = f"{baseline} was not written"
        print(printable(said), file=sys.stderr)

    def _accepted(self, baseline: list[Source], new: list[Json]) -> str:
        said = ""
        with suppress(StreamdoctorError):  # A damaged baseline is simply replaced.
            if old := [result for source in baseline for result in saved.results_in(source)]:
                changes = sum(1 for _ in differences(old, new, Selection(), by_name=True))
                said = f", accepting {plural(changes, 'difference')}"
        if rules := sorted({finding.rule for finding in self.findings}):
            said += f"; the gate will let these pass: {', '.join(rules)}"
        return said

    def _report(self, old: list[Json], new: list[Json], *, by_name: bool) -> None:
        for result in new:
            self.output.compared(result["source"], result["index"])
        changed = set()
        for difference in differences(old, new, self.selection, by_name=by_name):
            changed.add((difference.source, difference.index, difference.fault))
            self.output.add(difference)
        for finding in self.findings:
            if (finding.source, finding.index, finding.fault) in changed:
                self.output.add(finding)

    def _results(self, sources: list[Source], engine: EngineChoice, path: str) -> list[Json]:
        job = OneSide(engine_replay(engine, self.fixes, self.faults))
        had_problem, self.has_problem = self.has_problem, False
        with progress(len(sources)) as done:
            items = fan_out(job, sources, jobs=self.jobs, scheduler=self.scheduler, done=done)
            results = self._kept(items)
        if not results and not self.has_problem:
            self._kept([Problem(source=path, message="it holds no stream or result")])
        self.has_problem |= had_problem
        return results

    def _of_program(self, program: Program) -> list[Json]:
        from streamdoctor.cli.programs import program_records

        return self._kept(program_records(program, self.faults, Settings(), self.scheduler))

    def _kept(self, items: Iterable[Json | Record]) -> list[Json]:
        results = []
        for item in items:
            if isinstance(item, dict | ProgramResult):
                results.append(item if isinstance(item, dict) else jsonio.plain(item))
            elif isinstance(item, Finding):
                self.findings.append(item)
            elif isinstance(item, Problem | Skipped):
                self.has_problem |= isinstance(item, Problem)
                self.output.add(item)
        return results


def _engines_saved(sources: list[Source]) -> EngineChoice:
    """Streams are replayed through the engines that the saved side was."""
    subjects: set[str] = set()
    for source in sources:
        try:
            if source.named and saved.is_output(source):
                subjects |= {result["subject"] for result in saved.results_in(source)}
        except StreamdoctorError:
            pass  # It is reported when that side is read.
    return (
        "reference" if "legacy" not in subjects else "both" if "reference" in subjects else "legacy"
    )
