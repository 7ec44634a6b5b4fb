"""The one word that stands for a run, or for a whole check, in a report."""

from collections.abc import Iterable
from typing import Literal

from streamdoctor.model.records import Finding, Severity, fails

Verdict = Literal["error", "warning", "unknown", "ok"]


def verdict_of(
    findings: Iterable[Finding], fail_on: Severity | None = "error", *, is_partial: bool = False
) -> Verdict:
    """Return `ok` only if nothing was found and nothing went unchecked."""
    counted = [finding for finding in findings if not finding.accepted]
    if fail_on and any(finding.counted and fails(finding.severity, fail_on) for finding in counted):
        return "error"
    if any(finding.severity == "warning" and not finding.is_gap for finding in counted):
        return "warning"
    return "unknown" if is_partial or any(map(_leaves_some_unknown, counted)) else "ok"


def _leaves_some_unknown(finding: Finding) -> bool:
    """A gap that is only a note, such as a language with no probe, does not."""
    return finding.rule == "paste-mended" or (finding.is_gap and finding.severity != "info")
