"""Which headers pass from one connection to the next."""

import os
import re
from collections.abc import Iterable, Mapping

from streamdoctor.model.errors import StreamdoctorError

# Lets the probe in a program say which call a response belongs to.
CALL_HEADER = "x-streamdoctor-call"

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
_SPACE = " \t\r\n"
_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9a-zA-Z]+")
_FORBIDDEN_IN_VALUE = re.compile(r"[\x00\n\r\f\v]")


def _is_valid(name: str, value: str) -> bool:
    return bool(_NAME.fullmatch(name)) and not _FORBIDDEN_IN_VALUE.search(value)


def end_to_end(headers: Iterable[tuple[str, str]], *without: str) -> list[tuple[str, str]]:
    """Leave out what describes one connection, and what HTTP cannot carry."""
    headers = [(name.lower(), value.strip(_SPACE)) for name, value in headers]
    named = ",".join(value for name, value in headers if name == "connection")
    dropped = _HOP_BY_HOP.union(without, map(str.strip, named.lower().split(",")))
    return [header for header in headers if header[0] not in dropped and _is_valid(*header)]


def for_replay(recorded: Mapping[str, str]) -> list[tuple[str, str]]:
    """A recorded body is inflated, and is framed and numbered afresh when it is served."""
    # Which pages may read it is for cors.py to say, and not for the recording.
    of_cors = (name.lower() for name in recorded if name.lower().startswith("access-control-"))
    return end_to_end(recorded.items(), "content-length", "content-encoding", CALL_HEADER, *of_cors)


def parse_header(line: str) -> tuple[str, str]:
    """From the command line. The error does not repeat the line, which may hold a credential."""
    name, colon, value = os.fsencode(line).decode("latin-1").partition(":")
    name, value = name.strip().lower(), value.strip(_SPACE)
    if not colon or not _is_valid(name, value):
        raise StreamdoctorError("a header must be one line of the form 'Name: value'")
    return name, value
