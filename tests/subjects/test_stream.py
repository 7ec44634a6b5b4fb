"""The wrapper on a real event loop."""

import asyncio

import pytest

from streamdoctor.subjects.engine.fixes import ALL_FIXES
from streamdoctor.subjects.engine.stream import EngineStream

NO_FIXES = frozenset()


async def source(pulled=None, error=None):
    for number in range(100):
        (pulled if pulled is not None else []).append(number)
        yield number
        if error:
            raise error


def raising(error, on):
    def transform(item):
        if item == on:
            raise error
        return item

    return transform


def drain(stream):
    async def consume():
        try:
            return [item async for item in stream]
        except Exception as error:
            return error

    return asyncio.run(consume())


@pytest.mark.parametrize("stage", ["hook", "map"])
def test_cleanup_runs_once_sees_the_error_and_never_drains(stage):
    error, pulled, seen = ValueError(), [], []
    stream = EngineStream(
        source(pulled), ALL_FIXES, cleanups=[seen.append], **{stage: raising(error, 2)}
    )
    assert drain(stream) is error
    asyncio.run(stream.aclose())
    assert (seen, pulled) == ([error], [0, 1, 2])


@pytest.mark.parametrize(("fixes", "ran"), [(NO_FIXES, 0), (ALL_FIXES, 1)])
def test_a_hook_that_raises_on_a_pending_flat_mapped_item(fixes, ran):
    seen = []
    hook = raising(ValueError(), "second")
    drain(
        EngineStream(
            source(),
            fixes,
            flat_map=lambda _: ["first", "second"],
            hook=hook,
            cleanups=[seen.append],
        )
    )
    assert len(seen) == ran


def test_the_legacy_wrapper_does_clean_up_when_the_source_raises():
    error, seen = ValueError("a chunk cannot be parsed"), []
    assert drain(EngineStream(source(error=error), NO_FIXES, cleanups=[seen.append])) is error
    assert seen == [error]


def test_a_hook_that_raises_stop_async_iteration_still_gets_cleanup():
    seen = []
    hook = raising(StopAsyncIteration(), 2)
    assert drain(EngineStream(source(), ALL_FIXES, hook=hook, cleanups=[seen.append])) == [0, 1]
    assert len(seen) == 1


def test_a_derived_stream_has_its_own_cleanup_state():
    error, inner_saw, outer_saw = ValueError(), [], []
    inner = EngineStream(source(), ALL_FIXES, cleanups=[inner_saw.append])
    drain(EngineStream(inner, ALL_FIXES, hook=raising(error, 1), cleanups=[outer_saw.append]))
    assert (inner_saw, outer_saw) == ([None], [error])


def test_a_cleanup_that_raises_does_not_skip_the_next():
    seen = []
    drain(EngineStream(source(), ALL_FIXES, cleanups=[raising(ValueError(), None), seen.append]))
    assert seen == [None]


@pytest.mark.parametrize(("fixes", "ran"), [(NO_FIXES, 0), (ALL_FIXES, 1)])
def test_a_real_cancellation(fixes, ran):
    async def silent():
        yield await asyncio.Future()

    async def cancel_a_read():
        read = asyncio.ensure_future(anext(EngineStream(silent(), fixes, cleanups=[seen.append])))
        await asyncio.sleep(0)
        read.cancel()
        await asyncio.wait([read])

    seen = []
    asyncio.run(cancel_a_read())
    assert len(seen) == ran
