import base64
import gzip
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import streamdoctor
from streamdoctor import StreamdoctorError
from streamdoctor.framing import eventstream
from streamdoctor.model import limits
from streamdoctor.model.records import Result
from streamdoctor.runner.engines import Replay
from streamdoctor.storage.load import load
from streamdoctor.storage.sources import Source, find
from tests import builders as b
from tests.mutations import mutated_bytes, mutated_events, mutated_value

BODY = b.anthropic("caf", "é").replace(b"\\u00e9", "é".encode())
TEXT = BODY.decode()
KEY = "sk-test-0123456789abcdef"
HEAD = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
VERBOSE = (
    f"*   Trying 127.0.0.1:80...\n> POST /v1/messages HTTP/1.1\r\n> x-api-key: {KEY}\r\n> \r\n"
    "} [9 bytes data]\n< HTTP/1.1 200 OK\r\n< content-type: text/event-stream\r\n< \r\n"
    "{ [5 bytes data]\n"
)
METER_HEAD = "  % Total    % Received % Xferd  Speed\n                Dload  Upload  Speed\n"
METER = "\r100  1024    0  1024    0     0   2048      0 --:--:-- --:--:-- --:--:--  2048"


def interaction(body, kind="text/event-stream", status=200):
    request = {
        "method": "POST",
        "uri": "http://h/v1/messages",
        "body": "{}",
        "headers": {"x-api-key": [KEY]},
    }
    response = {
        "status": {"code": status},
        "headers": {"Content-Type": [kind]},
        "body": {"string": body},
    }
    return {"request": request, "response": response}


def har(**content):
    request = {"method": "POST", "url": "http://h/v1/messages", "headers": []}
    response = {"status": 200, "content": {"mimeType": "text/event-stream", **content}}
    return {"log": {"entries": [{"request": request, "response": response}]}}


def log(*entries):
    return b.ndjson(
        *(
            {"event_type": kind, "call_id": "1", "time": 5.0 + n, **more}
            for n, (kind, more) in enumerate(entries)
        )
    )


HTTPMOCK = {
    "when": {"path": "/v1/messages", "method": "POST"},
    "then": {"status": 200, "body": TEXT},
}
RUBY = yaml.dump({"http_interactions": [interaction(BODY)]}).replace("!!binary", "!binary")
FORMS = {
    "crlf": BODY.replace(b"\n", b"\r\n"),
    "bom": b"\xef\xbb\xbf" + BODY,
    "powershell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no bom": TEXT.encode("utf-16-le"),
    "utf-16 big-endian": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "har with a bom": json.dumps(har(text=TEXT)).encode("utf-8-sig"),
    "no last blank line": BODY.rstrip(),
    "gzip": gzip.compress(BODY),
    "curl -i": (HEAD + TEXT).encode(),
    "curl -i by a proxy": (
        "HTTP/1.1 200 Connection established\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n" + HEAD + TEXT
    ).encode(),
    "curl -i from powershell": (HEAD + TEXT).encode("utf-16"),
    "curl -v": (VERBOSE + TEXT + "* Connection #0 to host h left intact\n").encode(),
    "curl -v with its meter": (
        VERBOSE + TEXT.replace("event: message_stop", METER + "event: message_stop")
    ).encode(),
    "curl with just its meter": (
        METER_HEAD
        + METER
        + TEXT.replace("event: message_stop", METER + "event: message_stop")
        + METER
    ).encode(),
    "curl -vv": (
        "".join(f"12:00:00.000001 [0-0] {line}" for line in VERBOSE.splitlines(True)) + TEXT
    ).encode(),
    "chunk dump": b.ndjson(*b.anthropic_events("caf", "é")),
    "vcrpy": yaml.dump({"interactions": [interaction(TEXT)]}).encode(),
    "vcrpy gzip": yaml.dump({"interactions": [interaction(gzip.compress(BODY))]}).encode(),
    "vcrpy json": json.dumps(
        {"version": 1, "interactions": [interaction(TEXT)]}, indent=1
    ).encode(),
    "ruby vcr": RUBY.encode(),
    "httpmock": yaml.dump(HTTPMOCK, sort_keys=False).encode(),
    "har": json.dumps(har(text=TEXT), indent=1).encode(),
    "har base64": json.dumps(har(text=base64.b64encode(BODY).decode(), encoding="base64")).encode(),
}
CALL, YIELD = ("call", {"method_name": "generate_stream"}), ("yield", {"result": "hi"})


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_result_of_the_clean_file(form, save):
    report = streamdoctor.replay(save("stream", FORMS[form]))
    result = report.results[0]
    assert (result.dialect, result.outcome, result.text, result.events) == (
        "anthropic",
        "completed",
        "café",
        7,
    )
    assert report.findings == ()


