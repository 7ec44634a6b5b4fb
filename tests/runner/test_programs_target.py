import pytest

from tests.programs import replay

OPEN = """
    import httpx
    async def send():
        client = httpx.AsyncClient()
        return await client.send(client.build_request("POST", URL, json=BODY), stream=True)
"""
LEAKY = """
    async def tokens():
        response = await send()
        async for line in response.aiter_lines():
            yield piece(line)
"""
CLEAN = """
    async def tokens():
        async with contextlib.aclosing(await send()) as response:
            async for line in response.aiter_lines():
                yield piece(line)
"""
SYNC = """
    def tokens():
        with httpx.stream("POST", URL, json=BODY) as response:
            yield from map(piece, response.iter_lines())
"""


@pytest.fixture
def drive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda source, *faults, target="app:tokens", **options: replay(
        tmp_path, OPEN, source, faults=faults, target=target, **options
    )


def test_closing_a_wrapper_leaks_unless_it_holds_its_response_in_a_with(drive):
    assert drive(LEAKY, "close").rules == ["response-unclosed"]
    assert drive(CLEAN, "close").rules == []


def test_a_target_that_yields_nothing_is_not_a_full_pass(drive):
    source = SYNC + "    def none(): yield from filter(str.isdigit, tokens())"
    assert "yielded none" in drive(source, target="app:none").finding("not-checked").message


def test_the_consumer_stops_after_the_event_that_the_fault_names(drive):
    replayed = drive(CLEAN, "close@1", "cancel@2", "timeout@3", "close@last")
    assert replayed.rules == []
    assert [(result.output, result.outcome) for result in replayed.results] == [
        ("One", "aborted"),
        ("One two", "aborted"),
        ("One two three", "aborted"),
        ("One two three four", "completed"),
    ]


def test_an_error_that_the_wrapper_swallows_is_ignored_exactly(drive):
    swallowing = """
        async def quiet():
            with contextlib.suppress(httpx.HTTPError):
                async for token in tokens():
                    yield token
    """
    source = CLEAN + swallowing.replace("\n    ", "\n")
    assert drive(source, "cut", target="app:quiet").rules == ["failure-ignored"]
    assert drive(source, "cut").rules == []


def test_an_awaitable_of_an_iterator_is_consumed(drive):
    source = CLEAN + "\n    async def later():\n        return tokens()"
    assert drive(source, target="app:later", expect="text").rules == []


def test_a_sync_iterator_can_be_closed_but_not_cancelled(drive):
    replayed = drive(SYNC, "close@2", "cancel")
    assert (replayed.result.output, replayed.findings) == ("One two", [])
    assert replayed.problems == ["`cancel` does not apply: the target's iterator is not async"]


@pytest.mark.parametrize(
    "target, why",
    [
        ("nonesuch:tokens", "No module named 'nonesuch'"),
        ("app:nonesuch", "app has no function nonesuch"),
        ("app:send", "app:send returned Response, which is not an iterator"),
    ],
)
def test_a_target_that_cannot_be_consumed_says_why(drive, target, why):
    (problem,) = drive(CLEAN, "all", target=target).problems
    assert why in problem
