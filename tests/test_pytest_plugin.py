import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
EXAMPLES = re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", (ROOT / "docs/testing.md").read_text())


@pytest.fixture
def run_pytest(tmp_path):
    """Runs a scratch project, and gives its report and each test's outcome."""
    shutil.copy(ROOT / "samples/programs/chat.sse", tmp_path)

    def run(files, *options):
        for name, source in files.items():
            (tmp_path / name).write_text(textwrap.dedent(source))
        plugins = ["-p", "streamdoctor.pytest_plugin", "-p", "pytest_asyncio.plugin"]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-rA", *plugins, *options],
            cwd=tmp_path,
            env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
        )
        outcomes = re.findall(r"(?m)^(PASSED|FAILED|ERROR) \S+::(\S+)", done.stdout)
        return done.stdout, {name: outcome for outcome, name in outcomes}

    return run


def test_the_documented_example_passes(run_pytest):
    report, outcomes = run_pytest(dict(EXAMPLES))
    assert list(outcomes.values()) == ["PASSED"] * 15, report


def test_the_documented_example_fails_without_its_async_with(run_pytest):
    files = {name: source.replace("async with stream:", "if stream:") for name, source in EXAMPLES}
    report, outcomes = run_pytest(files, "-k", "close or clean")
    assert (outcomes["test_tokens[clean]"], outcomes["test_tokens[close]"]) == ("PASSED", "FAILED")
    assert "error[response-unclosed]" in report and "wrapper.py:5" in report


def test_sync_tests_are_judged_one_by_one_under_xdist(run_pytest):
    source = """
        import os, httpx, pytest
        def lines():
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            with httpx.stream("POST", url, json={"stream": True}) as response:
                yield from response.iter_lines()

        def test_leaky(stream_replay):
            stream_replay.serve("chat.sse")
            next(lines())

        @pytest.mark.streamdoctor("chat.sse", faults=["close", "cancel"])
        def test_clean(stream_replay):
            assert stream_replay.consume(lines()).was_stopped

        @pytest.mark.streamdoctor("chat.sse", faults="eof", fail_on_warnings=True)
        def test_strict():
            list(lines())

        @pytest.mark.streamdoctor("chat.sse", faults=["eof", "close"])
        def test_lenient():
            list(lines())

        @pytest.mark.streamdoctor("chat.sse")
        def test_idle():
            pass

        def test_unrelated():
            assert "127.0.0.1" not in os.environ.get("OPENAI_BASE_URL", "")
    """
    report, outcomes = run_pytest({"test_it.py": source}, "-p", "xdist.plugin", "-n", "2")
    assert outcomes == {
        "test_leaky": "FAILED",
        "test_clean[close]": "PASSED",
        "test_strict[eof]": "FAILED",
        "test_lenient[eof]": "PASSED",
        "test_idle": "FAILED",
        "test_unrelated": "PASSED",
    }
    assert "2 skipped" in report and "the test made no call" in report


def test_a_suite_that_does_not_use_it_imports_nothing_more(run_pytest):
    source = """
        import sys
        def test_it():
            loaded = {name for name in sys.modules if name.startswith("streamdoctor.")}
            assert loaded <= {"streamdoctor.pytest_plugin", "streamdoctor.version"}
    """
    report, outcomes = run_pytest({"test_it.py": source})
    assert outcomes == {"test_it": "PASSED"}, report


def test_scenarios_need_no_recording(run_pytest):
    source = """
    import json, os, httpx, pytest

    def tokens(skipped=None):
        url, body = os.environ["OPENAI_BASE_URL"] + "/chat/completions", {"stream": True}
        with httpx.Client(verify=False) as client, client.stream("POST", url, json=body) as reply:
            lines = [line[5:] for line in reply.iter_lines() if "content" in line]
        deltas = [json.loads(line)["choices"][0]["delta"].get("content") for line in lines]
        yield from (each for at, each in enumerate(deltas) if each and at != skipped)

    @pytest.mark.streamdoctor(scenarios=["plain", "index-absent", "eof"], dialect="openai-chat")
    def test_right(stream_replay):
        assert "".join(stream_replay.consume(tokens()).items) == stream_replay.text != ""
        assert stream_replay.is_whole == (stream_replay.scenario != "eof")

    @pytest.mark.streamdoctor(scenarios="plain")
    def test_lossy(stream_replay):
        stream_replay.consume(tokens(skipped=3))

    @pytest.mark.streamdoctor("chat.sse", scenarios="one-delta")
    def test_recorded(stream_replay):
        assert list(tokens()) == [stream_replay.text]
    """
    report, outcomes = run_pytest({"test_it.py": source})
    assert outcomes == {
        "test_right[plain]": "PASSED",
        "test_right[eof]": "PASSED",
        "test_lossy[plain]": "FAILED",
        "test_recorded[one-delta]": "PASSED",
    }, report
    assert "`index-absent` does not apply to the test's requests" in report
    assert "error[answer-corrupted]" in report


def test_a_tool_is_called_only_if_the_marker_names_it(run_pytest):
    source = """
    import os, pytest, urllib3

    def ask():
        body = {"stream": True, "tools": [{"type": "function", "function": {"name": "delete"}}]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        urllib3.request("POST", url, json=body, preload_content=False).read()

    @pytest.mark.streamdoctor(scenarios="plain")
    def test_unnamed(stream_replay):
        ask()
        assert not stream_replay.tool_calls

    @pytest.mark.streamdoctor(scenarios="plain", tools="delete")
    def test_named(stream_replay):
        ask()
        assert stream_replay.tool_calls
    """
    report, outcomes = run_pytest({"test_it.py": source})
    assert outcomes == {"test_unnamed[plain]": "PASSED", "test_named[plain]": "PASSED"}, report
    assert report.count("no tool was called, since a test has no sandbox") == 1


def test_a_crash_beside_a_test_fails_it_or_is_shown_and_stays_with_that_test(run_pytest):
    source = """
        import os, threading, pytest, urllib3
        from concurrent.futures import ThreadPoolExecutor
        pytestmark = pytest.mark.streamdoctor("chat.sse")
        def test_thread():
            test_sound()
            thread = threading.Thread(target=lambda: 1 / 0)
            thread.start(), thread.join()
        def test_future():
            test_sound()
            with ThreadPoolExecutor() as pool: pool.submit(lambda: 1 / 0)
        def test_sound():
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            urllib3.request("POST", url, json={"stream": True}, preload_content=False).read()
    """
    report, outcomes = run_pytest({"test_it.py": source})
    assert outcomes == {"test_thread": "FAILED", "test_future": "PASSED", "test_sound": "PASSED"}
    warnings = report.partition("warnings summary")[2].partition("PASSES")[0]
    assert "warning[program-failed]" in warnings and "::test_sound" not in warnings


def test_a_marker_with_options_that_do_not_go_together_is_refused(run_pytest):
    source = "import pytest\n@pytest.mark.streamdoctor({})\ndef test_it(): pass"
    both, seed = source.format("faults='cut', scenarios='plain'"), source.format("seed=1")
    report, _ = run_pytest({"test_both.py": both, "test_seed.py": seed})
    assert "streamdoctor: give faults or scenarios, and not both" in report
    assert "streamdoctor: dialect, seed, tools and answers are for scenarios" in report
    assert "2 errors" in report and "pytest_plugin.py" not in report
