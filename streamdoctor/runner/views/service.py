"""A service's run for the page: each value that went in, beside the one that came out."""

import re

from streamdoctor.decoding.reading import Reading
from streamdoctor.diff.fields import FIELDS
from streamdoctor.model import jsonio
from streamdoctor.model.excerpt import shorten
from streamdoctor.model.jsonio import Json
from streamdoctor.runner.service_sides import sides_of

_LONGEST_VALUE = 20_000


def service_of(saved: Reading) -> Json | None:
    if not (sides := sides_of(saved)):
        return None
    changed = {re.split(r"[.\[]", change.field)[0] for change in sides.changes()}
    rows: list[Json] = [
        {
            "field": field,
            "values": [_shown(side[field]) for side in (sides.upstream, sides.downstream)],
            "differs": field in changed,
        }
        for field in FIELDS
        if field in sides.upstream
    ]
    return {
        "dialects": [sides.upstream["dialect"], sides.downstream["dialect"]],
        "rows": [row for row in rows if any(row["values"])],
        "status": sides.relayed.status,
        "body": shorten(sides.relayed.body, _LONGEST_VALUE),
    }


def _shown(value: object) -> str:
    if not (any(value.values()) if isinstance(value, dict) else value):
        return ""
    text = value if isinstance(value, str) else jsonio.dumps(value).decode()
    return shorten(text, _LONGEST_VALUE)
