"""The terminal report. A healthy stream takes one line."""

import os
from collections import defaultdict
from collections.abc import Iterable
from typing import TextIO

from streamdoctor.model.excerpt import escaped_for_ci, printable
from streamdoctor.model.records import (
    Difference,
    Event,
    Finding,
    Gone,
    ProgramResult,
    Record,
    Result,
    Skipped,
    Summary,
)
from streamdoctor.report import overview
from streamdoctor.report.diagnostics import Line, diagnostic_lines, distinct
from streamdoctor.report.writer import BaseWriter, Context

Shown = Result | ProgramResult | Finding | Difference


def diagnostic(finding: Finding) -> str:
    return "\n".join(map(str, diagnostic_lines(finding, [finding.fault])))


class Writer(BaseWriter):
    """Holds one stream's records until the next one's come, and a program's until the end."""

    def __init__(self, out: TextIO, context: Context) -> None:
        super().__init__(out, context)
        self._colour = _wants_colour(out)
        self._held: list[Shown] = []
        self._of_program: list[Shown] = []
        self._gone: list[Gone] = []
        self._unused: list[Skipped] = []
        self._is_one_line = True
        self._has_printed = False
        self._needs_gap = False

    def add(self, record: Record) -> None:
        if isinstance(record, Gone):
            self._gone.append(record)
        if isinstance(record, Skipped) and record.is_unused:
            self._unused.append(record)
        if not isinstance(record, Shown | Event):
            return
        if self._held and _stream(self._held[0]) != _stream(record):
            self._flush(self._held)
        if isinstance(record, Event):
            self._print([overview.event_line(record)])
        elif record.subject == "program":
            self._of_program.append(record)
        else:
            self._held.append(record)

    def finish(self, summary: Summary) -> None:
        self._flush(self._held)
        self._flush(self._of_program)
        if self._gone:
            self._print(overview.gone_lines(self._gone), apart=True)
        if self._unused:
            lines = (printable(f"{each.source}: {each.message}") for each in self._unused)
            self._print((Line("", "", line) for line in lines), apart=True)
        is_diff = self.context.is_diff
        line_says_all = self._is_one_line and summary.streams == 1 and not summary.skipped
        line_says_all &= not (summary.accepted or summary.gone)
        needs_totals = is_diff or not line_says_all
        if summary.streams and needs_totals and not self.context.updates:
            self._print(overview.summary_lines(summary, is_diff=is_diff), apart=True)

    def _flush(self, records: list[Shown]) -> None:
        results: dict[object, list[Result | ProgramResult]] = defaultdict(list)
        findings: dict[object, list[Finding]] = defaultdict(list)
        for record in records:
            if isinstance(record, Finding):
                findings[_stream(record)].append(record)
            elif not isinstance(record, Difference):
                results[_stream(record)].append(record)
        for stream, runs in results.items():
            self._print_overview(runs, findings[stream])
        for record, faults in distinct(_worth_saying(records)):
            self._is_one_line = False
            self._print(diagnostic_lines(record, faults, self.context.sides), apart=True)
        records.clear()

    def _print_overview(self, runs: list[Result | ProgramResult], findings: list[Finding]) -> None:
        first = runs[0]
        if isinstance(first, Result) and not any(run.fault for run in runs):
            self._print([overview.stream_line(first, findings)])
        else:
            self._is_one_line = False
            is_saved = isinstance(first, ProgramResult) and not self.context.runs_program
            self._print(overview.fault_table(runs, findings, is_saved), apart=True)
        if self.context.show and isinstance(first, Result):
            self._print(overview.content_lines(first))

    def _print(self, lines: Iterable[Line], *, apart: bool = False) -> None:
        if self._has_printed and (apart or self._needs_gap):
            self.out.write("\n")
        self.out.write("".join(self._render(line) + "\n" for line in lines))
        self._has_printed, self._needs_gap = True, apart

    def _render(self, line: Line) -> str:
        if not self._colour:
            return escaped_for_ci(str(line))
        from rich.style import Style

        parts = ((line.lead, line.lead_style), (line.rest, line.rest_style))
        return "".join(
            Style.parse(style or "none").render(escaped_for_ci(text)) for text, style in parts
        )


def _wants_colour(out: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return "FORCE_COLOR" in os.environ or (out.isatty() and os.environ.get("TERM") != "dumb")


def _stream(record: Shown | Event) -> tuple[str, int]:
    return record.source, record.index


def _worth_saying(records: list[Shown]) -> list[Finding | Difference]:
    """On a broken stream, what the legacy engine would make of it is beside the point."""
    findings = [each for each in records if isinstance(each, Finding) and not each.accepted]
    if any(f.subject == "stream" and f.severity == "error" for f in findings):
        findings = [finding for finding in findings if finding.counted or finding.fault]
    return [*findings, *(record for record in records if isinstance(record, Difference))]
