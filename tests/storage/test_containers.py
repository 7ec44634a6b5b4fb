import base64
import gzip
import json

import brotli
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from streamdoctor import StreamdoctorError
from streamdoctor.framing import eventstream
from streamdoctor.model import limits
from streamdoctor.model.errors import NotAStream, UnreadableCall
from streamdoctor.model.records import Finding, Result
from streamdoctor.runner.engines import Replay
from streamdoctor.runner.streams import only_stream
from streamdoctor.storage.compression import pack_tightly
from streamdoctor.storage.load import load
from streamdoctor.storage.sources import Source
from tests import builders as b
from tests.mutations import mutated_value

EVENTS = b.anthropic_events("caf", "é")
BODY = b.anthropic("caf", "é").replace(b"\\u00e9", "é".encode())
TEXT = BODY.decode()
BLOCKS = TEXT.split("\n\n")[:-1]
KEY = "sk-test-0123456789abcdef"
URL = "http://h/v1/messages"
ASK = {"model": "m", "stream": True}
ASKED = json.dumps(ASK)
SSE = {"Content-Type": "text/event-stream"}
REQUEST = {"method": "POST", "url": URL, "headers": {"x-api-key": KEY}, "body": ASKED}
REPLY = {"object": "chat.completion", "choices": [{"message": {"content": "hi"}}]}


def b64(data):
    return base64.b64encode(data).decode()


def pieces(data, size=37):
    return [data[at : at + size] for at in range(0, len(data), size)]


def call(body, headers=SSE, request=REQUEST, **more):
    response = {"status": 200, "headers": headers, "body": body, **more}
    return {"request": request, "response": response}


def har(content, creator="WebInspector", **more):
    headers = [{"name": "x-api-key", "value": KEY}]
    request = {"method": "POST", "url": URL, "headers": headers, "postData": {"text": ASKED}}
    response = {"status": 200, "content": {"mimeType": "text/event-stream", **content}}
    entry = {"request": request, "response": response, **more}
    return {"log": {"creator": {"name": creator}, "entries": [entry]}}


def source(content, named=False):
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    data = content.encode() if isinstance(content, str) else content
    return Source("f", "f", named=named, piped=data)


def replayed(content, named=False):
    """The index and text of each stream, and then the rule of each finding."""
    records = list(Replay(engines=("reference",))(source(content, named)))
    results = [(each.index, each.text) for each in records if isinstance(each, Result)]
    return results + [each.rule for each in records if isinstance(each, Finding)]


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def layouts(text, status):
    """One call, as each tool lays it out."""
    data, listed = text.encode(), {"x-api-key": [KEY]}
    vcr = {"method": "POST", "uri": URL, "headers": listed, "body": ASKED}
    answered = {"status": {"code": status}, "headers": SSE, "body": {"string": data}}
    polly = har({"text": json.dumps([each.hex() for each in pieces(data)]), "_isBinary": True})
    polly["log"]["entries"][0]["response"]["status"] = status
    go = {"body": text, "headers": SSE, "status": f"{status} OK", "code": status}
    return {
        "go-vcr": {"version": 2, "interactions": [{"id": 0, "request": REQUEST, "response": go}]},
        "langchain": {"requests": [vcr], "responses": [answered]},
        "polly": polly,
        "nock": [
            {
                "scope": "http://h",
                "method": "POST",
                "path": "/v1/messages",
                "body": ASK,
                "status": status,
                "reqheaders": {"x-api-key": KEY},
                "response": [each.hex() for each in pieces(gzip.compress(data))],
                "rawHeaders": ["Content-Encoding", "gzip", "Date", "10:00"],
            }
        ],
        "azure": {
            "Entries": [
                {
                    "RequestUri": URL,
                    "RequestMethod": "POST",
                    "RequestBody": ASK,
                    "RequestHeaders": {"x-api-key": KEY},
                    "StatusCode": status,
                    "ResponseHeaders": SSE,
                    "ResponseBody": text,
                }
            ]
        },
        "betamax": {
            "http_interactions": [
                {
                    "request": vcr | {"body": {"encoding": "utf-8", "string": ASKED}},
                    "response": answered | {"body": {"string": "", "base64_string": b64(data)}},
                }
            ]
        },
        "php-vcr": [{"request": REQUEST, "response": answered | {"status": {"code": f"{status}"}}}],
        "exvcr": [
            {
                "request": REQUEST | {"body": "", "request_body": ASKED},
                "response": {"binary": False, "body": text, "status_code": status, "type": "ok"},
            }
        ],
        "wiremock": {
            "id": "1",
            "request": {
                "url": URL,
                "method": "POST",
                "bodyPatterns": [{"equalToJson": ASKED}],
                "headers": {"x-api-key": {"equalTo": KEY}},
            },
            "response": {"status": status, "base64Body": b64(data), "headers": SSE},
        },
        "postman": {
            "item": [
                {
                    "request": {
                        "method": "POST",
                        "url": {"raw": URL},
                        "header": [{"key": "x-api-key", "value": KEY}],
                        "body": {"mode": "raw", "raw": ASKED},
                    },
                    "response": [{"status": "OK", "code": status, "header": [], "body": text}],
                },
                {"request": REQUEST, "response": []},
            ]
        },
        "tagged bodies": call(
            {"kind": "base64", "value": b64(data)},
            request=REQUEST | {"body": {"kind": "json", "value": ASK}},
            status=status,
        ),
        "flat log": {
            "url": URL,
            "api_key": KEY,
            "request": ASK,
            "status_code": status,
            "response_body": text,
        },
    }


