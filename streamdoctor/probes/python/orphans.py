"""Adopting the orphans among a process's descendants, and ending them. It needs Linux."""

import os
import signal
from collections.abc import Iterable

from . import namespaces

_PR_SET_CHILD_SUBREAPER = 36


def adopt() -> None:
    namespaces.call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_children(but: Iterable[int] = ()) -> None:
    """Kill and reap each child. Its own children then come to this process, and go next."""
    spared = set(but)
    while children := _children() - spared:
        for pid in children:
            try:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
            except (PermissionError, ChildProcessError):
                spared.add(pid)  # It is another user's, such as one under sudo.


def _children() -> set[int]:
    own = os.getpid()
    try:
        with open(f"/proc/{own}/task/{own}/children") as listed:
            return set(map(int, listed.read().split()))
    except FileNotFoundError:  # The kernel was built without that list.
        return {int(pid) for pid in os.listdir("/proc") if pid.isdigit() and _parent(pid) == own}


def _parent(pid: str) -> int | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return int(stat.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return None
