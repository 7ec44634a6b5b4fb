"""The terminal report of a `check`: a line for each cause as it comes, and then all in full."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TextIO

from streamdoctor.model.excerpt import plural, printable, shorten
from streamdoctor.model.identity import key_of
from streamdoctor.model.records import Finding, Gone, ProgramResult, Record, Summary
from streamdoctor.model.verdict import verdict_of
from streamdoctor.report import overview, text
from streamdoctor.report.causes import FindingGroup, causes_of, counted, sections_of
from streamdoctor.report.diagnostics import SEVERITY_STYLES, WIDTH, Line, finding_lines, wrapped
from streamdoctor.report.writer import Context
from streamdoctor.scenarios.shapes.catalogue import sentence_of

_VERDICTS = {"error": "failed", "warning": "warned", "unknown": "not all checked", "ok": "ok"}
_HOW_TO_SEE_MORE = Line("   = help: ", "blue", "add --scenario NAME to see one in full")


class Writer(text.Writer):
    def __init__(self, out: TextIO, context: Context) -> None:
        super().__init__(out, context)
        self._dialects: dict[str | None, str | None] = {}
        self._findings: list[Finding] = []
        self._results: list[ProgramResult] = []
        self._announced: set[object] = set()

    def add(self, record: Record) -> None:
        if isinstance(record, ProgramResult):
            self._dialects[record.fault] = record.dialect
            self._results.append(record)
            if self.context.shows_progress and len(self._results) == 1:
                self._print([Line("", "", f"checking {self._title(10)}", "dim")])
        elif isinstance(record, Finding) and not record.accepted:
            self._findings.append(record)
            if self.context.shows_progress and not record.is_gap:
                self._announce(record)
        elif isinstance(record, Gone):
            self._gone.append(record)

    def finish(self, summary: Summary) -> None:
        if not self._dialects:
            return
        causes = causes_of(self._findings)
        self._print(self._heading(causes, summary), apart=True)
        for title, section in sections_of(causes).items():
            self._print([Line(printable(title), "bold underline")], apart=True)
            if self.context.shows_progress and section[0].is_of_other_servers:
                self._print([*map(_in_a_line, section), _HOW_TO_SEE_MORE])
                continue
            for cause in section:
                if cause.first.severity == "info":
                    self._print(wrapped("  note:", "blue", cause.first.message))
                    continue
                scenario = cause.first.fault
                shape = sentence_of(scenario or "", self._dialects.get(scenario))
                lines = finding_lines(cause.first, cause.scenarios, shape)
                self._print(lines, apart=True)
        if self._gone:
            self._print(overview.gone_lines(self._gone), apart=True)
        if len(causes) > 2:
            self._print(self._heading(causes, summary), apart=True)

    def _announce(self, finding: Finding) -> None:
        cause = key_of(finding), finding.severity
        is_minor = finding.severity == "info" or finding.is_official is False
        if cause not in self._announced and not (is_minor or finding.follows_from):
            self._announced.add(cause)
            place = f" ({finding.location})" if finding.location else ""
            said = f"{finding.rule} under {finding.fault}: {finding.message}{place}"
            self._print(wrapped(f"{finding.severity}:", SEVERITY_STYLES[finding.severity], said))

    def _title(self, beside: int) -> str:
        return printable(_fitted(self.context.checks or "", WIDTH - beside))

    def _heading(self, causes: list[FindingGroup], summary: Summary) -> Iterator[Line]:
        verdict = counted(causes, summary.accepted)
        title = self._title(10 + len(verdict))
        findings, fail_on = (cause.first for cause in causes), self.context.fail_on or "error"
        mark = overview.MARKS[verdict_of(findings, fail_on, is_partial=bool(summary.problems))]
        yield Line(*mark, f"{title}: {verdict}", "bold")
        verdicts = Counter(map(self._verdict, self._dialects))
        tried = ", ".join(
            f"{verdicts[key]} {word}" for key, word in _VERDICTS.items() if verdicts[key]
        )
        dialects = " and ".join(
            dict.fromkeys(filter(None, (each.dialect for each in self._results)))
        )
        scenarios = plural(len(self._dialects), "scenario")
        what = f"{scenarios} of {dialects or 'no dialect'}"
        if (kinds := self._results[0].kinds_of_call or 0) > 1:
            what += f", on {kinds} kinds of call"
        yield from wrapped(" " * 5, "", f"{what}: {tried}")
        for line in overview.effects_of(self._results):
            yield from wrapped(" " * 5, "", line)

    def _verdict(self, scenario: str | None) -> str:
        return verdict_of(finding for finding in self._findings if finding.fault == scenario)


def _in_a_line(cause: FindingGroup) -> Line:
    first, *others = map(str, cause.scenarios)
    lead = f"  {first}{f' and {len(others)} more' if others else ''}: "
    said = f"{cause.first.message} [{cause.first.rule}]"
    said += "".join(f" {each.file}:{each.line}" for each in cause.first.suspects[:1])
    return Line(printable(lead), SEVERITY_STYLES["warning"], printable(said))


def _fitted(command: str, width: int) -> str:
    """The folders go first, so that the program's name is still there."""
    if len(command) > width:
        command = re.sub(r"(?<!\S)[\w./~-]*/", "", command)
    return shorten(command, width)