def test_a_finding_has_its_line_in_the_file_below_curls_headers(save):
    (finding,) = streamdoctor.replay(save("s", HEAD.encode() + b.chat({"content": 1}))).findings
    assert finding.line == 6


def test_curls_note_on_a_cut_is_not_taken_for_a_part_of_the_event(save):
    note = "* transfer closed with outstanding read data remaining\ncurl: (18) transfer closed\n"
    report = streamdoctor.replay(save("s", VERBOSE + TEXT[:-20] + note), engine="reference")
    assert [finding.rule for finding in report.findings] == ["stream-truncated"]


def test_unstreamed_interactions_are_skipped_but_keep_their_index(save):
    calls = [interaction("{}", "application/json"), interaction(TEXT)]
    report = streamdoctor.replay(
        save("c.yaml", yaml.dump({"interactions": calls})), engine="reference"
    )
    assert [result.index for result in report.results] == [1]


def test_a_cassettes_credentials_do_not_reach_an_exported_recording(save, cli):
    failed = interaction(json.dumps({"error": {"message": f"bad key {KEY}"}}), status=401)
    ran = cli("export", save("c.yaml", yaml.dump({"interactions": [failed]})), "--to", "recording")
    assert "bad key" in ran.out and KEY not in ran.out


def test_a_yaml_tag_never_runs_anything(save, tmp_path):
    tagged = f"note: !!python/object/apply:os.mkdir [{tmp_path / 'ran'}]\n".encode()
    assert streamdoctor.replay(save("c.yaml", FORMS["vcrpy"] + tagged)).results[0].text == "café"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("entries", "outcome", "rules"),
    [
        ([YIELD, ("result", {"result": {"stream": True, "chunks": 1}})], "completed", []),
        (
            [YIELD, ("result", {"result": {"stream": True, "chunks": 2}})],
            "completed",
            ["chunk-count-mismatch"],
        ),
        (
            [YIELD, ("result", {"result": {"stream": True, "chunks": 1, "closed_early": True}})],
            "aborted",
            [],
        ),
        (
            [YIELD, ("exception", {"exception": "Traceback:\n  x\nValueError: no"})],
            "failed",
            ["in-band-error"],
        ),
        ([YIELD], "truncated", ["stream-truncated"]),
    ],
)
def test_an_event_log_tells_the_four_endings_apart(entries, outcome, rules, save):
    report = streamdoctor.replay(save("log", log(CALL, *entries)), engine="reference")
    assert [(r.dialect, r.text, r.outcome) for r in report.results] == [("xaibo", "hi", outcome)]
    assert [finding.rule for finding in report.findings] == rules


ALIASES = "interactions:\n- &a0 [x]\n" + "".join(
    f"- &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)
)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"Dear diary,\n", "it is plain text"),
        (b"PK\x03\x04zip", "archive"),
        (b'[{"kind": "recording", "version": 1}]', "reformatted"),
        (log(CALL, YIELD) + b"{,\n", "line 3 of the event log"),
        (b"interactions:\n- request: [\n", "line 3 is not valid YAML"),
        (b"interactions:\n- request: {}\n", "holds no call"),
        (b'{"log": {"entries": [', "line 1 is not valid JSON"),
        (b"interactions: " + b"[" * 100_000, "nest"),
        (b"data: " + b"[" * 100_000 + b"]" * 100_000 + b"\n\n", "nested deeper"),
        (ALIASES.encode(), "aliases expand"),
        (b"interactions:\n- \x01\n", "not valid YAML: unacceptable character #x0001: [a-z ]+$"),
    ],
    ids=range(11),
)
def test_anything_else_gets_a_message_that_names_the_cause(content, said, save):
    with pytest.raises(StreamdoctorError, match=said):
        streamdoctor.replay(save("file", content))


