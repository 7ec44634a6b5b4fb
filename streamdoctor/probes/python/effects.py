"""Recognising what a process does to the world outside it."""

import _signal  # type: ignore[import-not-found]
import os
import sys
from typing import Any

from . import places

SPAWNS = {
    *("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.exec"),
    *("os.spawn", "os.startfile"),
}


def writable_database(given: Any) -> str | None:
    """Return the file that `sqlite3.connect` may write, or None if it only reads or has none."""
    name = os.fsdecode(given)
    if not name or any(word in name for word in (":memory:", "=memory", "mode=ro")):
        return None
    return name.removeprefix("file:").partition("?")[0]


def is_asking_the_system() -> bool:
    """These modules run a program such as `ldconfig` only for its answer."""
    modules = (frame.f_globals.get("__name__") for frame in places.stack(sys._getframe()))
    return any(name in ("ctypes.util", "platform", "distro.distro") for name in modules)


def has_alarm() -> bool:
    return hasattr(_signal, "getitimer") and bool(_signal.getitimer(_signal.ITIMER_REAL)[0])


def shown(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)
