"""A job summary. Whatever came from a stream or a program stands in a code span or block."""

import re
from collections.abc import Iterable, Iterator

from streamdoctor.model.excerpt import plural, printable, shorten, stream_name
from streamdoctor.model.records import Difference, Summary
from streamdoctor.report.checklist import Checklist, ChecklistItem, Remark, problem_text
from streamdoctor.report.diagnostics import Line, change_lines, headline, under
from streamdoctor.report.overview import summary_lines

# GitHub drops a job summary over 1 MiB. These also fit a comment, which holds 65,536 characters.
_PROBLEM_BYTES, _FAILURE_BYTES, _NOTE_BYTES, _TABLE_BYTES = 6_000, 34_000, 10_000, 12_000
_LONGEST_LINE = 400
_MARKS = {"error": "**FAIL**", "warning": "warn", "unknown": "?", "ok": "ok"}


class Writer(Checklist):
    def write(self, summary: Summary) -> None:
        remarks = self.remarks(self.checks)
        failing = [remark for remark in remarks if remark.level == "error"]
        notes = [remark for remark in remarks if remark.level != "error"]
        status = "failed" if failing else "passed"
        if not failing and any(check.is_in_unknown_dialect for check in self.checks):
            status = "did not check every stream"
        if self.problems:
            status = "could not finish"
        counts = next(summary_lines(summary, is_diff=self.context.is_diff))
        if self.context.checks:
            counts = Line(
                f"{plural(summary.runs, 'scenario')} of {code_span(printable(self.context.checks))}"
            )
        blocks = [f"## streamdoctor {status}", str(counts), *map(code_span, self.effects)]
        blocks += _within(_PROBLEM_BYTES, (fenced(problem_text(p)) for p in self.problems))
        blocks += _within(_FAILURE_BYTES, map(_section, failing))
        if notes:
            title = f"Findings that do not fail the run ({len(notes):,})"
            blocks += _folded(title, "\n\n".join(_within(_NOTE_BYTES, map(_section, notes))))
        if self.checks:
            blocks += _folded(f"Checks ({len(self.checks):,})", self._table())
        self.out.write("\n\n".join(blocks) + "\n")

    def _table(self) -> str:
        # Failures go first, so it is the passes that a long table leaves out.
        rows = sorted(map(self._row, self.checks), key=lambda row: not row.startswith("| **"))
        return "\n".join(["| | Stream | Found |", "|---|---|---|", *_within(_TABLE_BYTES, rows)])

    def _row(self, check: ChecklistItem) -> str:
        found = dict.fromkeys(code_span(remark.rule) for remark in self.remarks([check]))
        cells = _MARKS[self.verdict(check)], code_span(check.name), ", ".join(found)
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _section(remark: Remark) -> str:
    record = remark.record
    if not isinstance(record, Difference):
        return f"### {code_span(record.rule)}\n\n{fenced(remark.text)}"
    place = stream_name(record.source, record.index) + under(remark.faults)
    lines = [f"@@ {headline(record, remark.context.sides)} @@", *change_lines(record)]
    diff = fenced("\n".join(lines), "diff")
    return f"### {code_span(remark.message)}\n\nIn {code_span(place)}\n\n{diff}"


def _folded(title: str, body: str) -> list[str]:
    return [f"<details><summary>{title}</summary>", body, "</details>"]


def _within(room: int, blocks: Iterable[str]) -> Iterator[str]:
    """The first blocks that fit in so many bytes, and a count of the rest."""
    rest = iter(blocks)
    for block in rest:
        room -= len(block.encode()) + 2
        if room < 0:
            yield f"… and {1 + sum(1 for _ in rest):,} more"
            return
        yield block


def code_span(text: str) -> str:
    text = shorten(text, _LONGEST_LINE)
    ticks = _longer_than_any_in(text)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def fenced(text: str, language: str = "text") -> str:
    text = "\n".join(shorten(line, _LONGEST_LINE) for line in text.split("\n"))
    fence = _longer_than_any_in(text).ljust(3, "`")
    return f"{fence}{language}\n{text}\n{fence}"


def _longer_than_any_in(text: str) -> str:
    return "`" + max(re.findall("`+", text), default="")
