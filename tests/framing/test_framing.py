import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdoctor.framing.events import Events
from streamdoctor.framing.eventstream import EventStream
from streamdoctor.framing.json_values import JsonArray, JsonDocuments, Ndjson
from streamdoctor.framing.sse import Sse
from streamdoctor.model import limits
from streamdoctor.model.errors import LimitExceeded
from tests.builders import frames


def decode(kind, *pieces):
    framer, events = kind(), Events()
    for piece in pieces:
        framer.feed(piece, events)
    framer.flush(events)
    return events.names, events.data, events.ends, events.lines, events.anomalies, framer.cut


def cut(body, offsets):
    return [
        body[a:b] for a, b in pairwise([0, *sorted(o % (len(body) + 1) for o in offsets), None])
    ]


@pytest.mark.parametrize(
    ("body", "data"),
    [
        (b"data: a\n\n", [b"a"]),
        (b"data:a\r\n\r\ndata: b\r\r", [b"a", b"b"]),
        (b"data:  a\n\n", [b" a"]),
        (b"data: a\ndata\ndata: b\n\n", [b"a\n\nb"]),
        (b"data\n\n", [b""]),
        (b"\xef\xbb\xbfdata: a\n\n", [b"a"]),
        (b": comment\n\nretry: 5\nid: 1\nevent: x\n\nData: no\n\n", []),
        ("data: a\u2028b\x0bc\n\n".encode(), ["a\u2028b\x0bc".encode()]),
        (b'data: a\n\ndata: {"unfinished', [b"a"]),
    ],
)
def test_sse_follows_the_standard(body, data):
    assert decode(Sse, body)[1] == data


def test_an_event_name_does_not_outlive_its_event():
    assert decode(Sse, b"event: x\ndata: 1\n\ndata: 2\n\n")[0] == [b"x", b""]


def test_each_event_has_the_line_that_it_starts_on():
    assert decode(Sse, b": hi\n\nevent: x\ndata: 1\n\ndata: 2\n\n")[3] == [3, 6]


def test_a_whole_last_event_needs_no_blank_line():
    *_, is_cut = decoded = decode(Sse, b'data: {"a": 1}')
    assert (decoded[1], is_cut) == ([b'{"a": 1}'], False)


def test_a_bare_json_error_between_events_is_an_error_event():
    names, data, *_ = decode(Sse, b'data: {}\n\n{\n "error": {"code": 500}\n}\n')
    assert names == [b"", b"error"]
    assert json.loads(data[1]) == {"error": {"code": 500}}


SSE_LINES = [b"data: {}", b"data: x", b"data:", b"event: e", b": c", b"", b"", "data: é".encode()]
sse_bodies = st.lists(
    st.tuples(st.sampled_from(SSE_LINES), st.sampled_from([b"\n", b"\n", b"\n\n", b"\r\n", b"\r"]))
).map(lambda lines: b"".join(line + end for line, end in lines))
uniform_bodies = st.tuples(
    st.sampled_from([b"data: {}\n\n", b"event: e\ndata: 1\n\n"]), st.integers(2, 6), sse_bodies
).map(lambda drawn: drawn[0] * drawn[1] + drawn[2])


@given(sse_bodies | uniform_bodies, st.lists(st.integers(0, 999)))
def test_sse_gives_the_same_events_however_it_is_cut(body, offsets):
    # A byte at a time never takes the fast case.
    one_by_one = decode(Sse, *(body[at : at + 1] for at in range(len(body))))
    assert decode(Sse, body) == decode(Sse, *cut(body, offsets)) == one_by_one


values = st.lists(
    st.dictionaries(st.text('a"\\{]é\n', max_size=3), st.lists(st.text('"\\}[', max_size=3)))
)


@given(values, st.lists(st.integers(0, 999)))
def test_the_other_framings_give_back_their_values_however_they_are_cut(values, offsets):
    bodies = {
        Ndjson: "".join(json.dumps(value) + "\r\n" for value in values).encode(),
        JsonDocuments: "\n".join(json.dumps(value, indent=1) for value in values).encode(),
        JsonArray: json.dumps(values, indent=1).encode(),
        EventStream: frames(*(("e", value) for value in values)),
    }
    for kind, body in bodies.items():
        whole = decode(kind, body)
        assert whole == decode(kind, *cut(body, offsets))
        assert list(map(json.loads, whole[1])) == values


@pytest.mark.parametrize(
    ("kind", "start"), [(Sse, b"data: "), (Ndjson, b'{"'), (JsonArray, b'[{"')]
)
def test_an_endless_event_is_refused(kind, start, monkeypatch):
    monkeypatch.setattr(limits, "EVENT_BYTES", 1000)
    assert decode(kind, start, b"x" * 900)[-1]
    with pytest.raises(LimitExceeded, match="larger than the limit"):
        decode(kind, start, *[b"x" * 100] * 20)
