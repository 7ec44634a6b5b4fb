"""Where a task of asyncio or trio came from, which its own stack cannot tell."""

import itertools
import sys
import threading
import weakref
from types import CodeType, FrameType
from typing import Any, NamedTuple

from . import places


class Origin(NamedTuple):
    lines: list[tuple[CodeType, int]]
    # What the task was created by; see causes.py.
    cause: str


origins: "weakref.WeakKeyDictionary[Any, Origin]" = weakref.WeakKeyDictionary()
# The ids of the responses that each task has read from.
reading: "weakref.WeakKeyDictionary[Any, set[str]]" = weakref.WeakKeyDictionary()
# Stands in where no code of the program is running, as when a target returns a library's iterator.
entry_point: list[tuple[CodeType, int]] = []


def trio_state(name: str) -> Any:
    """The `task` or the `runner` that trio is running on this thread, if any."""
    running = getattr(sys.modules.get("trio._core._run"), "GLOBAL_RUN_CONTEXT", None)
    return getattr(running, name, None)


def current() -> Any:
    if task := trio_state("task"):
        return task
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, AttributeError, RuntimeError):
        return None


def identity() -> int:
    """The same for all that one task, or one thread outside any task, does."""
    task = current()
    return id(task) if task else threading.get_ident()


def origin() -> Origin | None:
    task = current()
    return origins.get(task) if task else None


def program_lines() -> list[tuple[CodeType, int]]:
    """The program's lines that led here, from the innermost, across the creation of tasks."""
    created = origin()
    frames = itertools.takewhile(lambda f: not (created and _runs_loop(f)), places.stack())
    lines = places.program_lines(frames) + (created.lines if created else [])
    return lines[: places.DEEPEST_STACK] or entry_point


def program_stack() -> list[places.Place]:
    return [places.place(code, line) for code, line in program_lines()]


def _runs_loop(frame: FrameType) -> bool:
    return frame.f_code.co_name in ("_run_once", "run") and places.frame_owner(frame) is None
