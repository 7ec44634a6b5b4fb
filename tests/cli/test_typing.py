"""`check` of a chat that runs at a real terminal."""

import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHAT = (sys.executable, "-S", str(Path(__file__).parents[1] / "terminal_chat.py"))
TYPING = ("--type=hello", "--type=again", "--type=exit")


@pytest.fixture
def check(cli):
    def run(habits, scenarios, options=TYPING):
        chosen = "--json", "--no-sandbox", "--scenario", scenarios
        ran = cli("check", *chosen, *options, "--", *CHAT, *habits.split())
        assert ran.code in (0, 1), ran.err
        findings = (each for each in ran.records("finding") if each["rule"] != "not-checked")
        return {(each["fault"], each["rule"]) for each in findings}, ran

    return run


@pytest.mark.parametrize("habits", ["", "redraws", "edits-lines clears", "slow-start stateless"])
def test_a_correct_chat_gets_no_finding_however_it_reads_and_draws(check, habits):
    found, ran = check(habits, "plain,paragraphs,emoji,eof,disconnect")
    assert found == set()
    assert all("text" in each["compared"] for each in ran.records("result")[:3])


def test_a_chat_that_polls_for_whole_lines_is_typed_to(check):
    found, ran = check("polls", "plain", ["--type=hello"])
    assert found == set() and "hello" in ran.records("result")[0]["output"]


@pytest.mark.parametrize(
    "habits, scenario, rule",
    [
        ("silent", "eof", "failure-ignored"),
        ("forgets", "plain", "answer-corrupted"),
        ("redraws glues", "plain", "answer-corrupted"),
        ("keeps-reading", "disconnect", "upstream-left-open"),
        ("sticks", "disconnect", "stuck-after-stop"),
    ],
)
def test_a_planted_bug_is_found(check, habits, scenario, rule):
    assert check(habits, scenario)[0] == {(scenario, rule)}


def test_a_chat_that_is_given_nothing_gets_two_questions_and_may_die_at_the_end_of_input(check):
    found, ran = check("", "plain", ())
    (result,) = ran.records("result")
    assert (found, result["calls"], result["exit_code"]) == (set(), 2, 0)
    assert "EOFError" not in result["output"] and "two questions are typed" in ran.err


def test_the_rerun_types_the_same_lines(check):
    _, ran = check("silent", "eof")
    assert "--type hello --type again --type exit" in ran.records("finding")[0]["rerun"]


def test_a_program_that_reads_nothing_is_not_said_to_want_input(cli):
    ran = cli("check", "--no-sandbox", "--", sys.executable, "-c", "raise SystemExit('no key')")
    assert ran.code == 2 and "no key" in ran.err and "questions" not in ran.err


def test_a_service_cannot_be_typed_to(cli):
    ran = cli("check", "--type=hi", "--through=/chat", "--", "server")
    assert ran.code == 2 and "--type is for a command" in ran.err
