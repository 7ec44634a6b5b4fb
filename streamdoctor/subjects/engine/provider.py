"""The provider's end of the pipeline: a response, and the iterator that reads it."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import nullcontext
from typing import NamedTuple, Self

from streamdoctor.model.updates import Update
from streamdoctor.subjects.engine.fixes import Fix, Fixes


class ProviderError(Exception):
    """The call failed on the provider's side. `kind` is its `error.type`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Step(NamedTuple):
    """The updates of some consecutive events, of which `event` is the last."""

    event: int
    updates: list[Update]
    failure: ProviderError | None = None


class ReadStep:
    """A wait for the network. Whoever drives the pipeline may throw a cancellation into it."""

    def __await__(self) -> Generator[None, None, None]:
        yield


class EngineResponse:
    """As in an HTTP client, it closes by itself when a read ends or fails, and no sooner."""

    def __init__(self, steps: list[Step]) -> None:
        self._steps: Iterator[Step] = iter(steps)
        self.is_closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.is_closed = True

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Step:
        try:
            await ReadStep()
            for step in self._steps:
                return step
            raise StopAsyncIteration
        except BaseException:
            self.is_closed = True
            raise


async def provide(
    response: EngineResponse, fixes: Fixes, mark_span: Callable[[BaseException], None]
) -> AsyncGenerator[Step, None]:
    """Yields every step, since usage may follow a failure, and then raises the first failure."""
    failure = None
    async with response if Fix.CLOSE_RESPONSE in fixes else nullcontext():
        async for step in response:
            if step.failure and not failure:
                failure = step.failure
                # Before the yield: a consumer that closes on seeing it leaves no later chance.
                if Fix.MARK_SPAN in fixes:
                    mark_span(failure)
            yield step
    if failure:
        raise failure
