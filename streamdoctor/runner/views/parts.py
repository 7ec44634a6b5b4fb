"""Each part of a stream as its pieces, with what either merge did with each.

The page shows a value at any event by following these actions, so it holds no merge of its own.
"""

from collections.abc import Iterator
from itertools import pairwise

from streamdoctor.decoding.merges import PrefixMerge
from streamdoctor.decoding.reading import Reading
from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.jsonio import Json, repaired
from streamdoctor.model.updates import Deltas, PartDropped, PartOpened, Snapshot, StreamedPart
from streamdoctor.runner.views.unescaping import unescaped

APPENDED, REPLACED, DROPPED = "a", "r", "d"
_NO_PARTING = {"parting": None, "is_corrupted": False, "is_of_run": True}
_CALLS = ("call", "server-call", "builtin-call")


class _WatchedMerge(PrefixMerge):
    def take(self, piece: Deltas | Snapshot) -> str:
        """Sizes tell most actions apart, which saves joining the value at every event."""
        before = self.size
        if isinstance(piece, Deltas):
            self.append(piece)
        else:
            self.replace(piece)
        if before and self.size == before + len(piece.text):
            return APPENDED
        if self.size == len(piece.text) and self.value() == piece.text:
            return APPENDED if isinstance(piece, Deltas) and not before else REPLACED
        return DROPPED


def parts_of(reading: Reading, *, with_prefix_merge: bool = True) -> Iterator[Json]:
    """In a program's run, what the prefix merge loses would pass for the program's loss."""
    fields = {part: field for field, part in reading.expected.fields()}
    for number, part in enumerate(reading.expected.parts("builtin-call")):
        fields[part] = f"builtin_calls[{number}].arguments"
    withdrawn = {u.part: u.event for u in reading.updates if isinstance(u, PartDropped)}
    for update in reading.updates:
        if isinstance(update, PartOpened) and (update.part.history or update.part.name):
            part = update.part
            yield {
                "field": fields.get(part, part.kind),
                "name": printable(shorten(part.name)),
                "is_call": part.kind in _CALLS,
                "opened": update.event,
                "withdrawn": withdrawn.get(part),
                **_steps(part),
                **({} if with_prefix_merge else _NO_PARTING),
            }


def _steps(part: StreamedPart) -> Json:
    pieces, merge = list(_one_by_one(part)), _WatchedMerge()
    prefix = "".join(map(merge.take, pieces))
    marker = "".join(APPENDED if isinstance(p, Deltas) else REPLACED for p in pieces)
    texts = [piece.text for piece in pieces]
    return {
        "events": [piece.event for piece in pieces],
        "pieces": texts,
        "code": _code(part, texts, marker, prefix),
        "marker": marker,
        "prefix": prefix,
        "parting": merge.departure and merge.departure.event,
        "is_corrupted": repaired(merge.value()) != repaired(part.value()),
    }


def _code(part: StreamedPart, texts: list[str], marker: str, prefix: str) -> list[str] | None:
    """The pieces of a call with its code unescaped, if it has any."""
    if part.kind not in _CALLS or part.syntax == "free":
        return None
    starts = [at for at, action in enumerate(marker) if action == REPLACED or at == 0]
    code: list[str] = []
    for start, end in pairwise([*starts, len(texts)]):
        code += unescaped(part, texts[start:end])
    # Where the prefix merge damages the JSON round the code, only the JSON can show that.
    changed = [at for at, text in enumerate(texts) if code[at] != text]
    if not changed or any(marker[at] != prefix[at] for at in changed):
        return None
    return code


def _one_by_one(part: StreamedPart) -> Iterator[Deltas | Snapshot]:
    for update in part.history:
        if isinstance(update, Snapshot):
            yield update
        else:
            for event, text in zip(update.events, update.pieces(), strict=True):
                yield Deltas(event, part, text, (len(text),), (event,))
