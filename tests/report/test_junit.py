import subprocess
import sys

import pytest
from junitparser import Error, Failure, JUnitXml

from streamdoctor.model.records import Problem
from tests.report.ci_reports import HOSTILE, difference, everywhere, finding, report, result


def cases(xml):
    (suite,) = JUnitXml.fromstring(xml.encode())
    stated = suite.tests, suite.failures, suite.errors
    suite.update_statistics()
    assert stated == (suite.tests, suite.failures, suite.errors)
    return {case.name: case for case in suite}


def test_each_fault_is_a_case_and_one_failure_holds_all_its_findings():
    records = [result(), result(fault="cut"), finding(fault="cut")]
    found = cases(report("junit", [*records, finding(fault="cut", rule="failure-ignored")]))
    assert found["a.sse"].is_passed
    (failure,) = found["a.sse --fault cut"].result
    assert isinstance(failure, Failure)
    assert "response-unclosed" in failure.text and "failure-ignored" in failure.text


@pytest.mark.parametrize(
    ("fail_on", "counted", "passes"),
    [("error", True, True), ("warning", True, False), ("info", False, True)],
)
def test_a_warning_fails_only_where_it_fails_the_run(fail_on, counted, passes):
    records = [result(), finding(severity="warning", counted=counted)]
    case = cases(report("junit", records, fail_on=fail_on))["a.sse"]
    assert case.is_passed == passes
    assert ("response-unclosed" in (case.system_out or "")) == passes


def test_under_diff_a_stream_keeps_its_name_whether_it_passes_or_fails():
    xml = report("junit", [difference(fault="cut")], fail_on=None, compared=["a.sse", "b.sse"])
    found = cases(xml)
    assert {name: case.is_passed for name, case in found.items()} == {"a.sse": False, "b.sse": True}
    assert "- b\n" in found["a.sse"].result[0].text


@pytest.mark.parametrize("records", [[Problem(source="x", message="unreadable")], []])
def test_a_problem_or_an_empty_run_is_an_error(records):
    (case,) = cases(report("junit", records)).values()
    assert isinstance(case.result[0], Error)


def test_what_was_not_checked_is_said():
    gap = finding(rule="not-checked", severity="warning", message="leaks: no probe")
    case = cases(report("junit", [result(), gap]))["a.sse"]
    assert case.system_out.startswith("warning[not-checked]: leaks: no probe")


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_adds_no_element(text):
    (suite,) = JUnitXml.fromstring(report("junit", everywhere(text)).encode())
    assert [[type(each) for each in case.result] for case in suite] == [[Failure], [Error]]


def test_a_report_goes_to_its_file_while_the_text_goes_to_the_log(tmp_path):
    (tmp_path / "cut.sse").write_text('data: {"choices":[{"delta":{"content":"é"}}]}\n\n')
    command = [sys.executable, "-m", "streamdoctor", "replay", "cut.sse", "--report", "junit=r.xml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "error[stream-truncated]" in done.stdout
    assert cases((tmp_path / "r.xml").read_text())["cut.sse"].result[0].type == "stream-truncated"
