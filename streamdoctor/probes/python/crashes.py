"""Exceptions that nothing handled. Only those of the main thread change a process's exit code."""

import functools
import sys
import threading
import weakref
from collections.abc import Callable
from types import TracebackType
from typing import Any

from . import exceptions, log, places, tasks
from .patching import observe, quietly

# What each failed future of a pool raised, until someone asks for it. A future is soon collected.
_unasked: dict[str, log.Fact] = {}
_future_ids: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()


def install() -> None:
    # A program may replace threading.excepthook, but each thread calls it through this.
    module: Any = threading
    make_hook = module._make_invoke_excepthook

    def make_observed_hook() -> Callable[[threading.Thread], None]:
        hook = make_hook()

        def observed(thread: threading.Thread) -> None:
            quietly(_report, sys.exc_info()[1], "thread")
            hook(thread)

        return observed

    module._make_invoke_excepthook = make_observed_hook


def on_audit(event: str, args: tuple[Any, ...]) -> None:
    # Python raises these events whichever hooks the program has set.
    if event == "sys.excepthook":
        quietly(_report_main, args[2], args[3])
    elif event == "sys.unraisablehook" and "atexit" in (args[1].err_msg or ""):
        quietly(_report, args[1].exc_value, "exit handler")


def patch_loop(loop_class: Any) -> None:
    def on_unhandled(_: object, context: dict[str, Any]) -> None:
        # A generator that the loop fails to close is a leak, and is reported as one.
        if "asyncgen" not in context:
            _report_own(context.get("exception"), "task" if "future" in context else "callback")

    observe(loop_class, "call_exception_handler", before=on_unhandled)


def patch_multiprocessing(module: Any) -> None:
    def on_start(process: Any, *_: object) -> None:
        # On the instance, since a subclass may have its own `run`.
        observe(process, "run", failed=lambda error: _report(error, None))

    observe(module.BaseProcess, "_bootstrap", before=on_start)


def patch_futures(module: Any) -> None:
    observe(module.Future, "set_exception", before=_on_future_failed)
    module.Future.result = _asking(module.Future.result)
    module.Future.exception = _asking(module.Future.exception)


def report_unasked() -> None:
    """The failures that tasks and futures still hold, when the watch ends."""
    for task in list(tasks.origins):
        if _holds_failure(task):
            _report_own(task._exception, "task")
    for fields in list(_unasked.values()):
        log.write("uncaught", within="future", **fields)


def forget() -> None:
    _unasked.clear()
    # Else each later test, and each forked child, would report these again.
    for task in list(tasks.origins):
        if _holds_failure(task):
            del tasks.origins[task]


def _holds_failure(task: Any) -> bool:
    """Only asyncio's tasks do. trio raises a task's failure in its parent."""
    return bool(getattr(task, "_log_traceback", False))


def _on_future_failed(future: Any, error: BaseException | None = None) -> None:
    if error and _is_own_failure(error):
        _future_ids[future] = log.new_id()
        _unasked[_future_ids[future]] = _described(error, error.__traceback__)


def _asking(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def asked(future: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(future, *args, **kwargs)
        finally:
            _unasked.pop(_future_ids.get(future, ""), None)
            # The exception holds this frame. A cycle would put off the program's cleanup.
            del future

    return asked


def _is_own_failure(error: BaseException) -> bool:
    """Correct SDKs leave failed tasks behind too, as when they close a client after its loop."""
    owners = map(places.frame_owner, exceptions.frames_of(error.__traceback__))
    return exceptions.is_failure(error) and places.PROGRAM in owners


def _report_own(error: BaseException | None, within: str) -> None:
    if error and _is_own_failure(error):
        _report(error, within)


def _report(error: BaseException, within: str | None) -> None:
    if isinstance(error, Exception):
        log.write("uncaught", within=within, **_described(error, error.__traceback__))


def _report_main(error: BaseException, traceback: TracebackType | None) -> None:
    log.write("uncaught", **_described(error, traceback))


def _described(error: BaseException, traceback: TracebackType | None) -> log.Fact:
    steps = []
    while traceback:
        steps.append((traceback.tb_frame, traceback.tb_lineno))
        traceback = traceback.tb_next
    steps.reverse()
    own = [(f.f_code, line) for f, line in steps if places.frame_owner(f) == places.PROGRAM]
    stack = [places.place(*each) for each in own[: places.DEEPEST_STACK]]
    # Code that did not compile has no frame.
    if isinstance(error, SyntaxError) and places.owner(error.filename or "<>") == places.PROGRAM:
        stack.insert(0, places.place_in(str(error.filename), error.lineno or 1, "<module>"))
    libraries = places.libraries(frame for frame, _ in steps)
    return {"error": type(error).__name__, "stack": stack, "library": next(iter(libraries), None)}
