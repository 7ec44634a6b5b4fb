"""Why the code that is running now runs: the program asked for it, or Python is tidying up.

A leaked stream is closed in the end too, by the same lines. Only the cause tells the two apart.
"""

import contextvars
import functools
import gc
import sys
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import generators, log, places, tasks
from .patching import observe, quietly

EXPLICIT = "explicit"

_finalizing = contextvars.ContextVar("streamdoctor_finalizing", default=EXPLICIT)
_collecting_threads: set[int] = set()
# Tasks that were already on their way out when their loop began to shut down.
_cancelled_by_program: "weakref.WeakSet[Any]" = weakref.WeakSet()
# What dropped each generator that trio has yet to close, by the generator's identity.
_left_to_trio: dict[int, str] = {}


def current() -> str:
    if threading.get_ident() in _collecting_threads:
        return "collector"
    if _finalizing.get() != EXPLICIT:
        return _finalizing.get()
    origin = tasks.origin()
    if origin and origin.cause != EXPLICIT:
        return origin.cause
    if _is_trio_shutting_down():
        return "loop-shutdown"
    return next(filter(None, map(_cause_in, places.stack())), EXPLICIT)


def _is_trio_shutting_down() -> bool:
    runner = tasks.trio_state("runner")
    return runner is not None and runner.main_task_outcome is not None


def _cause_in(frame: FrameType) -> str | None:
    name = frame.f_code.co_name
    if name == "__del__" or generators.is_being_finalized(frame):
        return "refcount"
    if name == "_cancel_all_tasks":
        return None if tasks.current() in _cancelled_by_program else "loop-shutdown"
    if frame.f_globals is vars(weakref):
        if name == "_exitfunc":
            return "exit"
        # `finalize.__call__` is given the dead reference, unless the program itself calls it.
        if name == "__call__" and frame.f_locals.get("_") is not None:
            return "refcount"
    return None


def install() -> None:
    gc.callbacks.append(_on_collection)
    set_hooks = sys.set_asyncgen_hooks

    # Each event loop sets its own hooks when it starts, so the setter is what has to be wrapped.
    @functools.wraps(set_hooks)
    def set_asyncgen_hooks(*args: Any, **hooks: Any) -> None:
        if finalizer := hooks.get("finalizer"):
            hooks["finalizer"] = functools.partial(_finalize, finalizer)
        set_hooks(*args, **hooks)

    sys.set_asyncgen_hooks = set_asyncgen_hooks


def patch_asyncio(asyncio: Any) -> None:
    def on_shutdown(loop: Any) -> None:
        for task in asyncio.all_tasks(loop):
            if task.cancelling():
                _cancelled_by_program.add(task)
            else:
                _report_abandoned(task)

    observe(asyncio.BaseEventLoop, "create_task", after=_on_task)
    if hasattr(asyncio.Task, "cancelling"):
        observe(asyncio.runners, "_cancel_all_tasks", before=on_shutdown)


def patch_uvloop(uvloop: Any) -> None:
    observe(uvloop.Loop, "create_task", after=_on_task)


def patch_trio(trio: Any) -> None:
    def on_exit(runner: Any, task: Any, *_: object) -> None:
        # Only a system task, which is in no nursery of the program's, outlives the main one.
        if task is runner.main_task:
            for other in runner.tasks - {task}:
                _report_abandoned(other)

    def on_shutdown(hooks: Any, *_: object) -> None:
        generators.report_suspended("loop-shutdown", hooks.alive)

    def on_finalize(_: object, generator: Any, *__: object) -> None:
        # This runs in a task of trio's own, which does not inherit the finalizer's context.
        _finalizing.set(_left_to_trio.pop(id(generator), "loop-shutdown"))

    runner_class, hooks_class = trio._core._run.Runner, trio._core._asyncgens.AsyncGenerators
    observe(runner_class, "spawn_impl", after=lambda task, *_: _note_origin(task, current()))
    observe(runner_class, "task_exited", before=on_exit)
    observe(hooks_class, "finalize_remaining", before=on_shutdown)
    observe(hooks_class, "_finalize_one", before=on_finalize)


def _report_abandoned(task: Any) -> None:
    for response_id in tasks.reading.get(task, ()):
        log.write("task-abandoned", id=response_id)


def _on_collection(phase: str, _: object) -> None:
    if phase == "start":
        _collecting_threads.add(threading.get_ident())
    else:
        _collecting_threads.discard(threading.get_ident())


def _finalize(finalizer: Callable[[Any], object], generator: Any) -> None:
    cause = "collector" if threading.get_ident() in _collecting_threads else "finalizer"
    quietly(generators.dropped, generator.ag_frame, cause)
    if log.options and getattr(finalizer, "__module__", "") == "trio._core._asyncgens":
        _left_to_trio[id(generator)] = cause
    # asyncio closes the generator in a task, which inherits this context.
    context = contextvars.copy_context()
    context.run(_finalizing.set, cause)
    context.run(finalizer, generator)


def _on_task(task: Any, loop: Any, *_: object) -> None:
    if task.done():
        return  # It was eager. To ask for its coroutine crashes some releases of Python 3.12.
    cause = current()
    if getattr(task.get_coro(), "__name__", None) == "shutdown_asyncgens":
        cause = "loop-shutdown"
        generators.report_suspended(cause, getattr(loop, "_asyncgens", ()))
    _note_origin(task, cause)


def _note_origin(task: Any, cause: str) -> None:
    # What is put off to a task is no longer prompt.
    cause = "finalizer" if cause == "refcount" else cause
    tasks.origins[task] = tasks.Origin(tasks.program_lines(), cause)
