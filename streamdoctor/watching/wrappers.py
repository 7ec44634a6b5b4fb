"""One wrapper for each calling convention, of the same kind as the function that it wraps."""

import functools
import inspect
import os
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar, overload

from streamdoctor.watching.log import CallLog

F = TypeVar("F", bound=Callable[..., Any])
LogPath = str | os.PathLike[str] | None

DEFAULT_LOG = "streamdoctor-watch.jsonl"


class Begin(Protocol):
    def __call__(self, *, is_stream: bool = True) -> CallLog: ...


@overload
def watch(function: F, /, *, path: LogPath = None) -> F: ...
@overload
def watch(*, path: LogPath = None) -> Callable[[F], F]: ...
def watch(function: Any = None, /, *, path: LogPath = None) -> Any:
    """Log each call of a function, each yield as it happens, and how it ended.

    The log is appended to `path`, or else to `$STREAMDOCTOR_WATCH`, or else to
    streamdoctor-watch.jsonl. `streamdoctor replay` and `view` read it.
    """
    if function is None:
        return functools.partial(watch, path=path)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(watch(function.__func__, path=path))
    name = getattr(function, "__qualname__", type(function).__qualname__)

    def begin(*, is_stream: bool = True) -> CallLog:
        file = path or os.environ.get("STREAMDOCTOR_WATCH") or DEFAULT_LOG
        return CallLog(Path(file), name, is_stream=is_stream)

    is_object = not inspect.isroutine(function) and not isinstance(
        function, functools.partial | type
    )
    called = function.__call__ if is_object else function
    if inspect.isasyncgenfunction(called):
        wrapper: Any = _async_generator(function, begin)
    elif inspect.isgeneratorfunction(called):
        wrapper = _generator(function, begin)
    elif inspect.iscoroutinefunction(called):
        wrapper = _coroutine(function, begin)
    else:
        wrapper = _function(function, begin)
    return functools.wraps(function)(wrapper)


def _function(function: Callable[..., Any], begin: Begin) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with _logged(begin(is_stream=False)):
            return _watched(function(*args, **kwargs), begin)

    return wrapper


def _coroutine(function: Callable[..., Any], begin: Begin) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with _logged(begin(is_stream=False)):
            return _watched(await function(*args, **kwargs), begin)

    return wrapper


def _generator(
    function: Callable[..., Generator[Any, Any, Any]], begin: Begin
) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with _logged(begin()) as log:
            return (yield from _Tap(function(*args, **kwargs), log))

    return wrapper


def _async_generator(
    function: Callable[..., AsyncGenerator[Any, Any]], begin: Begin
) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with _logged(begin()) as log:
            inner = function(*args, **kwargs)
            step = _unhooked(inner)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                log.yielded(item)
                try:
                    sent = yield item
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    step = inner.athrow(error)
                else:
                    step = inner.asend(sent)

    return wrapper


def _unhooked(generator: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Its first step, hidden from the event loop, which would close it and its wrapper at once."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda generator: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _watched(result: Any, begin: Begin) -> Any:
    """A generator that a plain function returns is watched too. Any other object stays itself."""
    if inspect.isasyncgen(result):
        return _async_generator(lambda: result, begin)()
    return _generator(lambda: result, begin)() if inspect.isgenerator(result) else result


@contextmanager
def _logged(log: CallLog) -> Iterator[CallLog]:
    try:
        yield log
    except BaseException as error:
        log.raised(error)
        raise
    log.returned()


class _Tap(Generator[Any, Any, Any]):
    """Under `yield from`, it passes on send, throw and close, and logs what comes back."""

    def __init__(self, inner: Generator[Any, Any, Any], log: CallLog) -> None:
        self._inner, self._log = inner, log

    def send(self, value: Any) -> Any:
        return self._seen(self._inner.send(value))

    def throw(self, kind: Any, error: Any = None, traceback: Any = None) -> Any:
        return self._seen(self._inner.throw(kind if error is None else error))

    def close(self) -> None:
        self._inner.close()

    def _seen(self, item: Any) -> Any:
        self._log.yielded(item)
        return item
