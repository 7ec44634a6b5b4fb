"""Consuming an iterator as its caller would, and stopping where the server's response says to."""

import asyncio
import contextlib
import inspect
import sys
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from . import flattening, log, responses

_POLL_SECONDS = 0.005
# Long enough for the tasks that the loop's finalizer hook starts.
_SETTLING_SECONDS = 0.02


@dataclass
class Consumed:
    """What an iterator gave, and how it ended."""

    items: list[Any] = field(default_factory=list)
    # What the iterator raised.
    error: Exception | None = None
    # The consumer closed or cancelled it.
    was_stopped: bool = False


def consume(stream: Iterable[Any]) -> Consumed:
    consumed = Consumed()
    try:
        iterator = iter(stream)
        for item in iterator:
            consumed.items.append(item)
            if responses.due_stop() == "close":
                consumed.was_stopped = True
                if close := _closer(stream, iterator):
                    close()
                break
    except Exception as error:
        consumed.error = error
    return report(consumed, is_async=False)


async def consume_async(stream: AsyncIterable[Any]) -> Consumed:
    consumed = Consumed()
    reader = asyncio.ensure_future(_read(stream, consumed))
    del stream
    try:
        await reader
    except asyncio.CancelledError:
        if not consumed.was_stopped:
            raise
    except Exception as error:
        is_own_timeout = consumed.was_stopped and isinstance(error, TimeoutError)
        consumed.error = None if is_own_timeout else error
    await asyncio.sleep(_SETTLING_SECONDS)
    return report(consumed, is_async=True)


async def consume_under_trio(stream: AsyncIterable[Any]) -> Consumed:
    trio: Any = sys.modules["trio"]
    consumed = Consumed()
    async with trio.open_nursery() as nursery:
        # In trio a timeout is a cancellation too.
        cancel = nursery.cancel_scope.cancel
        nursery.start_soon(_interrupt, {"cancel": cancel, "timeout": cancel}, consumed, trio.sleep)
        try:
            await _pull(stream, consumed)
        except Exception as error:
            consumed.error = error
        cancel()
    await trio.sleep(_SETTLING_SECONDS)
    return report(consumed, is_async=True)


def report(consumed: Consumed, *, is_async: bool | None) -> Consumed:
    is_text = all(isinstance(item, str) for item in consumed.items)
    log.write(
        "consumed",
        text="".join(consumed.items) if is_text else None,
        values=None if is_text or consumed.was_stopped else flattening.as_lines(consumed.items),
        error=None if consumed.error is None else type(consumed.error).__name__,
        was_stopped=consumed.was_stopped,
        is_async=is_async,
    )
    return consumed


async def _read(stream: AsyncIterable[Any], consumed: Consumed) -> None:
    task: Any = asyncio.current_task()
    interruptions: dict[str, Callable[[], object]] = {"cancel": task.cancel, "timeout": task.cancel}
    async with contextlib.AsyncExitStack() as stack:
        if sys.version_info >= (3, 11):
            deadline = await stack.enter_async_context(asyncio.timeout(None))
            interruptions["timeout"] = lambda: deadline.reschedule(0)
        stack.callback(asyncio.ensure_future(_interrupt(interruptions, consumed)).cancel)
        await _pull(stream, consumed)


async def _pull(stream: AsyncIterable[Any], consumed: Consumed) -> None:
    iterator = stream.__aiter__()
    while True:
        try:
            item = await iterator.__anext__()
        except StopAsyncIteration:
            break
        consumed.items.append(item)
        if responses.due_stop() == "close":
            consumed.was_stopped = True
            close = _closer(stream, iterator)
            if close and inspect.isawaitable(closing := close()):
                await closing
            break


async def _interrupt(
    interruptions: dict[str, Callable[[], object]],
    consumed: Consumed,
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
) -> None:
    while not (interrupt := interruptions.get(responses.due_stop(while_waiting=True) or "")):
        await sleep(_POLL_SECONDS)
    consumed.was_stopped = True
    interrupt()


def _closer(stream: object, iterator: object) -> Callable[[], Any] | None:
    """The caller closes what it was given, or else the iterator that it got from that."""
    methods = (getattr(it, name, None) for it in (stream, iterator) for name in ("aclose", "close"))
    return next(filter(callable, methods), None)
