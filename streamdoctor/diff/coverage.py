"""Whether a comparison looked at anything, so that one of nothing cannot pass."""

from collections.abc import Iterator
from typing import Any

from streamdoctor.diff.fields import FIELDS
from streamdoctor.diff.selection import Selection
from streamdoctor.model.jsonio import Json


class Coverage:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        # Each field that some result has, and whether any has a value in it.
        self.fields: dict[str, bool] = {}

    def add(self, fields: dict[str, bool]) -> None:
        for name, has_value in fields.items():
            self.fields[name] = has_value or self.fields.get(name, False)

    def why_nothing(self) -> str | None:
        """The reason to refuse the comparison."""
        selection = self._selection
        if not self.fields:
            return None
        for selector in selection.only:
            if selector != "result" and not self._chosen_by(selector):
                roots = [name for name in FIELDS if name in self.fields]
                return f"no result has the field `{selector}`; they have {', '.join(roots)}"
        if not any(map(selection.keeps, self.fields)) and "result" not in selection.only:
            return "--ignore-field leaves no field to compare"
        return None

    def empty_selectors(self) -> Iterator[str]:
        for selector in self._selection.only:
            if (chosen := self._chosen_by(selector)) and not any(chosen):
                yield selector

    def _chosen_by(self, selector: str) -> list[bool]:
        alone = Selection((selector,))
        return [
            has_value
            for name, has_value in self.fields.items()
            # An empty list has none of its members, though it might have had.
            if alone.names(name) or (not has_value and alone.keeps(name))
        ]


def fields_in(result: Json) -> dict[str, bool]:
    """Each field by the name that a difference in it would have, and whether it has a value."""
    found = {}
    for root in FIELDS:
        if (value := result.get(root)) is not None:
            found[root] = _has_value(value)
            found |= {name: _has_value(member) for name, member in _members(root, value)}
    return found


def _has_value(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_value, value.values()))
    return value not in (None, "", [])


def _members(field: str, value: Any, parents: str = "") -> Iterator[tuple[str, Any]]:
    if field == "spans":
        for span in value:
            name = f"{parents}{span.get('name')}"
            yield from _members(f"spans[{name}]", span)
            yield from _members("spans", span.get("children") or [], f"{name} > ")
    elif isinstance(value, list | dict):
        pairs = enumerate(value) if isinstance(value, list) else value.items()
        for key, member in pairs:
            name = f"{field}[{key}]" if isinstance(value, list) else f"{field}.{key}"
            if key != "children":
                yield name, member
                yield from _members(name, member)
