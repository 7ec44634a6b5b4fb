"""What a process has done that a fork would not repeat."""

import _signal  # type: ignore[import-not-found]
import os
import sys
from typing import Any

from . import places
from .patching import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR

SPAWNS = {
    *("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.exec"),
    *("os.spawn", "os.startfile"),
}
_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_REMOVALS = {"os.remove", "os.rmdir", "shutil.rmtree"}
_WRITING = os.O_WRONLY | os.O_RDWR
_SUSPENDABLE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


class Effects:
    def __init__(self, own_files: list[str]) -> None:
        self.is_watching = True
        self.has_connected = False
        self._own_files = own_files
        # The first effect that cannot be undone.
        self._lasting: str | None = None
        # Files and folders that no other run knows, and that may be removed again.
        self._private: set[str] = set()
        self._descriptors = _descriptors()
        sys.addaudithook(self._on_audit)

    def obstacle(self) -> str | None:
        """Why a fork made now would differ from a fresh process. It completes "the program"."""
        if self._lasting:
            return self._lasting
        if len(os.listdir("/proc/self/task")) > 1:
            return "starts a thread"
        for _, target in sorted(_descriptors() - self._descriptors):
            is_file = target.startswith(os.sep)
            return f"keeps {shown(target) if is_file else 'a socket, pipe or event loop'} open"
        if any(map(os.path.lexists, self._private)):
            return "makes a temporary file or folder"
        if has_alarm():
            return "sets an alarm"
        if any(
            frame.f_code.co_flags & _SUSPENDABLE for frame in places.stack(sys._getframe().f_back)
        ):
            return "enters a generator or coroutine"
        with open("/proc/self/maps", "rb") as maps:
            return "maps shared memory" if b" rw-s " in maps.read() else None

    def _on_audit(self, event: str, args: tuple[Any, ...]) -> None:
        if self.is_watching:
            try:
                self._note(event, args)
            except (OSError, ValueError, TypeError):
                self._did("does what the probe cannot follow")

    def _note(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            if args[2] & _WRITING and (path := self._foreign(args[0])):
                self._opened(path, args[2])
        elif event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            self._private.add(os.path.abspath(os.fsdecode(args[0])))
        elif event == "os.mkdir":
            if (path := self._foreign(args[0])) and not os.path.isdir(path):
                self._did(f"makes {shown(path)}")
        elif event in _REMOVALS:
            # With a folder's descriptor, it is a step of `rmtree`, which has its own event.
            if args[-1] in (-1, None) and (path := self._foreign(args[0])):
                self._did(f"removes {shown(path)}")
        elif event in ("os.rename", "os.link", "os.symlink"):
            if path := self._foreign(args[1]):
                self._did(f"writes {shown(path)}")
        elif event == "sqlite3.connect":
            if (database := writable_database(args[0])) and (path := self._foreign(database)):
                self._did(f"opens the database {shown(path)}")
        elif event in SPAWNS and not is_asking_the_system():
            self._did("starts a process")
        elif event in _SENDS:
            self.has_connected = True
            self._did("opens a connection")

    def _opened(self, path: str, flags: int) -> None:
        if flags & os.O_EXCL and sys._getframe(3).f_globals.get("__name__") == "tempfile":
            self._private.add(path)
        elif not os.path.isdir(path):  # `TemporaryFile` opens its folder.
            self._did(f"writes {shown(path)}")

    def _did(self, what: str) -> None:
        self._lasting = self._lasting or what

    def _foreign(self, name: Any) -> str | None:
        """The full path, unless the file is this run's own, a device or cached bytecode."""
        if isinstance(name, int):
            return None
        path = os.path.abspath(os.fsdecode(name))
        is_bytecode = "__pycache__" in path or ".pyc" in os.path.basename(path)
        if is_bytecode or path in self._own_files or os.path.dirname(path) == "/dev":
            return None
        is_private = any(f"{path}{os.sep}".startswith(own + os.sep) for own in self._private)
        return None if is_private else path


def writable_database(given: Any) -> str | None:
    """Return the file that `sqlite3.connect` may write, or None if it only reads or has none."""
    name = os.fsdecode(given)
    if not name or any(word in name for word in (":memory:", "=memory", "mode=ro")):
        return None
    return name.removeprefix("file:").partition("?")[0]


def is_asking_the_system() -> bool:
    """These modules run a program such as `ldconfig` for its answer, which a fork keeps."""
    modules = (frame.f_globals.get("__name__") for frame in places.stack(sys._getframe()))
    return any(name in ("ctypes.util", "platform", "distro.distro") for name in modules)


def has_alarm() -> bool:
    return hasattr(_signal, "getitimer") and bool(_signal.getitimer(_signal.ITIMER_REAL)[0])


def _descriptors() -> set[tuple[str, str]]:
    found = set()
    for number in os.listdir("/proc/self/fd") if sys.platform == "linux" else ():
        try:
            found.add((number, os.readlink(f"/proc/self/fd/{number}")))
        except OSError:
            continue  # That of the listing itself.
    return found


def shown(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)
