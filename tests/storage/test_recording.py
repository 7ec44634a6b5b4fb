import json
import os
import stat
from base64 import b64encode
from itertools import zip_longest
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.trace import Chunks, Request, Response
from streamdoctor.storage import redact
from streamdoctor.storage.importers import recordings
from streamdoctor.storage.load import load
from streamdoctor.storage.recording import RecordingWriter, append_facts
from streamdoctor.storage.sources import Source
from tests.builders import chat
from tests.mutations import mutated_bytes, mutated_events

KEY = "sk-test-0123456789abcdef"
REQUEST = Request("POST", "http://127.0.0.1/v1/chat/completions", {}, '{"stream": true}')


def written(path, chunks, *, status=200, finish=True):
    writer = RecordingWriter(path, REQUEST, secrets=[KEY], overwrite=True)
    writer.response(Response(status, {"content-type": "text/event-stream"}, 0.1))
    for number, data in enumerate(chunks):
        writer.chunk(number / 8, data)
    if finish:
        writer.end("complete", 9.0)
        writer.close()
    return writer


def read_back(path):
    (trace,) = load(Source(str(path), path.name))
    *blocks, end = trace.body()
    return (
        trace,
        [pair for each in blocks for pair in zip_longest(each.times or (), each.data)],
        end,
    )


chunk_lists = st.lists(st.binary() | st.text('é\n"{},\u2028').map(str.encode))


@given(chunk_lists, st.sampled_from(["a.jsonl", "a.jsonl.zst", "a.jsonl.gz"]))
def test_bytes_boundaries_and_times_come_back_exactly(tmp_path_factory, chunks, name):
    path = tmp_path_factory.mktemp("recording") / name
    written(path, chunks)
    trace, got, end = read_back(path)
    assert got == [(number / 8, data) for number, data in enumerate(chunks)]
    assert (trace.request, end.how, end.anomalies) == (REQUEST, "complete", ())


@given(chunk_lists.filter(bool), st.data())
def test_the_fast_case_reads_what_the_general_one_does(tmp_path_factory, chunks, data):
    def attempt():
        try:
            return read_back(path)[1:]
        except StreamdoctorError as error:
            return str(error)

    path = tmp_path_factory.mktemp("recording") / "a.jsonl"
    written(path, chunks)
    header, newline, rest = path.read_bytes().partition(b"\n")
    path.write_bytes(header + newline + data.draw(mutated_bytes(rest) | mutated_events(rest)))
    with mock.patch.object(recordings._Lines, "_read_uniform", return_value=None):
        general = attempt()
    assert attempt() == general


def test_a_long_recording_is_read_in_blocks_with_its_line_numbers(tmp_path):
    chunks = [b"data: %d\n\n" % n for n in range(9000)]
    written(tmp_path / "a.jsonl", chunks)
    trace, got, _ = read_back(tmp_path / "a.jsonl")
    blocks = [block for block in trace.body() if isinstance(block, Chunks)]
    assert len(blocks) > 2 and [data for _, data in got] == chunks
    assert [line for block in blocks for line in block.lines] == list(range(4, 9004))


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.zst", "a.jsonl.gz"])
def test_a_recording_that_was_never_closed_has_every_chunk_and_says_so(tmp_path, name):
    writer = written(tmp_path / name, [b"one", b"two"], finish=False)
    _, got, end = read_back(tmp_path / name)
    writer.close()
    assert [data for _, data in got] == [b"one", b"two"]
    assert (end.how, end.anomalies[0][0]) == ("torn", Anomaly.FILE_ENDS_EARLY)


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.zst", "a.jsonl.gz"])
def test_facts_are_appended(tmp_path, name):
    written(tmp_path / name, [b"one"])
    append_facts(tmp_path / name, [{"what": "hello"}])
    assert read_back(tmp_path / name)[2].facts == ({"what": "hello"},)


def edited(tmp_path, edit):
    path = tmp_path / "a.jsonl"
    written(path, [b"one", b"two"])
    path.write_text("".join(edit(path.read_text().splitlines(keepends=True))))
    return read_back(path)


def test_a_torn_last_line_loses_only_itself(tmp_path):
    _, got, end = edited(tmp_path, lambda lines: [*lines[:4], lines[4][:20]])
    assert (len(got), end.anomalies[0][1]) == (
        1,
        "the recording is not whole: line 5 stops in the middle",
    )


