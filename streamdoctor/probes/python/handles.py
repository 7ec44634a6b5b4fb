"""The library's stream that the program holds. Once that has ended, a leak is the library's."""

import functools
from types import FrameType, FunctionType
from typing import Any

from . import causes, exceptions, log, places
from .patching import CO_ASYNC_GENERATOR, CO_GENERATOR, observe

_ITERATING = ("__iter__", "__aiter__", "__next__", "__anext__")
_CLOSING = ("aclose", "close")
_WAYS_TO_CLOSE = ("__aenter__", "__enter__", "aclose", "close")
_HTTP_CLIENTS = ("aiohttp", "httpx", "httpx2", "requests", "urllib3")

# The response behind each stream object, by the object's identity.
_responses: dict[int, str] = {}


def called_by_program(frames: list[FrameType]) -> FrameType | None:
    """The library's frame that the program's innermost one called."""
    callee = None
    for frame in frames:
        owner = places.frame_owner(frame)
        if owner == places.PROGRAM:
            return callee
        callee = frame if owner else callee
    return None


def is_iteration(frame: FrameType) -> bool:
    """It gives the program one item, and is no call that does all the reading."""
    code = frame.f_code
    return bool(code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR)) or code.co_name in _ITERATING


def follow(frame: FrameType, response_id: str) -> list[str]:
    """Observe the end of the stream whose method this frame runs. Returns the ways to close it."""
    code = frame.f_code
    if places.frame_owner(frame) in _HTTP_CLIENTS:
        return []
    if code.co_argcount and (code.co_varnames[0] == "self" or code.co_name in _ITERATING):
        stream = frame.f_locals.get(code.co_varnames[0])
        kind: type = type(stream)
        if any(_method(kind, name) for name in _ITERATING):
            _responses[id(stream)] = response_id
            _observe_end(kind)
            _observe_exit(kind)
            return [name for name in _WAYS_TO_CLOSE if _method(kind, name)]
    if code.co_flags & CO_ASYNC_GENERATOR:
        return ["aclose"]
    return ["close"] if code.co_flags & CO_GENERATOR else []


def _method(kind: type, name: str) -> object:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


@functools.cache
def _observe_end(kind: type) -> None:
    for name in _CLOSING:
        if isinstance(_method(kind, name), FunctionType):
            observe(kind, name, before=_on_close)
    for name in ("__next__", "__anext__"):
        if isinstance(_method(kind, name), FunctionType):
            observe(kind, name, failed=_on_failure)


def _observe_exit(kind: type) -> None:
    """A `with` has looked up its exit before the first read, so a wrapper would come too late."""
    for name in ("__exit__", "__aexit__"):
        method = _method(kind, name)
        if isinstance(method, FunctionType) and method.__code__.co_argcount:
            exceptions.watch_entry(method.__code__, _on_exit)


def _on_exit(frame: FrameType) -> None:
    _on_close(frame.f_locals.get(frame.f_code.co_varnames[0]))


def _on_failure(error: BaseException, stream: object, *_: Any) -> None:
    if isinstance(error, StopIteration | StopAsyncIteration):
        _on_close(stream)


def _on_close(stream: object, *_: object) -> None:
    response_id = _responses.pop(id(stream), None)
    if response_id and causes.current() == causes.EXPLICIT:
        log.write("handle-closed", id=response_id)
