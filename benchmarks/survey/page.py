"""docs/frameworks.md, written from page.md and the stored results."""

import re
import shlex
import textwrap
from collections import defaultdict
from pathlib import Path
from string import Template
from typing import NamedTuple

from benchmarks.survey.kinds import KINDS, Kind, kind_of
from benchmarks.survey.results import Finding, Result, load
from benchmarks.survey.scenarios import GROUPS
from benchmarks.survey.subjects import ROOT, Subject, every_subject
from streamdoctor.scenarios.shapes.catalogue import SHAPES
from streamdoctor.scenarios.shapes.shape import Evidence

PAGE = ROOT / "docs" / "frameworks.md"

_TEMPLATE = Path(__file__).with_name("page.md")
_TABLES = ("Application", "Python", "Node", "Instrumentation", "Gateway")
_APIS = {
    "openai-chat": "Chat",
    "openai-responses": "Responses",
    "anthropic": "Messages",
    "bedrock-converse": "Converse",
}


class Row(NamedTuple):
    subject: Subject
    result: Result

    @property
    def table(self) -> str:
        if self.subject.role != "library":
            return self.subject.role.capitalize()
        return "Node" if self.subject.is_node else "Python"

    @property
    def api(self) -> str:
        return _APIS.get(self.result.dialect, self.result.dialect.capitalize())

    @property
    def path(self) -> str:
        return self.subject.path.relative_to(ROOT).as_posix()


class Failure(NamedTuple):
    row: Row
    finding: Finding

    @property
    def evidence(self) -> Evidence:
        """Who sends the scenario, in the subject's dialect."""
        dialect = self.row.result.dialect
        named = (shape for shape in SHAPES if shape.name == self.finding.scenario)
        return next(
            each.evidence for each in named if dialect in each.dialects or not each.dialects
        )

    @property
    def is_official(self) -> bool:
        return self.evidence.is_official(self.row.result.dialect)


def page() -> str:
    rows = [Row(each, result) for each in every_subject().values() if (result := load(each))]
    rows.sort(key=lambda row: (_TABLES.index(row.table), row.subject.title.lower(), row.api))
    by_kind: dict[Kind, list[Failure]] = defaultdict(list)
    for row in rows:
        for finding in row.result.failures:
            by_kind[kind_of(finding)].append(Failure(row, finding))
    kinds = [kind for kind in KINDS if kind in by_kind]

    sent = {name for row in rows for name in row.result.scenarios}
    groups = [
        [group, ", ".join(f"`{name}`" for name in names if name in sent)]
        for group, names in GROUPS.items()
    ]
    tables = [_table(name, rows, kinds) for name in _TABLES]
    sections = [_section(_heading(kind, kinds), kind, by_kind[kind]) for kind in kinds]
    links = [f"[{n}]: #{_anchor(_heading(kind, kinds))}\n" for n, kind in enumerate(kinds, 1)]
    return Template(_TEMPLATE.read_text("utf-8")).substitute(
        _counts(rows),
        scenario_count=len(sent),
        tables="\n".join([*tables, "".join(links)]),
        sections="\n".join(sections),
        groups=_lines(groups),
    )


def _counts(rows: list[Row]) -> dict[str, int]:
    def failing(*scenarios: str) -> int:
        return sum(any(each.scenario in scenarios for each in row.result.failures) for row in rows)

    counts = {f"{name.lower()}_count": sum(row.table == name for row in rows) for name in _TABLES}
    counts["subject_count"] = len(rows)
    counts["failing_count"] = sum(bool(row.result.failures) for row in rows)
    counts["truncating_count"] = sum(
        any(
            (each.scenario, each.rule) == ("eof", "failure-ignored") for each in row.result.failures
        )
        for row in rows
    )
    counts["call_count"] = failing(*GROUPS["Tool calls"])
    return counts


def _table(name: str, rows: list[Row], kinds: list[Kind]) -> str:
    lines = [[name, "API", *GROUPS], ["---", "---", *[":-:"] * len(GROUPS)]]
    for row in rows:
        if row.table == name:
            title = f"[{row.subject.title}](../{row.path}) {row.subject.version}"
            lines.append([title, row.api, *(_cell(row, each, kinds) for each in GROUPS.values())])
    return _lines(lines)


def _cell(row: Row, scenarios: tuple[str, ...], kinds: list[Kind]) -> str:
    if not set(scenarios) & set(row.result.scenarios):
        return "n/a"
    is_official: dict[int, bool] = defaultdict(bool)
    for finding in row.result.failures:
        if finding.scenario in scenarios:
            is_official[kinds.index(kind_of(finding)) + 1] |= Failure(row, finding).is_official
    marks = [f"**[{n}]**" if is_official[n] else f"[{n}]" for n in sorted(is_official)]
    return ", ".join(marks) or "ok"


def _section(heading: str, kind: Kind, failures: list[Failure]) -> str:
    names = {failure.row.subject.name for failure in failures}
    remarks = [remark for name, remark in kind.remarks if name in names]
    story = " ".join([kind.story, *remarks])
    paragraphs = [_wrapped(story), _senders(failures) + "\n", _outcomes(failures)]
    return "\n".join([f"## {heading}\n", *paragraphs, _commands(failures[0])])


def _senders(failures: list[Failure]) -> str:
    links = dict.fromkeys(f"[{each.evidence.who}]({each.evidence.url})" for each in failures)
    sent_by = f"Sent by {', and by '.join(links)}."
    if any(failure.is_official for failure in failures):
        return f"{sent_by} It can happen with the API's own provider."
    return f"{sent_by} The API's own provider is not known to send it."


def _outcomes(failures: list[Failure]) -> str:
    """One outcome for each subject. Subjects that did the same share a line."""
    first_failures = {each.row.subject.name: each for each in reversed(failures)}
    who_did: dict[str, list[str]] = defaultdict(list)
    for row, finding in reversed(first_failures.values()):
        outcome = _as_code(finding.confirmed) if finding.confirmed else "Not confirmed"
        who_did[outcome].append(row.subject.title + " (Node)" * (row.table == "Node"))
    lines = [[", ".join(who), outcome.replace("|", r"\|")] for outcome, who in who_did.items()]
    return _lines([["Who", "What it does"], ["---", "---"], *lines])


def _as_code(text: str) -> str:
    return "`" + text.replace("`", "'") + "`"


def _commands(failure: Failure) -> str:
    subject, scenario = failure.row.subject, failure.finding.scenario
    installer = "npm" if subject.is_node else "pip"
    command = ["env"] * ("=" in subject.words[0]) + subject.words
    options = shlex.join(["--scenario", scenario, *subject.check_options])
    return (
        "```sh\n"
        f"{installer} install {shlex.join(subject.pins.split())}\n"
        f"streamdoctor check {options} \\\n"
        f"  -- {shlex.join(command)}\n"
        f"python -m benchmarks.survey.confirm {subject.name} {scenario}  # without streamdoctor\n"
        "```\n"
    )


def _heading(kind: Kind, kinds: list[Kind]) -> str:
    return f"{kinds.index(kind) + 1}. {kind.title}"


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False) + "\n"


def _lines(rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
