"""Findings as they come, `-x` and `--last-failed`."""

import subprocess
import sys

import pytest

from tests.agents import SOURCE

pytestmark = pytest.mark.slow

PROGRAM = ("--", sys.executable, "agent.py")
CHOSEN = "--scenario=plain,text-beside-call,interleaved,length"
FAILS_BESIDE_CALLS = "\nassert not messages[1]['content']\n"


def ran_scenarios(ran):
    return [each["fault"] for each in ran.records("result")]


def test_x_stops_after_the_first_scenario_that_fails(cli, tmp_path):
    (tmp_path / "agent.py").write_text(SOURCE + FAILS_BESIDE_CALLS)
    ran = cli("check", "--json", "-x", CHOSEN, *PROGRAM)
    assert (ran.code, ran_scenarios(ran)) == (1, ["plain", "text-beside-call"])
    assert "not whole" in ran.err


def test_x_passes_over_an_accepted_finding(cli, tmp_path):
    (tmp_path / "agent.py").write_text(SOURCE + FAILS_BESIDE_CALLS)
    cli("check", CHOSEN, "--accept=known.jsonl", "--update", *PROGRAM)
    ran = cli("check", "--json", "-x", CHOSEN, "--accept=known.jsonl", *PROGRAM)
    assert (ran.code, len(ran_scenarios(ran))) == (0, 4)


def test_last_failed_runs_what_failed_until_it_passes(cli, tmp_path):
    (tmp_path / "agent.py").write_text(SOURCE + FAILS_BESIDE_CALLS)
    chosen = "--scenario=plain,text-beside-call,interleaved"
    assert cli("check", chosen, *PROGRAM).code == 1
    (tmp_path / "agent.py").write_text(SOURCE)
    again = cli("check", "--json", "--last-failed", *PROGRAM)
    assert (again.code, ran_scenarios(again)) == (0, ["text-beside-call"])
    mended = cli("check", "--json", "--last-failed", chosen, *PROGRAM)
    assert len(ran_scenarios(mended)) == 3 and "no scenario failed last time" in mended.err


def test_a_finding_is_printed_while_a_later_scenario_still_runs(tmp_path):
    waits = "import atexit, time\natexit.register(lambda: 'done' in globals() or time.sleep(99))\n"
    (tmp_path / "agent.py").write_text(f"{waits}{SOURCE}done = True{FAILS_BESIDE_CALLS}")
    words = ["check", "--scenario=text-beside-call,http-error", "--timeout=600", *PROGRAM]
    command = [sys.executable, "-m", "streamdoctor", *words]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as checking:
        line = next(line for line in checking.stdout if line.startswith("error:"))
        with pytest.raises(subprocess.TimeoutExpired):
            checking.wait(1)
        checking.terminate()
    assert line.startswith("error: program-failed under text-beside-call")
