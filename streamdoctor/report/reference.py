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
        "An `error` means that data or a resource is lost, or a failure is hidden. A `warning` "
        "means that the result is recoverable, but real clients break on it. An `info` is worth "
        "knowing. `--ignore RULE` leaves one out, and [replay.md](replay.md#settings) has the "
        "thresholds.",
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
