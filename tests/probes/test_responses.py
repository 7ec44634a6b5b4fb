import pytest

from tests.programs import replay

HTTPX = """
    import {0} as httpx
    client = httpx.Client()
    def send():
        return client.send(client.build_request("POST", URL, json=BODY), stream=True)  # opens
"""
REQUESTS = """
    import requests
    def send():
        return requests.post(URL, json=BODY, stream=True)  # opens
"""
ASYNC_HTTPX = """
    import asyncio, {0} as httpx
    client = httpx.AsyncClient()
    async def send():
        return await client.send(client.build_request("POST", URL, json=BODY), stream=True)  # opens
"""
SYNC = {"httpx": HTTPX.format("httpx"), "httpx2": HTTPX.format("httpx2"), "requests": REQUESTS}
ASYNC = ASYNC_HTTPX.format("httpx")


@pytest.mark.parametrize("client", SYNC)
def test_a_dropped_sync_response_is_a_warning_and_a_held_one_an_error(tmp_path, client):
    replayed = replay(
        tmp_path,
        SYNC[client],
        """
        def dropped():
            for line in send().iter_lines():
                break
        def held():
            global lines
            lines = send().iter_lines()
            next(lines)
        dropped()
        held()
        """,
    )
    assert replayed.rules == ["response-unclosed"]
    assert [(f.severity, f.message, f.blame) for f in replayed.findings] == [
        ("warning", "the response was left to reference counting", "program"),
        ("error", "the response was never closed", "program"),
    ]
    assert all(finding.evidence[0].endswith("# opens") for finding in replayed.findings)
    assert replayed.result.lifecycle.response_closed is False


@pytest.mark.parametrize("client", SYNC)
def test_a_sync_response_that_is_closed_or_read_to_its_end_or_its_cut_is_clean(tmp_path, client):
    replayed = replay(
        tmp_path,
        SYNC[client],
        """
        with contextlib.closing(send()) as response:
            for line in response.iter_lines():
                break
        list(send().iter_lines())
        """,
        faults=["rechunk", "cut"],
    )
    assert replayed.rules == []
    assert [result.exit_code for result in replayed.results] == [0, 1]


def test_a_requests_response_that_is_never_read_is_not_taken_for_closed(tmp_path):
    assert replay(tmp_path, REQUESTS, "send()").rules == ["response-unclosed"]


@pytest.mark.parametrize("client", ["httpx", "httpx2"])
def test_an_async_response_is_a_leak_only_without_its_close(tmp_path, client):
    replayed = replay(
        tmp_path,
        ASYNC_HTTPX.format(client),
        """
        async def leaky():
            async for line in (await send()).aiter_lines():
                break
        async def clean():
            async with contextlib.aclosing(await send()) as response:
                async for line in response.aiter_lines():
                    break
        async def main():
            await clean()
            await leaky()
            await asyncio.sleep(0.05)
        asyncio.run(main())
        """,
    )
    leak = replayed.finding("response-unclosed")
    assert (leak.count, leak.message) == (1, "the response was left to a finalizer")
    assert leak.evidence[1].endswith("in leaky")


def test_aiohttp_leaks_count_though_the_whole_body_had_arrived(tmp_path):
    replayed = replay(
        tmp_path,
        """
        import asyncio, aiohttp
        async def main():
            session = aiohttp.ClientSession()
            async with session.post(URL, json=BODY) as response:
                await response.content.readline()
            response = await session.post(URL, json=BODY)
            print("".join([piece(line.decode()) async for line in response.content]))
            response = await session.post(URL, json=BODY)  # leaks
            await asyncio.sleep(0.05)
            await response.content.readline()
        asyncio.run(main())
        """,
    )
    assert replayed.line("response-unclosed").endswith("# leaks")
    assert replayed.result.output == "One two three four\n"


def test_an_http_clients_exception_leaves_the_response_to_the_program(tmp_path):
    replayed = replay(tmp_path, REQUESTS, "send().raise_for_status()", faults=["http-error"])
    assert replayed.finding("response-unclosed").blame == "program"


