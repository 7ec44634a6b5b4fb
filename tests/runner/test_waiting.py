"""What keeps a check short when a program waits, reads slowly or prints a great deal."""

import io
import sys

import pytest

from streamdoctor.model.settings import Bounds
from streamdoctor.runner.checking import Check
from streamdoctor.subjects import printed
from streamdoctor.subjects.program import Program
from tests.programs import Replayed

CALL = """
import asyncio, os, time, urllib.request
def call(prompt=""):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    return urllib.request.urlopen(url, b'{"stream": true, "user": "%b"}' % prompt.encode())
def works(prompt=""):
    try:
        with call(prompt) as response:
            return b"[DONE]" in response.read()
    except Exception:
        return False
"""


def check(source, scenario, **bounds):
    program = Program(command=(sys.executable, "-c", CALL + source), bounds=Bounds(**bounds))
    return Replayed(list(Check(program=program, scenarios=(scenario,)).records()))


@pytest.mark.slow
@pytest.mark.parametrize(
    "pause",
    [
        "time.sleep(seconds)",
        "await asyncio.sleep(seconds)",
        "for _ in range(100): time.sleep(seconds / 100)",
    ],
)
def test_a_back_off_is_skipped_and_the_clock_moves_on(pause):
    source = f"""
async def main():
    began = time.monotonic()
    for seconds in (0.01, 3600, 7200):
        if works() or works():
            return
        {pause}
    print((time.monotonic() - began) // 3600)
asyncio.run(main())
"""
    assert check(source, "http-error").results[0].output == "3.0\n"


@pytest.mark.slow
def test_a_pause_between_different_calls_is_not_skipped():
    source = """
began = time.clock_gettime(time.CLOCK_MONOTONIC)
for prompt in "abc":
    works(prompt)
    time.sleep(0.1)
print(time.clock_gettime(time.CLOCK_MONOTONIC) - began >= 0.3)
"""
    assert check(source, "crlf").results[0].output == "True\n"


@pytest.mark.slow
def test_a_slow_reader_of_a_runaway_is_unbounded_and_not_hung(monkeypatch):
    monkeypatch.setattr(Bounds, "runaway_seconds", 0.3)
    source = "with call() as response:\n    while response.read(20_000):\n        time.sleep(0.05)"
    found = check(source, "runaway", runaway_bytes=10**10).findings
    assert [each.message for each in found if not each.is_gap] == [
        "the program was still reading after 0.3 s of a runaway"
    ]


@pytest.mark.slow
def test_a_program_that_tries_again_at_a_bound_does_not_wait_for_each():
    source = "print(any(works() for _ in range(40)))"
    checked = check(source, "stall", stall_seconds=1, program_seconds=35)
    assert checked.results[0].output == "False\n"


def test_a_long_log_loses_only_the_lines_that_it_repeats():
    log = [b"step %d of the worker is done\n" % number for number in range(50_000)]
    middle = [b"Error: the stream broke\n", *[b"\n"] * 300]
    kept = b"".join(printed.without_repeats(io.BytesIO(b"".join([*log, *middle, *log]))))
    assert kept.startswith(log[0]) and kept.endswith(b"".join(log[-1000:]))
    assert b"".join(middle) in kept and len(kept) < 600_000


def test_a_short_output_keeps_every_line():
    output = b"the same line, over and over\n" * 5000
    assert b"".join(printed.without_repeats(io.BytesIO(output))) == output
