"""Delta debugging: taking ever smaller runs out of a sequence while a test still holds."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def minimize(items: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """No one item can be taken from the result. The end goes first, since it explains least."""
    kept = list(items)
    size = len(kept)
    while size:
        before = len(kept)
        for end in range(len(kept), 0, -size):
            candidate = kept[: max(0, end - size)] + kept[end:]
            if holds(candidate):
                kept = candidate
        # Taking one item out can free another.
        size = min(size // 2 or int(len(kept) < before), len(kept))
    return kept
