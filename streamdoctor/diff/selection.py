"""`--only-field` and `--ignore-field`."""

import re
from dataclasses import dataclass

from streamdoctor.diff.fields import FIELDS
from streamdoctor.errors import unknown

_INDEX = re.compile(r"\[.*\]", re.DOTALL)


@dataclass(frozen=True)
class Selection:
    """A selector covers a field and all within it. It may leave out an index, and hold a `*`."""

    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for selector in (*self.only, *self.ignore):
            root = re.split(r"[.\[]", selector)[0]
            if root not in (*FIELDS, "result") and "*" not in root:
                raise unknown("field", root, FIELDS)

    def keeps(self, field: str) -> bool:
        # A result that is added or missing differs in whichever fields were chosen.
        is_chosen = not self.only or field == "result" or _covers(self.only, field)
        return is_chosen and not _covers(self.ignore, field)


def _covers(selectors: tuple[str, ...], field: str) -> bool:
    bare = _INDEX.sub("", field)
    # An engine has a `span` and a program has `spans`; either word selects both.
    forms = (
        field,
        bare,
        re.sub(r"^spans?\b", "span" if bare.startswith("spans") else "spans", bare),
    )
    patterns = (re.escape(selector).replace(r"\*", ".*") + r"(?:$|[.\[])" for selector in selectors)
    return any(re.match(pattern, form) for pattern in patterns for form in forms)
