"""What the CI formats share: a run's records as checks that pass or fail, and their remarks."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TextIO

from streamdoctor.model.excerpt import printable, shorten, stream_name
from streamdoctor.model.names import SUFFIXES
from streamdoctor.model.records import (
    CHECK,
    Difference,
    Finding,
    Problem,
    ProgramResult,
    Record,
    Result,
    Summary,
    fails,
)
from streamdoctor.model.verdict import Verdict, verdict_of
from streamdoctor.report.causes import causes_of
from streamdoctor.report.diagnostics import Faults, diagnostic_lines, distinct
from streamdoctor.report.overview import effects_of
from streamdoctor.report.writer import BaseWriter, Context

# `error` is whatever fails the run, whichever severity that takes.
Level = Literal["error", "warning", "note"]
_LEVELS: tuple[Level, ...] = ("error", "warning", "note")
_URL = re.compile(r"\w{2,}://")


class FilePlace(NamedTuple):
    path: Path
    line: int | None


@dataclass
class Remark:
    """A finding or a difference, with each fault that gave it."""

    record: Finding | Difference
    context: Context
    faults: Faults

    @property
    def level(self) -> Level:
        record, fail_on = self.record, self.context.fail_on
        if isinstance(record, Difference):
            return "error"
        if record.counted and fail_on and fails(record.severity, fail_on):
            return "error"
        return "warning" if record.counted and record.severity != "info" else "note"

    @property
    def rule(self) -> str:
        return self.record.rule if isinstance(self.record, Finding) else "difference"

    @property
    def message(self) -> str:
        if isinstance(self.record, Finding):
            return printable(self.record.message)
        if self.record.field == "result":
            return f"a result is {'missing' if self.record.new is None else 'new'}"
        return f"{printable(shorten(self.record.field, 200))} differs"

    @property
    def text(self) -> str:
        """As the terminal shows it."""
        lines = diagnostic_lines(self.record, self.faults, self.context.sides)
        return "\n".join(map(str, lines))

    @property
    def place(self) -> FilePlace | None:
        if isinstance(self.record, Difference):
            return place_of(self.record.source)
        path, _, line = (self.record.location or "").rpartition(":")
        if line.isdecimal():
            return place_of(path, int(line))
        return place_of(self.record.source, self.record.line)


@dataclass
class ChecklistItem:
    """One stream under one fault, or under `diff` one stream under all of them."""

    source: str
    index: int
    fault: str | None
    records: list[Finding | Difference] = field(default_factory=list)
    is_in_unknown_dialect: bool = False

    @property
    def name(self) -> str:
        if self.source == CHECK and self.fault:
            return stream_name(self.fault, self.index)
        fault = f" --fault {printable(self.fault)}" if self.fault else ""
        return stream_name(self.source, self.index) + fault


class Checklist(BaseWriter):
    """The base of a format that is written once the run is over."""

    def __init__(self, out: TextIO, context: Context) -> None:
        super().__init__(out, context)
        self.problems: list[Problem] = []
        self._runs: list[ProgramResult] = []
        self._checks: dict[tuple[str, int, str | None], ChecklistItem] = {}

    @property
    def checks(self) -> list[ChecklistItem]:
        return list(self._checks.values())

    @property
    def effects(self) -> list[str]:
        """Under `check`, the tools that were called and the files that were changed."""
        return list(effects_of(self._runs))

    def add(self, record: Record) -> None:
        match record:
            case Problem():
                self.problems.append(record)
            case Difference():
                self._check(record.source, record.index).records.append(record)
            case Finding():
                self._check(record.source, record.index, record.fault).records.append(record)
            case Result():
                check = self._check(record.source, record.index, record.fault)
                check.is_in_unknown_dialect |= record.is_unchecked
            case ProgramResult():
                check = self._check(record.source, record.index, record.fault)
                check.is_in_unknown_dialect |= record.outcome == "unknown"
                if self.context.checks:
                    self._runs.append(record)

    def compared(self, source: str, index: int) -> None:
        self._check(source, index)

    def finish(self, summary: Summary) -> None:
        # The run exits 2 for this, so its report must not look like a pass.
        if not self.checks and not self.problems:
            self.problems.append(Problem(source="", message="no stream was found"))
        self.write(summary)

    def write(self, summary: Summary) -> None:
        raise NotImplementedError

    def verdict(self, check: ChecklistItem) -> Verdict:
        findings = [record for record in check.records if isinstance(record, Finding)]
        if len(findings) < len(check.records):
            return "error"  # It has a difference.
        return verdict_of(findings, self.context.fail_on, is_partial=check.is_in_unknown_dialect)

    def remarks(self, checks: Iterable[ChecklistItem]) -> list[Remark]:
        """Each once, with those that fail the run first."""
        every = [record for check in checks for record in check.records]
        records = distinct(every)
        if self.context.checks:
            causes = causes_of(record for record in every if isinstance(record, Finding))
            records = [(cause.first, cause.scenarios) for cause in causes]
        found = (Remark(record, self.context, faults) for record, faults in records)
        return sorted(found, key=lambda remark: _LEVELS.index(remark.level))

    def _check(self, source: str, index: int, fault: str | None = None) -> ChecklistItem:
        return self._checks.setdefault((source, index, fault), ChecklistItem(source, index, fault))


def problem_text(problem: Problem) -> str:
    return printable(": ".join(filter(None, (problem.source, problem.message))))


def place_of(source: str, line: int | None = None) -> FilePlace | None:
    """A local file, named from the root of the repository where it is inside that."""
    if source in ("", "-", CHECK) or _URL.match(source):
        return None
    path = Path(os.path.abspath(source))  # noqa: PTH100 - a link is named as the repository has it
    root = Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd())
    if path.is_relative_to(root):
        path = path.relative_to(root)
    return FilePlace(path, None if source.endswith(SUFFIXES) else line)
