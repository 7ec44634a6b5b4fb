"""Telling streamdoctor that nothing but the stalled response can wake the program, and until when.

The stall can then be ended at once. In any doubt nothing is said, and the stall takes its time.
"""

import contextlib
import functools
import math
import os
import sys
import threading
from time import monotonic  # Taken before backoff.py can move it.
from types import FrameType
from typing import Any

from . import ASLEEP_SUFFIX, FACTS_VARIABLE, STALL_SUFFIX, effects

_QUIET_SECONDS = 0.05
# For each thread that waits for the stand-in, the moment at which it would stop by itself.
_wakes_at: dict[int, float] = {}
# In a fork, the process that the command started.
handed_over_by: int | None = None


def watch_if_stalling() -> None:
    log = os.environ.get(FACTS_VARIABLE)
    # A parent, such as `timeout`, may have a clock of its own.
    if log and os.path.exists(log + STALL_SUFFIX) and _is_the_command():
        with open(log + STALL_SUFFIX) as file:
            port, seconds = file.read().split()
        _watch(int(port), float(seconds), log + ASLEEP_SUFFIX)


def _is_the_command() -> bool:
    """The command leads a session. `uv run` may stand between, since it only waits."""
    if sys.platform != "linux":
        return False
    pid = handed_over_by or os.getpid()
    leader = os.getsid(pid)
    if leader == pid:
        return True
    try:
        with open(f"/proc/{pid}/stat") as stat, open(f"/proc/{leader}/cmdline") as command:
            parent = int(stat.read().rpartition(")")[2].split()[1])
            words = command.read().split("\0")
    except (OSError, ValueError):
        return False
    return parent == leader and os.path.basename(words[0]) == "uv" and "run" in words


@functools.cache
def _watch(port: int, bound: float, reply: str) -> None:
    import select
    import selectors
    import socket

    def is_expected(key: Any) -> bool:
        """The loop's own pipe, or a connection to the stand-in."""
        callback = getattr(key.data[0], "_callback", None)
        if transport := getattr(getattr(callback, "__self__", None), "get_extra_info", None):
            return bool(transport("peername") == ("127.0.0.1", port))
        return getattr(callback, "__name__", "") == "_read_from_self"

    def watched_read(original: Any) -> Any:
        @functools.wraps(original)
        def read(self: socket.socket, *args: Any, **kwargs: Any) -> Any:
            timeout = math.inf if self.gettimeout() is None else self.gettimeout() or 0
            has_flags = kwargs or len(args) > 1
            if timeout > bound and not has_flags and _peer(self) == ("127.0.0.1", port):
                readable = select.poll()
                readable.register(self, select.POLLIN)
                with _waiting(timeout):
                    while not readable.poll(_QUIET_SECONDS * 1000):
                        _state(reply)
            return original(self, *args, **kwargs)

        return read

    select_events = selectors.DefaultSelector.select

    def watched_select(self: Any, timeout: float | None = None) -> Any:
        seconds = math.inf if timeout is None else timeout
        if seconds <= bound or sys._getframe(1).f_code.co_name != "_run_once":
            return select_events(self, timeout)
        # asyncio's loop asks again if it is given no events.
        with _waiting(seconds):
            events = select_events(self, _QUIET_SECONDS)
            if not events and all(map(is_expected, self.get_map().values())):
                _state(reply)
        return events

    for name in ("recv", "recv_into"):
        setattr(socket.socket, name, watched_read(getattr(socket.socket, name)))
    selectors.DefaultSelector.select = watched_select  # type: ignore[method-assign]


def _peer(connection: Any) -> object:
    try:
        return connection.getpeername()
    except OSError:
        return None


@contextlib.contextmanager
def _waiting(seconds: float) -> Any:
    _wakes_at[threading.get_ident()] = monotonic() + seconds
    try:
        yield
    finally:
        del _wakes_at[threading.get_ident()]


def _state(reply: str) -> None:
    with contextlib.suppress(OSError):
        now, wakes_at = monotonic(), dict(_wakes_at)
        others = [
            _waits_for_ever(frame)
            for thread, frame in list(sys._current_frames().items())
            if thread not in wakes_at
        ]
        if all(others) and len(wakes_at) == 1 and _has_no_other_clock(1 + len(others)):
            with open(reply, "w") as file:
                file.write(f"{now} {min(wakes_at.values())}\n")


def _waits_for_ever(frame: FrameType) -> bool:
    """The thread waits for another, with no timeout."""
    place = frame.f_globals.get("__name__"), frame.f_code.co_name
    if place[0] == "threading" and place[1] in ("wait", "join", "_wait_for_tstate_lock"):
        return frame.f_locals.get("timeout") in (None, -1)
    return place == ("concurrent.futures.thread", "_worker")


def _has_no_other_clock(python_threads: int) -> bool:
    """No alarm, no thread of native code, and no child process."""
    threads = os.listdir("/proc/self/task")
    for thread in threads:
        with open(f"/proc/self/task/{thread}/children") as children:
            if children.read():
                return False
    return len(threads) == python_threads and not effects.has_alarm()
