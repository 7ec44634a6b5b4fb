from tests.programs import chat, replay

ASYNC = """
    import asyncio, httpx
    client = httpx.AsyncClient()
    async def lines():
        async with client.stream("POST", URL, json=BODY) as response:  # guards
            async for line in response.aiter_lines():
                yield line
    async def main():
        await consume()
        await asyncio.sleep(0.05)
"""
SYNC = """
    import httpx
    def lines():
        try:
            with httpx.stream("POST", URL, json=BODY) as response:
                yield from response.iter_lines()
        finally:
            print("cleaned up")
"""
ALL_THREE = ["cleanup-skipped", "iterator-unclosed", "response-unclosed"]


def test_a_generator_left_at_a_break_is_found_at_its_loop_and_at_its_with(tmp_path):
    consume = """
        async def consume():
            async for line in lines():  # abandons
                break
        asyncio.run(main())
    """
    replayed = replay(tmp_path, ASYNC, consume)
    assert replayed.rules == ALL_THREE
    assert replayed.line("iterator-unclosed").endswith("# abandons")
    assert replayed.line("cleanup-skipped").endswith("# guards")
    assert replayed.finding("response-unclosed").help.startswith("close the generator lines()")


def test_a_generator_that_is_held_is_left_to_the_loops_shutdown(tmp_path):
    consume = """
        async def consume():
            global held
            await anext(held := lines())
        asyncio.run(main())
    """
    message = replay(tmp_path, ASYNC, consume).finding("iterator-unclosed").message
    assert message == "the generator lines() was left to the event loop's shutdown"


def test_a_closed_generator_is_clean_though_the_clients_own_are_dropped(tmp_path):
    consume = """
        async def consume():
            async with contextlib.aclosing(lines()) as stream:
                async for line in stream:
                    break
        asyncio.run(main())
    """
    assert replay(tmp_path, ASYNC, consume).rules == []


def test_a_dropped_generator_with_nothing_to_clean_up_is_no_leak(tmp_path):
    consume = """
        async def pieces(response):
            async for line in response.aiter_lines():
                yield piece(line)
        async def consume():
            async with client.stream("POST", URL, json=BODY) as response:
                async for text in pieces(response):
                    break
        asyncio.run(main())
    """
    assert replay(tmp_path, ASYNC, consume).rules == []


def test_a_sync_generator_closed_by_reference_count_gives_warnings(tmp_path):
    replayed = replay(tmp_path, SYNC, "for line in lines():\n    break")
    assert replayed.rules == ALL_THREE
    assert {finding.severity for finding in replayed.findings} == {"warning"}


def test_sync_generators_that_are_closed_or_exhausted_in_turn_are_clean(tmp_path):
    source = """
        for _ in range(3):
            list(lines())
            with contextlib.closing(lines()) as stream:
                next(stream)
            del stream
    """
    assert replay(tmp_path, SYNC, source).rules == []


def test_a_new_generator_for_each_event_is_not_taken_for_a_dropped_one(tmp_path):
    source = """
        stream = lines()
        while next((line for line in stream if line), None):
            pass
    """
    assert replay(tmp_path, SYNC, source, traces=[chat(*"abcdefghijkl")]).rules == []