@pytest.mark.parametrize(
    "content", [b"data: caf\xe9 \xff\n\n\xc3", eventstream.encode("messageStop", b"{}")]
)
def test_bytes_that_are_no_text_are_read_as_they_are(content, save):
    (source,) = find([save("s", content)])
    assert source.whole() == content


def test_a_utf_16_file_that_is_cut_inside_a_character_is_read(save):
    report = streamdoctor.replay(save("s", TEXT.encode("utf-16")[:-1]))
    assert report.results[0].text == "café"


def test_a_small_file_is_opened_once_and_again_when_it_is_given_again(save):
    (source,) = find([path := save("s", BODY)])
    source.head()
    path.write_bytes(b.anthropic("tea"))
    results = [record for record in Replay()(source) if isinstance(record, Result)]
    assert {result.text for result in results} == {"café"}
    assert streamdoctor.replay(path).results[0].text == "tea"


def test_a_compression_bomb_is_refused(save, monkeypatch):
    monkeypatch.setattr(limits, "INFLATED_BYTES", 1 << 20)
    with pytest.raises(StreamdoctorError, match="decompresses past the limit"):
        streamdoctor.replay(
            save("bomb.sse.gz", gzip.compress((b":" + b" " * 999 + b"\n\n") * 5000))
        )


def test_a_cut_gzip_file_gives_what_it_holds(save):
    body = gzip.compress(b.chat(*(f"word{n * n} " for n in range(500))))
    report = streamdoctor.replay(save("s.gz", body[: len(body) // 2]), engine="reference")
    assert report.results[0].text.startswith("word0 word1 word4")
    assert {finding.rule for finding in report.findings} == {"file-torn", "stream-truncated"}


FROZEN = sorted((Path(__file__).parents[1] / "frozen").glob("*.jsonl"))
files = st.sampled_from(
    [*FORMS.values(), log(CALL, YIELD), *(path.read_bytes() for path in FROZEN)]
)
documents = st.sampled_from(
    [har(text=TEXT), {"interactions": [interaction(TEXT)]}, HTTPMOCK]
).flatmap(mutated_value)


def test_a_mutated_file_is_read_or_refused_and_never_crashes():
    texts = []

    @given(
        files.flatmap(mutated_bytes)
        | files.flatmap(mutated_events)
        | documents.map(lambda document: json.dumps(document).encode())
        | documents.map(lambda document: yaml.dump(document, sort_keys=False).encode())
    )
    def replay(content):
        try:
            records = list(Replay(events=True)(Source("f", "f", piped=content)))
        except StreamdoctorError:
            texts.append(None)
            return
        assert records
        texts.append(next((r.text for r in records if isinstance(r, Result)), None))

    replay()
    # Most damage leaves a file readable, and some of it misses the text altogether.
    assert texts.count(None) < len(texts) * 0.6
    assert texts.count("café") > len(texts) * 0.1


def test_a_body_keeps_the_byte_order_mark_that_its_server_sent(tmp_path):
    (tmp_path / "a.sse").write_bytes(b"\xef\xbb\xbf" + BODY)
    (trace,) = load(next(find([tmp_path / "a.sse"])))
    assert next(trace.body()).data == [b"\xef\xbb\xbf" + BODY]


def test_curls_status_is_read_below_the_command_that_was_typed(save):
    text = "$ curl -i http://h/v1/messages\n" + HEAD.replace("200 OK", "500 Oops") + TEXT
    report = streamdoctor.replay(save("s", text), engine="reference")
    assert [finding.rule for finding in report.findings] == ["http-error"]
