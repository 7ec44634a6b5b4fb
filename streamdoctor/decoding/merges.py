"""The two ways to fold a part's deltas and snapshots into its value."""

from itertools import filterfalse
from typing import ClassVar, Literal

from streamdoctor.model.observation import WrongGuess
from streamdoctor.model.updates import Deltas, Snapshot


class MarkerMerge:
    """Appends every delta, and replaces only on what the dialect marked as a snapshot."""

    name: ClassVar[Literal["marker", "prefix"]] = "marker"

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self.departure: WrongGuess | None = None

    def append(self, deltas: Deltas) -> None:
        self._pieces.append(deltas.text)

    def replace(self, snapshot: Snapshot) -> None:
        self._pieces = [snapshot.text]

    def value(self) -> str:
        return "".join(self._pieces)


class PrefixMerge(MarkerMerge):
    """Guesses by prefix whether a piece is a delta, a snapshot or a repeat.

    It gives what the old heuristic gave, in linear time: a piece shorter than the text so far is
    compared with the start of that text alone.
    """

    name = "prefix"

    def __init__(self) -> None:
        super().__init__()
        self.size = 0

    def append(self, deltas: Deltas) -> None:
        pieces, longest = deltas.pieces(), max(deltas.sizes)
        for at, piece in enumerate(pieces):
            if self.size > longest:
                self._append_shorter(pieces[at:], deltas, at, self._start(longest))
                return
            self._take(piece, deltas.events[at], is_snapshot=False)

    def replace(self, snapshot: Snapshot) -> None:
        if snapshot.own:
            self._take(snapshot.text, snapshot.event, is_snapshot=True)
        else:
            self._pieces, self.size = [snapshot.text], len(snapshot.text)

    def value(self) -> str:
        self._pieces = [super().value()]
        return self._pieces[0]

    def _take(self, piece: str, event: int, *, is_snapshot: bool) -> None:
        start = self._start(len(piece))
        action: Literal["dropped", "replaced", "appended"] = "appended"
        if self.size <= len(piece) and piece.startswith(start):
            action = "replaced"
        elif start.startswith(piece):
            action = "dropped"
        if self.size and action != ("replaced" if is_snapshot else "appended"):
            self._depart(event, piece, action, is_snapshot=is_snapshot)
        if action == "replaced":
            self._pieces, self.size = [piece], len(piece)
        elif action == "appended":
            self._add(piece)

    def _append_shorter(self, pieces: list[str], deltas: Deltas, first: int, start: str) -> None:
        """The fast case: no piece is long enough to replace the text."""
        dropped = next(filter(start.startswith, pieces), None)
        if dropped and self.departure is None:
            at = pieces.index(dropped)
            self._add("".join(pieces[:at]))
            self._depart(deltas.events[first + at], dropped, "dropped", is_snapshot=False)
            pieces = pieces[at:]
        self._add("".join(filterfalse(start.startswith, pieces) if dropped else pieces))

    def _start(self, size: int) -> str:
        """The text so far, or at least its first `size` characters."""
        has_enough = self._pieces and len(self._pieces[0]) >= size
        return self._pieces[0] if has_enough else self.value()

    def _add(self, text: str) -> None:
        self._pieces.append(text)
        self.size += len(text)

    def _depart(
        self,
        event: int,
        piece: str,
        action: Literal["dropped", "replaced", "appended"],
        *,
        is_snapshot: bool,
    ) -> None:
        self.departure = self.departure or WrongGuess(
            event=event,
            so_far=self.value()[:200],
            piece=piece[:200],
            action=action,
            is_snapshot=is_snapshot,
        )
