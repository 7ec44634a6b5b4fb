"""One watched response, whichever HTTP client holds it."""

import collections
import weakref
from collections.abc import AsyncGenerator, Iterator, Mapping
from types import CodeType, FrameType
from typing import Any

from . import (
    RETRY_HEADER,
    STOP_HEADER,
    asked,
    asleep,
    backoff,
    causes,
    exceptions,
    generators,
    handles,
    log,
    masking,
    places,
    tasks,
)
from .patching import CO_ASYNC_GENERATOR, CO_GENERATOR, quietly

# streamdoctor's servers number their responses. No other response is watched.
CALL_HEADER = "x-streamdoctor-call"

# A search for generators can walk the whole heap, and a program may make one for each event.
_MOST_SEARCHES = 6
_unfinished: dict[str, "Watch"] = {}
recent: "collections.deque[Watch]" = collections.deque(maxlen=16)
_secrets_stated: set[str] = set()


class Watch:
    """It holds no reference to the response, so it cannot change when that is finalized."""

    def __init__(
        self, call: int, status: int, is_async: bool, stop: str, opener: str | None
    ) -> None:
        self.id = log.new_id()
        self.stop, _, offset = stop.partition(" ")
        self.stop_offset = int(offset or 0)
        self.bytes = 0
        self.is_waiting = False
        self._was_read = False
        self._has_stopped = False
        self._searches = 0
        self._pullers_by_path: dict[tuple[int, ...], list[weakref.ref[Any]]] = {}
        self._closes: set[str] = set()
        _unfinished[self.id] = self
        recent.append(self)
        frames = places.callers()
        self._follow_generators(frames)
        callee = handles.called_by_program(frames)
        # The library's call in which the response arrived.
        self._opened_in = (id(callee), callee.f_code) if callee else None
        self._read_in: set[CodeType | None] = set()
        # The library's plain generator that the program holds.
        self._generator: weakref.ref[Any] | None = None
        log.write(
            "open",
            id=self.id,
            call=call,
            status=status,
            is_async=is_async,
            is_traced=exceptions.watch(),
            opener=opener,
            task=tasks.identity(),
            stack=tasks.program_stack(),
            libraries=places.libraries(frames),
        )

    def reading(self) -> None:
        if self.is_waiting:
            return  # One way to read has called another.
        self.is_waiting = True
        # A loop reads through the same calls and generators each time, and shows nothing new.
        path = places.path_of_calls()
        if path in self._pullers_by_path and generators.are_running(self._pullers_by_path[path]):
            return
        frames = places.callers()
        callee = handles.called_by_program(frames)
        code = callee.f_code if callee else None
        if self._follow_generators(frames) or code not in self._read_in:
            self._read_in.add(code)
            if task := tasks.current():
                tasks.reading.setdefault(task, set()).add(self.id)
            self._was_read = True
            exceptions.watch()
            log.write(
                "read",
                id=self.id,
                generators=generators.ids(frames),
                libraries=places.libraries(frames),
                in_program=bool(places.program_lines(frames)),
                **self._follow_handle(callee),
            )
        self._pullers_by_path[path] = list(filter(None, map(generators.reference, frames)))

    def got(self, size: int) -> None:
        self.is_waiting = False
        self.bytes += size

    def ended(self) -> None:
        self._stop("end", released=True)

    def failed(self, error: BaseException, released: bool = True) -> None:
        """`released` says that the client gives up the connection on such an error."""
        how = "error" if isinstance(error, Exception) else "cancelled"
        self._stop(how, released=released, error=type(error).__name__)

    def closed(self, cause: str | None = None) -> None:
        cause = cause or causes.current()
        if cause not in self._closes:
            self._closes.add(cause)
            _unfinished.pop(self.id, None)
            self.note_generator_end()
            log.write("close", id=self.id, cause=cause, bytes=self.bytes)

    def abandoned(self, is_async: bool) -> None:
        """The iterator of its body was dropped. Finalizing that gives up the connection."""
        if self._was_read and not self._has_stopped:
            cause = causes.current()
            self.closed("finalizer" if is_async and cause == "refcount" else cause)

    def note_generator_end(self) -> None:
        """A generator that outlives its own end was closed or ran out, and was not dropped."""
        generator = self._generator and self._generator()
        if generator and (generator.gi_running or generator.gi_frame is None):
            self._generator = None
            log.write("handle-closed", id=self.id)

    def _follow_handle(self, callee: FrameType | None) -> dict[str, object]:
        """What a `read` fact says of the library's stream or call through which it happens."""
        if callee is None:
            return {}
        code = callee.f_code
        is_one_call = self._opened_in == (id(callee), code) and not handles.is_iteration(callee)
        if is_one_call:
            return {"is_one_call": True}
        details: dict[str, object] = {"closers": handles.follow(callee, self.id)}
        if code.co_flags & CO_ASYNC_GENERATOR:
            details["handle"] = next(iter(generators.ids([callee])), None)
        elif code.co_flags & CO_GENERATOR:
            self._generator = generators.reference(callee)
        return details

    def _stop(self, how: str, **details: object) -> None:
        self.is_waiting = False
        if not self._has_stopped:
            # A read that was only interrupted can be tried again.
            self._has_stopped = bool(details["released"])
            cause = causes.current()
            log.write("stop", id=self.id, how=how, cause=cause, bytes=self.bytes, **details)

    def _follow_generators(self, frames: list[Any]) -> bool:
        unknown = generators.unknown(frames)
        if not unknown or self._searches == _MOST_SEARCHES:
            return False
        self._searches += 1
        generators.register(unknown)
        return True


