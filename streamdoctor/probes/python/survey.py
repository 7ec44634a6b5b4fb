"""Noting which libraries a process imports, and what it has set for them by then.

The notes go to streamdoctor through a pipe, since a variable may hold a credential. A fork server
then repeats the steps, in preloading.py.
"""

import fcntl
import json
import os
import sys
from typing import Any

from . import handover, warming
from .patching import on_audit
from .places import is_program

# One of ["import", module], ["set", variable, value or None], ["path", sys.path], ["cd", folder].
Step = list[Any]


class Survey:
    """It stands first in `sys.meta_path`, where it sees each import begin, and finds nothing."""

    def __init__(self, pipe: str, environ: dict[str, str]) -> None:
        self._pipe = pipe
        self._pid = os.getpid()
        self._start = {
            "identity": handover.identity(),
            "command": [sys.executable, *sys.orig_argv[1:]],
            "environ": environ,
        }
        self._steps: list[Step] = []
        self._latest: dict[str, object] = {}
        sys.meta_path.insert(0, self)
        on_audit(["os.putenv", "os.unsetenv"], self._on_variable)

    def find_spec(self, name: str, *_: object) -> None:
        self._note_if_changed("path", [each for each in sys.path if isinstance(each, str)])
        if os.path.exists(os.curdir) and os.stat(os.curdir).st_nlink:
            self._note_if_changed("cd", os.getcwd())
        self._steps.append(["import", name])

    def send(self) -> None:
        if os.getpid() != self._pid:
            return
        modules = dict(sys.modules)
        own = {name for name, module in modules.items() if is_program(module)}
        libraries = {name for name in modules if own.isdisjoint(with_packages(name))}
        report = self._start | {
            "steps": [step for step in self._steps if step[0] != "import" or step[1] in libraries],
            "own_modules": sorted(own),
            "script": getattr(modules.get("__main__"), "__file__", None),
            "deferred": warming.done_so_far(),
        }
        # To open it would block if streamdoctor had gone.
        with open(os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK), "w") as pipe:
            os.set_blocking(pipe.fileno(), True)
            fcntl.flock(pipe, fcntl.LOCK_EX)
            pipe.write(json.dumps(report) + "\n")

    def _note_if_changed(self, kind: str, value: object) -> None:
        if self._latest.get(kind) != value:
            self._latest[kind] = value
            self._steps.append([kind, value])

    def _on_variable(self, event: str, args: tuple[Any, ...]) -> None:
        value = os.fsdecode(args[1]) if event == "os.putenv" else None
        self._steps.append(["set", os.fsdecode(args[0]), value])


def with_packages(module: str) -> list[str]:
    """Return `a`, `a.b` and `a.b.c` for the last of those."""
    words = module.split(".")
    return [".".join(words[:end]) for end in range(1, len(words) + 1)]
