"""Shrinking by writing the stream afresh from its parts, so that its snapshots always agree."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.encoders import Draft, DraftPart
from streamdoctor.model import jsonio
from streamdoctor.model.updates import Deltas, StreamedPart
from streamdoctor.runner.shrink.minimize import minimize

Pieces = list[str]


def draft_of(reading: Reading) -> Draft:
    outcome = reading.outcome
    parts = tuple(DraftPart(p.kind, _pieces(p), p.name) for p in reading.right.values)
    return Draft(parts, "truncated" if outcome == "aborted" else outcome)


def smallest(draft: Draft, holds: Callable[[Draft], bool]) -> Draft:
    def with_parts(parts: list[DraftPart]) -> Draft:
        return replace(draft, parts=tuple(parts))

    # Corrupted code makes a better report than corrupted prose, so it is the last to go.
    ranked = sorted(draft.parts, key=lambda part: part.kind not in ("code", "server-call"))
    parts = ranked if holds(with_parts(ranked)) else list(draft.parts)
    parts = minimize(parts, lambda kept: holds(with_parts(kept)))
    for at, part in enumerate(parts):

        def holds_with(pieces: Pieces, at: int = at, part: DraftPart = part) -> bool:
            changed = replace(part, pieces=tuple(filter(None, pieces)))
            stays_json = _is_json_object(changed) or not _is_json_object(part)
            return stays_json and holds(with_parts([*parts[:at], changed, *parts[at + 1 :]]))

        parts[at] = replace(part, pieces=tuple(_shortest(list(part.pieces), holds_with)))
    return with_parts(parts)


def _shortest(pieces: Pieces, holds: Callable[[Pieces], bool]) -> Pieces:
    before = None
    while pieces != before:
        before = pieces
        pieces = _fewer_characters(_joined(minimize(pieces, holds), holds), holds)
    return pieces


def _joined(pieces: Pieces, holds: Callable[[Pieces], bool]) -> Pieces:
    def cut_at(cuts: list[int]) -> Pieces:
        return ["".join(pieces[a:b]) for a, b in pairwise([0, *cuts, len(pieces)])]

    return cut_at(minimize(range(1, len(pieces)), lambda cuts: holds(cut_at(cuts))))


def _fewer_characters(pieces: Pieces, holds: Callable[[Pieces], bool]) -> Pieces:
    def spelled(characters: list[tuple[int, str]]) -> Pieces:
        texts: list[list[str]] = [[] for _ in pieces]
        for at, character in characters:
            texts[at].append(character)
        return ["".join(text) for text in texts if text]

    # Two equal deltas can only shrink together.
    if holds(firsts := [piece[:1] for piece in pieces]):
        pieces = firsts
    characters = [(at, character) for at, piece in enumerate(pieces) for character in piece]
    return spelled(minimize(characters, lambda kept: holds(spelled(kept))))


def _pieces(part: StreamedPart) -> tuple[str, ...]:
    runs = [update.pieces() for update in part.history if isinstance(update, Deltas)]
    return tuple(piece for run in runs for piece in run) or tuple(filter(None, [part.value()]))


def _is_json_object(part: DraftPart) -> bool:
    return part.kind.endswith("call") and isinstance(jsonio.loads_or("".join(part.pieces)), dict)
