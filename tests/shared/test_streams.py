"""The real streams and the fault cases in ../shared, which the project does not hold."""

import json
import os
import shlex
import subprocess
import sys

import pytest

import streamdoctor
from benchmarks.environments import python_with
from tests.shared.parts import SHARED

OPEN_FILES = SHARED / "open/files"
AZURE = SHARED / "corpus/openai-responses/azure-code-interpreter-tool-1-9998.sse"


def test_check_streams_gets_everything_right():
    command = [sys.executable, "check-streams", "corpus", "cases", "open/pastes"]
    product = {"STREAMDOCTOR": shlex.join([sys.executable, "-m", "streamdoctor"])}
    ran = subprocess.run(
        command, cwd=SHARED, env=os.environ | product, capture_output=True, text=True
    )
    *wrong, total = ran.stdout.splitlines()
    assert wrong == []
    assert int(total.split()[0]) >= 213


def open_files():
    rows = (OPEN_FILES / "SOURCES.tsv").read_text(encoding="utf-8").splitlines()[1:]
    return [row.partition("\t")[0] for row in rows]


@pytest.mark.parametrize("name", open_files())
def test_another_projects_fixture_gives_its_streams(name):
    expected = json.loads((OPEN_FILES / "expected.json").read_bytes())
    report = streamdoctor.replay(OPEN_FILES / name, engine="reference")
    assert report.results
    assert [finding.rule for finding in report.findings if finding.severity == "error"] == []
    got = [
        {
            "text": result.text or result.refusal,
            "tool_calls": [
                {"name": call.name, "arguments": call.arguments} for call in result.tool_calls
            ],
        }
        for result in report.results
    ]
    if name in expected:
        assert got == expected[name]


def test_no_real_stream_trips_the_reference_engine_or_changes_under_a_legal_variation():
    report = streamdoctor.replay(SHARED / "corpus", engine="reference", faults=["all"])
    assert [finding for finding in report.findings if finding.subject == "reference"] == []
    values = {}
    for r in report.results:
        if r.fault in (None, "rechunk", "reframe", "split-deltas"):
            got = r.text, r.reasoning, r.code, r.tool_calls, r.usage, r.outcome
            assert values.setdefault((r.source, r.index), got) == got, (r.source, r.fault)


def test_diff_shows_the_dropped_mark_and_the_doubled_program(cli):
    ran = cli("diff", AZURE)
    assert ran.code == 1 and "|  + # " in ran.out and "|  - import random" in ran.out
    assert [len(result.code[0]) for result in streamdoctor.replay(AZURE).results] == [413, 824]


def test_the_shrunk_stream_still_corrupts_code_in_the_real_library(cli, tmp_path):
    cli("shrink", AZURE, "--rule", "merge-corrupts", "-o", "small.sse")
    assert streamdoctor.replay(tmp_path / "small.sse").results[0].events <= 12
    pins = "agent-framework-core==1.19.0 agent-framework-openai==1.14.4"
    python = python_with(f"{pins} openai==3.76.1 opentelemetry-sdk==1.46.2")
    ran = cli(
        "replay",
        "small.sse",
        "--expect",
        "code",
        "--json",
        "--",
        python,
        SHARED / "programs/af_code.py",
    )
    assert [finding["rule"] for finding in ran.records("finding")] == ["merge-corrupts"]