def as_json(document):
    return json.dumps(document, indent=1, default=bytes.decode)


@pytest.mark.parametrize("write", [as_json, yaml.dump])
@pytest.mark.parametrize("tool", layouts("", 200))
def test_each_layout_gives_its_stream_its_request_and_its_status_with_no_credential(tool, write):
    assert replayed(write(layouts(TEXT, 200)[tool])) == [(0, "café")]
    refusal = json.dumps({"error": {"message": f"bad key {KEY}"}})
    (trace,) = load(source(write(layouts(refusal, 401)[tool]), named=True))
    (body,) = next(trace.body()).data
    assert (trace.request.url, json.loads(trace.request.body)) == (URL, ASK)
    assert trace.response.status == 401
    assert b"bad key" in body and KEY not in f"{trace}{body}"


FRAMES = b"".join(eventstream.encode("chunk", json.dumps(event).encode()) for event in EVENTS)
GENAI = [
    {"candidates": [{"content": {"parts": [{"text": text}]}, "finish_reason": reason}]}
    for text, reason in [("caf", None), ("é", "STOP")]
]
BODIES = {
    "text": TEXT,
    "base64": b64(BODY),
    "base64 with a prefix": "base64:" + b64(FRAMES),
    "hex": BODY.hex(),
    "gzip": b64(gzip.compress(BODY)),
    "zstd": b64(pack_tightly(".zst", BODY)),
    "a buffer": {"type": "Buffer", "data": list(BODY)},
    "chunks": pieces(TEXT),
    "chunks in base64": [b64(each) for each in pieces(BODY)],
    "timed chunks": [{"at": 1, "data": each} for each in pieces(TEXT)],
    "timed pairs": [[0.5, each] for each in pieces(TEXT)],
    "lines": TEXT.splitlines(),
    "lines with no blank ones": [line for line in TEXT.splitlines() if line],
    "events": BLOCKS,
    "tagged events": {"kind": "sse", "chunks": BLOCKS},
    "payloads": [json.dumps(event) for event in EVENTS],
    "parsed events": EVENTS,
    "named events": [{"event": event["type"], "data": event} for event in EVENTS],
    "typed objects": [{"__type__": "a.B", "__data__": event} for event in EVENTS],
    "snake case": GENAI,
    "json lines": lines(*EVENTS),
    "a quoted snapshot": f'\n"{TEXT}"\n',
}


@pytest.mark.parametrize("form", BODIES)
def test_a_stream_is_found_in_each_form_as_a_body_and_under_any_key(form):
    # The call says that its body is SSE, in which a client would pass over bare lines.
    unread = ["event-outside-data"] if form == "json lines" else []
    assert replayed(call(BODIES[form])) == [(0, "café"), *unread]
    assert replayed({"cases": {"first": BODIES[form]}}) == [(0, "café")]


@pytest.mark.parametrize("stored", [brotli.compress(BODY), b64(brotli.compress(BODY)), TEXT])
def test_brotli_is_read_and_a_body_that_only_kept_the_header_is_left_alone(stored):
    assert replayed(yaml.dump(call(stored, SSE | {"Content-Encoding": "br"}))) == [(0, "café")]


def test_a_brotli_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "INFLATED_BYTES", 1 << 20)
    bomb = call(brotli.compress(b" " * (4 << 20), quality=4), SSE | {"Content-Encoding": "br"})
    with pytest.raises(StreamdoctorError, match="decompresses past the limit"):
        replayed(yaml.dump(bomb))


