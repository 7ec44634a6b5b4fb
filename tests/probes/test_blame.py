"""Whose fault a leak is, and what the help tells them to do."""

import threading

import pytest

from streamdoctor.probes.python import places
from tests.programs import replay, write

SDK = """
    import httpx
    client, async_client = httpx.Client(), httpx.AsyncClient()
    def send():
        return client.send(client.build_request("POST", URL, json=BODY), stream=True)
    def lines():
        for line in send().iter_lines():
            yield line
    def first_line():
        return next(send().iter_lines())
    class Bare:
        def __init__(self):
            self.lines, self.left = send().iter_lines(), 2
        def __iter__(self):
            return self
        def __next__(self):
            self.left -= 1
            if self.left < 0:
                raise StopIteration
            return next(self.lines)
    class Managed:
        def __iter__(self):
            yield from lines()
        def __enter__(self):
            return self
        def __exit__(self, *error):
            pass
    async def async_lines():
        async with async_client.stream("POST", URL, json=BODY) as response:
            async for line in response.aiter_lines():
                yield line
"""
FORGOTTEN_TASK = """
    import asyncio
    async def read(started):
        async with contextlib.aclosing(sdk.async_lines()) as lines:
            async for line in lines:
                started.set()
                {}
    async def main():
        started = asyncio.Event()
        main.task = asyncio.create_task(read(started))
        await started.wait()
    asyncio.run(main())
"""


@pytest.mark.parametrize(
    "source, blame, help",
    [
        ("s = sdk.lines(); next(s); del s", "program", "`with contextlib.closing(stream):`"),
        ("s = sdk.lines(); next(s); s.close()", "sdk", "fault is in sdk"),
        ("sdk.first_line()", "sdk", "fault is in sdk"),
        ("next(sdk.Bare())", "program", "read it to its end"),
        ("list(sdk.Bare())", "sdk", "fault is in sdk"),
        ("next(iter(sdk.Managed()))", "program", "`with stream:`"),
        ("with sdk.Managed() as s: held = iter(s); next(held)", "sdk", "fault is in sdk"),
        (FORGOTTEN_TASK.format("pass"), "program", "cancel the task"),
        (FORGOTTEN_TASK.format("await asyncio.sleep(60)"), "program", "cancel the task"),
    ],
    ids=[
        *("dropped", "closed", "one-call", "no-close", "ran-out", "no-with", "with"),
        *("task-reading", "task-sleeping"),
    ],
)
def test_a_leak_is_blamed_on_whoever_could_have_closed(tmp_path, source, blame, help):
    site = tmp_path / "site-packages"
    site.mkdir()
    write(site, SDK, name="sdk.py")
    start = f"sys.path.append({str(site)!r}); import sdk\n"
    faults = ["stall"] if "asyncio" in source else []
    finding = replay(tmp_path, start, source, faults=faults).finding("response-unclosed")
    assert finding.blame == blame and help in finding.help


def test_a_tracer_is_passed_over_only_where_it_wraps_a_thread(tmp_path):
    scope = {"places": places, "seen": []}
    for name, source in {
        "opentelemetry": "def traced(): call()",
        "sdk": "def call(): seen.append(places.libraries(places.stack()))",
    }.items():
        exec(compile(source, str(tmp_path / "site-packages" / f"{name}.py"), "exec"), scope)
    thread = threading.Thread(target=scope["traced"])
    thread.start()
    thread.join()
    scope["traced"]()
    assert scope["seen"] == [["sdk"], ["opentelemetry", "sdk"]]
