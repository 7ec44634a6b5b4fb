"""The findings of a `check`, grouped by their cause, for people."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from streamdoctor.model.excerpt import plural
from streamdoctor.model.identity import key_of
from streamdoctor.model.observation import PROGRAM
from streamdoctor.model.records import SEVERITIES, Finding, fails
from streamdoctor.report.diagnostics import CONSEQUENCE

_THE_CALLERS_TO_MEND = ("failure-ignored", "consumer-unbounded")


@dataclass
class FindingGroup:
    """One thing that is wrong, and each scenario that shows it, with the most severe first."""

    findings: list[Finding]

    @cached_property
    def first(self) -> Finding:
        """The finding that is shown, with each call that any of them is about."""
        calls = dict.fromkeys(finding.call for finding in self.findings if finding.call)
        suspects = next((each.suspects for each in self.findings if each.suspects), ())
        return replace(self.findings[0], call="; ".join(sorted(calls)) or None, suspects=suspects)

    @property
    def scenarios(self) -> list[str | None]:
        return list(dict.fromkeys(finding.fault for finding in self.findings))

    @property
    def library(self) -> str | None:
        return None if self.first.blame == PROGRAM else self.first.blame

    @property
    def is_of_other_servers(self) -> bool:
        return not self.first.is_gap and all(each.is_official is False for each in self.findings)

    @property
    def is_the_programs_own(self) -> bool:
        """A wrong output, for one, does not show whose code made it wrong."""
        if self.first.rule == "program-failed":
            # A probe saw where it was raised, and would have named a library.
            return self.first.location is not None
        return self.first.blame == PROGRAM or self.first.rule in _THE_CALLERS_TO_MEND


def causes_of(findings: Iterable[Finding]) -> list[FindingGroup]:
    """Errors come first. A pair of shapes is left out if one of them fails as badly by itself."""
    findings = _with_consequences_folded(list(findings))
    usual = {_key(finding) for finding in findings if finding.fault == "plain"}
    failing = [
        each for each in findings if not (each.accepted or each.is_gap or _key(each) in usual)
    ]
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        if _key(finding) in usual or not _is_explained_by_one_shape(finding, failing):
            groups.setdefault(_key(finding), []).append(finding)
    causes = [FindingGroup(sorted(group, key=_mildness)) for group in groups.values()]
    return sorted(causes, key=lambda cause: _mildness(cause.first))


def _with_consequences_folded(findings: list[Finding]) -> list[Finding]:
    """A finding that follows from one that is no milder is shown with that one."""
    firsts = reversed(list(enumerate(findings)))
    places = {(each.fault, each.index, each.rule): at for at, each in firsts}
    shown = dict(enumerate(findings))
    for at, finding in enumerate(findings):
        cause_at = places.get((finding.fault, finding.index, finding.follows_from or ""), at)
        if cause_at == at or not (cause := shown.get(cause_at)):
            continue
        if fails(cause.severity, finding.severity) and cause.accepted == finding.accepted:
            line = f"{CONSEQUENCE}[{finding.rule}] {finding.message}"
            shown[cause_at] = replace(cause, evidence=(*cause.evidence, line))
            del shown[at]
    return list(shown.values())


def sections_of(causes: Iterable[FindingGroup]) -> dict[str, list[FindingGroup]]:
    """The causes under their titles, which say how bad they are and whose."""
    sections: dict[str, list[FindingGroup]] = {}
    for cause in sorted(causes, key=_section_order):
        sections.setdefault(_section(cause), []).append(cause)
    return sections


def counted(causes: Iterable[FindingGroup], accepted: int) -> str:
    """Such as "2 errors, 1 warning"."""
    severities = Counter(
        cause.first.severity
        for cause in causes
        if not cause.first.is_gap or cause.first.severity == "error"
    )
    counts = [plural(severities[each], each) for each in ("error", "warning") if severities[each]]
    if accepted:
        counts.append(f"{plural(accepted, 'finding')} accepted")
    return ", ".join(counts) or "nothing found"


def _section(cause: FindingGroup) -> str:
    if cause.first.is_gap:
        return "Not checked"
    if cause.is_of_other_servers:
        return "Warnings in shapes that the provider does not send to these requests"
    kind = "Errors" if cause.first.severity == "error" else "Warnings"
    if cause.library or cause.is_the_programs_own:
        return f"{kind} in {cause.library or 'the program'}"
    return f"{kind} in the program or its libraries"


def _section_order(cause: FindingGroup) -> tuple[bool, bool, bool, str]:
    is_mild = cause.first.severity != "error"
    return cause.first.is_gap, cause.is_of_other_servers, is_mild, cause.library or ""


def _is_explained_by_one_shape(finding: Finding, failing: list[Finding]) -> bool:
    shapes = (finding.fault or "").split("+")
    if len(shapes) == 1:
        return False
    return any(each.fault in shapes and fails(each.severity, finding.severity) for each in failing)


def _key(finding: Finding) -> tuple[object, ...]:
    """Findings with one key are shown apart if they are on two lines, or take two fixes."""
    return key_of(finding), finding.location, finding.blame, finding.help, finding.accepted


def _mildness(finding: Finding) -> tuple[int, bool]:
    return -SEVERITIES.index(finding.severity), finding.is_official is False
