"""The overview of a `check` for the page: its verdict, and its causes as the terminal has them."""

from collections.abc import Sequence

from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Finding, Severity
from streamdoctor.model.verdict import verdict_of
from streamdoctor.report.causes import causes_of, counted, sections_of


def overview_of(findings: Sequence[Finding], fail_on: Severity) -> Json:
    causes = causes_of(finding for finding in findings if not finding.accepted)
    return {
        "verdict": verdict_of((cause.first for cause in causes), fail_on),
        "headline": counted(causes, sum(finding.accepted for finding in findings)),
        "sections": [
            {
                "title": title,
                "causes": [
                    {"finding": jsonio.plain(cause.first), "scenarios": cause.scenarios}
                    for cause in section
                ],
            }
            for title, section in sections_of(causes).items()
        ],
    }
