"""Steps that a writer's `fit` takes toward the nearest answer that its dialect can hold."""

from collections.abc import Container, Iterable
from dataclasses import replace
from itertools import count

from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Failure, Kind, Part, Tokens
from streamdoctor.model.jsonio import Json

# For an answer that names no model, in a dialect that always does.
MODEL = "model"
CALLS: tuple[Kind, ...] = ("call", "server-call")


def held_parts(answer: Answer, kinds: Container[Kind], signed: Container[Kind]) -> list[Part]:
    """The parts of these kinds that say something. Only the `signed` kinds keep a signature."""
    held = []
    for part in answer.parts:
        signature = part.signature if part.kind in signed else None
        part = replace(part, id=part.id or None, signature=signature or None)
        if part.kind not in CALLS:
            part = replace(part, id=None, name="")
        if part.kind in kinds and (part.value or part.name or part.signature):
            held.append(part)
    return held


def is_redacted(part: Part) -> bool:
    return part.kind == "reasoning" and part.form == "redacted" and not part.value


def one_part_each(answer: Answer, kinds: Iterable[Kind]) -> list[Part]:
    """For protocols with no parts, in which all the text of a kind is one unsigned value."""
    parts = []
    for kind in kinds:
        deltas = [delta for part in answer.of_kind(kind) for delta in part.deltas]
        if deltas:
            parts.append(Part(kind, "").with_deltas(deltas))
    return parts


def with_call_ids(parts: Iterable[Part], prefixes: dict[Kind, str]) -> list[Part]:
    """Give an unused id to each part of these kinds that has none."""
    parts = list(parts)
    taken = {part.id for part in parts}
    for at, part in enumerate(parts):
        if part.kind in prefixes and not part.id:
            candidates = (f"{prefixes[part.kind]}{number}" for number in count(at))
            parts[at] = replace(part, id=next(id for id in candidates if id not in taken))
            taken.add(parts[at].id)
    return parts


def with_failure_code(answer: Answer, code: str | None) -> Answer:
    """A failure has a message and this code, and leaves no room for a finish."""
    if answer.failure is None:
        return answer
    message = answer.failure.message or "The server had an error."
    return replace(answer, finish=None, failure=Failure(code, message))


def with_known_failure(answer: Answer, codes: Container[str], usual: str) -> Answer:
    """The same, for a provider with a fixed list of codes. Any other becomes the usual one."""
    code = answer.failure.code if answer.failure else None
    return with_failure_code(answer, code if code and code in codes else usual)


def usage_of(answer: Answer) -> Tokens:
    """For a provider that always counts. With no count given, each delta is one token."""
    return answer.usage or Tokens(1, sum(len(part.deltas) for part in answer.parts))


def parsed_arguments(call: Part) -> Json | None:
    """None if they are not a JSON object, as when a limit broke them off."""
    value = jsonio.parsed(call.value or "{}")
    return value if isinstance(value, dict) else None


def code_as_arguments(code: Part, key: str) -> list[str]:
    """The deltas of a call whose one argument is this program."""
    escaped = [jsonio.dumps(delta).decode()[1:-1] for delta in code.deltas]
    return [f'{{"{key}": "', *escaped, '"}']
