"""Shrinking by writing the stream afresh from its parts, so that its snapshots always agree."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate, pairwise

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Failure, Part, Tokens
from streamdoctor.model.updates import StreamedPart
from streamdoctor.runner.shrink.minimize import minimize


def anonymous_answer(reading: Reading) -> Answer:
    """The deltas as they came, without the ids, signatures, model, counts or error message."""
    answer = reading.answer
    return Answer(
        parts=tuple(
            _anonymous_part(part, reading.expected.shown(part)) for part in reading.expected.values
        ),
        finish=answer.finish,
        usage=Tokens(1, 1) if answer.usage else None,
        failure=Failure(None, "The server had an error.") if answer.failure else None,
    )


def fewest_events(dialect: Dialect, answer: Answer) -> list[WireEvent]:
    """The nearest answer that the dialect can hold, without the events that only show progress."""
    assert dialect.writer
    events = dialect.writer.events(dialect.writer.fit(answer))
    events = [(name, value) for name, value in events if name not in dialect.progress_events]
    return dialect.numbered(events)


def smallest(answer: Answer, holds: Callable[[Answer], bool]) -> Answer:
    def with_parts(parts: list[Part]) -> Answer:
        return replace(answer, parts=tuple(parts))

    # Corrupted code makes a better report than corrupted prose, so it is the last to go.
    ranked = sorted(answer.parts, key=lambda part: part.kind not in ("code", "server-call"))
    parts = ranked if holds(with_parts(ranked)) else list(answer.parts)
    parts = minimize(parts, lambda kept: holds(with_parts(kept)))
    for at, part in enumerate(parts):

        def holds_with(pieces: list[str], at: int = at, part: Part = part) -> bool:
            changed = part.with_deltas(pieces)
            stays_json = _is_json_object(changed) or not _is_json_object(part)
            return stays_json and holds(with_parts([*parts[:at], changed, *parts[at + 1 :]]))

        parts[at] = part.with_deltas(_shortest(part.deltas, holds_with))
    uncounted = replace(with_parts(parts), usage=None)
    return uncounted if holds(uncounted) else with_parts(parts)


def _shortest(pieces: list[str], holds: Callable[[list[str]], bool]) -> list[str]:
    before = None
    while pieces != before:
        before = pieces
        pieces = _fewer_characters(_joined(minimize(pieces, holds), holds), holds)
    return pieces


def _joined(pieces: list[str], holds: Callable[[list[str]], bool]) -> list[str]:
    def cut_at(cuts: list[int]) -> list[str]:
        return ["".join(pieces[a:b]) for a, b in pairwise([0, *cuts, len(pieces)])]

    return cut_at(minimize(range(1, len(pieces)), lambda cuts: holds(cut_at(cuts))))


def _fewer_characters(pieces: list[str], holds: Callable[[list[str]], bool]) -> list[str]:
    def spelled(characters: list[tuple[int, str]]) -> list[str]:
        texts: list[list[str]] = [[] for _ in pieces]
        for at, character in characters:
            texts[at].append(character)
        return ["".join(text) for text in texts if text]

    # Two equal deltas can only shrink together.
    if holds(firsts := [piece[:1] for piece in pieces]):
        pieces = firsts
    characters = [(at, character) for at, piece in enumerate(pieces) for character in piece]
    return spelled(minimize(characters, lambda kept: holds(spelled(kept))))


def _anonymous_part(part: StreamedPart, value: str) -> Part:
    if part.code_field:
        return Part("code", value, cuts=_cuts_in_code(part.deltas(), part.code_field))
    return Part(part.kind, "", name=part.name).with_deltas(part.deltas() or [value])


def _cuts_in_code(deltas: list[str], code_field: str) -> tuple[int, ...]:
    """Where the deltas of a call's arguments end, within the program that one argument holds."""
    cuts = set()
    for so_far in accumulate(deltas):
        arguments = jsonio.loads_or(so_far + '"}')
        if isinstance(arguments, dict) and isinstance(arguments.get(code_field), str):
            cuts.add(len(arguments[code_field]))
    return tuple(sorted(cuts))


def _is_json_object(part: Part) -> bool:
    return part.kind.endswith("call") and isinstance(jsonio.loads_or(part.value), dict)
