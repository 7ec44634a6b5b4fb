import re
from urllib.parse import unquote

import pytest

from streamdoctor.model.records import Problem
from tests.report.ci_reports import HOSTILE, difference, everywhere, finding, report, result


def commands(log):
    """What the runner would obey: each command's name, properties and message."""
    assert "##[" not in log
    found = []
    for line in re.split(r"\r\n?|\n", log):
        if command := re.match(r"\s*::(\S*?)(?: (.*?))?::(.*)", line):
            pairs = (pair.split("=", 1) for pair in (command[2] or "").split(",") if pair)
            found.append((command[1], {k: unquote(v) for k, v in pairs}, unquote(command[3])))
    return found


@pytest.fixture(autouse=True)
def outside_actions(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)


def test_the_log_has_the_text_and_one_annotation_for_a_finding_of_many_faults():
    records = [result(fault="cut"), finding(fault="cut", location="src/app.py:14")]
    records += [result(fault="eof"), finding(fault="eof", location="src/app.py:14")]
    log = report("github", records)
    assert log.startswith(report("text", records))
    ((name, properties, message),) = commands(log)
    assert name == "error"
    assert properties == {
        "title": "streamdoctor response-unclosed",
        "file": "src/app.py",
        "line": "14",
    }
    assert "under --fault cut, eof\n" in message


@pytest.mark.parametrize(
    ("source", "place"),
    [
        ("./a,b: 5%25.sse", {"file": "a,b: 5%25.sse", "line": "7"}),
        ("a.jsonl.zst", {"file": "a.jsonl.zst"}),
        ("-", {}),
        ("s3://bucket/a.sse", {}),
    ],
)
def test_a_stream_is_annotated_where_it_has_a_file_and_a_line(source, place):
    ((_, properties, _),) = commands(report("github", [finding(source=source, line=7)]))
    del properties["title"]
    assert properties == place


def test_files_are_named_from_the_workspace(tmp_path, monkeypatch):
    (tmp_path / "service").mkdir()
    monkeypatch.chdir(tmp_path / "service")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.resolve()))
    ((_, properties, _),) = commands(report("github", [finding(location="app.py:2")]))
    assert properties["file"] == "service/app.py"


@pytest.mark.parametrize(
    ("record", "fail_on", "name"),
    [
        (finding(severity="warning"), "error", "warning"),
        (finding(severity="warning"), "warning", "error"),
        (finding(severity="warning", counted=False), "info", "notice"),
        (finding(severity="info"), "error", "notice"),
        (difference(), None, "error"),
        (Problem(source="a.sse", message="unreadable"), "error", "error"),
    ],
)
def test_only_what_fails_the_run_is_an_error(record, fail_on, name):
    assert [found[0] for found in commands(report("github", [record], fail_on=fail_on))] == [name]


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_is_no_command_and_no_property(text):
    found = commands(report("github", everywhere(text)))
    assert [name for name, _, _ in found] == [*["error"] * 4, "warning"]
    assert [properties.get("line") for _, properties, _ in found] == [*[None] * 4, "3"]
    assert all(properties["title"].startswith("streamdoctor ") for _, properties, _ in found)


@pytest.mark.parametrize("count, last", [(10, "left 9"), (12, "3 more are in the log")])
def test_no_annotation_is_past_the_ten_that_github_shows(count, last):
    written = report("github", [finding(message=f"left {number}") for number in range(count)])
    errors = [line for line in written.splitlines() if line.startswith("::error")]
    assert len(errors) == 10 and last in errors[-1]
