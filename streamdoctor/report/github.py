"""For a GitHub Actions log: the terminal report, and then an annotation for each remark."""

from typing import TextIO

from streamdoctor.model.excerpt import escaped_for_ci, printable
from streamdoctor.model.records import Record, Summary
from streamdoctor.report.checklist import Checklist, FilePlace, Level, place_of, problem_text
from streamdoctor.report.writer import Context, writer_for

_COMMANDS: dict[Level, str] = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ":": "%3A", ",": "%2C"}


class Writer(Checklist):
    def __init__(self, out: TextIO, context: Context) -> None:
        super().__init__(out, context)
        self._text = writer_for("text", out, context)

    def add(self, record: Record) -> None:
        super().add(record)
        self._text.add(record)

    def write(self, summary: Summary) -> None:
        self._text.finish(summary)
        for problem in self.problems:
            self._annotate("error", "problem", problem_text(problem), place_of(problem.source))
        for remark in self.remarks(self.checks):
            self._annotate(remark.level, remark.rule, remark.text, remark.place)

    def _annotate(self, level: Level, title: str, message: str, place: FilePlace | None) -> None:
        properties = {
            "title": f"streamdoctor {title}",
            "file": place and printable(place.path.as_posix()),
            "line": place and place.line,
        }
        listed = ",".join(
            f"{name}={_escaped(str(value), _IN_PROPERTY)}"
            for name, value in properties.items()
            if value
        )
        self.out.write(f"::{_COMMANDS[level]} {listed}::{_escaped(message, _IN_MESSAGE)}\n")


def _escaped(value: str, escapes: dict[str, str]) -> str:
    return escaped_for_ci(value).translate(str.maketrans(escapes))
