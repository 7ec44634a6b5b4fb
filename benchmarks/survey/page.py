"""docs/frameworks.md, written from the stored results."""

from pathlib import Path

from benchmarks.survey.results import Result, load
from benchmarks.survey.scenarios import GROUPS
from benchmarks.survey.subjects import every_subject

PAGE = Path(__file__).resolve().parents[2] / "docs" / "frameworks.md"


def page() -> str:
    rows = [["Library", *GROUPS], ["---"] * (1 + len(GROUPS))]
    for subject in every_subject().values():
        if result := load(subject):
            cells = [_cell(result, names) for names in GROUPS.values()]
            rows.append([f"{subject.title} {subject.version}", *cells])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return (
        "# Which libraries survive which streams\n\n"
        "Each cell counts the scenarios with no finding. `make frameworks` makes the table.\n\n"
        + table
    )


def _cell(result: Result, names: tuple[str, ...]) -> str:
    sent = set(names) & set(result.scenarios)
    failed = {finding.scenario for finding in result.findings}
    return f"{len(sent - failed)} of {len(sent)}"
