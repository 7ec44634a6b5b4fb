from tests.programs import replay

TRIO = """
    import httpx, trio
    client = httpx.AsyncClient(verify=False)
    async def send():
        return await client.send(client.build_request("POST", URL, json=BODY), stream=True)
    async def lines():
        async with client.stream("POST", URL, json=BODY) as response:
            async for line in response.aiter_lines():
                yield line
"""


def test_each_leak_names_what_closed_it_and_where_its_task_began(tmp_path):
    source = """
        kept = []
        async def never():
            kept.append(await send())
        async def dropped():
            async for line in lines():
                break
            await trio.sleep(0.02)
        async def left_over(opened):
            async with client.stream("POST", URL, json=BODY) as response:
                async for line in response.aiter_lines():
                    opened.set()
                    await trio.sleep_forever()
        async def main():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(never)
            await dropped()
            trio.lowlevel.spawn_system_task(left_over, opened := trio.Event())
            await opened.wait()
        trio.run(main)
    """
    replayed = replay(tmp_path, TRIO, source)
    assert replayed.rules == ["cleanup-skipped", "iterator-unclosed", "response-unclosed"]
    leaks = {f.message: f for f in replayed.findings if f.rule == "response-unclosed"}
    assert {leak.blame for leak in leaks.values()} == {"program"}
    assert leaks.pop("the response was never closed").evidence[2].endswith("in main")
    assert "lines()" in leaks.pop("the response was left to a finalizer").help
    assert "cancel the task" in leaks.pop("the response was left to the event loop's shutdown").help
    assert not leaks


def test_a_generator_that_is_held_to_the_end_is_left_to_the_shutdown(tmp_path):
    source = """
        held = lines()
        async def main():
            await anext(held)
        trio.run(main)
    """
    replayed = replay(tmp_path, TRIO, source)
    for rule in "response-unclosed", "iterator-unclosed":
        assert replayed.finding(rule).message.endswith("the event loop's shutdown")


def test_closing_and_cancelling_in_trios_own_ways_is_clean(tmp_path):
    source = """
        import anyio
        async def read(scope, pause):
            async with contextlib.aclosing(lines()) as stream:
                async for line in stream:
                    scope.deadline = trio.current_time() + 0.01
                    await trio.sleep(pause)
        async def main():
            for pause in 0, 60:  # Cancelled in a read, and between two reads.
                with trio.move_on_after(60) as scope:
                    await read(scope, pause)
            async with anyio.create_task_group() as group:
                group.start_soon(read, group.cancel_scope, 60)
        anyio.run(main, backend="trio")
    """
    replayed = replay(tmp_path, TRIO, source, faults=["stall"])
    assert (replayed.rules, replayed.result.exit_code) == ([], 0)


def test_a_target_whose_module_imports_trio_runs_under_trio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = """
        async def leaky():
            await trio.sleep(0)
            async for line in lines():  # drops
                yield piece(line)
    """
    replayed = replay(tmp_path, TRIO, source, target="app:leaky", faults=["cancel", "close"])
    assert "iterator-unclosed" in replayed.rules
    assert replayed.line("iterator-unclosed").endswith("# drops")
    assert [result.lifecycle.response_closed for result in replayed.results] == [True, False]
