"""Node programs on Vercel's AI SDK, on the scenarios that show a fault.

`check` first runs a program on several ordinary answers, so `replay` is used where it will do.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.environments import node_modules_with
from tests.shared.parts import SHARED
from tests.shared.test_programs import CLI

AGENT = Path(__file__).parents[2] / "samples/programs/ai_sdk_agent.mjs"
AI = AGENT.read_text().splitlines()[0].removeprefix("// pins: ")
# A program that leaves early must be gone before the stall is cut, even on a busy machine.
LONG_STALL = ("--fault=stall", "--stall-seconds=10")
wide = pytest.mark.skipif(not os.environ.get("ALL_OBSERVED"), reason="`make test-wide` runs it")


def node(program, folder, pins=AI):
    """The command that runs a copy of a program, beside the packages that it imports."""
    (folder / "node_modules").symlink_to(node_modules_with(pins))
    return ["node", shutil.copy(program, folder)]


def records(*arguments):
    done = subprocess.run([*CLI, *arguments], capture_output=True, timeout=120)
    assert done.returncode in (0, 1), done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


def check(scenarios, command, *options):
    chosen = f"--scenario={scenarios}"
    return records("check", "--json", "--stall-seconds=1", chosen, *options, "--", *command)


def replay(streams, command, *options):
    files = [SHARED / f"node/streams/chat.{name}.sse" for name in streams.split(",")]
    return records("replay", "--json", "--stall-seconds=1", *files, *options, "--", *command)


def findings(found, *fields):
    return {tuple(map(each.get, fields)) for each in found if each["type"] == "finding"}


def place(command, mark):
    """The location of the line that ends in this comment."""
    program = Path(command[1])
    lines = program.read_text().splitlines()
    return f"{program}:{next(n for n, line in enumerate(lines, 1) if line.endswith(mark))}"


def test_the_usual_loop_hides_an_early_end_and_the_sdk_logs_an_error_event(tmp_path):
    command = node(SHARED / "node/ai_plain.mjs", tmp_path)
    assert findings(check("eof,error", command), "fault", "rule", "location") == {
        ("eof", "failure-ignored", place(command, "// opens"))
    }


def test_leaving_the_usual_loop_leaks_the_response(tmp_path):
    command = node(SHARED / "node/ai_plain.mjs", tmp_path)
    found = findings(replay("ok", [*command, "break"], *LONG_STALL), "rule", "location")
    assert found == {("response-unclosed", place(command, "// opens"))}


def test_a_loop_that_aborts_and_throws_error_parts_passes_a_replay(tmp_path):
    command = node(SHARED / "node/ai_clean.mjs", tmp_path)
    assert not findings(replay("error", command), "rule")
    assert not findings(replay("ok", [*command, "break"], *LONG_STALL), "rule")


@wide
def test_a_loop_that_aborts_and_throws_error_parts_passes_a_check(tmp_path):
    found = check("error,malformed", node(SHARED / "node/ai_clean.mjs", tmp_path))
    assert not findings(found, "fault", "rule")
    assert not any(each["not_checked"] for each in found if each["type"] == "result")


def test_an_agents_next_request_shows_that_the_sdk_merges_calls_that_share_an_index(tmp_path):
    found = check("plain,index-shared-in-fragments", node(AGENT, tmp_path))
    assert findings(found, "fault", "rule", "message") == {
        ("index-shared-in-fragments", "tool-call-corrupted", "the next request loses a call")
    }
