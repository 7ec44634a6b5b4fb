"""The catalogue's own text, as `check --list` and `explain` print it and as the manual holds it."""

from collections.abc import Iterator

from streamdoctor.model import jsonio
from streamdoctor.report.reference import filled
from streamdoctor.scenarios.shapes.catalogue import DESCRIBED
from streamdoctor.scenarios.shapes.shape import Shape

_EVERY_API = "every API"


def listing() -> str:
    blocks = []
    for title, shapes in _groups().items():
        lines = [title[0].upper() + title[1:] if title == _EVERY_API else title]
        for shape in shapes:
            lead = f"  {shape.name} ".ljust(30)
            lines.append(filled(shape.doc, lead, " " * 30))
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"


def as_jsonl() -> str:
    def line(shape: Shape) -> str:
        evidence = shape.evidence
        record = {"type": "scenario", "name": shape.name, "dialects": shape.dialects or None}
        record |= {"description": shape.doc, "sent_by": evidence.who, "url": evidence.url}
        record |= {"official_in": evidence.official_in, "only_with": evidence.only_with}
        return jsonio.dumps(record).decode() + "\n"

    return "".join(map(line, DESCRIBED))


def manual(name: str) -> str:
    paragraphs = []
    for shape in (shape for shape in DESCRIBED if shape.name == name):
        sent_by = filled(f"Sent by {shape.evidence.who}. To fail on it is {_weight(shape)}.")
        paragraphs += [f"{name} (a scenario of {_title(shape)})", filled(shape.doc)]
        paragraphs.append(f"{sent_by}\n{shape.evidence.url}")
    return "\n\n".join(paragraphs) + "\n"


def page() -> str:
    blocks = [
        "# Scenarios",
        "<!-- Written by `make docs` from the text beside each shape. -->",
        "A scenario is one way in which a real server sends an answer, or fails to. "
        "[`streamdoctor check`](check.md) runs a program once in each scenario that applies to its "
        "requests. To run just one, name it: `streamdoctor check --scenario cut -- python app.py`.",
        "If a program fails in a scenario, that is an error when the API's own provider sends it "
        "to that request, and else a warning. Two names joined by `+` are both at once.",
        "In the tables, a call is a tool call. A delta is one new piece of a text, and a fragment "
        "is one piece of a call. A chunk is one event of a chat or Gemini stream, and a read is "
        "what the client gets from its socket at one time.",
    ]
    for title, shapes in _groups().items():
        blocks += [f"## For {title}", "\n".join(_table(shapes))]
    return "\n\n".join(blocks) + "\n"


def _table(shapes: list[Shape]) -> Iterator[str]:
    yield "| Scenario | What is sent | Sent by | A failure is |\n|---|---|---|---|"
    for shape in shapes:
        doc, evidence = shape.doc.replace("|", "\\|"), shape.evidence
        yield f"| `{shape.name}` | {doc} | [{evidence.who}]({evidence.url}) | {_weight(shape)} |"


def _groups() -> dict[str, list[Shape]]:
    groups: dict[str, list[Shape]] = {}
    for shape in DESCRIBED:
        for title in shape.dialects or [_EVERY_API]:
            groups.setdefault(title, []).append(shape)
    return groups


def _title(shape: Shape) -> str:
    return ", ".join(shape.dialects) or _EVERY_API


def _weight(shape: Shape) -> str:
    official, feature = shape.evidence.official_in, shape.evidence.only_with
    condition = f" with {feature.replace('-', ' ')}" if feature else ""
    if official == "all" or (shape.dialects and set(official) >= set(shape.dialects)):
        return f"an error{condition}, and else a warning" if condition else "an error"
    among = [name for name in official if name in shape.dialects or not shape.dialects]
    return (
        f"an error in {', '.join(among)}{condition}, and else a warning" if among else "a warning"
    )
