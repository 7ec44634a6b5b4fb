"""Importing a program's libraries ahead of it, and finding those that must not be.

A module is unfit if its import leaves something that forks would lack or share, such as a file that
it wrote or keeps open. So is each module that imports an unfit one.
"""

import builtins
import collections
import contextlib
import importlib
import os
import sys
import threading
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from . import FACTS_VARIABLE, effects
from .patching import observe, on_audit, set_variables
from .survey import Step, with_packages

_BOOTSTRAP: Any = sys.modules["_frozen_importlib"]
_WRAPPED = (
    (_BOOTSTRAP, "_find_and_load"),
    (builtins, "__import__"),
    (threading.Thread, "start"),
    (threading.Thread, "join"),
    (threading.Condition, "wait"),
)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# For each audit event, the position of the path that it changes.
_CHANGED_PATH = {"os.mkdir": 0, "os.remove": 0, "os.rmdir": 0, "shutil.rmtree": 0}
_CHANGED_PATH |= {"os.rename": 1, "os.link": 1, "os.symlink": 1}


class _NeedsProgram(BaseException):
    """A library, such as a plugin, imports a module of the program's."""


class Preloader:
    def __init__(self, own_modules: Collection[str], left_out: Collection[str]) -> None:
        self._own_modules, self._left_out = set(own_modules), set(left_out)
        # Each is started in every fork, since a running thread would be lost there.
        self.threads: list[threading.Thread] = []
        # What the libraries set, as a `.env` file does.
        self.variables: dict[str, str | None] = {}
        self._unfit: set[str] = set()
        # Their imports did not finish. That does no harm unless a part of one was kept.
        self._given_up: set[str] = set()
        self._added_to_path: list[str] = []
        self._importers: dict[str, set[str]] = collections.defaultdict(set)
        self._enclosing: list[str] = []
        # Each path that an import was about to change, with its state and the modules involved.
        self._touched: dict[str, tuple[object, list[str]]] = {}
        self._find_and_load, self._import_statement = _BOOTSTRAP._find_and_load, builtins.__import__
        self._start_thread = threading.Thread.start
        on_audit(["open", "sqlite3.connect", *_CHANGED_PATH], self._on_audit)

    def load(self, steps: Iterable[Step]) -> set[str]:
        """Repeat the steps, and return the unfit modules. With any, no fork may be made."""
        path = sys.path[:]
        with self._watching():
            for kind, *details in steps:
                if kind == "import":
                    self._import(details[0])
                elif kind == "set":
                    set_variables({details[0]: details[1]})
                elif kind == "path":
                    sys.path[:] = details[0]
                else:
                    with contextlib.suppress(OSError):
                        os.chdir(details[0])
        sys.path[:] = path + self._added_to_path
        for name, (state, modules) in self._touched.items():
            if _state_of(name) != state:
                self._unfit.update(modules)
        kept = {package for name in list(sys.modules) for package in with_packages(name)}
        return self._with_importers(self._unfit | (self._given_up & kept))

    def _import(self, name: str) -> None:
        if name in sys.modules or not self._left_out.isdisjoint(with_packages(name)):
            return
        variables, path = dict(os.environ), sys.path[:]
        try:
            importlib.import_module(name)
        except BaseException:
            self._given_up.add(name)
        changed = {each for each, _ in variables.items() ^ dict(os.environ).items()}
        self.variables |= {each: os.environ.get(each) for each in changed}
        self._added_to_path += [each for each in sys.path if each not in path]

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        originals = [getattr(owner, name) for owner, name in _WRAPPED]
        _BOOTSTRAP._find_and_load = self._on_load
        vars(builtins)["__import__"] = self._on_import_statement
        threading.Thread.start = lambda thread: self._on_start(thread)  # type: ignore[method-assign, assignment]
        observe(threading.Thread, "join", before=self._on_wait)
        observe(threading.Condition, "wait", before=self._on_wait)
        wrappers = [getattr(owner, name) for owner, name in _WRAPPED]
        yield
        for (owner, name), original, wrapper in zip(_WRAPPED, originals, wrappers, strict=True):
            # A library may have wrapped it in its turn. Ours does nothing outside an import.
            if getattr(owner, name) is wrapper:
                setattr(owner, name, original)

    def _is_importing(self) -> bool:
        return bool(self._enclosing) and threading.current_thread() is threading.main_thread()

    def _on_load(self, name: str, importer: object) -> object:
        self._note_import(name)
        if name in sys.modules or threading.current_thread() is not threading.main_thread():
            return self._find_and_load(name, importer)
        if name in self._own_modules:
            self._given_up.update(self._enclosing)
            raise _NeedsProgram
        before = _lasting_things()
        self._enclosing.append(name)
        try:
            return self._find_and_load(name, importer)
        finally:
            if _lasting_things() - before:
                self._unfit.update(self._enclosing)
            self._enclosing.pop()

    def _on_import_statement(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """An import of a module that is loaded already shows only here."""
        module = self._import_statement(name, *args, **kwargs)
        members = args[2] if len(args) > 2 else kwargs.get("fromlist")
        if self._is_importing():
            package = getattr(module, "__name__", name) if members else name
            for each in (package, *(f"{package}.{member}" for member in members or ())):
                self._note_import(each)
        return module

    def _note_import(self, name: str) -> None:
        if self._is_importing():
            for each in with_packages(name):
                self._importers[each].add(self._enclosing[-1])

    def _on_start(self, thread: threading.Thread) -> None:
        if self._is_importing():
            self.threads.append(thread)
        else:
            self._start_thread(thread)

    def _on_wait(self, *_: object) -> None:
        """The import may be waiting for one of the threads, so they cannot be put off."""
        if self._is_importing():
            threads, self.threads = self.threads, []
            for thread in threads:
                self._start_thread(thread)

    def _on_audit(self, event: str, args: tuple[Any, ...]) -> None:
        if not self._enclosing:
            return
        if event == "open" and args[2] & _WRITING:
            self._touch(args[0])
        elif event in _CHANGED_PATH:
            self._touch(args[_CHANGED_PATH[event]])
        elif event == "sqlite3.connect":
            self._touch(effects.writable_database(args[0]))

    def _touch(self, name: object) -> None:
        if isinstance(name, str | bytes | os.PathLike):
            path = os.path.abspath(os.fsdecode(name))
            is_ours = "__pycache__" in path or path.startswith(os.environ[FACTS_VARIABLE])
            if not is_ours and not path.startswith("/dev/"):
                self._touched.setdefault(path, (_state_of(path), []))[1].extend(self._enclosing)

    def _with_importers(self, modules: Iterable[str]) -> set[str]:
        found, waiting = set(), list(modules)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self._importers[name]
        return found


def _lasting_things() -> set[object]:
    """Return the open descriptors, the running Python threads, and the alarm if one is set."""
    things: set[object] = {*sys._current_frames(), *(["alarm"] if effects.has_alarm() else [])}
    for number in os.listdir("/proc/self/fd"):
        # That of the listing itself is closed by now. A device has no position to share.
        with contextlib.suppress(OSError):
            if not (target := os.readlink(f"/proc/self/fd/{number}")).startswith("/dev/"):
                things.add((number, target))
    return things


def _state_of(path: str) -> object:
    if os.path.isdir(path):
        return "folder"
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
