"""The comparison with the last release lets additions pass, and lists every other change."""

import json

import pytest

from benchmarks.compare_release import Output, changed_records, changes

RESULT = {"type": "result", "source": "a.sse", "text": "hi", "span": {"attributes": {"n": 1}}}
FINDING = {"type": "finding", "source": "a.sse", "rule": "file-torn", "counted": True}


def compare(*records):
    old, new = ("\n".join(map(json.dumps, side)) for side in ([RESULT, FINDING], records))
    return list(changed_records(old, new))


def test_an_added_field_is_no_change():
    assert compare(RESULT | {"span": RESULT["span"] | {"kind": 3}}, FINDING | {"url": ""}) == []


@pytest.mark.parametrize(
    ("records", "said"),
    [
        ([RESULT | {"text": "ho"}, FINDING], ".text was 'hi', and is 'ho'"),
        ([RESULT | {"span": {}}, FINDING], ".span.attributes is gone"),
        ([RESULT | {"span": {"attributes": {"n": 1, "m": 2}}}, FINDING], ".span.attributes was"),
        ([RESULT, FINDING | {"counted": 1}], ".counted was True, and is 1"),
        ([FINDING], "result a.sse (1) is gone"),
        ([RESULT, FINDING, FINDING], "file-torn (2) is new"),
        ([FINDING, RESULT], "another order"),
    ],
)
def test_any_other_change_to_the_records_is_listed_once(records, said):
    (change,) = compare(*records)
    assert said in change


def test_the_exit_code_and_both_outputs_are_compared():
    assert changes(Output(0, "a\nb", ""), Output(1, "a\nc", "\nwhy")) == [
        "the exit code was 0, and is 1",
        "-b",
        "+c",
        "standard error: +why",
    ]
