"""The generators that pull a response, and whether they were left suspended.

They are known by the identity of their frames. Holding a frame or a generator would keep it alive.
"""

import functools
import gc
import importlib
import linecache
import weakref
from dataclasses import dataclass
from types import AsyncGeneratorType, CodeType, FrameType, GeneratorType
from typing import Any

from . import log, places
from .patching import CO_ASYNC_GENERATOR, CO_GENERATOR


@dataclass
class _Puller:
    id: str
    code: CodeType
    generator: "weakref.ref[Any]"


_pullers: dict[int, _Puller] = {}


def unknown(frames: list[FrameType]) -> list[FrameType]:
    """The frames of generators that are not followed yet."""
    found = [
        frame
        for frame in frames
        if frame.f_code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR)
        and not ((puller := _puller(frame)) and puller.generator())
    ]
    for frame in found:
        _pullers.pop(id(frame), None)  # A dead generator's frame had the same address.
    return found


def register(frames: list[FrameType]) -> None:
    """Follow the generators that these running frames belong to."""
    wanted = {id(frame): frame for frame in frames}
    # A frame does not know its generator. Most are young, which spares a walk of the whole heap.
    for search in (_young_generators, lambda: _referrers(frames), lambda: _frozen(frames)):
        for generator in search() if wanted else ():
            if frame := wanted.pop(id(_frame_of(generator)), None):
                _follow(generator, frame)


def ids(frames: list[FrameType]) -> list[str]:
    return [puller.id for puller in map(_puller, frames) if puller]


def is_being_finalized(frame: FrameType) -> bool:
    """CPython clears the weak references to a generator before it closes it."""
    puller = _puller(frame)
    return bool(puller and frame.f_code.co_flags & CO_GENERATOR and puller.generator() is None)


def reference(frame: FrameType) -> "weakref.ref[Any] | None":
    puller = _puller(frame)
    return puller.generator if puller else None


def are_running(references: "list[weakref.ref[Any]]") -> bool:
    return all((generator := each()) and _is_running(generator) for each in references)


def dropped(frame: FrameType | None, cause: str) -> None:
    puller = frame and _puller(frame)
    if frame and puller:
        log.write("dropped", id=puller.id, cause=cause, pending=_pending_cleanup(frame))


def report_suspended(cause: str, loop_generators: Any = None) -> None:
    """Every generator that is still suspended, or those among the given ones."""
    for puller in list(_pullers.values()):
        generator = puller.generator()
        if generator and (loop_generators is None or generator in loop_generators):
            dropped(_frame_of(generator), cause)


def suspended(ids: list[str]) -> dict[str, object]:
    """Those among them that wait at a `yield`, each with the cleanup that it has yet to run."""
    found: dict[str, object] = {}
    for puller in list(_pullers.values()):
        generator = puller.generator() if puller.id in ids else None
        frame = generator and _frame_of(generator)
        if frame and not _is_running(generator):
            found[puller.id] = _pending_cleanup(frame)
    return found


def forget() -> None:
    _pullers.clear()


def _puller(frame: FrameType) -> _Puller | None:
    puller = _pullers.get(id(frame))
    return puller if puller and puller.code is frame.f_code else None


def _young_generators() -> list[Any]:
    return _generators_in(gc.get_objects(0)) + _generators_in(gc.get_objects(1))


def _referrers(frames: list[FrameType]) -> list[Any]:
    return _generators_in(gc.get_referrers(*frames))


def _frozen(frames: list[FrameType]) -> list[Any]:
    """A generator that was made before a fork is hidden, with all else that was frozen then."""
    if not gc.get_freeze_count():
        return []
    gc.unfreeze()
    return _referrers(frames)


def _generators_in(objects: list[Any]) -> list[Any]:
    return [it for it in objects if type(it) is GeneratorType or type(it) is AsyncGeneratorType]


def _frame_of(generator: Any) -> Any:
    return generator.gi_frame if type(generator) is GeneratorType else generator.ag_frame


def _is_running(generator: Any) -> bool:
    return bool(generator.gi_running if type(generator) is GeneratorType else generator.ag_running)


def _follow(generator: Any, frame: FrameType) -> None:
    puller = _pullers[id(frame)] = _Puller(log.new_id(), frame.f_code, weakref.ref(generator))
    owner = places.frame_owner(frame)
    stack, consumer = [], None
    if owner == places.PROGRAM:
        # Now, so that no finalizer has to import or read.
        importlib.import_module("ast")
        linecache.getlines(frame.f_code.co_filename)
        outer = list(places.stack(frame))[1:]
        consumer = next(filter(None, map(places.frame_owner, outer)), None)
        line = places.program_lines(outer)[0] if consumer == places.PROGRAM else None
        stack = [places.place(*line) if line else places.place(frame.f_code)]
    log.write(
        "generator",
        id=puller.id,
        name=frame.f_code.co_name,
        owner=owner,
        consumer=consumer,
        is_async=type(generator) is AsyncGeneratorType,
        stack=stack,
    )


def _pending_cleanup(frame: FrameType) -> dict[str, object] | None:
    """The innermost `with` or `finally` around the line at which the program's generator waits."""
    code = frame.f_code
    if places.frame_owner(frame) != places.PROGRAM:
        return None
    for first, last, keyword, line in _cleanup_blocks(code.co_filename):
        if code.co_firstlineno < first <= frame.f_lineno <= last:
            return {"keyword": keyword, "place": places.place(code, line)}
    return None


@functools.cache
def _cleanup_blocks(filename: str) -> list[tuple[int, int, str, int]]:
    """(first line, last line, keyword, the cleanup's line), with inner blocks before outer ones."""
    import ast

    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return []
    blocks = []
    for node in ast.walk(tree):
        if isinstance(node, ast.With | ast.AsyncWith):
            blocks.append((node.lineno, node.end_lineno or node.lineno, "with", node.lineno))
        elif isinstance(node, ast.Try) and node.finalbody:
            cleanup = node.finalbody[0].lineno
            blocks.append((node.lineno, cleanup - 1, "finally", cleanup))
    return sorted(blocks, reverse=True)
