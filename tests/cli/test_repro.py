"""`check --repro` writes a test that fails on the bug, and passes once it is mended."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents import write_agent
from tests.sandbox.parts import needs_sandbox

pytestmark = [pytest.mark.slow, needs_sandbox]

SAMPLE = Path(__file__).parents[2] / "samples/programs/weather_agent.py"
SERVICE = SAMPLE.with_name("chat_service.py")
CHAT = """\
import json, os
from urllib.request import urlopen
history = []
while True:
    history.append({"role": "user", "content": input("> ")})
    body = json.dumps({"model": "m", "stream": True, "messages": history}).encode()
    with urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as response:
        chunks = [json.loads(line[5:]) for line in response if line.startswith(b"data: {")]
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    text = "".join(choice["delta"].get("content") or "" for choice in choices)
    if not any(choice["finish_reason"] for choice in choices):
        print("The answer was cut off.")
    print(text)
    history.append({"role": "assistant", "content": text})
"""
PRINT = "print(text)"
RESULT = 'result = "sunny in " + call["function"]["arguments"]'


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outcome_of_written_tests():
    """They run with no plugin, and may not import streamdoctor."""
    code = "import sys, pytest; sys.modules['streamdoctor'] = None; pytest.main(['-q', 'repro'])"
    environ = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=environ, capture_output=True, text=True)
    assert " failed in " not in done.stdout or "AssertionError" in done.stdout
    return done.stdout.strip().rpartition("\n")[2].partition(" in ")[0]


def test_the_sample_agents_test_fails_until_it_is_mended(cli):
    agent = Path(shutil.copy(SAMPLE, "agent.py"))
    ran = cli("check", "--scenario=plain", "--repro=repro", "--", sys.executable, "agent.py")
    assert ran.code == 1 and outcome_of_written_tests() == "1 failed"
    report = Path("repro/tool-call-corrupted-under-plain/report.md").read_text()
    assert "sent  2 calls" in report and "every provider" in report and report.count("data:") < 10
    agent.write_text(agent.read_text().replace("(position,", '(fragment["index"],'))
    assert outcome_of_written_tests() == "1 passed"


@pytest.mark.parametrize(
    "scenario, edit",
    [
        ("eof", ('sys.exit("the answer is not whole")', "pass")),
        ("blank-lines", (PRINT, "print(text.replace('\\n', ''))")),
        ("plain", ("if calls:\n", "if calls:\n    calls[1]['function']['name'] = 'other'\n")),
        ("emoji", (PRINT, "print(text.encode('ascii').decode())")),
    ],
)
def test_a_written_test_fails_until_its_bug_is_mended(cli, tmp_path, scenario, edit):
    options = f"--scenario={scenario}", "--repro=repro", "--tool=weather"
    cli("check", *options, "--", *write_agent(tmp_path, edit))
    assert outcome_of_written_tests() == "1 failed"
    write_agent(tmp_path)
    assert outcome_of_written_tests() == "1 passed"


@pytest.mark.parametrize(
    "scenario, edit",
    [
        ("eof", ('print("The answer was cut off.")', "pass")),
        ("plain", ('"content": text}', '"content": text[20:]}')),
        ("emoji", (PRINT, "print(text.encode('ascii').decode())")),
    ],
)
def test_a_chats_test_types_its_questions(cli, scenario, edit):
    Path("chat.py").write_text(CHAT.replace(*edit))
    cli("check", f"--scenario={scenario}", "--repro=repro", "--", sys.executable, "chat.py")
    assert outcome_of_written_tests() == "1 failed"
    Path("chat.py").write_text(CHAT)
    assert outcome_of_written_tests() == "1 passed"


@pytest.mark.parametrize(
    "scenario, edit",
    [
        ("eof", ('raise ValueError("no end")', "pass")),
        ("blank-lines", ("yield text", "yield text.replace('\\n', '')")),
        ("emoji", ("yield text", "yield text.encode('ascii').decode()")),
    ],
)
def test_a_services_test_starts_it_and_asks_it(cli, scenario, edit):
    at_the_end = "                    yield text\n"
    mended = SERVICE.read_text().replace(
        at_the_end,
        f'{at_the_end}            if data == b"[DONE]":\n                return\n'
        '    raise ValueError("no end")\n',
    )
    Path("server.py").write_text(mended.replace(*edit))
    options = f"--scenario={scenario}", "--repro=repro", "--through=/chat"
    cli("check", *options, "--", sys.executable, "server.py")
    assert outcome_of_written_tests() == "1 failed"
    Path("server.py").write_text(mended)
    assert outcome_of_written_tests() == "1 passed"


def test_an_agent_that_crashed_on_its_calls_gets_a_text_once_it_is_mended(cli):
    mended = SAMPLE.read_text().replace("(position,", '(fragment["index"],')
    Path("agent.py").write_text(SAMPLE.read_text().replace("(TypeError, ValueError)", "TypeError"))
    cli("check", "--scenario=plain", "--repro=repro", "--", sys.executable, "agent.py")
    assert outcome_of_written_tests() == "1 failed"
    Path("agent.py").write_text(mended)
    assert outcome_of_written_tests() == "1 passed"


def test_an_agent_that_keeps_state_is_run_in_a_copy(cli, tmp_path):
    Path("orders").write_text("kept")
    agent = write_agent(tmp_path, (RESULT, f"{RESULT}; open('orders', 'w')"), (PRINT, "1 / 0"))
    cli("check", "--scenario=plain", "--repro=repro", "--", *agent)
    assert (outcome_of_written_tests(), Path("orders").read_text()) == ("1 failed", "kept")


def test_a_tool_that_the_bug_keeps_from_doing_harm_is_not_run_unasked(cli, tmp_path):
    harm = f"if len(calls) == 1: open({str(tmp_path / 'orders')!r}, 'w')"
    losing = "calls[-1][", "calls[0]["
    agent = write_agent(tmp_path, (RESULT, f"{RESULT}\n        {harm}"), losing)
    ran = cli("check", "--scenario=plain", "--repro=repro", "--", *agent)
    assert "the command changes orders" in ran.err
    assert outcome_of_written_tests() == "1 skipped" and not Path("orders").exists()


def test_a_report_has_no_prompt_and_no_local_path(cli, tmp_path):
    agent = write_agent(tmp_path, (PRINT, "raise OSError(__file__)"))
    cli("check", "--scenario=plain", "--repro=repro", "--", *agent, "my secret plan")
    (report,) = (path.read_text() for path in tmp_path.glob("repro/*/report.md"))
    assert "OSError" in report and "secret plan" not in report and str(tmp_path) not in report


def test_a_folder_that_is_there_is_kept(cli, tmp_path):
    kept = tmp_path / "repro/program-failed-under-plain"
    kept.mkdir(parents=True)
    agent = write_agent(tmp_path, (PRINT, "sys.exit(3)"))
    ran = cli("check", "--scenario=plain", "--repro=repro", "--", *agent)
    assert "is kept as it is" in ran.err and not list(kept.iterdir())
