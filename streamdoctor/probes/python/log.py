"""Where facts go. Finalizers write too, at any moment, so nothing here takes a lock."""

import itertools
import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import masking

Fact = dict[str, Any]


@dataclass(frozen=True)
class Options:
    sink: Callable[[Fact], None]
    allow_network: bool = False
    # Keep prompts and answers that spans carry. Off while real traffic is recorded.
    content: bool = True


# None while nothing is being watched, as between two tests.
options: Options | None = None

_numbers = itertools.count(1)


def new_id() -> str:
    return f"{os.getpid()}.{next(_numbers)}"


def write(what: str, **fields: object) -> None:
    if options:
        fact = {name: masking.masked(value) for name, value in fields.items() if value is not None}
        options.sink({"what": what, "pid": os.getpid(), "t": time.time(), **fact})


def file_sink(path: str) -> Callable[[Fact], None]:
    def append(fact: Fact) -> None:
        # Opened each time, since a program may fork or close descriptors that it does not know.
        try:
            with open(path, "ab", buffering=0) as file:
                file.write(json.dumps(fact).encode() + b"\n")
        except OSError:
            pass  # The run is over and its folder is gone, or the disk is full: `bye` is missing.

    return append
