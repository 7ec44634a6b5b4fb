"""The stream wrapper that frameworks put around a provider: transforms, hooks and cleanup."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Generic, Protocol, Self, TypeVar

from streamdoctor.subjects.engine.fixes import Fix, Fixes

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class StepSource(Protocol[T_co]):
    async def __anext__(self) -> T_co: ...
    async def aclose(self) -> None: ...


class EngineStream(Generic[T]):
    """source → flat-map → map → hook → consumer.

    Each cleanup runs at most once, is given the error that ended the stream, and reads nothing
    more from the source. A stream may be the source of another, and each has its own cleanups.
    """

    def __init__(
        self,
        source: StepSource[T],
        fixes: Fixes,
        *,
        flat_map: Callable[[T], Iterable[T]] = lambda item: [item],
        map: Callable[[T], T] = lambda item: item,
        hook: Callable[[T], object] = lambda item: None,
        cleanups: Iterable[Callable[[BaseException | None], object]] = (),
    ) -> None:
        self._source, self._fixes = source, fixes
        self._flat_map, self._map, self._hook = flat_map, map, hook
        self._cleanups = list(cleanups)
        self._pending: deque[T] = deque()
        self._is_over = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        if self._is_over:
            raise StopAsyncIteration
        try:
            while not self._pending:
                self._pending.extend(self._flat_map(await self._pull()))
            item = self._map(self._pending.popleft())
            self._hook(item)
        except BaseException as error:
            if Fix.GUARD_TRANSFORMS in self._fixes:
                await self._finish(error)
            raise
        return item

    async def aclose(self) -> None:
        await self._finish(None)

    async def _pull(self) -> T:
        # The legacy engine has this handler alone. It misses the transforms, and a cancellation,
        # which is no Exception.
        try:
            return await self._source.__anext__()
        except Exception as error:
            await self._finish(None if isinstance(error, StopAsyncIteration) else error)
            raise

    async def _finish(self, error: BaseException | None) -> None:
        if self._is_over:
            return
        self._is_over = True
        with ExitStack() as cleanups:
            for cleanup in reversed(self._cleanups):
                cleanups.callback(cleanup, error)
            if Fix.RELEASE_ITERATOR in self._fixes:
                await self._source.aclose()
