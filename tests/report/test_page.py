import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdoctor.decoding.accumulator import Accumulator
from streamdoctor.decoding.merges import MarkerMerge, PrefixMerge
from streamdoctor.decoding.reading import Reading
from streamdoctor.model.trace import Chunks, End, Trace, held
from streamdoctor.runner.views.parts import parts_of
from tests.report.pages import (
    SECOND_IMPORT,
    code_events,
    data_in,
    record,
    saved_runs,
    streamdoctor,
    view,
)


@pytest.fixture
def recording(tmp_path):
    return record(tmp_path / "a.jsonl", code_events(*SECOND_IMPORT))


def read(events):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    return Reading(Trace(body=held(Chunks([body]), End())))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("ab", min_size=1, max_size=4), min_size=1, max_size=8))
def test_following_the_actions_gives_the_engines_value_at_every_event(pieces):
    events = code_events(*pieces)
    (part,) = parts_of(read(events))
    for merge in (MarkerMerge, PrefixMerge):
        value = ""
        for event, piece, action in zip(
            part["events"], part["pieces"], part[merge.name], strict=True
        ):
            value = {"a": value + piece, "r": piece, "d": value}[action]
            assert (value,) == Accumulator(merge).apply(read(events[:event]).updates).code()


def test_the_page_is_named_for_its_stream_and_holds_nothing_of_the_request(recording):
    done = streamdoctor(recording.parent, "view", "a.jsonl")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "wrote 1 stream to a.html\n")
    html = (recording.parent / "a.html").read_text("utf-8")
    assert "merge-corrupts" in html and "private" not in html


def test_a_saved_run_has_its_spans_but_not_the_prompt_in_them(tmp_path):
    page = view(saved_runs(tmp_path))
    _, run = data_in(page)
    bars = {bar["kind"]: bar["is_leaked"] for bar in run["program"]["bars"]}
    assert bars == {"span": False, "response": True}
    assert run["program"]["output"] == "data:\n"
    assert "a private prompt" not in page.read_text("utf-8")


def test_an_event_log_is_shown(tmp_path):
    entries = [("call", None), ("yield", "Hi"), ("result", {"stream": True, "chunks": 1})]
    lines = (
        json.dumps({"event_type": kind, "call_id": "c", "time": time, "result": result})
        for time, (kind, result) in enumerate(entries)
    )
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    _, log = data_in(view(tmp_path / "log.jsonl"))
    assert (log["parts"][0]["pieces"], log["clock"]["events"]) == (["Hi"], [0, 1, 2])


def test_a_long_pause_is_a_stall_and_a_short_one_is_not(tmp_path):
    times = [0, 0, 1, 3, 30, 30, 30, 30]
    _, stream = data_in(view(record(tmp_path / "a.jsonl", code_events(*"abc"), times)))
    assert stream["clock"]["pauses"] == [
        {"start": 3, "end": 30, "after": 4, "is_stall": True},
        {"start": 1, "end": 3, "after": 3, "is_stall": False},
        {"start": 0, "end": 1, "after": 0, "is_stall": False},
    ]


def test_an_earlier_page_is_replaced_and_no_other_file_is(recording):
    folder = recording.parent
    view(recording)
    view(recording)
    (folder / "mine.html").write_text("mine")
    assert "--force" in streamdoctor(folder, "view", "a.jsonl", "-o", "mine.html").stderr
    done = streamdoctor(folder, "view", "page.html", "a.jsonl", "-o", "a.jsonl", "--force")
    assert "is the input too" in done.stderr
    assert (folder / "mine.html").read_text() == "mine" and recording.read_text()[0] == "{"


def test_a_bad_input_is_listed_and_the_rest_are_shown(recording):
    done = streamdoctor(recording.parent, "view", "gone.sse", "a.jsonl")
    listing, _ = data_in(recording.parent / "streams.html")
    assert done.returncode == 2 and listing["problems"][0].startswith("gone.sse: ")


def test_no_page_is_written_for_no_stream(tmp_path):
    done = streamdoctor(tmp_path, "view", ".")
    assert done.returncode == 2 and "no stream was found" in done.stderr
    assert not list(tmp_path.iterdir())


def test_html_is_refused_where_there_is_no_check(cli, recording):
    ran = cli("replay", recording, "--report", "html=a.html")
    assert ran.code == 2 and "use `streamdoctor view`" in ran.err
    assert not (recording.parent / "a.html").exists()


def test_reasoning_tokens_that_outnumber_the_output_are_added_to_it():
    details = {"completion_tokens_details": {"reasoning_tokens": 196}}
    usage = {"prompt_tokens": 291, "completion_tokens": 26, **details}
    chunk = {"choices": [{"index": 0, "delta": {"content": "a"}, "finish_reason": "stop"}]}
    event = json.dumps(chunk | {"object": "chat.completion.chunk", "usage": usage})
    trace = Trace(body=held(Chunks([f"data: {event}\n\n".encode()]), End()))
    assert Reading(trace).tokens.output == 222
