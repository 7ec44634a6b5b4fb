"""Files that a release wrote. They are never changed, and every later release must open them."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

FROZEN = Path(__file__).parent / "frozen"
V1 = FROZEN / "v1"
V1_RULES = (V1 / "rules.txt").read_text().split()
V1_FILES = sorted([*V1.glob("recordings/*"), *V1.glob("runs/*"), V1 / "watch.jsonl"])
# That release took these numbers for ports, and dropped them from a program's spans.
V1_CORRECTIONS = {
    "leak": {r"ft:gpt-4o(?!:)": "ft:gpt-4o:2024", "docs.example/": "docs.example:8443/"}
}
V1_RENAMED_SPAN = {"spans[answer > chat ft:gpt-4o]", "spans[answer > chat ft:gpt-4o:2024]"}
E7F0F7A = FROZEN / "e7f0f7a"
PROGRAM = "import os\nimport sys\n\nprint(os.cpu_count(), sys.platform)"


@pytest.fixture
def v1(tmp_path):
    """The command runs in a copy of the folder, as it did when the files were made."""
    shutil.copytree(V1, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def e7f0f7a(tmp_path):
    shutil.copytree(E7F0F7A, tmp_path, dirs_exist_ok=True)


def records_in(text):
    return [json.loads(line) for line in text.split("\n") if line]


def replayed_under(rules, cli, path):
    """Replay a file with the rules that its release had, and with no later one."""
    ran = cli("replay", path, "--json")
    later_rules = {finding["rule"] for finding in ran.records("finding")} - set(rules)
    if later_rules:
        ran = cli("replay", path, "--json", *(f"--ignore={rule}" for rule in later_rules))
    return ran


def without_added_fields(new, old):
    """A span's attributes are its data, so one more of them is a change."""
    if isinstance(new, dict) and isinstance(old, dict):
        kept = {key: without_added_fields(new[key], old[key]) for key in old if key in new}
        if "attributes" in kept:
            kept["attributes"] = new["attributes"]
        return kept
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [without_added_fields(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize("path", V1_FILES, ids=lambda path: path.name)
def test_a_file_gives_the_records_that_its_release_gave(path, cli, v1):
    name = path.name.partition(".")[0]
    text = (V1 / f"expected/{name}.jsonl").read_text(encoding="utf-8")
    for wrong, right in V1_CORRECTIONS.get(name, {}).items():
        text = re.sub(wrong, right, text)
    ran = replayed_under(V1_RULES, cli, path.relative_to(V1).as_posix())
    records, expected = records_in(ran.out), records_in(text)
    # That release advised `with stream:` for streams that have no `__enter__`.
    for record in (*records, *expected):
        if record.get("rule") == "response-unclosed":
            del record["help"]
    assert without_added_fields(records, expected) == expected
    assert ran.code == min(expected[-1]["errors"], 1)


def test_the_engines_still_match_their_baseline(cli, v1):
    command = ["diff", "baselines/engines.jsonl", "chat.sse", "--fault=all", "--engine=both"]
    ran = cli(*command)
    assert ran.code == 0, ran.out + ran.err
    assert cli(*command, "--fix=marker-merge").code == 1


def test_a_baseline_differs_only_in_the_spans_that_its_release_changed(cli, v1):
    options = ["--fault=all", "--stall-seconds=0.2", "--runaway-bytes=50000", "--json"]
    command = ["diff", "baselines/leaky.jsonl", "chat.sse", *options]
    program = ["--", sys.executable, "programs/leaky.py"]
    ran = cli(*command, *program)
    assert {difference["field"] for difference in ran.records("difference")} == V1_RENAMED_SPAN
    assert any("run --update" in finding["message"] for finding in ran.records("finding"))
    assert cli(*command, "--update", *program).code == 0
    assert cli(*command, *program).code == 0


def test_a_saved_run_is_compared_with_the_baseline_of_its_program(cli, v1):
    ran = cli("diff", "baselines/leaky.jsonl", "runs/leak", "--json", "--ignore-field=spans")
    # The baseline has every fault, and only two runs were saved.
    assert {difference["field"] for difference in ran.records("difference")} == {"result"}
    assert {"cut", "runaway"}.isdisjoint(each["fault"] for each in ran.records("difference"))


def test_a_recording_keeps_its_values_and_times(cli):
    ran = cli("replay", FROZEN / "recording-v1.jsonl", "--engine=reference", "--json")
    (result,) = ran.records("result")
    assert result["code"] == [PROGRAM]
    assert (result["text"], result["events"]) == ("There are 8 cores.", 31)
    assert result["timing"]["time_to_first_token"] > 0.3 and not ran.records("finding")


def test_a_recording_compressed_with_zstd_opens(cli):
    ran = cli("replay", FROZEN / "recording-v1.jsonl.zst", "--json")
    assert ran.records("result")[0]["text"].endswith("later.")


def test_a_watch_log_of_an_abandoned_stream_opens(cli):
    result = cli("replay", FROZEN / "watch-v1.jsonl", "--json").records("result")[0]
    assert (result["outcome"], result["text"]) == ("aborted", "High tide at Oban is at")


def test_a_saved_run_on_the_openai_sdk_shows_its_leak(cli):
    ran = cli("replay", FROZEN / "run-v1.jsonl", "--json")
    assert ran.records("result")[0]["lifecycle"]["response_closed"] is False
    found = [(f["rule"], f["fault"]) for f in ran.records("finding") if f["rule"] in V1_RULES]
    assert found == [("response-unclosed", "runaway")]


def test_a_baseline_tells_its_stream_from_another(cli):
    assert cli("diff", FROZEN / "baseline-v1.jsonl", FROZEN / "recording-v1.jsonl").code == 0
    assert cli("diff", FROZEN / "baseline-v1.jsonl", FROZEN / "watch-v1.jsonl").code == 1


def test_accepted_findings_of_version_1_still_pass(cli, v1):
    command = ["replay", "runs/leak"]
    assert cli(*command).code == 1
    assert cli(*command, "--accept", FROZEN / "accepted-v1.jsonl").code == 0


def test_a_saved_scenario_still_gives_its_finding(cli):
    found = cli("replay", FROZEN / "scenario-v1.jsonl", "--json").records("finding")
    assert ("index-shared", "tool-call-corrupted") in [(f["fault"], f["rule"]) for f in found]


@pytest.mark.parametrize("name", sorted(path.name for path in E7F0F7A.glob("runs/*")))
def test_a_saved_run_of_each_kind_of_subject_gives_the_records_that_it_gave(name, cli, e7f0f7a):
    expected = records_in((E7F0F7A / f"expected/{name}.jsonl").read_text(encoding="utf-8"))
    if name == "unprobed":  # Its one warning, that it has no probe, is now a note.
        expected[-2]["severity"] = "info"
        expected[-1] |= {"warnings": 0, "infos": 1}
    ran = replayed_under((E7F0F7A / "rules.txt").read_text().split(), cli, f"runs/{name}")
    assert without_added_fields(records_in(ran.out), expected) == expected


def test_a_program_still_matches_a_baseline_that_holds_its_findings(cli, e7f0f7a):
    options = ["--fault=all", "--stall-seconds=0.2", "--runaway-bytes=50000"]
    program = [sys.executable, "programs/leaky.py"]
    ran = cli("diff", "baselines/leaky.jsonl", "chat.sse", *options, "--", *program)
    assert ran.code == 0, ran.out + ran.err


@pytest.mark.slow
def test_a_service_still_matches_its_baseline(cli, e7f0f7a):
    command = ["diff", "baselines/service.jsonl", "chat.sse", "--fault=eof,error"]
    service = ["--through=/chat", "--", sys.executable, "programs/service.py", "sse"]
    assert cli(*command, *service, "swallows").code == 0
    assert cli(*command, *service).code == 1


def test_the_accepted_findings_of_a_check_still_pass(cli, e7f0f7a):
    command = ["check", "--scenario=plain,eof,interleaved"]
    program = ["--", sys.executable, "programs/agent.py"]
    assert cli(*command, *program).code == 1
    assert cli(*command, "--accept=accepted/agent.jsonl", *program).code == 0


def test_a_saved_run_and_a_baseline_of_version_2_agree(cli):
    found = cli("replay", FROZEN / "run-v2.jsonl", "--json").records("finding")
    assert ("runaway", "response-unclosed") in [(f["fault"], f["rule"]) for f in found]
    assert cli("diff", FROZEN / "baseline-v2.jsonl", FROZEN / "run-v2.jsonl").code == 0


@pytest.mark.parametrize("name", ["run-v2.jsonl", "baseline-v2.jsonl"])
def test_a_file_of_a_later_version_is_refused(name, cli, tmp_path):
    text = (FROZEN / name).read_text(encoding="utf-8")
    (tmp_path / name).write_text(text.replace('"version":2', '"version":99'), encoding="utf-8")
    ran = cli("diff", name, FROZEN / name)
    assert ran.code == 2 and "a later release wrote it" in ran.out + ran.err
