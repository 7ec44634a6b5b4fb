"""A finding or a difference as lines of text: what is wrong, the evidence, and what to do."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from streamdoctor.model import jsonio
from streamdoctor.model.excerpt import line_diff, printable, shorten, stream_name, where_they_part
from streamdoctor.model.records import SERVICE, Difference, Finding
from streamdoctor.scenarios.faults import fault_of

# The faults that gave a finding or a difference. None is the run with no fault.
Faults = Sequence[str | None]

WIDTH = 80
_MOST_SCENARIOS = 8
_LONGEST_SOURCE = 100
_NUMBERED = re.compile(r"(\d+) \| (.*)")


class Line(NamedTuple):
    """Harmless text in two parts, each with a rich style."""

    lead: str
    lead_style: str = ""
    rest: str = ""
    rest_style: str = ""

    def __str__(self) -> str:
        return (self.lead + self.rest).rstrip()


# It starts a line of evidence that stands for another finding of the same cause.
CONSEQUENCE = "so "
SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold cyan"}
_DIFF_STYLES = {"- ": "red", "+ ": "green", "@@": "dim"}


def distinct(
    records: Iterable[Finding | Difference],
) -> Iterable[tuple[Finding | Difference, Faults]]:
    """Each finding and difference once, with the faults that gave it."""
    found: dict[object, tuple[Finding | Difference, list[str | None]]] = {}
    for record in records:
        stream = record.source, record.index
        if isinstance(record, Finding):
            what = record.subject, record.rule, record.severity, record.message, record.accepted
            is_placed = not record.is_gap
            key: object = is_placed and (record.location or stream), what
        else:
            key = stream, record.field, jsonio.dumps([record.old, record.new])
        faults = found.setdefault(key, (record, []))[1]
        if record.fault not in faults:
            faults.append(record.fault)
    return found.values()


def diagnostic_lines(
    record: Finding | Difference, faults: Faults, sides: tuple[str, str] = ("old", "new")
) -> list[Line]:
    if isinstance(record, Finding):
        return finding_lines(record, faults)
    return _difference_lines(record, faults, sides)


def finding_lines(finding: Finding, faults: Faults, shape: str = "") -> list[Line]:
    """`shape` is the sentence that describes the finding's scenario."""
    times = f" ({finding.count:,} times)" if finding.count > 1 else ""
    heading = f"{finding.severity}[{finding.rule}]:"
    lines = wrapped(heading, SEVERITY_STYLES[finding.severity], finding.message + times, "bold")
    if finding.sent_by is None or finding.location:
        lines += wrapped("  -->", "blue", _place(finding, faults))
    for text in map(printable, finding.evidence):
        if text.startswith(f"{CONSEQUENCE}["):
            lines += wrapped("   = so:", "blue", text.removeprefix(CONSEQUENCE))
        else:
            lines.append(_source_line(text) if finding.location else _evidence(text))
    for suspect in finding.suspects:
        said = f"{suspect.file}:{suspect.line} in {suspect.function} {suspect.why}"
        lines += wrapped("   = suspect:", "blue", said)
        lines.append(_source_line(printable(f"{suspect.line} | {suspect.source}")))
    if finding.call:
        lines += wrapped("   = call:", "blue", finding.call)
    if finding.sent_by is not None:
        lines += _scenario_lines(finding, faults, shape)
    if finding.accepted:
        lines += wrapped("   = note:", "blue", "accepted, so it does not fail the run")
    elif not finding.counted:
        lines += wrapped("   = note:", "blue", "in the legacy engine; --engine legacy fails on it")
    lines += wrapped("   = help:", "blue", finding.help)
    if finding.rerun:
        lines.append(Line("   = rerun: ", "blue", printable(finding.rerun)))
    return lines


def _scenario_lines(finding: Finding, scenarios: Faults, shape: str) -> list[Line]:
    names = [str(name) for name in scenarios]
    if len(names) > _MOST_SCENARIOS:
        names[_MOST_SCENARIOS - 1 :] = [f"and {len(names) - _MOST_SCENARIOS + 1} more"]
    lines = wrapped(f"   = scenario{'s' * (len(names) > 1)}:", "blue", ", ".join(names))
    if finding.sent_by and not finding.is_gap:
        note = f"{finding.fault} is sent by {finding.sent_by}"
        lines += wrapped("   = note:", "blue", f"{note}. {shape}" if shape else note)
    return lines


def _difference_lines(difference: Difference, faults: Faults, sides: tuple[str, str]) -> list[Line]:
    place = stream_name(difference.source, difference.index)
    if difference.event:
        place += f", event {difference.event}"
    place += under(faults)
    heading = f"difference[{printable(shorten(difference.field, 200))}]:"
    said = headline(difference, sides)
    lines = [Line(heading + " ", "bold magenta", said, "bold")]
    if len(str(lines[0])) > WIDTH:
        lines = [Line(heading, "bold magenta"), Line(" " * 6, "", said, "bold")]
    return [*lines, *wrapped("  -->", "blue", place), *map(_evidence, change_lines(difference))]


def headline(difference: Difference, sides: tuple[str, str]) -> str:
    if difference.subject == SERVICE:
        sides = ("upstream", "downstream")
    old, new = map(printable, sides)
    if difference.field == "result":
        return f"only {old if difference.new is None else new} has this result"
    return f"- {old}, + {new}"


def change_lines(difference: Difference) -> list[str]:
    old, new = difference.old, difference.new
    if difference.field == "result":
        return []
    if isinstance(old, str) and isinstance(new, str):
        return line_diff(old, new)
    before, after = _as_json(old), _as_json(new)
    if max(len(before), len(after)) > WIDTH - 10:
        before, after = where_they_part(before, after, WIDTH - 12)
    return [f"- {printable(before)}", f"+ {printable(after)}"]


def under(faults: Faults) -> str:
    named = [printable(fault) for fault in faults if fault]
    if not named:
        return ""
    also = "with no fault and " if None in faults else ""
    are_faults = all(map(fault_of, named))
    return f", {also}under {'--fault' if are_faults else '--scenario'} {', '.join(named)}"


def _as_json(value: Any) -> str:
    return "(none)" if value is None else jsonio.dumps(value).decode()


def _place(finding: Finding, faults: Faults) -> str:
    if finding.location:
        return printable(finding.location) + under(faults if finding.sent_by is None else ())
    place = stream_name(finding.source, finding.index)
    if finding.line and not finding.index:
        place += f":{finding.line}"
    if finding.event:
        place += f", event {finding.event}"
    if finding.event_type and len(faults) == 1:
        place += f" ({printable(shorten(finding.event_type, 48))})"
    return place + under(faults)


def _evidence(text: str) -> Line:
    return Line("   |  ", "blue", printable(text), _DIFF_STYLES.get(text[:2], ""))


def _source_line(text: str) -> Line:
    """In a program, the evidence starts with the line at fault, after its number."""
    numbered = _NUMBERED.fullmatch(text)
    if not numbered:
        return _evidence(text)
    return Line(f"{numbered[1]:>2} |  ", "blue", shorten(numbered[2], _LONGEST_SOURCE))


def wrapped(lead: str, lead_style: str, text: str, style: str = "") -> list[Line]:
    first, *others = textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=" " * (len(lead) + 1),
        subsequent_indent=" " * 6,
        break_long_words=False,
        break_on_hyphens=False,
    ) or [""]
    lines = [Line(lead + " ", lead_style, first.lstrip(), style)]
    return lines + [Line("", "", line, style) for line in others]
