"""Finding where a program can be forked, and stopping it there.

A mark is a return from an import that no library's import encloses. The survey writes each mark,
with the obstacle to a fork if there is one. A fork server runs to the mark that was chosen.
"""

import atexit
import importlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from . import FACTS_VARIABLE, FORK_VARIABLE, SURVEY_VARIABLE, log, places, warming
from .effects import Effects

_BOOTSTRAP: Any = sys.modules["_frozen_importlib"]


def begin_from_environment() -> None:
    # Taken out, so that they do not reach the program's children.
    survey, fork = (os.environ.pop(name, "") for name in (SURVEY_VARIABLE, FORK_VARIABLE))
    if survey:
        _survey(survey)
    elif fork:
        _run_to(*json.loads(fork))


def _survey(path: str) -> None:
    write, loaded_before = log.file_sink(path), len(sys.modules)
    effects = Effects([path, os.environ[FACTS_VARIABLE]])

    def on_mark(module: str) -> None:
        if not effects.has_connected:
            loaded = len(sys.modules) - loaded_before
            obstacle = effects.obstacle()
            write({"module": module, "loaded": loaded, "obstacle": obstacle, "t": time.time()})

    if is_the_command():
        _watch_imports(on_mark)
        atexit.register(lambda: write({"models": warming.built_models()}))


def _run_to(chosen: str, address: str, models: list[str]) -> None:
    effects = Effects([os.environ[FACTS_VARIABLE]])

    def on_mark(module: str) -> None:
        if module != chosen and not effects.has_connected:
            return
        stop_watching()
        warming.build_models(set(models))
        if effects.obstacle():
            os._exit(1)  # It did not start as it did in the survey.
        effects.is_watching = False
        importlib.import_module(f"{__package__}.forkserver").serve(address)

    if is_the_command():
        stop_watching = _watch_imports(on_mark)


def is_the_command() -> bool:
    """What a parent does before and after this process would be missing from a forked run."""
    if sys.platform != "linux":
        return False
    if os.getsid(0) == os.getpid():
        return True
    try:
        with open(f"/proc/{os.getppid()}/cmdline", "rb") as file:
            parent = file.read().split(b"\0")
    except OSError:
        return False
    # `uv run` only waits, and passes on the exit code.
    is_uv = os.path.basename(parent[0]) == b"uv" and b"run" in parent
    return is_uv and os.getsid(0) == os.getppid()


def _watch_imports(on_mark: Callable[[str], None]) -> Callable[[], None]:
    """Gives the function that ends the watch."""
    original, main_thread = _BOOTSTRAP._find_and_load, threading.get_ident()
    process = os.getpid()
    enclosing: list[str] = []

    def _find_and_load(name: str, importer: object) -> object:
        if threading.get_ident() != main_thread or name in sys.modules:
            return original(name, importer)
        enclosing.append(name)
        try:
            module = original(name, importer)
        finally:
            enclosing.pop()
        is_watched = _BOOTSTRAP._find_and_load is _find_and_load and os.getpid() == process
        if is_watched and all(is_program(sys.modules.get(each)) for each in enclosing):
            try:  # noqa: SIM105
                on_mark(name)
            except OSError:
                pass  # Without /proc there are no marks.
        return module

    # Tracebacks and warnings skip the frames of this file name.
    code = _find_and_load.__code__
    _find_and_load.__code__ = code.replace(co_filename=original.__code__.co_filename)
    _BOOTSTRAP._find_and_load = _find_and_load
    return lambda: setattr(_BOOTSTRAP, "_find_and_load", original)


def is_program(module: object) -> bool:
    try:
        # Any other way to ask would load a lazy module.
        filename = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return False
    return isinstance(filename, str) and places.owner(filename) == places.PROGRAM
