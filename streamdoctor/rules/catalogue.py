"""Every rule, and the two ways to apply them: to a stream, and to what a consumer did."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import unknown
from streamdoctor.model.excerpt import printable
from streamdoctor.model.observation import Conduct
from streamdoctor.model.records import Finding, Subject
from streamdoctor.model.settings import Settings
from streamdoctor.rules import (
    consumer,
    content,
    endings,
    framing,
    lifecycle,
    merge,
    protocol,
    spans,
    timing,
)
from streamdoctor.rules.rule import Hit, Rule, rules_in
from streamdoctor.rules.stream import Stream

STREAM_RULES: tuple[Rule[Stream], ...] = (*rules_in(endings, framing, protocol, content, timing),)
CONDUCT_RULES: tuple[Rule[Conduct], ...] = (*rules_in(merge, lifecycle, spans, consumer),)
RULES: dict[str, Rule[Any]] = {rule.name: rule for rule in CONDUCT_RULES}
RULES |= {rule.name: rule for rule in STREAM_RULES}


@dataclass(frozen=True)
class Occasion:
    """The run that findings belong to. `reading` is the stream that was sent in it."""

    source: str
    index: int
    fault: str | None
    subject: Subject
    reading: Reading | None = None


def rule_named(name: str) -> Rule[Any]:
    if name not in RULES:
        raise unknown("rule", name, RULES)
    return RULES[name]


def judge_stream(reading: Reading, occasion: Occasion, settings: Settings) -> list[Finding]:
    return list(_judge(STREAM_RULES, Stream(reading, settings), occasion, settings))


def judge_conduct(conduct: Conduct, occasion: Occasion, settings: Settings) -> list[Finding]:
    return list(_judge(CONDUCT_RULES, conduct, occasion, settings))


def _judge(
    rules: Iterable[Rule[Any]], facts: object, occasion: Occasion, settings: Settings
) -> Iterator[Finding]:
    for rule in rules:
        if rule.name not in settings.ignore:
            for hit in _folded(rule.check(facts)):
                yield _finding(rule, hit, occasion)


def _folded(hits: Iterable[Hit]) -> Iterable[Hit]:
    """Repeats of a rule at one place in a program, or anywhere in a stream, become one."""
    folded: dict[object, Hit] = {}
    for hit in hits:
        key = hit.severity, hit.location, hit.blame
        first = folded.get(key)
        folded[key] = replace(first, count=first.count + hit.count) if first else hit
    return folded.values()


def _finding(rule: Rule[Any], hit: Hit, occasion: Occasion) -> Finding:
    reading, event = occasion.reading, hit.event
    return Finding(
        source=occasion.source,
        index=occasion.index,
        fault=occasion.fault,
        subject=occasion.subject,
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
        evidence=tuple(map(printable, hit.evidence)),
    )