def test_whole_streams_in_a_list_are_not_joined():
    both = [(0, "café"), (1, "café")]
    assert replayed([TEXT, TEXT]) == both
    assert replayed([{"name": "a", "body": TEXT}, {"name": "b", "body": TEXT}]) == both
    assert replayed({"turns": [EVENTS, EVENTS]}) == both


def test_a_log_has_a_call_or_a_chunk_on_each_line():
    unstreamed = call(REPLY, {}, REQUEST | {"body": "{}"})
    assert replayed(lines(unstreamed, call(TEXT), call(EVENTS))) == [(1, "café"), (2, "café")]
    assert replayed(lines(*({"t": 1, "chunk": event} for event in EVENTS))) == [(0, "café")]
    assert replayed(as_json(call(TEXT)) + as_json(call(TEXT))) == [(0, "café"), (1, "café")]
    with pytest.raises(UnreadableCall, match="line 2 is not valid JSON"):
        replayed(lines(call(TEXT)) + '{"request": ')


def test_a_log_with_an_entry_for_each_step_gives_each_call_its_own_chunks():
    steps = [REQUEST, {"status": 201}, *({"t": 1, "data": each} for each in pieces(TEXT))]
    traces = list(load(source(lines(*steps, *steps))))
    assert [(each.request.url, each.response.status) for each in traces] == [(URL, 201)] * 2
    interleaved = (step | {"request_id": name} for step in steps for name in "ab")
    assert replayed(lines(*steps, *steps)) == [(0, "café"), (1, "café")]
    assert replayed(lines(*interleaved)) == [(0, "café"), (1, "café")]


def test_a_long_body_in_an_unknown_dialect_is_not_parsed_whole(monkeypatch):
    monkeypatch.setattr(Source, "whole", None)
    (trace,) = load(source(lines(*[{"token": "a"}] * 600), named=True))
    assert trace.alone


def test_one_whole_chunk_is_a_stream_only_where_the_file_says_so():
    reply = {"method": "generateContent", "response": GENAI[1:]}
    assert replayed(lines(reply, reply | {"method": "generateContentStream"})) == [(0, "é")]


def test_the_python_objects_that_vcrpy_writes_are_read_as_their_values():
    cassette = f"""interactions:
- request:
    uri: {URL}
    body: !!python/object/new:_io.BytesIO
      state: !!python/tuple [!!binary {b64(ASKED.encode())}, 0, null]
    headers:
      ? !!python/object/apply:multidict._multidict.istr [Accept]
      : [text/event-stream]
  response: {json.dumps(call(TEXT)["response"])}
"""
    (trace,) = load(source(cassette))
    assert (trace.request.body, trace.request.headers) == (ASKED, {"accept": "text/event-stream"})


def test_only_mitmproxys_text_is_taken_for_latin_1():
    garbled = {"text": BODY.decode("latin-1")}
    assert replayed(har(garbled, "mitmproxy")) == [(0, "café")]
    assert replayed(har({"text": TEXT}, "mitmproxy")) == [(0, "café")]
    assert replayed(har(garbled)) == [(0, "cafÃ©")]


def test_chromes_event_messages_stand_in_for_a_body_and_do_not_double_it():
    messages = [{"eventName": event["type"], "data": json.dumps(event)} for event in EVENTS]
    assert replayed(har({}, _eventSourceMessages=messages)) == [(0, "café")]
    assert replayed(har({"text": TEXT}, _eventSourceMessages=messages)) == [(0, "café")]


@pytest.mark.parametrize(
    ("unreadable", "said"),
    [
        (har({"size": 90})["log"]["entries"][0], "its body was not saved"),
        (call("<streaming body>"), "its body was not saved"),
        (call(gzip.compress(BODY).decode(errors="replace")), "damaged in saving"),
        (call(FRAMES.decode(errors="replace")), "damaged in saving"),
        ({"url": URL, "request": ASK, "response": REPLY}, "not the stream's events"),
        (call(["caf", "é"]), "not the stream's events"),
        (call("A café."), "not the stream's events"),
        (call(None, bodyFileName="a.txt"), 'kept in another file, "a.txt"'),
    ],
    ids=range(8),
)
def test_a_call_that_cannot_be_read_is_named_after_the_others_are_read(unreadable, said, save):
    traces = load(source([unreadable, call(TEXT)]))
    assert next(traces).index == 1
    with pytest.raises(UnreadableCall, match=f"call 0 cannot be read: .*{said}"):
        next(traces)
    assert only_stream(str(save("c", json.dumps([unreadable, call(TEXT)]))), 1)