def test_a_lost_line_is_noticed(tmp_path):
    assert (
        edited(tmp_path, lambda lines: lines[:3] + lines[4:])[2].anomalies[0][0]
        == Anomaly.CHUNKS_MISCOUNTED
    )


def test_an_unknown_kind_of_line_is_skipped(tmp_path):
    novel = '{"kind":"novel","t":1,"text":"no"}\n'
    assert len(edited(tmp_path, lambda lines: [*lines[:4], novel, *lines[4:]])[1]) == 2


def test_a_newer_version_is_refused_by_name(tmp_path):
    with pytest.raises(StreamdoctorError, match="version 2 recording"):
        edited(tmp_path, lambda lines: [lines[0].replace('"version":1', '"version":2'), *lines[1:]])


def test_a_damaged_line_is_named(tmp_path):
    with pytest.raises(StreamdoctorError, match="line 4 of the recording"):
        edited(tmp_path, lambda lines: [*lines[:3], "<<<<<<<\n", *lines[3:]])


def test_a_file_is_private_and_never_overwritten_unasked(tmp_path):
    written(tmp_path / "a.jsonl.zst", [b"one"])
    assert os.name == "nt" or stat.S_IMODE((tmp_path / "a.jsonl.zst").stat().st_mode) == 0o600
    with pytest.raises(StreamdoctorError, match="already exists"):
        RecordingWriter(tmp_path / "a.jsonl.zst", None)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_a_clear_error():
    with pytest.raises(StreamdoctorError, match="No space left"):
        RecordingWriter(Path("/dev/full"), None, overwrite=True)


@pytest.mark.parametrize(
    ("status", "start"), [(401, b"bad key "), (200, b'data: {"error": {"message": "')]
)
@pytest.mark.parametrize("at", [0, 5, len(KEY)])
def test_an_echoed_key_is_masked_wherever_the_reads_cut_it(tmp_path, status, start, at):
    chunks = [start + KEY[:at].encode(), KEY[at:].encode() + b"!"]
    written(tmp_path / "a.jsonl", chunks, status=status)
    got = [data for _, data in read_back(tmp_path / "a.jsonl")[1]]
    assert b"".join(got) == start + b"sk-" + b"*" * (len(KEY) - 3) + b"!"
    assert list(map(len, got)) == list(map(len, chunks))
    assert json.loads((tmp_path / "a.jsonl").read_text().splitlines()[-1])["scrubbed"]


def test_a_body_with_no_secret_in_it_is_never_edited(tmp_path):
    body = chat("error", " error", '{"error": {', "\nerror: ", {"error": None}, KEY[:-1])
    written(tmp_path / "a.jsonl", [body])
    assert read_back(tmp_path / "a.jsonl")[1] == [(0, body)]


def test_a_model_that_a_header_names_is_no_secret():
    model = "gpt-4o-mini-2024-07-18"
    body = json.dumps({"model": model})
    request, secrets = redact.public_request("POST", "http://h", [("x-deployment", model)], body)
    assert (request.body, secrets) == (body, frozenset())


@pytest.mark.parametrize(
    ("url", "headers", "body"),
    [
        ("http://h/v1", [("Authorization", f"Bearer {KEY}")], None),
        ("http://h/v1", [("X-Custom-Gateway", KEY)], None),
        ("http://h/v1", [("Cookie", f"a=b; session={KEY}")], None),
        (f"http://h/v1?alt=sse&key={KEY}", [], None),
        (f"http://user:{KEY}@h/v1", [], None),
        (f"http://{KEY}:@h/v1", [], None),
        (
            "http://h/v1",
            [("Authorization", f"Basic {b64encode(KEY.encode() + b':').decode()}")],
            None,
        ),
        ("http://h/v1", [], json.dumps({"tools": [{"authorization": f"Bearer {KEY}"}]})),
        ("http://h/v1", [], json.dumps({"tools": [{"headers": {"X-Auth-Token": KEY}}]})),
        ("http://h/v1", [], json.dumps({"tools": [{"server_url": f"https://h/?api_key={KEY}"}]})),
        ("http://h/v1", [], json.dumps({"aws_secret_access_key": KEY})),
    ],
)
def test_a_credential_is_left_out_of_the_request_and_known_as_a_secret(url, headers, body):
    request, secrets = redact.public_request("POST", url, [*headers, ("Accept", "*/*")], body)
    assert KEY not in repr(request) and KEY in secrets
    assert request.headers == {"accept": "*/*"}
