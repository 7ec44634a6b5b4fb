"""Seeded properties of the whole path. `make fuzz` runs them, and the importers', for longer."""

import json
from dataclasses import replace
from itertools import pairwise
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from streamdoctor.decoding import repeats
from streamdoctor.framing import detect
from streamdoctor.model import jsonio
from streamdoctor.model.records import Finding, Result
from streamdoctor.scenarios.faults import expand
from tests import builders as b
from tests.mutations import mutated_bytes, mutated_events

BOTH = ("reference", "legacy")
texts = st.lists(
    st.sampled_from(["a", "ab", "abc", "m", " ", "", "é", "\ud83d", "\ude00", '"', "c1"]),
    max_size=12,
)
tool_streams = st.sampled_from(
    [
        b.responses(*b.SECOND_IMPORT),
        b.responses("{", '"a"', ":", "1", "}", kind="call"),
        b.chat(b.call(0, "{", id="x", name="f"), *(b.call(0, p) for p in ('"a"', ":", "1", "}"))),
        b.anthropic(
            '{"code"', ':"', "1", '"}', block={"type": "server_tool_use", "name": "code_execution"}
        ),
        json.dumps(
            [b.candidate({"text": "a"}), b.candidate(finishReason="STOP")], indent=1
        ).encode(),
        b.sse(
            b.candidate({"functionCall": {"name": "f", "willContinue": True}}),
            b.candidate(
                {"functionCall": {"partialArgs": [{"jsonPath": "$.a[0]", "stringValue": "x"}]}}
            ),
        ),
    ]
)


def text_streams(deltas):
    """A writer leaves out empty deltas, and these three builders keep them."""
    built = [b.chat(*deltas), b.responses(*deltas, kind="text"), b.anthropic(*deltas)]
    return st.sampled_from([*b.every_dialect(*deltas).values(), *built])


streams = tool_streams | texts.flatmap(text_streams)
damaged = streams.flatmap(mutated_events) | streams.flatmap(mutated_bytes)


@given(streams | damaged, st.lists(st.integers(0, 5000), max_size=30))
def test_any_cut_of_the_bytes_gives_the_same_records(body, offsets):
    # A long comment or blank space takes the cuts past the head that chooses the framing.
    for whole in (body, b" " * detect.HEAD_BYTES + b"\n" + body):
        cuts = sorted(len(whole) - offset % (len(body) + 1) for offset in offsets)
        pieces = [whole[start:end] for start, end in pairwise([0, *cuts, None])]
        assert b.records(b.trace(*pieces), engines=BOTH) == b.records(whole, engines=BOTH)


@given(streams | damaged)
def test_the_fast_case_gives_what_the_general_one_does(body):
    with mock.patch.object(repeats, "read_repeats", return_value=[]):
        general = b.records(body, engines=BOTH)
    assert b.records(body, engines=BOTH) == general


def test_the_fast_case_is_taken_for_a_run_of_deltas():
    for dialect, body in b.every_dialect(*(f"word{n} " for n in range(20))).items():
        with mock.patch.object(jsonio, "loads", wraps=jsonio.loads) as general:
            assert b.result(body).text.endswith("word19 ")
        # InvokeModel's wrapper around each event is parsed too.
        is_wrapped = dialect in ("bedrock-anthropic", "bedrock-invoke")
        assert general.call_count < (40 if is_wrapped else 14), dialect


@given(
    st.sampled_from(list(b.every_dialect("one ", "two ", "three").values())), st.integers(0, 5000)
)
def test_any_truncation_replays_to_a_start_of_the_text(body, size):
    records = b.records(body[: size % len(body)])
    assert "one two three".startswith(records[0].text)
    errors = [record for record in records[1:] if record.severity == "error"]
    assert (records[0].outcome == "truncated") == bool(errors) or records[0].dialect is None


@given(damaged)
def test_a_mutated_stream_never_raises_and_never_trips_the_reference_engine(body):
    records = b.records(body, engines=BOTH, faults=tuple(expand(["all"])), events=True)
    assert json.loads(jsonio.dumps(records))
    assert any(isinstance(record, Result) for record in records)
    assert not [r for r in records if isinstance(r, Finding) and r.subject == "reference"]


@given(streams)
def test_a_legal_variation_never_changes_the_result(body):
    faults = tuple(fault for fault in expand(["all"]) if not (fault and fault.breaks))
    clean, *varied = (r for r in b.records(body, faults=faults) if isinstance(r, Result))
    for result in varied:
        assert replace(result, fault=None, events=clean.events) == clean
