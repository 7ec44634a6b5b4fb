"""The objects that a target yields, as a text in which their values can be found."""

import enum
import itertools
from collections.abc import Iterator
from typing import Any

_MOST_VALUES = 200_000
_DEEPEST = 8
# They tell which of several streams of pieces an object belongs to.
_TAGS = ("type", "kind", "event", "index", "part_kind", "part_delta_kind")

Field = tuple[str, ...]


def as_lines(items: list[Any]) -> str:
    """Return a line for each field. Its strings are joined, as a consumer of deltas would."""
    fields: dict[Field, list[Any]] = {}
    leaves = (leaf for item in items for leaf in _leaves(item, (type(item).__name__, "item")))
    for field, value in itertools.islice(leaves, _MOST_VALUES):
        fields.setdefault(field, []).append(value)
    return "\n".join(f"{field[-1]}: {_joined(values)}" for field, values in fields.items())


def _leaves(value: Any, field: Field, depth: int = 0) -> Iterator[tuple[Field, Any]]:
    """No property is read, since that would run the program's code."""
    if isinstance(value, enum.Enum):
        value = value.name
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if value is None or isinstance(value, str | int | float):
        yield field, value
    elif depth < _DEEPEST and isinstance(value, list | tuple):
        for place, each in enumerate(value):
            yield from _leaves(each, (*field[:-1], str(place), field[-1]), depth + 1)
    elif depth < _DEEPEST:
        members = _members_of(value)
        tags = (f"{members[tag]}" for tag in _TAGS if isinstance(members.get(tag), str | int))
        inside = (*field, type(value).__name__, *tags)
        for name, each in members.items():
            if not str(name).startswith("_"):
                yield from _leaves(each, (*inside, str(name)), depth + 1)


def _members_of(value: Any) -> dict[Any, Any]:
    if isinstance(value, dict):
        return value
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    members = {name: getattr(value, name, None) for name in slots if not name.startswith("_")}
    # A pydantic model keeps apart the fields that its class does not declare.
    extra = (
        getattr(value, "__pydantic_extra__", None) if hasattr(type(value), "model_fields") else None
    )
    return members | getattr(value, "__dict__", {}) | (extra or {})


def _joined(values: list[Any]) -> str:
    texts = [value for value in values if isinstance(value, str) and value]
    if not texts:
        given = [value for value in values if value is not None] or [None]
        return ", ".join(map(str, dict.fromkeys(given)))
    # Each may be the whole so far, or the last may repeat all the others.
    is_growing = all(later.startswith(earlier) for earlier, later in itertools.pairwise(texts))
    return texts[-1] if is_growing or texts[-1] == "".join(texts[:-1]) else "".join(texts)
