"""The library's iterator that the program holds. If that was closed, a leak is the library's."""

import functools
from types import FrameType, FunctionType
from typing import Any

from . import causes, generators, log, places
from .patching import CO_ASYNC_GENERATOR, observe

# The response behind each iterator object, by the object's identity.
_responses: dict[int, str] = {}


def follow(frames: list[FrameType], response_id: str) -> str | None:
    """Returns the generator's id if the handle is one. Another object has its close observed."""
    frame = _called_by_program(frames)
    if frame is None:
        return None
    code = frame.f_code
    if code.co_flags & CO_ASYNC_GENERATOR:
        return next(iter(generators.ids([frame])), None)
    if code.co_name in ("__anext__", "__next__"):
        handle: Any = frame.f_locals.get(code.co_varnames[0])
        _responses[id(handle)] = response_id
        _observe_close(handle.__class__)
    return None


def _called_by_program(frames: list[FrameType]) -> FrameType | None:
    callee = None
    for frame in frames:
        owner = places.frame_owner(frame)
        if owner == places.PROGRAM:
            return callee
        callee = frame if owner else callee
    return None


@functools.cache
def _observe_close(handle_class: type) -> None:
    for name in ("aclose", "close"):
        if isinstance(vars(handle_class).get(name), FunctionType):
            observe(handle_class, name, before=_on_close)


def _on_close(handle: object, *_: object) -> None:
    response_id = _responses.pop(id(handle), None)
    if response_id and causes.current() == causes.EXPLICIT:
        log.write("handle-closed", id=response_id)
