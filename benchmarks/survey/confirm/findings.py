"""Confirming the findings of one subject."""

import functools
from collections.abc import Iterable, Iterator

from benchmarks.survey.confirm import gateways
from benchmarks.survey.confirm.comparisons import BY_RULE, BY_SCENARIO, OF_WHOLE_ANSWERS, Comparison
from benchmarks.survey.confirm.running import Run, run
from benchmarks.survey.confirm.server import bodies_for, body_path
from benchmarks.survey.results import Finding
from benchmarks.survey.subjects import Subject


class NotConfirmed(Exception):
    """A finding was not shown again, or could not be tried."""


def confirm(
    subject: Subject, dialect: str, findings: Iterable[Finding]
) -> Iterator[tuple[Finding, Comparison]]:
    """Each finding with the comparison that shows it. The ordinary answer is the control."""
    if subject.role == "gateway":
        yield from _confirm_gateway(subject, dialect, findings)
        return

    @functools.cache
    def run_on(scenario: str) -> Run:
        folder = bodies_for(subject.name, dialect)
        if not body_path(folder, scenario).exists():
            raise NotConfirmed(f"{subject.name}: {body_path(folder, scenario)} is not written")
        return run(subject, folder, scenario)

    for finding in findings:
        place = f"{subject.name}, {finding.rule} under {finding.scenario}"
        if finding.rule not in BY_RULE:
            raise NotConfirmed(f"{place}: the rule has no comparison")
        compare, control = BY_RULE[finding.rule], run_on("plain")
        if control.exit_code != 0:
            raise NotConfirmed(f"{place}: the control failed\n{control.errors}")
        if finding.rule in OF_WHOLE_ANSWERS and not compare(control).agrees:
            raise NotConfirmed(f"{place}: even the control {compare(control).got}")
        compare = BY_SCENARIO.get((finding.scenario, finding.rule), compare)
        comparison = compare(run_on(finding.scenario))
        if comparison.agrees:
            raise NotConfirmed(f"{place}: nothing is wrong, since it {comparison.got}")
        yield finding, comparison


def _confirm_gateway(
    subject: Subject, dialect: str, findings: Iterable[Finding]
) -> Iterator[tuple[Finding, Comparison]]:
    with gateways.started(subject, dialect) as relay:
        control = relay("plain")
        for compare in gateways.OF_WHOLE_ANSWERS.values():
            if not compare(control).agrees:
                raise NotConfirmed(f"{subject.name}: even the control {compare(control).got}")
        for finding in findings:
            place = f"{subject.name}, {finding.rule} under {finding.scenario}"
            body = body_path(dialect, finding.scenario)
            if finding.rule not in gateways.BY_RULE or not body.exists():
                raise NotConfirmed(f"{place}: it needs a comparison, and the body {body}")
            comparison = gateways.BY_RULE[finding.rule](relay(finding.scenario))
            if comparison.agrees:
                raise NotConfirmed(f"{place}: nothing is wrong, since it {comparison.got}")
            yield finding, comparison
