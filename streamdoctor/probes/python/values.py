"""Finding the answer's values in a frame's variables, without running any of the program's code."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from types import MemberDescriptorType
from typing import Any, NamedTuple

from .statements import Path

_MOST_MEMBERS = 40
# As in `event.delta.text`.
_DEEPEST_IN_EVENT = 2
# A shorter piece could be in any text.
_SHORTEST_IN_TEXT = 6
# A text with more pieces than this holds many events, and says nothing about one of them.
_MOST_IN_ONE_EVENT = 5


class Change(NamedTuple):
    """See `ValueChanged` in model/following.py."""

    how: str
    value: str
    kept: int


def value_at(path: Path, variables: Mapping[str, Any]) -> object:
    """None if it is not there."""
    value = variables.get(str(path[0]))
    for step in path[1:]:
        key = value_at(step, variables) if isinstance(step, tuple) else step
        value = _member(value, key) if key is None or type(key) in (str, int) else None
    return value


def _as_scalar(value: object) -> str | int | None:
    if type(value) is bytes or type(value) is bytearray:
        return value.decode(errors="replace")
    return value if type(value) is str or type(value) is int else None


def _member(owner: Any, key: Any) -> object:
    members = _members(owner)
    with contextlib.suppress(LookupError, TypeError, AttributeError):
        slot = vars(type(owner)).get(key)
        return slot.__get__(owner) if type(slot) is MemberDescriptorType else members[key]
    return None


def _members(owner: Any) -> Any:
    kind = type(owner)
    if issubclass(kind, dict):
        return owner if kind is dict else dict(dict.items(owner))
    if kind is list or kind is tuple:
        return owner
    members: dict[str, object] = {}
    for name in ("__dict__", "__pydantic_extra__"):
        with contextlib.suppress(AttributeError, TypeError):
            members.update(object.__getattribute__(owner, name))
    return members


def _scalars_in(
    value: object, deepest: int, *, is_public: bool, depth: int = 0
) -> Iterator[tuple[str | int, int]]:
    if (scalar := _as_scalar(value)) is not None:
        yield scalar, depth
    elif value is not None and depth < deepest and not callable(value):
        members = _members(value)
        named = members.items() if type(members) is dict else enumerate(members)
        for name, member in list(named)[:_MOST_MEMBERS]:
            if member is not None and not (
                is_public and type(name) is str and name.startswith("_")
            ):
                yield from _scalars_in(member, deepest, is_public=is_public, depth=depth + 1)


class Sent:
    """The values of the answers, each as the pieces in which it was sent. A count is one piece."""

    def __init__(self, values: Sequence[Sequence[str]]) -> None:
        self._wholes = ["".join(pieces) for pieces in values]
        self._pieces = {piece for pieces in values for piece in pieces}
        # Each value, by its first two pieces.
        self._by_opening = {(each[0], each[1]): "".join(each) for each in values if each[1:]}
        long = sorted((each for each in self._pieces if len(each) >= _SHORTEST_IN_TEXT), key=len)
        self._in_text = re.compile("|".join(map(re.escape, reversed(long))) or "$^")

    def piece(self, value: object) -> str | None:
        scalar = _as_scalar(value)
        return str(scalar) if scalar is not None and str(scalar) in self._pieces else None

    def pieces_in(self, value: object, deepest: int) -> Iterator[tuple[str, int]]:
        """Yield each piece that a parsed event holds, and how deep it lies."""
        for scalar, depth in _scalars_in(value, deepest, is_public=True):
            if piece := self.piece(scalar):
                yield piece, depth

    def pieces_with(self, value: object) -> Iterator[tuple[str, bool]]:
        """Yield each piece that an event holds in any form, and whether it has been parsed."""
        for scalar, _ in _scalars_in(value, _DEEPEST_IN_EVENT, is_public=False):
            if piece := self.piece(scalar):
                yield piece, True
            elif isinstance(scalar, str) and '":' in scalar and not self._is_part(scalar):
                pieces = self._in_text.findall(scalar)
                yield from ((each, False) for each in pieces if len(pieces) <= _MOST_IN_ONE_EVENT)

    def change(self, old: object, new: object) -> Change | None:
        """Say how an assignment spoils a value, if it may."""
        old, new = _as_scalar(old), _as_scalar(new)
        if isinstance(old, int) and isinstance(new, int):
            count = self.piece(new - old)
            return Change("adds", count, 0) if count and old else None
        if not isinstance(new, str):
            return None
        old = old if isinstance(old, str) else ""
        if whole := self._by_opening.get((old, new)):
            return Change("replaces", whole, len(old))
        alike = [each for each in self._wholes if each[:1] == new[:1]]
        if not alike or self._is_part(new):
            return None
        kept, whole = max((len(os.path.commonprefix([each, new])), each) for each in alike)  # noqa: RUF071
        is_join = old and self._is_part(old) and self.piece(new.removeprefix(old))
        return Change("joins" if is_join else "departs", whole, kept)

    def _is_part(self, text: str) -> bool:
        return any(text in whole for whole in self._wholes)
