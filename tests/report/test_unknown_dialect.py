"""A stream in an unknown dialect is neither a pass nor a fault of its server, in any format."""

import json

import pytest

from streamdoctor.diff.fields import changes
from streamdoctor.model.observation import Observation, Ran
from streamdoctor.model.settings import Settings
from streamdoctor.model.trace import End
from streamdoctor.rules.run import Run
from streamdoctor.storage import upgrade
from tests import builders as b
from tests.report.ci_reports import report

MIXED = b'data: {"tick": 1}\n\ndata: plain words\n\ndata: {"tick": 2}\n\n'


@pytest.mark.parametrize("body", [MIXED, MIXED + b"data: bye\n", b"data: only words\n\n"])
def test_it_is_not_checked_and_plain_text_is_no_error(body):
    assert b.result(body).outcome == "unknown"
    found = {(finding.rule, finding.severity) for finding in b.findings(body)}
    assert found == {("dialect-unknown", "info"), ("not-checked", "warning")}


def test_what_needs_no_dialect_is_still_reported():
    assert b.result(b.trace(MIXED, end=End("cut"))).outcome == "truncated"
    assert b.result(b'data: {"tick": 1}\n\ndata: {"ti').outcome == "truncated"
    assert b.result(MIXED + b"event: error\ndata: Boom\n\n").outcome == "failed"


@pytest.mark.parametrize(
    ("format", "mark"),
    [
        ("text", "?     s: unknown dialect, not checked"),
        ("github", "?     s: unknown dialect, not checked"),
        ("markdown", "| ? | `s` |"),
        ("junit", "<skipped "),
        ("jsonl", '"outcome":"unknown"'),
    ],
)
def test_each_format_says_so_even_if_the_findings_are_ignored(format, mark):
    settings = Settings(ignore=frozenset({"dialect-unknown", "not-checked"}))
    assert mark in report(format, b.records(MIXED, settings=settings))
    assert mark not in report(format, b.records(b.every_dialect("Hi")["ollama"]))


def test_sarif_has_a_warning():
    (run,) = json.loads(report("sarif", b.records(MIXED)))["runs"]
    assert ("not-checked", "warning") in [(r["ruleId"], r["level"]) for r in run["results"]]


def test_a_programs_answer_is_not_checked_on_it():
    def reasons(outcome):
        return " ".join(Run(Observation([Ran(outcome=outcome)])).not_checked)

    assert "dialect is not known" in reasons("unknown")
    assert "dialect is not known" not in reasons("completed")


def test_a_baseline_that_called_it_completed_still_agrees():
    def differs(dialect):
        old = upgrade.result({"dialect": dialect, "outcome": "completed"})
        return any(changes(old, {"outcome": "unknown"}))

    assert not differs(None)
    assert differs("ollama")
