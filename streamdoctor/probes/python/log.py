"""Where facts go. Finalizers write too, at any moment, so nothing here takes a lock."""

import itertools
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from time import time  # Taken before backoff.py can move it.
from typing import Any

from . import masking

Fact = dict[str, Any]

_SCALARS = (str, int, float, type(None))


@dataclass(frozen=True)
class Options:
    sink: Callable[[Fact], None]
    allow_network: bool = False
    # Keep prompts and answers that spans carry, and mask nothing. Off for real traffic.
    content: bool = True
    # The addresses that may be reached even so. See REACH_VARIABLE.
    reach: frozenset[str] = frozenset()


# None while nothing is being watched, as between two tests.
options: Options | None = None

_numbers = itertools.count(1)


def new_id() -> str:
    return f"{os.getpid()}.{next(_numbers)}"


def write(what: str, **fields: object) -> None:
    if options:
        fact = _plain({name: value for name, value in fields.items() if value is not None})
        # The facts of a replay are judged first, and masked when they are saved or shown.
        if not options.content:
            fact = masking.masked(fact)
        options.sink({"what": what, "pid": os.getpid(), "t": time(), **fact})


def _plain(value: object) -> Any:
    if isinstance(value, dict):
        return {
            str(key): item if isinstance(item, _SCALARS) else _plain(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, _SCALARS) else f"<{type(value).__name__}>"


def file_sink(path: str) -> Callable[[Fact], None]:
    def append(fact: Fact) -> None:
        # Opened each time, since a program may fork or close descriptors that it does not know.
        try:
            with open(path, "ab", buffering=0) as file:
                file.write(json.dumps(fact).encode() + b"\n")
        except OSError:
            pass  # The run is over and its folder is gone, or the disk is full: `bye` is missing.

    return append
