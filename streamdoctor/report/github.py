"""For a GitHub Actions log: the terminal report, and then an annotation for each remark."""

from typing import TextIO

from streamdoctor.model.excerpt import escaped_for_ci, printable
from streamdoctor.model.records import Record, Summary
from streamdoctor.report.checklist import Checklist, FilePlace, Level, place_of, problem_text
from streamdoctor.report.writer import Context, writer_for

_COMMANDS: dict[Level, str] = {"error": "error", "warning": "warning", "note": "notice"}
_MOST_OF_A_LEVEL = 10
# A title, a message and a place.
_Annotation = tuple[str, str, FilePlace | None]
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
        by_level: dict[Level, list[_Annotation]] = {level: [] for level in _COMMANDS}
        for problem in self.problems:
            by_level["error"].append(("problem", problem_text(problem), place_of(problem.source)))
        for remark in self.remarks(self.checks):
            by_level[remark.level].append((remark.rule, remark.text, remark.place))
        for level, annotations in by_level.items():
            for annotation in _within_limit(annotations):
                self._annotate(level, *annotation)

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


def _within_limit(annotations: list[_Annotation]) -> list[_Annotation]:
    """The last that GitHub shows names those that it would drop."""
    if len(annotations) <= _MOST_OF_A_LEVEL:
        return annotations
    shown, rest = annotations[: _MOST_OF_A_LEVEL - 1], annotations[_MOST_OF_A_LEVEL - 1 :]
    titles = ", ".join(dict.fromkeys(title for title, _, _ in rest))
    return [*shown, ("more", f"{len(rest)} more are in the log: {titles}", None)]


def _escaped(value: str, escapes: dict[str, str]) -> str:
    return escaped_for_ci(value).translate(str.maketrans(escapes))
