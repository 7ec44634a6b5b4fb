"""A provider's API as a server sees it: its paths, its errors, and its clients' variables."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from streamdoctor.model.jsonio import Json


class Variable(NamedTuple):
    """An environment variable from which a client takes its base URL."""

    name: str
    # Where the client goes when it is unset. None: that depends on the account.
    origin: str | None = None
    # What the client expects it to hold after the origin.
    suffix: str = ""
    # The port that the client assumes when it has no scheme. None: it needs a scheme.
    bare_port: int | None = None
    # A path's start, and a prefix that some client puts before it only at `origin`.
    official_prefixes: tuple[tuple[str, str], ...] = ()
    # Some client raises if it is set beside another setting, so it is only ever replaced.
    is_exclusive: bool = False

    def address(self, value: str) -> str:
        """A value of the variable, as the URL that the client takes it for."""
        if self.bare_port is None or "://" in value:
            return value
        authority, slash, path = value.partition("/")
        if not re.search(r":\d+$", authority):
            authority += f":{self.bare_port}"
        if authority.startswith(":"):
            authority = f"127.0.0.1{authority}"
        return f"http://{authority}{slash}{path}"


class SideCall(NamedTuple):
    """A call that asks for no answer, such as a list of models or an embedding."""

    method: str
    # A pattern for the end of its path.
    path_ending: str
    # The body of the reply, given the path and the body of the request. None: it is another call.
    reply: Callable[[str, Json], Json | None]


def message_body(status: int, message: str) -> Json:
    return {"message": message}


@dataclass(frozen=True, kw_only=True)
class Api:
    # It goes into the names of recordings.
    name: str
    # A pattern for the end of its paths, under any prefix.
    path_ending: str
    usual_path: str
    # The body of an HTTP error, given the status and the message.
    error_body: Callable[[int, str], Json] = message_body
    # The header in which each reply has an id of its own.
    request_id_header: str | None = None
    variables: tuple[Variable, ...] = ()
    # Each credential that a client demands, as the variables that can give it.
    keys: tuple[tuple[str, ...], ...] = ()
    side_calls: tuple[SideCall, ...] = ()
