import asyncio
import inspect
import json

import pytest

import streamdoctor
from streamdoctor import watch
from tests import builders as b


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


def entries(log):
    return [
        (e["event_type"], e.get("result")) for e in map(json.loads, log.read_text().splitlines())
    ]


def outcomes(log):
    return [(r.outcome, r.text) for r in streamdoctor.replay(log, engine="reference").results]


def plain():
    return 1


async def awaited():
    return 1


def generator():
    yield "a"
    yield "b"


async def async_generator():
    yield "a"
    yield "b"


@pytest.mark.parametrize("function", [plain, awaited, generator, async_generator])
def test_the_shape_is_kept(function, log):
    watched = watch(function, path=log)
    for test in (
        inspect.iscoroutinefunction,
        inspect.isgeneratorfunction,
        inspect.isasyncgenfunction,
    ):
        assert test(watched) == test(function)
    assert (watched.__name__, inspect.signature(watched)) == (
        function.__name__,
        inspect.signature(function),
    )


def test_plain_and_async_calls_log_a_call_and_a_result(log):
    assert (watch(plain, path=log)(), asyncio.run(watch(awaited, path=log)())) == (1, 1)
    assert entries(log) == [("call", None), ("result", None)] * 2


def test_each_yield_is_logged_as_it_happens_and_then_the_count(log):
    stream = watch(generator, path=log)()
    assert next(stream) == "a"
    assert entries(log) == [("call", None), ("yield", "a")]
    assert outcomes(log) == [("truncated", "a")]
    assert list(stream) == ["b"]
    assert entries(log)[-1] == ("result", {"stream": True, "chunks": 2, "closed_early": False})
    assert outcomes(log) == [("completed", "ab")]


def test_send_throw_close_and_the_return_value_pass_through(log):
    seen = []

    @watch(path=log)
    def talk():
        try:
            seen.append((yield "ready"))
            try:
                yield "sent"
            except KeyError:
                if (yield "caught"):
                    return "done"
        finally:
            seen.append("closed")

    first, second = talk(), talk()
    for stream in (first, second):
        assert [next(stream), stream.send(1), stream.throw(KeyError())] == [
            "ready",
            "sent",
            "caught",
        ]
    with pytest.raises(StopIteration, match="done"):
        first.send(True)
    second.close()
    assert seen == [1, 1, "closed", "closed"]
    assert [outcome for outcome, _ in outcomes(log)] == ["completed", "aborted"]


def test_asend_athrow_and_aclose_pass_through(log):
    seen = []

    @watch(path=log)
    async def talk():
        try:
            seen.append((yield "ready"))
            try:
                yield "sent"
            except KeyError:
                yield "caught"
        finally:
            await asyncio.sleep(0)
            seen.append("closed")

    async def main():
        stream = talk()
        got = [await anext(stream), await stream.asend(1), await stream.athrow(KeyError())]
        await stream.aclose()
        return got, list(seen)

    assert asyncio.run(main()) == (["ready", "sent", "caught"], [1, "closed"])
    assert outcomes(log) == [("aborted", "readysentcaught")]


def test_a_generator_left_to_the_loops_shutdown_is_closed_once_and_quietly(log, caplog):
    held, closed = [], []

    @watch(path=log)
    async def slow_to_close():
        try:
            yield "a"
        finally:
            await asyncio.sleep(0.01)
            closed.append(True)

    async def main():
        held.append(slow_to_close())
        await anext(held[0])

    asyncio.run(main())
    assert (closed, caplog.records) == ([True], [])


def test_an_exception_is_the_same_one_and_keeps_the_chunks_before_it(log):
    class Broken(Exception):
        def __str__(self):
            raise RuntimeError

    error = Broken()

    @watch(path=log)
    def failing():
        yield "a"
        raise error

    with pytest.raises(Broken) as raised:
        list(failing())
    assert raised.value is error
    assert outcomes(log) == [("failed", "a")]


def test_methods_of_every_kind_can_be_watched(log):
    class Model:
        @watch(path=log)
        def method(self):
            yield self

        @watch(path=log)
        @classmethod
        def of_class(cls):
            yield cls

        @watch(path=log)
        def returning(self):
            return generator()

    model = Model()
    assert [*model.method(), *Model.of_class(), *model.returning()] == [model, Model, "a", "b"]
    assert outcomes(log)[-1] == ("completed", "ab")


def test_what_cannot_be_described_or_logged_changes_nothing(log, tmp_path):
    class Rude:
        def __repr__(self):
            raise RuntimeError

    loop = []
    loop += [loop, loop]
    items = [Rude(), loop, iter([1]), {1: b"\xff"}, float("nan"), "\ud800"]
    for path in (log, tmp_path, log / "not-a-folder"):
        got = list(watch(lambda: (yield from items), path=path)())
        assert all(one is other for one, other in zip(got, items, strict=True))
    assert next(items[2]) == 1
    assert entries(log)[1] == ("yield", {"repr": "<Rude>"})


def test_the_text_of_sdk_chunks_is_read_and_arguments_are_not_logged(log, monkeypatch):
    from openai.types.chat import ChatCompletionChunk

    monkeypatch.setenv("STREAMDOCTOR_WATCH", str(log))

    @watch
    def chunks(api_key):
        yield ChatCompletionChunk(**b.chunk("hello", created=0))

    list(chunks("sk-secret"))
    assert outcomes(log) == [("completed", "hello")]
    assert "sk-secret" not in log.read_text()
