"""The program that `replay --target MODULE:FUNCTION` runs: it calls the function and consumes."""

import asyncio
import importlib
import inspect
import sys
import traceback
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from typing import Any, cast

from . import consuming, spans, tasks
from .consuming import Consumed


def main(target: str) -> None:
    function = _load(target)
    if code := getattr(inspect.unwrap(function), "__code__", None):
        tasks.entry_point.append((code, code.co_firstlineno))
    with spans.agents_trace():
        if _is_for_trio(function):
            outcome = sys.modules["trio"].run(_call, function, target, consuming.consume_under_trio)
        else:
            outcome = asyncio.run(_call(function, target, consuming.consume_async))
        # A sync iterator is read outside the loop, since it may run one of its own.
        consumed = outcome if isinstance(outcome, Consumed) else consuming.consume(outcome)
    if consumed.error is not None:
        traceback.print_exception(consumed.error)


def _load(target: str) -> Callable[[], Any]:
    module_name, _, name = target.partition(":")
    found: Any = importlib.import_module(module_name)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        sys.exit(f"{module_name} has no function {name}")
    return cast(Callable[[], Any], found)


def _is_for_trio(function: Callable[[], Any]) -> bool:
    """It is async, and its module imports trio and not asyncio. A plain one may run trio itself."""
    inner = inspect.unwrap(function)
    is_async = inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner)
    names = getattr(inner, "__globals__", {})
    return is_async and "trio" in names and "asyncio" not in names


async def _call(
    function: Callable[[], Any],
    target: str,
    consume_async: Callable[[AsyncIterable[Any]], Awaitable[Consumed]],
) -> Consumed | Iterable[Any]:
    try:
        stream = function()
        # Some streams can be awaited too.
        if inspect.isawaitable(stream) and not isinstance(stream, AsyncIterable):
            stream = await stream
    except Exception as error:
        return consuming.report(Consumed(error=error), is_async=None)
    if isinstance(stream, AsyncIterable):
        with spans.agents_trace():
            return await consume_async(stream)
    if isinstance(stream, str | bytes | list | tuple | dict) or not isinstance(stream, Iterable):
        sys.exit(f"{target} returned {type(stream).__name__}, which is not an iterator")
    return stream


if __name__ == "__main__":
    main(sys.argv[1])