def test_closing_only_the_client_is_a_warning(tmp_path):
    source = "lines = send().iter_lines(); next(lines); client.close()"
    leak = replay(tmp_path, SYNC["httpx"], source).finding("response-unclosed")
    assert (leak.severity, "HTTP client" in leak.message) == ("warning", True)


def test_the_programs_own_exit_handler_is_an_explicit_close(tmp_path):
    source = "import atexit; atexit.register(send().close)"
    assert replay(tmp_path, SYNC["httpx"], source).rules == []


@pytest.mark.parametrize(
    "keep, cause",
    [
        ("weakref.finalize(holder, send().close)", "the interpreter's exit"),
        ("weakref.finalize(holder, send().close); del holder", "reference counting"),
        ("holder.me, holder.it = holder, send(); del holder; gc.collect()", "garbage collector"),
    ],
)
def test_a_close_in_a_finalizer_names_its_cause(tmp_path, keep, cause):
    holder = """
        import gc, weakref
        class Holder:
            it = None
            def __del__(self):
                if self.it:
                    self.it.close()
        holder = Holder()
    """
    replayed = replay(tmp_path, SYNC["httpx"], holder, keep)
    assert replayed.finding("response-unclosed").message.endswith(cause)


@pytest.mark.parametrize("runner", ["asyncio", "uvloop"])
def test_a_task_left_to_the_loops_shutdown_leaks_and_a_cancelled_one_does_not(tmp_path, runner):
    pytest.importorskip(runner)
    replayed = replay(
        tmp_path,
        ASYNC,
        f"""
        async def read(opened):
            async with contextlib.aclosing(await send()):
                opened.set()
                await asyncio.sleep(60)
        async def main():
            first, second = asyncio.Event(), asyncio.Event()
            cancelled = asyncio.create_task(read(first))
            await first.wait()
            left = asyncio.create_task(read(second))
            await second.wait()
            cancelled.cancel()
            await asyncio.wait([cancelled])
        import {runner}
        {runner}.run(main())
        """,
    )
    leak = replayed.finding("response-unclosed")
    assert (leak.count, leak.message) == (1, "the response was left to the event loop's shutdown")


def test_threads_and_child_processes_are_watched(tmp_path):
    replayed = replay(
        tmp_path,
        SYNC["httpx"],
        """
        import multiprocessing, subprocess, threading
        kept = []
        def leak():
            kept.append(send())
        if __name__ == "__main__":
            if sys.argv[1:]:
                sys.exit(leak())
            subprocess.run([sys.executable, __file__, "child"])
            for worker in multiprocessing.Process(target=leak), threading.Thread(target=leak):
                worker.start()
                worker.join()
        """,
    )
    assert replayed.rules == ["response-unclosed"]
    assert replayed.finding("response-unclosed").count == 3


def test_a_library_that_leaks_after_it_was_closed_gets_the_blame(tmp_path):
    library = tmp_path / "site-packages"
    library.mkdir()
    (library / "wrapper.py").write_text(
        "class Stream:\n"
        "    def __init__(self, response): self.lines = response.iter_lines()\n"
        "    def __next__(self): return next(self.lines)\n"
        "    def close(self): pass\n"
    )
    source = (
        f"sys.path.append({str(library)!r}); import wrapper\ns = wrapper.Stream(send()); next(s)"
    )
    for ending, blame in ("", "program"), ("; s.close()", "wrapper"):
        replayed = replay(tmp_path, SYNC["httpx"], source + ending)
        assert replayed.finding("response-unclosed").blame == blame


def test_an_aiohttp_response_whose_connection_was_cut_is_no_leak(tmp_path):
    source = """
        import asyncio, aiohttp
        async def main():
            async with aiohttp.ClientSession() as session:
                response = await session.post(URL, json=BODY)
                async for line in response.content:
                    pass
        asyncio.run(main())
    """
    assert replay(tmp_path, source, faults=["cut"]).rules == []
