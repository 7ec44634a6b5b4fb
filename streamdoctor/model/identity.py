"""What makes a finding the same one from run to run, though the lines around it move."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from streamdoctor.model.names import plain_name
from streamdoctor.model.records import Finding, Found

_INSTALLED_UNDER = re.compile(r".*[\\/](?:site|dist)-packages[\\/]")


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


def in_brief(findings: Iterable[Finding]) -> tuple[Found, ...]:
    """One run's findings as a baseline holds them."""
    counts = Counter[Found]()
    for finding in findings:
        found = Found(finding.rule, finding.severity, _file_of(finding), finding.function, 0)
        counts[found] += finding.count
    return tuple(replace(found, count=count) for found, count in counts.items())


def _file_of(finding: Finding) -> str | None:
    """An installed file is named from its package, which is the same on every machine."""
    if not finding.location:
        return None
    return _INSTALLED_UNDER.sub("", finding.location.rpartition(":")[0])
