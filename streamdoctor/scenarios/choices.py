"""Several choices in one reply, for a request that asks for them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from streamdoctor.dialects.asking import objects_at
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model.answer import Answer
from streamdoctor.model.jsonio import Json


def with_other_choices(
    events: list[WireEvent], answer: Answer, dialect: Dialect
) -> list[WireEvent]:
    """The choices take turns, one event each. What ends the whole stream stays last."""
    key = dialect.choices_key
    if not (key and dialect.writer and answer.other_choices and events):
        return events
    others: list[list[WireEvent]] = []
    for index, other in _others(answer, dialect):
        chunks = (value for _, value in dialect.writer.events(other) if isinstance(value, dict))
        others.append([("", _as_choice(each, key, index)) for each in chunks if each.get(key)])
    last = max((at for at, (_, value) in enumerate(events) if objects_at(value, key)), default=-1)
    turns = zip_longest(events[: last + 1], *others)
    return [*(event for turn in turns for event in turn if event), *events[last + 1 :]]


def document_of(answer: Answer, dialect: Dialect) -> Json:
    assert dialect.writer
    document, key = dialect.writer.document(answer), dialect.choices_key
    if key:
        for index, other in _others(answer, dialect):
            document[key] += _as_choice(dialect.writer.document(other), key, index)[key]
    return document


def _others(answer: Answer, dialect: Dialect) -> Iterator[tuple[int, Answer]]:
    """Each has the reply's id and counts, and stops unfinished if the reply does."""
    assert dialect.writer
    for index, other in enumerate(answer.other_choices, 1):
        finish = other.finish if answer.finish else None
        yield (
            index,
            dialect.writer.fit(replace(answer, parts=other.parts, finish=finish, failure=None)),
        )


def _as_choice(chunk: Json, key: str, index: int) -> Json:
    return chunk | {key: [choice | {"index": index} for choice in chunk[key]]}
