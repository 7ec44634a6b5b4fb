"""A crash counts even where it leaves the exit code at 0."""

import pytest

from tests.programs import replay

CALL = """
    import asyncio, atexit, multiprocessing, subprocess, threading, traceback, urllib3
    from concurrent.futures import ThreadPoolExecutor
    def call(): urllib3.request("POST", URL, json=BODY, preload_content=False).read()
    def crash(): 1 / 0
    async def crash_later(): 1 / 0
    def fork(work): multiprocessing.get_context("fork").Process(target=work).start()
    async def start(keep):
        keep(asyncio.create_task(crash_later()))
        await asyncio.sleep(0)
    tasks = []
"""
CAUGHT = "call()\ntry: crash()\nexcept ZeroDivisionError: "


@pytest.mark.parametrize(
    ("source", "said", "severity"),
    [
        ("call(); threading.Thread(target=crash).start()", "thread", "error"),
        ("call(); atexit.register(crash)", "exit handler", "error"),
        ("call(); asyncio.run(start(id))", "task", "error"),
        ("call(); asyncio.run(start(tasks.append))", "task", "error"),
        ("fork(lambda: (call(), crash()))", "process", "error"),
        ("call(); subprocess.run([sys.executable, '-c', '1 / 0'])", "process", "warning"),
        ("call(); ThreadPoolExecutor().submit(crash)", "future", "warning"),
    ],
)
def test_a_crash_is_found_wherever_it_is(tmp_path, source, said, severity):
    finding = replay(tmp_path, CALL, source).finding("program-failed")
    assert said in finding.message and "ZeroDivisionError" in finding.message
    assert finding.severity == severity and finding.location


def test_a_traceback_that_is_printed_on_a_sound_stream_is_a_logged_error(tmp_path):
    finding = replay(tmp_path, CALL, CAUGHT + "traceback.print_exc()").finding("error-logged")
    assert finding.severity == "warning" and finding.location
    assert "ZeroDivisionError" in finding.evidence[-1]


def test_a_failure_that_the_program_handles_is_no_crash(tmp_path):
    handled = """
        threading.Thread(target=sys.exit).start()
        ThreadPoolExecutor().submit(crash).exception()
        asyncio.run(start(tasks.append))
        tasks[0].exception()
    """
    assert replay(tmp_path, CALL, CAUGHT + "pass", handled).rules == []


def test_a_thread_may_die_of_a_fault_unless_it_dies_with_no_fault_too(tmp_path):
    correct = "threading.Thread(target=call).start()"
    assert replay(tmp_path, CALL, correct, faults=["cut"]).rules == []
    broken = "threading.Thread(target=lambda: (call(), crash())).start()"
    assert replay(tmp_path, CALL, broken, faults=["cut"]).rules == ["program-failed"]


def test_a_carriage_return_does_not_cut_the_message_of_a_crash(tmp_path):
    crash = "call(); raise ValueError('[DONE]' + chr(13) + ' is not JSON')"
    said = replay(tmp_path, CALL, crash).finding("program-failed").evidence[-1]
    assert said.startswith("ValueError: [DONE]") and said.endswith("is not JSON")
