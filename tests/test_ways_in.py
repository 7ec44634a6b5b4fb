"""A bug has one rule, whichever way the program is run."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamdoctor
from tests.programs import chat_body

pytestmark = pytest.mark.slow

# The bug, the scenario that shows it, and its rules.
PLANTED = [
    ("ignores-the-end", "eof", {"failure-ignored"}),
    ("assumes-framing", "reframe", {"consumer-framing"}),
    ("leaks", "error", {"response-unclosed", "iterator-unclosed"}),
    ("waits-for-ever", "stall", {"consumer-unbounded"}),
    ("guesses-by-prefix", "prefix-delta", {"answer-corrupted"}),
]
# No fault changes what the deltas say.
NO_FAULT = {"prefix-delta"}
STALL_SECONDS = 2
COMMAND = (sys.executable, "planted.py")
SERVICE = (*COMMAND, "serve")
TEST = """
import pytest
from planted import tokens

@pytest.mark.streamdoctor({arguments}, fail_on_warnings=True, stall_seconds={seconds})
def test_tokens(stream_replay):
    stream_replay.consume(tokens())
"""
COMMAND_LINES = {
    "check": ("check", "--scenario={}", "--", *COMMAND),
    "check --target": ("check", "--scenario={}", "--target=planted:tokens"),
    "check --through": ("check", "--scenario={}", "--through=/chat", "--", *SERVICE),
    "replay --fault": ("replay", "chat.sse", "--fault={}", "--", *COMMAND),
    "replay --scenario": ("replay", "chat.sse", "--scenario={}", "--", *COMMAND),
    "replay --target": ("replay", "chat.sse", "--scenario={}", "--target=planted:tokens"),
    "replay --through": ("replay", "chat.sse", "--scenario={}", "--through=/chat", "--", *SERVICE),
}
KEYWORDS = {
    "check()": {"command": COMMAND},
    "check(through=)": {"command": SERVICE, "through": "/chat"},
}
WAYS = [*COMMAND_LINES, *KEYWORDS, "pytest"]


@pytest.fixture
def rules_found(cli, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("planted.py"), tmp_path)
    (tmp_path / "chat.sse").write_bytes(chat_body("The ", "The ", "tide ", "is ", "high."))
    monkeypatch.chdir(tmp_path)

    def by_command(way, scenario):
        name, *words = (word.format(scenario) for word in COMMAND_LINES[way])
        ran = cli(name, "--json", f"--stall-seconds={STALL_SECONDS}", *words)
        assert ran.records("result") and ran.code < 2, ran.out + ran.err
        return {each["rule"] for each in ran.records("finding") if each["subject"] == "program"}

    def by_function(way, scenario):
        keywords = KEYWORDS[way] | {"scenarios": scenario.split(",")}
        report = streamdoctor.check(stall_seconds=STALL_SECONDS, **keywords)
        return {finding.rule for finding in report.findings}

    def by_pytest(way, scenario):
        arguments = f"scenarios={scenario.split(',')}"
        test = TEST.format(arguments=arguments, seconds=STALL_SECONDS)
        (tmp_path / "test_planted.py").write_text(test)
        ran = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True)
        rules = set(re.findall(r"^(?:error|warning)\[([\w-]+)\]", ran.stdout, re.MULTILINE))
        assert ran.returncode == bool(rules), ran.stdout
        return rules

    def run(way, bug, scenario):
        monkeypatch.setenv("PLANTED", bug)
        by = by_command if way in COMMAND_LINES else by_function if way in KEYWORDS else by_pytest
        return by(way, scenario)

    return run


@pytest.mark.parametrize(
    ("way", "bug", "scenario", "rules"),
    [
        (way, bug, scenario, rules)
        for way in WAYS
        for bug, scenario, rules in PLANTED
        if not (way == "replay --fault" and scenario in NO_FAULT)
    ],
)
def test_a_planted_bug_has_the_same_rule_by_every_way_in(rules_found, way, bug, scenario, rules):
    assert rules_found(way, bug, scenario) == rules


@pytest.mark.parametrize("way", WAYS)
def test_the_program_with_no_bug_has_no_finding(rules_found, way):
    scenarios = [scenario for _, scenario, _ in PLANTED]
    if way == "replay --fault":
        scenarios = [scenario for scenario in scenarios if scenario not in NO_FAULT]
    assert rules_found(way, "none", ",".join(scenarios)) == set()


def test_a_test_leaves_out_the_rules_that_the_project_ignores(rules_found, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.streamdoctor]\nignore = ["failure-ignored"]\n')
    assert rules_found("pytest", "ignores-the-end", "eof") == set()
