"""The rules' own text, as `explain` prints it and as docs/rules.md holds it."""

import textwrap
from typing import Any

from streamdoctor.rules.catalogue import RUN_RULES, STREAM_RULES
from streamdoctor.rules.rule import Rule

_GROUPS: dict[str, tuple[Rule[Any], ...]] = {
    "What a consumer does": RUN_RULES,
    "What a stream holds": STREAM_RULES,
}
_WIDTH = 80


def listing() -> str:
    groups = []
    for title, rules in _GROUPS.items():
        lines = [title]
        for rule in rules:
            lead = f"  {rule.name:<25}{rule.severity:<9}"
            lines.append(filled(rule.title, lead, " " * len(lead)))
        groups.append("\n".join(lines))
    return "\n\n".join(groups) + "\n"


def manual(rule: Rule[Any]) -> str:
    paragraphs = [f"{rule.name} ({rule.severity})", *rule.doc.split("\n\n"), f"help: {rule.help}"]
    return "\n\n".join(p if p.startswith(" ") else filled(p) for p in paragraphs) + "\n"


def page() -> str:
    blocks = [
        "# Rules",
        "<!-- Written by `make docs` from the text beside each rule. -->",
        "Every finding comes from one of these rules, and starts with its name. This page says "
        "what each rule finds, why that matters and how to fix it. In a terminal, "
        "`streamdoctor explain response-unclosed` prints the same for one rule.",
        "An `error` means that data or a resource is lost, or a failure is hidden. A `warning` "
        "means that the result is recoverable, but real clients break on it. An `info` is worth "
        "knowing. `--ignore RULE` leaves a rule out, and some thresholds are "
        "[settings](ci.md#checks-that-a-project-keeps).",
        "A consumer is whatever reads a stream: your program, or a "
        "[built-in engine](replay.md#the-engines). A delta is one new piece of a value, and a "
        "snapshot is the whole value so far. The terminal event is the one that ends a stream. A "
        "finalizer is cleanup that the garbage collector runs. A span is one timed operation in a "
        "trace, as in OpenTelemetry. A service is a program that calls a model to answer its own "
        "clients.",
    ]
    for title, rules in _GROUPS.items():
        blocks.append(f"## {title}")
        for rule in rules:
            blocks.append(f"### {rule.name}\n\n*{rule.severity}.* {rule.doc}")
            blocks.append(f"**Fix:** {rule.help}.")
    return "\n\n".join(blocks) + "\n"


def filled(text: str, lead: str = "", indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False
    )
