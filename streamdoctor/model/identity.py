"""What makes a finding the same one from run to run, though the lines around it move."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from streamdoctor.model.names import plain_name
from streamdoctor.model.records import Finding, Found

_INSTALLED_UNDER = re.compile(r".*[\\/](?:site|dist)-packages[\\/]")
# A leak, or a failure that is ignored, has one cause however the stream broke.
_ONE_FOR_EACH_PLACE = ("failure-ignored", "response-unclosed", "consumer-unbounded")
_WORD_WITH_A_DIGIT = re.compile(r"\S*\d\S*")


class FindingKey(NamedTuple):
    """What is wrong and where, whichever scenario showed it."""

    rule: str
    file: str | None
    function: str | None
    # The way in which it is wrong, without any number or id.
    how: str


def key_of(finding: Finding) -> FindingKey:
    how = "" if finding.rule in _ONE_FOR_EACH_PLACE else finding.message
    if finding.rule == "program-failed" and finding.evidence:
        # Two crashes may have one message, such as "the program exited 1".
        how += f": {_without_quotations(finding.evidence[-1])}"
    how = _WORD_WITH_A_DIGIT.sub("N", how)
    return FindingKey(finding.rule, _file_of(finding), finding.function, how)


def _without_quotations(error: str) -> str:
    """An error may quote the answer, which differs from one scenario to another."""
    return re.sub(r"""(["']).{24,}\1""", "…", error)


@dataclass(frozen=True)
class Identity:
    rule: str
    file: str | None
    function: str | None
    # The scenario: the stream's name and index, and the fault.
    name: str
    index: int
    fault: str | None
    subject: str


def identity_of(finding: Finding, name: str) -> Identity:
    return Identity(
        finding.rule,
        _file_of(finding),
        finding.function,
        plain_name(name),
        finding.index,
        finding.fault,
        finding.subject,
    )


def in_brief(findings: Iterable[Finding], requests: str | None = None) -> tuple[Found, ...]:
    """One run's findings as a baseline holds them. `requests` is a digest of those changed."""
    counts = Counter[Found]()
    for finding in findings:
        found = Found(finding.rule, finding.severity, _file_of(finding), finding.function, 0)
        if finding.rule == "request-changed":
            found = replace(found, digest=requests)
        counts[found] += finding.count
    return tuple(replace(found, count=count) for found, count in counts.items())


def _file_of(finding: Finding) -> str | None:
    return from_package(finding.location.rpartition(":")[0]) if finding.location else None


def from_package(file: str) -> str:
    """An installed file is named from its package, which is the same on every machine."""
    return _INSTALLED_UNDER.sub("", file)
