"""Every rule, and the two ways to apply them: to a stream, and to a subject's run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import unknown
from streamdoctor.model.excerpt import printable
from streamdoctor.model.exchanges import Shaped
from streamdoctor.model.records import Finding, SubjectName
from streamdoctor.model.settings import Settings
from streamdoctor.rules import (
    answers,
    consumer,
    content,
    endings,
    exit,
    failures,
    framing,
    lifecycle,
    logged,
    merge,
    pages,
    protocol,
    requests,
    sdks,
    services,
    spans,
    timing,
)
from streamdoctor.rules.rule import Hit, Rule, rules_in
from streamdoctor.rules.run import Run
from streamdoctor.rules.stream import Stream

STREAM_RULES: tuple[Rule[Stream], ...] = tuple(
    map(sdks.naming_sdks, rules_in(endings, framing, protocol, sdks, content, timing))
)
RUN_RULES: tuple[Rule[Run], ...] = (
    *rules_in(
        answers, merge, lifecycle, spans, failures, consumer, exit, logged, requests, services
    ),
    *rules_in(pages),
)
RULES: dict[str, Rule[Any]] = {rule.name: rule for rule in RUN_RULES}
RULES |= {rule.name: rule for rule in STREAM_RULES}
_UNKNOWN_DIALECT = Hit(
    "the answer and its ending were not checked",
    help="to check a service that has a protocol of its own, use `check --through`",
)


@dataclass(frozen=True)
class RunId:
    """The run that findings belong to. `reading` is the stream that was sent in it."""

    source: str
    index: int
    fault: str | None
    subject: SubjectName
    reading: Reading | None = None


def rule_named(name: str) -> Rule[Any]:
    if name not in RULES:
        raise unknown("rule", name, RULES)
    return RULES[name]


def judge_stream(reading: Reading, run_id: RunId, settings: Settings) -> list[Finding]:
    hits = _hits(STREAM_RULES, Stream(reading, settings), settings)
    findings = [_finding(rule, hit, run_id) for rule, hit in hits]
    if reading.outcome == "unknown" and exit.not_checked.name not in settings.ignore:
        findings.append(_finding(exit.not_checked, _UNKNOWN_DIALECT, run_id))
    return findings


def judge_run(run: Run, run_id: RunId, settings: Settings) -> list[Finding]:
    findings = []
    for rule, hit in _hits(RUN_RULES, run, settings):
        finding = _finding(rule, hit, run_id)
        findings.append(
            finding if finding.is_gap else replace(finding, call=run.call_named(hit.call))
        )
    findings += _judge_downstream(run, run_id, settings)
    return [_in_its_run(finding, run) for finding in findings]


def _judge_downstream(run: Run, run_id: RunId, settings: Settings) -> Iterator[Finding]:
    """A service's output keeps the rules of its dialect, unless its input broke them too."""
    downstream = run.downstream
    if not (downstream and downstream.reading and run.ran.is_whole) or downstream.failure:
        return
    sent = judge_stream(run_id.reading, run_id, settings) if run_id.reading else []
    inherited = {finding.rule for finding in sent}
    for finding in judge_stream(downstream.reading, replace(run_id, reading=None), settings):
        if finding.severity != "info" and finding.rule not in inherited:
            # A finding's `event` counts those of the upstream.
            where = f"event {finding.event} of " if finding.event else ""
            message = f"in the service's output, {finding.message}"
            evidence = (f"in {where}the {downstream.layout.dialect} downstream", *finding.evidence)
            yield replace(finding, message=message, event=None, evidence=evidence)


def _in_its_run(finding: Finding, run: Run) -> Finding:
    finding = replace(finding, function=run.function_at(finding.location))
    if shaped := run.facts.first(Shaped):
        finding = replace(
            finding, sent_by=printable(shaped.sent_by), is_official=shaped.is_official
        )
        # Only a shape that the provider itself sends to this request can give an error.
        if finding.severity == "error" and not (shaped.is_official or finding.is_gap):
            finding = replace(finding, severity="warning")
    return finding


def unchecked(why: str, run_id: RunId) -> Finding:
    """For a gap that belongs to no one run."""
    return _finding(exit.not_checked, Hit(why), run_id)


def _hits(
    rules: Iterable[Rule[Any]], facts: object, settings: Settings
) -> list[tuple[Rule[Any], Hit]]:
    applied = (rule for rule in rules if rule.name not in settings.ignore)
    hits = [(rule, hit) for rule in applied for hit in _folded(rule.check(facts))]
    fired = {rule.name for rule, _ in hits}
    return [(rule, hit) for rule, hit in hits if fired.isdisjoint(rule.gives_way_to)]


def _folded(hits: Iterable[Hit]) -> Iterable[Hit]:
    """Repeats of a rule at one place in a program, or anywhere in a stream, become one."""
    folded: dict[object, Hit] = {}
    for hit in hits:
        key = hit.severity, hit.location, hit.blame, hit.topic
        first = folded.get(key)
        folded[key] = replace(first, count=first.count + hit.count) if first else hit
    return folded.values()


def _finding(rule: Rule[Any], hit: Hit, run_id: RunId) -> Finding:
    reading, event = run_id.reading, hit.event
    return Finding(
        source=run_id.source,
        index=run_id.index,
        fault=run_id.fault,
        subject=run_id.subject,
        rule=rule.name,
        severity=hit.severity or rule.severity,
        message=printable(hit.message),
        help=printable(hit.help or rule.help),
        event=event,
        event_type=reading.event_type(event) if reading and event else None,
        line=reading.line(event) if reading and event else None,
        location=hit.location,
        blame=hit.blame,
        count=hit.count,
        follows_from=hit.follows_from,
        evidence=tuple(map(printable, hit.evidence)),
    )
