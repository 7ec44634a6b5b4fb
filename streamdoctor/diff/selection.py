"""`--only-field` and `--ignore-field`."""

import re
from dataclasses import dataclass

from streamdoctor.diff.fields import FIELDS
from streamdoctor.model.errors import unknown

_INDEX = re.compile(r"\[.*\]", re.DOTALL)
# The fields whose members are fixed, and so can be mistyped.
_MEMBERS = {
    "usage": ("input_tokens", "output_tokens"),
    "lifecycle": ("cleanup_ran", "iterator_closed", "response_closed"),
    "tool_calls": ("id", "name", "arguments"),
    "builtin_calls": ("id", "name", "arguments"),
    "span": ("name", "status", "error", "attributes"),
}


@dataclass(frozen=True)
class Selection:
    """A selector covers a field and all within it. It may leave out an index, and hold a `*`."""

    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    # Changed call ids and signatures count.
    ids: bool = False

    def __post_init__(self) -> None:
        for selector in (*self.only, *self.ignore):
            root, *members = _bare(selector).split(".")
            if root not in (*FIELDS, "result") and "*" not in root:
                raise unknown("field", root, FIELDS)
            if (
                members
                and "*" not in root + members[0]
                and members[0] not in _MEMBERS.get(root, ())
            ):
                known = [f"{root}.{member}" for member in _MEMBERS.get(root, ())]
                raise unknown("field", f"{root}.{members[0]}", known or [root])

    def names(self, field: str) -> bool:
        return _covers(self.only, field)

    def keeps(self, field: str) -> bool:
        # A result, span or call that is added or missing differs in all that is within it.
        holds_one = field == "result" or any(_is_within(chosen, field) for chosen in self.only)
        is_chosen = not self.only or holds_one or _covers(self.only, field)
        return is_chosen and not _covers(self.ignore, field)


def _covers(selectors: tuple[str, ...], field: str) -> bool:
    for selector in selectors:
        chosen, given = (selector, field) if "[" in selector else (_bare(selector), _bare(field))
        if re.match(re.escape(chosen).replace(r"\*", ".*") + r"(?:$|[.\[])", given):
            return True
    return False


def _is_within(selector: str, field: str) -> bool:
    if "[" in selector:
        return selector.startswith((f"{field}.", f"{field.removesuffix(']')} > "))
    return _bare(selector).startswith(f"{_bare(field)}.")


def _bare(field: str) -> str:
    """With no index. An engine has a `span` and a program has `spans`; either word means both."""
    return re.sub(r"^spans\b", "span", _INDEX.sub("", field))
