"""Files that a release wrote. They are never changed, and every later release must open them."""

from pathlib import Path

import streamdoctor

FROZEN = Path(__file__).parent / "frozen"
PROGRAM = "import os\nimport sys\n\nprint(os.cpu_count(), sys.platform)"


def test_a_version_1_recording():
    report = streamdoctor.replay(FROZEN / "recording-v1.jsonl", engine="reference")
    (result,) = report.results
    assert (result.code, result.text, result.events) == ((PROGRAM,), "There are 8 cores.", 31)
    assert result.timing.time_to_first_token > 0.3 and not report.findings


def test_a_compressed_version_1_recording():
    assert streamdoctor.replay(FROZEN / "recording-v1.jsonl.zst").results[0].text.endswith("later.")


def test_a_version_1_watch_log():
    result = streamdoctor.replay(FROZEN / "watch-v1.jsonl").results[0]
    assert (result.outcome, result.text) == ("aborted", "High tide at Oban is at")


def test_a_version_1_saved_run():
    report = streamdoctor.replay(FROZEN / "run-v1.jsonl")
    assert report.program_results[0].lifecycle.response_closed is False
    assert [(f.rule, f.fault) for f in report.findings] == [("response-unclosed", "runaway")]


def test_a_version_1_baseline(cli):
    assert cli("diff", FROZEN / "baseline-v1.jsonl", FROZEN / "recording-v1.jsonl").code == 0
    assert cli("diff", FROZEN / "baseline-v1.jsonl", FROZEN / "watch-v1.jsonl").code == 1
