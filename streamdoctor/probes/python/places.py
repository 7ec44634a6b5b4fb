"""Whose code a frame runs, and where in the program that is."""

import functools
import linecache
import os
import re
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType

from . import installed

PROGRAM = "program"
DEEPEST_STACK = 4
_LONGEST_SOURCE = 200

Place = dict[str, object]

_INSTALLED = re.compile(r"[\\/](?:site|dist)-packages[\\/]([^\\/.]+)")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_STREAMDOCTOR = os.path.abspath(os.path.join(__file__, "..", "..", "..")) + os.sep
# They run the program's code, and have no part in its streams.
_TEST_RUNNERS = {"_pytest", "pluggy", "pytest", "pytest_asyncio", "pytest_trio", "xdist", "execnet"}
_RUNNERS = _TEST_RUNNERS | {"anyio", "uvloop", "trio", "outcome"}
# They wrap the start of every thread, to carry a trace into it.
_THREAD_WRAPPERS = {"opentelemetry", "wrapt"}


@functools.cache
def owner(filename: str) -> str | None:
    """PROGRAM, an installed library's name, or None for Python's own code and streamdoctor's."""
    if filename.startswith(_STREAMDOCTOR):
        return None
    if packages := _INSTALLED.findall(filename):
        if packages[-1] in _RUNNERS:
            return None
        return PROGRAM if installed.own_path(filename) else str(packages[-1])
    if installed.console_script_module(filename):
        return None
    is_generated = filename.startswith("<") and filename not in ("<string>", "<stdin>")
    return None if is_generated or filename.startswith(_STANDARD_LIBRARY) else PROGRAM


def is_program(module: object) -> bool:
    try:
        # Any other way to ask would load a lazy module.
        filename = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return False
    return isinstance(filename, str) and owner(filename) == PROGRAM


def frame_owner(frame: FrameType) -> str | None:
    filename = frame.f_code.co_filename
    # Both `python -c` and the methods that dataclasses write are "<string>".
    if filename == "<string>" and frame.f_globals.get("__name__") != "__main__":
        return None
    return owner(filename)


def stack(frame: FrameType | None = None) -> Iterator[FrameType]:
    """From the innermost frame outwards."""
    frame = frame or sys._getframe().f_back
    while frame:
        yield frame
        frame = frame.f_back


def callers() -> list[FrameType]:
    """The stack without the probe's frames.

    A frame that held itself would keep the program's variables alive until a collection.
    """
    return [frame for frame in stack() if frame_owner(frame)]


def path_of_calls() -> tuple[int, ...]:
    """Return the instruction at which each frame stands, which is far quicker than `callers`."""
    instructions = []
    frame = sys._getframe().f_back
    while frame:
        instructions.append(frame.f_lasti)
        frame = frame.f_back
    return tuple(instructions)


def place(code: CodeType, line: int | None = None, last_line: int | None = None) -> Place:
    return place_in(code.co_filename, line or code.co_firstlineno, code.co_name, last_line)


def place_in(filename: str, line: int, function: str, last_line: int | None = None) -> Place:
    further = linecache.getlines(filename)[line : last_line or line]
    source = " ".join([linecache.getline(filename, line).rstrip(), *map(str.strip, further)])
    return {
        "file": _shown(filename),
        "line": line,
        "function": function,
        "source": _shortened(source),
    }


def _shortened(source: str) -> str:
    return source if len(source) <= _LONGEST_SOURCE else source[:_LONGEST_SOURCE] + "…"


def program_lines(frames: Iterable[FrameType]) -> list[tuple[CodeType, int]]:
    lines = [(frame.f_code, frame.f_lineno) for frame in frames if frame_owner(frame) == PROGRAM]
    return lines[:DEEPEST_STACK]


def libraries(frames: Iterable[FrameType]) -> list[str]:
    """Those between here and the program's own code, from the one that the program called."""
    names = []
    for name in map(frame_owner, frames):
        if name == PROGRAM:
            break
        if name:
            names.append(name)
    else:
        # No code of the program's is on this thread.
        while names and names[-1] in _THREAD_WRAPPERS:
            names.pop()
    return list(dict.fromkeys(reversed(names)))


@functools.cache
def _shown(filename: str) -> str:
    if path := installed.own_path(filename):
        return path
    try:
        relative = os.path.relpath(filename)
    except (ValueError, OSError):
        return filename
    return filename if relative.startswith(os.pardir) else relative.replace(os.sep, "/")
