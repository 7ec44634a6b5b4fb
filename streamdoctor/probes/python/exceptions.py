"""Exceptions that pass through the program's own code, whether or not it catches them."""

import collections
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import Any

from . import causes, generators, log, places
from .patching import observe, quietly

_MONITORING: Any = getattr(sys, "monitoring", None)
# The ids that are not reserved for debuggers, coverage, profilers and optimizers.
_FREE_TOOL_IDS = (4, 3)
_CONTROL_FLOW = (StopIteration, StopAsyncIteration)
# A program may raise and catch once per event, and a runaway has thousands.
_MOST_FROM_ONE_LINE = 50
_LONGEST_MESSAGE = 80

_tool_id: int | None = None
_counts: "collections.Counter[tuple[object, ...]]" = collections.Counter()
_progress: Callable[[], dict[str, int]] = dict
_on_entry: dict[CodeType, Callable[[FrameType], None]] = {}
# The files of libraries in which no call needs tracing.
_quiet_files: set[object] = set()
_watched_files: set[str] = set()


def install(progress: Callable[[], dict[str, int]]) -> None:
    """`progress` says how many bytes of each recent response have been read."""
    global _progress
    _progress = progress
    if not _MONITORING:
        # A thread can only trace itself, and this one may be handed its worker's exception.
        observe(threading.Thread, "start", before=lambda _: watch())


def watch() -> bool:
    """Start watching, unless that would displace a debugger or coverage."""
    return _monitor() if _MONITORING else _trace()


def watch_entry(code: CodeType, callback: Callable[[FrameType], None]) -> None:
    """Call back when this code starts to run, for a function that it is too late to wrap."""
    _on_entry[code] = callback
    _watched_files.add(code.co_filename)
    _quiet_files.discard(code.co_filename)
    if _tool_id is not None:
        _MONITORING.register_callback(_tool_id, _MONITORING.events.PY_START, _on_start)
        _MONITORING.set_local_events(_tool_id, code, _MONITORING.events.PY_START)


def stop_watching() -> None:
    global _tool_id
    _counts.clear()
    if _tool_id is not None:
        for code in _on_entry:
            _MONITORING.set_local_events(_tool_id, code, 0)
        _MONITORING.set_events(_tool_id, 0)
        _MONITORING.free_tool_id(_tool_id)
        _tool_id = None
    elif sys.gettrace() is _on_call:
        sys.settrace(None)
    _on_entry.clear()


def is_failure(error: BaseException | None) -> bool:
    return isinstance(error, Exception) and not isinstance(error, _CONTROL_FLOW)


def frames_of(traceback: TracebackType | None) -> list[FrameType]:
    """From where the exception is now to where it was raised."""
    frames = []
    while traceback:
        frames.append(traceback.tb_frame)
        traceback = traceback.tb_next
    return frames


def _monitor() -> bool:
    global _tool_id
    if _tool_id is None:
        _tool_id = next((n for n in _FREE_TOOL_IDS if _MONITORING.get_tool(n) is None), None)
        if _tool_id is not None:
            _MONITORING.use_tool_id(_tool_id, "streamdoctor")
            _MONITORING.register_callback(_tool_id, _MONITORING.events.RAISE, _on_raise)
            _MONITORING.set_events(_tool_id, _MONITORING.events.RAISE)
    return _tool_id is not None


def _on_raise(code: Any, _: int, error: BaseException) -> None:
    if log.options and places.owner(code.co_filename) == places.PROGRAM:
        quietly(_report, sys._getframe(1), error, error.__traceback__)


def _on_start(code: CodeType, _: int) -> None:
    quietly(_on_entry.get(code), sys._getframe(1))


def _trace() -> bool:
    if sys.gettrace() is None:
        sys.settrace(_on_call)
        for frame in places.stack():
            frame.f_trace = _on_call(frame, "call", None)
    return sys.gettrace() is _on_call


def _on_call(frame: FrameType, event: str, _: object) -> Any:
    # This runs for every call, and to read `f_code` would run each audit hook.
    module_file = frame.f_globals.get("__file__")
    if module_file in _quiet_files:
        return None
    code = frame.f_code
    if log.options and places.owner(code.co_filename) == places.PROGRAM:
        frame.f_trace_lines = False
        return _on_event
    if code.co_name in ("__exit__", "__aexit__"):
        quietly(_on_entry.get(code), frame)
    is_library = isinstance(module_file, str) and places.owner(module_file) != places.PROGRAM
    if is_library and module_file not in _watched_files:
        _quiet_files.add(module_file)
    return None


def _on_event(frame: FrameType, event: str, details: Any) -> Any:
    if event == "exception" and log.options:
        quietly(_report, frame, details[1], details[2])
    return _on_event


def _report(frame: FrameType, error: BaseException, traceback: TracebackType | None) -> None:
    if isinstance(error, GeneratorExit):
        if (cause := causes.current()) != causes.EXPLICIT:
            generators.dropped(frame, cause)
        return
    progress = _progress()
    if not (progress and is_failure(error) and places.frame_owner(frame) == places.PROGRAM):
        return
    key = (frame.f_code, frame.f_lineno, type(error), *progress)
    _counts[key] += 1
    if _counts[key] <= _MOST_FROM_ONE_LINE:
        callees = (places.frame_owner(f) for f in frames_of(traceback) if f is not frame)
        log.write(
            "raised",
            error=type(error).__name__,
            place=places.place(frame.f_code, frame.f_lineno),
            out_of=next(filter(None, callees), None),
            progress=progress,
            message=_message_of(error) if log.options and log.options.content else "",
        )


def _message_of(error: BaseException) -> str:
    """Its own `__str__` is the program's code, which the probe must not run."""
    return next((each[:_LONGEST_MESSAGE] for each in error.args if type(each) is str), "")
