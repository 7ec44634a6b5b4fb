"""Which headers pass from one connection to the next."""

import re
from collections.abc import Iterable

_HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9a-zA-Z]+")
_FORBIDDEN_IN_VALUE = re.compile(r"[\x00\n\r\f\v]")


def is_valid(name: str, value: str) -> bool:
    return bool(_NAME.fullmatch(name)) and not _FORBIDDEN_IN_VALUE.search(value)


def end_to_end(headers: Iterable[tuple[str, str]], *without: str) -> list[tuple[str, str]]:
    """Leave out what describes one connection, and what HTTP cannot carry."""
    headers = [(name.lower(), value.strip()) for name, value in headers]
    named = ",".join(value for name, value in headers if name == "connection")
    dropped = _HOP_BY_HOP.union(without, map(str.strip, named.lower().split(",")))
    return [header for header in headers if header[0] not in dropped and is_valid(*header)]