def test_a_body_that_the_server_did_send_in_place_of_a_stream_is_still_a_finding():
    assert "not-a-stream" in replayed(call("", SSE | {"Content-Length": "0"}))
    assert "not-a-stream" in replayed(call(REPLY, {"Content-Type": "application/json"}))
    assert "not-a-stream" in replayed(call("<p>Log in</p>", {"Content-Type": "text/html"}))
    assert "not-a-stream" in replayed(REPLY, named=True)
    assert "stream-truncated" in replayed(call(BLOCKS[:-2]))


@pytest.mark.parametrize(
    "content",
    [
        {"name": "a", "dependencies": {"delta": "1", "@a/event-stream": "4"}},
        {"openapi": "3.1.0", "paths": {"/a": {"example": TEXT}}},
        yaml.dump({"components": {"example": TEXT}, "openapi": "3.1.0"}),
        "jobs:\n  test:\n    steps:\n    - run: curl -H 'Accept: text/event-stream' h\n",
        {"replies": [REPLY, REPLY], "done": True},
        {"replies": [GENAI[1], GENAI[1]]},
        {"quiz": [{"choices": [{"text": "A"}]}, {"choices": ["B"]}], "done": True},
        {"errors": [{"error": {"message": "no", "code": 429}}] * 2, "done": True},
        {"example": BLOCKS[2]},
        {"http": {"method": "POST", "requestUri": "/a/stream", "responseCode": 200}, "done": True},
        call(REPLY, {}, REQUEST | {"body": "{}"}) | {"done": True},
        call(None, bodyFileName="a.txt"),
    ],
    ids=range(12),
)
def test_other_documents_in_a_folder_are_skipped(content):
    with pytest.raises(NotAStream):
        replayed(content)


def test_a_named_document_of_an_unknown_layout_is_no_fault_of_a_server():
    with pytest.raises(NotAStream, match="no stream was found"):
        replayed({"parts": [{"delta": "caf"}, {"delta": "é"}]}, named=True)


def httprr(*bodies):
    request = f"POST {URL} HTTP/1.1\r\nHost: h\r\n\r\n{{}}".encode()
    calls = (b"%d %d\n%b%b" % (len(request), len(each), request, each) for each in bodies)
    return b"httprr trace v1\n" + b"".join(calls)


def test_httprr_calls_are_divided_by_their_lengths():
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(each), each) for each in [*pieces(BODY), b""])
    streamed = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks
    trace = httprr(b'HTTP/2.0 429 No\r\n\r\n{"error": {"message": "slow down"}}', streamed)
    assert replayed(trace) == [(1, "café")]
    with pytest.raises(UnreadableCall, match="call 1 cannot be read: the httprr trace was cut"):
        replayed(trace[:-9])


DOCUMENTS = [
    *(json.loads(as_json(each)) for each in layouts(TEXT, 200).values()),
    *(call(body) for form, body in BODIES.items() if form != "a buffer"),
]


@given(st.sampled_from(DOCUMENTS).flatmap(mutated_value), st.booleans())
def test_a_mutated_container_is_read_or_refused_and_never_crashes(document, named):
    try:
        assert replayed(json.dumps(document), named)
    except StreamdoctorError as error:
        assert KEY not in str(error)


def test_parsed_events_that_were_stored_with_names_owe_no_sentinel():
    events = [{"event": "message", "data": chunk} for chunk in b.chat_events("hi")[:-1]]
    assert replayed({"events": events}) == [(0, "hi")]


def test_an_events_name_may_hold_half_of_a_surrogate_pair():
    events = [["\ud800", chunk] for chunk in b.chat_events("hi")[:-1]]
    assert replayed({"events": events}) == [(0, "hi")]


def test_a_json_document_in_a_markdown_fence_is_read_if_it_is_named():
    for document in (call(TEXT), har({"text": TEXT}), {"error": {"message": "bad key"}}):
        plain = json.dumps(document, indent=1)
        assert replayed(f"```json\n{plain}\n```\n", named=True) == replayed(plain, named=True)
    chunk = json.dumps(b.candidate({"text": "hi"}, finishReason="STOP"))
    assert replayed(f"```json\n{chunk}\n```\n", named=True) == [(0, "hi")]


def test_a_key_that_a_response_header_echoes_is_masked():
    (trace,) = load(source(call(TEXT, SSE | {"x-amzn-errortype": f"BadKey:{KEY}"})))
    assert trace.response.headers["x-amzn-errortype"].startswith("BadKey:")
    assert KEY not in str(trace.response)
