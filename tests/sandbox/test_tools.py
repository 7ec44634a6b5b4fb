"""Where nothing contains a program, only the tools that its user names are called."""

import json

import pytest

from tests.net.parts import Client, listening, stop
from tests.sandbox.parts import agent, run, script

pytestmark = pytest.mark.slow

MAKES_A_FILE = "open('made', 'w')"


@pytest.mark.parametrize("named", [(), ("--tool=act",), ("--tool=*",)])
def test_no_sandbox_calls_a_tool_only_if_it_is_named_and_says_which(tmp_path, named):
    check = "check", "--no-sandbox", "--scenario=plain", *named
    ran = run(tmp_path, *check, *agent(tmp_path, MAKES_A_FILE))
    assert (ran.code, (tmp_path / "made").exists()) == (0, bool(named))
    assert ("tools called with no sandbox: act" in ran.out) == bool(named)
    assert ("tool scenarios were left out" in ran.out) != bool(named)


def test_a_scenario_of_tool_calls_says_that_it_needs_a_named_tool(tmp_path):
    command = agent(tmp_path, MAKES_A_FILE)
    ran = run(tmp_path, "check", "--no-sandbox", "--scenario=interleaved", *command)
    assert ran.code == 2 and "name each harmless tool with --tool" in ran.err


def test_a_program_that_demands_a_call_is_not_blamed_for_getting_none(tmp_path):
    tools = [{"type": "function", "function": {"name": "answer"}}]
    source = f"ask([], tools={tools}, tool_choice='required')[0]['tool_calls']"
    ran = run(tmp_path, "check", "--no-sandbox", *script(tmp_path, source))
    assert ran.code == 2 and "demands a tool call" in ran.err


def test_shrink_with_no_sandbox_sends_no_call_of_a_tool_that_is_not_named(tmp_path):
    command = agent(tmp_path, "sys.exit(3)")
    run(tmp_path, "check", "--no-sandbox", "--tool=*", "--scenario=plain", "-o", "runs", *command)
    shrink = (
        "shrink",
        "runs/plain.run.jsonl",
        "--rule=program-failed",
        "-o",
        "a.sse",
        "--no-sandbox",
    )
    ran = run(tmp_path, *shrink, *agent(tmp_path, MAKES_A_FILE))
    assert ran.code == 2 and "it calls act; to let that run, name it with --tool" in ran.err
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("named", [(), ("--tool", "act")])
def test_serve_calls_a_tool_only_if_it_is_named_and_logs_which(named):
    tools = [{"type": "function", "function": {"name": name}} for name in ("delete", "act")]
    body = json.dumps({"model": "m", "stream": True, "messages": [], "tools": tools}).encode()
    with listening("serve", "--port", 0, *named) as process, Client(process.url) as client:
        answer = client.ask(body=body).read()
        log = stop(process)
    assert (b'"name":"act"' in answer, b"delete" in answer) == (bool(named), False)
    assert ("which calls act" if named else "with no call of delete, act") in log
