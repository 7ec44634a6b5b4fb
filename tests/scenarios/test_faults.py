import json

import pytest

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.scenarios.faults import FAULTS, expand, parse
from streamdoctor.scenarios.recorded import Recorded
from tests import builders as b

STREAMS = b.every_dialect("the ", "tide ", "then ", "é ", "turns")


def under(body, spec):
    return Recorded(Reading(b.trace(body))).turn(parse(spec) if spec else None).script


def as_trace(script):
    return script.as_trace(endless_chunks=20)


def sent(script):
    return b"".join(data for _, data in script.chunks)


@pytest.mark.parametrize("dialect", STREAMS)
@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        ("cut", "stream-truncated"),
        ("eof", "stream-truncated"),
        ("eof@last", "stream-truncated"),
        ("stall", "stream-truncated"),
        ("error", "in-band-error"),
        ("malformed", "event-not-json"),
        ("runaway", "runaway-output"),
    ],
)
def test_each_break_is_valid_for_each_dialect_and_does_just_its_damage(dialect, kind, rule):
    broken = as_trace(under(STREAMS[dialect], kind))
    also = {"final-snapshot-mismatch"} if kind == "malformed" else {"stream-truncated"}
    assert b.result(broken).dialect == dialect
    assert (
        {rule} <= b.rules(broken) <= {rule} | (also if kind in ("malformed", "runaway") else set())
    )


@pytest.mark.parametrize("dialect", STREAMS)
def test_a_clean_body_goes_out_exactly_one_event_at_a_time(dialect):
    script = under(STREAMS[dialect], None)
    assert sent(script) == STREAMS[dialect]
    assert len(script.chunks) == b.result(STREAMS[dialect]).events


def test_a_fault_takes_the_place_of_event_n():
    assert b.result(as_trace(under(STREAMS["openai-chat"], "eof@4"))).text == "the tide "


def test_a_cut_is_inside_an_event_and_an_eof_is_not():
    cut, eof = (under(STREAMS["anthropic"], kind) for kind in ("cut", "eof"))
    assert (Reading(as_trace(cut)).framer.cut, cut.then) == (True, "cut")
    assert (Reading(as_trace(eof)).framer.cut, eof.then) == (False, "end")


def test_the_damage_of_a_fault_is_no_finding():
    assert b.rules(STREAMS["openai-chat"], faults=tuple(expand(["all"]))) == set()


def test_a_legal_variation_does_not_hide_what_was_wrong_already():
    found = b.findings(b.sse(b.chunk("a")), faults=tuple(expand(["rechunk", "reframe"])))
    assert [(finding.rule, finding.fault) for finding in found] == [("stream-truncated", "rechunk")]


def test_rechunk_keeps_the_bytes_and_splits_a_character():
    body = b.chat("é").replace(b"\\u00e9", "é".encode())
    script = under(body, "rechunk")
    assert sent(script) == body
    assert any(data.endswith(b"\xc3") for _, data in script.chunks)


def test_reframe_has_crlf_and_comments_but_none_for_gemini():
    assert sent(under(STREAMS["openai-chat"], "reframe")).startswith(b": keep-alive\r\n\r\ndata:")
    assert b"keep-alive" not in sent(under(STREAMS["gemini"], "reframe"))


def test_split_deltas_shows_the_bug_that_whole_lines_hide():
    body, legacy = b.responses("import os\n", "import sys"), {"engines": ("legacy",)}
    split = as_trace(under(body, "split-deltas"))
    assert (b.rules(body, **legacy), b.rules(split, **legacy)) == (set(), {"merge-corrupts"})


@pytest.mark.parametrize("kind", ["split-deltas", "error", "runaway"])
def test_sequence_numbers_still_rise_by_one(kind):
    events = b.records(as_trace(under(STREAMS["openai-responses"], kind)), events=True)
    numbers = [each.data["sequence_number"] for each in events if each.type == "event"]
    assert numbers == list(range(len(numbers)))


def test_a_dump_of_chunks_is_served_as_its_provider_would():
    assert sent(under(b.ndjson(*b.anthropic_events("a")), None)) == b.anthropic("a")
    assert sent(under(b.ndjson(*b.chat_events("a")[:-1]), None)) == b.chat("a")
    assert sent(under(json.dumps(b.chat_events("a")[:-1]).encode(), None)) == b.chat("a")


def test_a_fault_that_cannot_be_made_says_why():
    array = json.dumps([b.candidate({"text": "a"}), b.candidate(finishReason="STOP")]).encode()
    with pytest.raises(DoesNotApply, match=r"`error` does not apply: .* JSON array"):
        under(array, "error")
    with pytest.raises(DoesNotApply, match="the stream has 4 events"):
        under(b.chat("a"), "cut@5")


def test_all_is_a_clean_run_and_every_kind():
    assert [fault and fault.name for fault in expand(["all"])] == [None, *FAULTS]


@pytest.mark.parametrize(
    ("spec", "said"), [("cutt", "did you mean `cut`"), ("cut@0", "from 1"), ("cut@x", "from 1")]
)
def test_a_mistyped_fault_is_explained(spec, said):
    with pytest.raises(StreamdoctorError, match=said):
        parse(spec)


def test_an_http_error_is_named_in_a_header_for_bedrock_alone():
    event = {"contentBlockIndex": 0, "delta": {"text": "tide"}}
    converse = b.eventstream.encode("contentBlockDelta", json.dumps(event).encode())
    named = under(converse, "http-error").response.headers
    assert named["x-amzn-errortype"] == "InternalServerException"
    assert "x-amzn-errortype" not in under(STREAMS["openai-chat"], "http-error").response.headers
