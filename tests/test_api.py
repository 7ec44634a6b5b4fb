from pathlib import Path

import pytest

import streamdoctor

SAMPLE = Path(__file__).parents[1] / "samples/second-import.jsonl"


def test_replay_gives_typed_results_and_findings():
    report = streamdoctor.replay(SAMPLE)
    reference, legacy = report.results
    assert isinstance(reference, streamdoctor.Result) and reference.code != legacy.code
    assert [(f.rule, f.subject) for f in report.findings] == [("merge-corrupts", "legacy")]


def test_it_takes_the_options_of_the_command():
    options = {"fixes": ["marker-merge", "guard-transforms"], "ignore": ["iterator-unclosed"]}
    report = streamdoctor.replay(SAMPLE, engine="legacy", faults=["hook-raises"], **options)
    assert [finding.rule for finding in report.findings] == ["response-unclosed"]


@pytest.mark.parametrize(
    "options", [{"engine": "new"}, {"fixes": ["mark"]}, {"faults": ["cut@999"]}]
)
def test_a_mistake_raises(options):
    with pytest.raises(streamdoctor.StreamdoctorError):
        streamdoctor.replay(SAMPLE, **options)


def test_every_public_name_exists_and_is_documented():
    manual = (SAMPLE.parents[1] / "docs/testing.md").read_text()
    for name in streamdoctor.__all__:
        assert getattr(streamdoctor, name) and name in manual
