"""Steps that a writer's `fit` takes toward the nearest answer that its dialect can hold."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from streamdoctor.model.answer import Answer, Failure, Kind, Part

# For an answer that names no model, in a dialect that always does.
MODEL = "model"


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
