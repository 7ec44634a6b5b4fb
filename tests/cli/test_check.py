import json
import sys
from xml.etree import ElementTree

import pytest

from streamdoctor.scenarios.shapes.catalogue import SHAPES
from tests.agents import write_agent

LOSES_A_CALL = ('"tool_calls": calls}', '"tool_calls": calls[:1]}')
MERGES_CALLS = ('if piece.get("id"):', 'if piece["index"] == len(calls):')
QUIET = ("--ignore", "not-checked")


def test_the_report_opens_with_the_verdict_and_gives_each_cause_once(cli, tmp_path):
    agent = write_agent(tmp_path, LOSES_A_CALL)
    ran = cli("check", "--scenario", "plain,bom,text-only", *QUIET, "--", *agent)
    verdict, count, *_ = ran.out.splitlines()
    assert ran.code == 1 and verdict.startswith("FAIL") and verdict.endswith("1 error")
    assert count.strip() == "3 scenarios of openai-chat: 1 failed, 1 warned, 1 ok"
    assert ran.out.count("[tool-call-corrupted]") == 1 and "scenarios: plain, bom\n" in ran.out
    assert "sent  2 calls" in ran.out and "got   1 call" in ran.out
    assert "rerun: streamdoctor check --scenario plain -- " in ran.out


def test_the_report_says_what_a_scenario_sends_and_keeps_two_crashes_apart(cli, tmp_path):
    picky = 'assert chunk.get("id"), "no id"; assert "role" not in str(chunk) or not text, "a role"'
    agent = write_agent(tmp_path, ("usage = chunk.get", f"{picky}; usage = chunk.get"))
    ran = cli("check", "--scenario", "filter-first,role-repeated", *QUIET, "--", *agent)
    assert ran.out.count("[program-failed]") == 2 and "agent.py: " in ran.out.splitlines()[0]
    assert "that the provider does not send to these requests" in ran.out
    (sentence,) = (shape.doc for shape in SHAPES if shape.name == "role-repeated")
    assert sentence in " ".join(ran.out.split())


def test_jsonl_has_a_result_for_each_scenario_and_follows_the_seed(cli, tmp_path):
    agent = write_agent(tmp_path, MERGES_CALLS)
    command = ("check", "--scenario", "plain,index-shared", "--json", *QUIET)
    first, other = (cli(*command, "--seed", seed, "--", *agent) for seed in (1, 2))
    again = cli(*command, "--seed", 1, "--", *agent, fresh=True)
    assert [result["fault"] for result in first.records("result")] == ["plain", "index-shared"]
    (finding,) = first.records("finding")
    assert (first.code, finding["fault"], finding["severity"]) == (0, "index-shared", "warning")
    assert first.out == again.out
    assert first.records("result")[0]["output"] != other.records("result")[0]["output"]


def test_the_other_formats_and_accept_work(cli, tmp_path):
    agent = write_agent(tmp_path, LOSES_A_CALL)
    reports = [f"--report={name}={name}" for name in ("junit", "sarif", "markdown", "github")]
    command = ("check", "--scenario", "plain,text-only", *QUIET)
    assert cli(*command, *reports, "--", *agent).code == 1
    cases = ElementTree.parse(tmp_path / "junit").iter("testcase")
    assert {case.get("name"): len(case) for case in cases} == {"plain": 1, "text-only": 0}
    (result,) = json.loads((tmp_path / "sarif").read_text())["runs"][0]["results"]
    assert result["ruleId"] == "tool-call-corrupted"
    assert "2 scenarios" in (tmp_path / "markdown").read_text()
    assert "::error title=streamdoctor tool-call-corrupted" in (tmp_path / "github").read_text()
    assert cli(*command, "--accept", "known", "--update", "--", *agent).code == 0
    assert cli(*command, "--accept", "known", "--", *agent).code == 0


def test_a_tool_is_called_with_the_arguments_that_the_user_gave(cli, tmp_path):
    agent = write_agent(tmp_path, ("print(text)", "print(text, messages)"))
    tool = 'weather={"city": "Oban"}'
    ran = cli("check", "--scenario", "plain", "--tool", tool, "--json", "--", *agent)
    assert 'sunny in {"city":"Oban"}' in ran.records("result")[0]["output"]


@pytest.mark.parametrize(
    "options, edit, cause",
    [
        (["--scenario", "index-absnet"], None, "did you mean `index-absent`?"),
        (["--scenario", "no-arguments,no-arguments"], None, "`no-arguments` does not apply"),
        (["--tool", "wether"], None, "did you mean `weather`?"),
        ([], ("import json", "raise SystemExit('no config'); import json"), "no config"),
        ([], ('"stream": True', '"stream": False'), "never asked for a stream"),
    ],
)
def test_what_cannot_be_checked_gets_one_message(cli, tmp_path, options, edit, cause):
    ran = cli("check", *options, "--", *write_agent(tmp_path, *filter(None, [edit])))
    assert (ran.code, ran.out) == (2, "") and cause in ran.err


def test_all_stands_for_every_scenario(cli, tmp_path):
    ran = cli("check", "--scenario=all", "--shard=1/999", "--json", "--", *write_agent(tmp_path))
    assert [result["fault"] for result in ran.records("result")] == ["plain"]


def test_scenarios_are_listed_and_explained(cli):
    assert "  index-absent " in cli("check", "--list").out
    assert "To fail on it is a warning" in " ".join(cli("explain", "index-absent").out.split())


def test_a_missing_module_is_not_taken_for_a_missing_host(cli):
    ran = cli("check", "--", sys.executable, "-c", "import nowhere")
    assert ran.code == 2 and "No module named" in ran.err and "--reach" not in ran.err