def watch(
    headers: Mapping[str, str],
    status: int,
    request_headers: Mapping[str, str],
    *,
    is_async: bool,
    opener: str | None = None,
) -> Watch | None:
    call = headers.get(CALL_HEADER, "")
    if not call.isdecimal():
        return None
    masking.learn(masking.in_variables(request_headers.items()))
    state_secrets()
    asleep.watch_if_stalling()
    backoff.note_call(is_retry=RETRY_HEADER in headers)
    asked.listen_if_service(_still_open)
    return Watch(int(call), status, is_async, headers.get(STOP_HEADER, ""), opener)


def state_secrets() -> None:
    """Let streamdoctor know the secrets that the program has by now, such as those of a `.env`."""
    masking.learn_environment()
    if log.options and log.options.content and (new := masking.learnt() - _secrets_stated):
        _secrets_stated.update(new)
        log.write("secrets", fingerprints=masking.fingerprints())


def due_stop(*, while_waiting: bool = False) -> str | None:
    """How the consumer is to stop, once it has read far enough."""
    for each in list(recent):
        if each.stop and each.bytes >= each.stop_offset and (each.is_waiting or not while_waiting):
            return each.stop
    return None


def progress() -> dict[str, int]:
    return {each.id: each.bytes for each in list(recent)}


def report_unfinished() -> None:
    for each in list(_unfinished.values()):
        each.note_generator_end()
        log.write("progress", id=each.id, bytes=each.bytes)


def _still_open(ids: list[str]) -> log.Fact:
    watches = [watch for watch in map(_unfinished.get, ids) if watch]
    for each in watches:
        each.note_generator_end()
    return {
        "progress": {each.id: each.bytes for each in watches},
        "reading": [each.id for each in watches if each.is_waiting],
        "suspended": generators.suspended(ids),
    }


def forget() -> None:
    _unfinished.clear()
    recent.clear()
    _secrets_stated.clear()


class WatchedReads:
    """An iterator of a body's bytes. It is no generator, so it adds nothing to be finalized."""

    def __init__(self, reads: Iterator[bytes], watch: Watch) -> None:
        self._reads = reads
        self._watch = watch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reads, name)

    def __del__(self) -> None:
        quietly(self._watch.abandoned, False)

    def __iter__(self) -> "WatchedReads":
        return self

    def __next__(self) -> bytes:
        quietly(self._watch.reading)
        try:
            data = next(self._reads)
        except StopIteration:
            quietly(self._watch.ended)
            raise
        except BaseException as error:
            quietly(self._watch.failed, error)
            raise
        self._watch.got(len(data))
        return data


class WatchedAsyncReads(AsyncGenerator[bytes, None]):
    """The same for an async body. httpx2 closes it only if it passes for a generator."""

    def __init__(self, reads: Any, watch: Watch) -> None:
        self._reads = reads
        self._watch = watch

    def __del__(self) -> None:
        quietly(self._watch.abandoned, True)

    async def asend(self, value: None, /) -> bytes:
        quietly(self._watch.reading)
        try:
            data: bytes = await self._reads.__anext__()
        except StopAsyncIteration:
            quietly(self._watch.ended)
            raise
        except BaseException as error:
            quietly(self._watch.failed, error)
            raise
        self._watch.got(len(data))
        return data

    def athrow(self, *error: Any) -> Any:
        return self._reads.athrow(*error)

    async def aclose(self) -> None:
        if isinstance(self._reads, AsyncGenerator):
            quietly(self._watch.closed)
            await self._reads.aclose()
