"""The overview of a `check` for the page: its verdict, and its causes as the terminal has them."""

from collections.abc import Sequence

from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Finding, Severity, fails
from streamdoctor.report.causes import causes_of, counted, sections_of


def overview_of(findings: Sequence[Finding], fail_on: Severity) -> Json:
    causes = causes_of(finding for finding in findings if not finding.accepted)
    found = [cause.first for cause in causes if not cause.first.is_gap]
    if any(fails(cause.first.severity, fail_on) for cause in causes):
        verdict = "error"
    elif found:
        verdict = "warning"
    else:
        verdict = "unknown" if causes else "ok"
    return {
        "verdict": verdict,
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
