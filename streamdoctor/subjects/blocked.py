"""Naming the addresses and files of a run as its user would write them."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from streamdoctor.model.jsonio import Json

_ABSOLUTE_PATH = re.compile(r"/[\w.@+-][\w./@+-]{0,106}")


def hosts(stated: Iterable[Json]) -> list[str]:
    """Return each host to which the probe refused a connection, as `--reach` takes it."""
    refused = (fact for fact in stated if fact.get("what") == "refused")
    return [address_name((fact["host"], fact.get("port", "PORT"))) for fact in refused]


def unix_sockets(stated: Iterable[Json], printed: str) -> list[str]:
    """Return the real Unix sockets that the program tried, or named in its last words."""
    tried = [fact["path"] for fact in stated if fact.get("what") == "unix-socket"]
    found = []
    for path in map(Path, dict.fromkeys([*tried, *_ABSOLUTE_PATH.findall(printed)])):
        with contextlib.suppress(OSError):
            if path.is_socket():
                found.append(str(path.resolve()))
    return found


def address_name(address: tuple[str, object]) -> str:
    host, port = address
    if host in ("127.0.0.1", "::1"):
        return f"localhost:{port}"
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def path_name(path: str) -> str:
    """Return it from the working folder or from `~`, if it is under one of them."""
    for folder, start in ((Path.cwd(), "."), (os.path.realpath(Path("~").expanduser()), "~")):
        if Path(path).is_relative_to(folder):
            return str(Path(start, Path(path).relative_to(folder)))
    return path
