import pytest

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.records import Span
from streamdoctor.model.span_values import normalised_attributes, normalised_text
from streamdoctor.model.spans import read_export, span_trees


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def test_otlp_becomes_a_tree_whatever_the_order_of_siblings():
    tokens = {"key": "tokens", "value": {"intValue": "7"}}
    reasons = {"key": "reasons", "value": {"arrayValue": {"values": [{"stringValue": "stop"}]}}}
    spans = [
        {"spanId": "b", "parentSpanId": "a", "name": "chat", "attributes": [tokens, reasons]},
        {"spanId": "c", "parentSpanId": "a", "name": "act", "status": {"code": 2, "message": "no"}},
        {"spanId": "a", "parentSpanId": "elsewhere", "name": "agent", "status": {"code": 1}},
    ]
    children = (
        Span("act", "error", {}, "no"),
        Span("chat", "unset", {"reasons": ["stop"], "tokens": 7}),
    )
    assert span_trees(otlp(*spans)) == (Span("agent", "ok", {}, None, children),)
    assert span_trees(otlp(*reversed(spans))) == span_trees(otlp(*spans))


def test_an_openai_agents_export_is_read():
    data = {
        "type": "response",
        "response_id": "resp_1",
        "usage": {"input_tokens": 3},
        "input": None,
    }
    error = {"message": "Failed", "data": {"error": "cut"}}
    span = {"object": "trace.span", "id": "s", "span_data": data, "error": error}
    attributes = {"response_id": "<id>", "type": "response", "usage.input_tokens": 3}
    assert span_trees({"data": [{"object": "trace"}, span]}) == (
        Span("response", "error", attributes, "Failed: cut"),
    )


def test_the_console_exporters_json_is_read():
    event = {"name": "exception", "attributes": {"exception.type": "OSError"}}
    span = {"name": "chat", "context": {"span_id": "0x1"}, "status": {"status_code": "ERROR"}}
    assert span_trees([span | {"events": [event]}]) == (Span("chat", "error", {}, "OSError"),)


@pytest.mark.parametrize("document", [3, [], {"data": [{"a": 1}]}, {"resourceSpans": 3}, otlp({})])
def test_other_json_holds_no_spans(document):
    assert span_trees(document) is None


@pytest.mark.parametrize("content_type", ["application/json", "application/x-protobuf"])
def test_an_unreadable_export_is_refused(content_type):
    with pytest.raises(StreamdoctorError, match="could not be read"):
        read_export(content_type, b"\xff\xff")


@pytest.mark.parametrize(
    "one, other",
    [
        ("GET http://127.0.0.1:4001/v1 failed", "GET http://localhost:50002/v1 failed"),
        ("('127.0.0.1', 4001) port=4001", "('127.0.0.1', 50002) port=50002"),
        ('File "/home/a/app.py"', 'File "C:\\work\\b\\app.py"'),
        ("<Client at 0x7f00aa001100> after 1.25s", "<Client at 0x55bb00220011> after 0.5s"),
        ("at 2026-01-01T00:00:00Z", "at 2027-02-03T04:05:06.789+00:00"),
        ("run_" + "0a" * 16, "run_" + "9f" * 16),
    ],
)
def test_text_that_differs_only_by_the_run_is_the_same(one, other):
    assert normalised_text(one) == normalised_text(other)


def test_what_the_program_chose_is_kept():
    kept = {"gen_ai.request.timeout": 5, "model": "openai/gpt-4o-2024-08-06", "path": "/v1/chat/x"}
    changing = {"server.port": 1, "ai.response.msToFirstChunk": 2, "time_to_first_chunk": 0.1}
    assert normalised_attributes(kept | changing) == kept


def test_a_million_blank_lines_are_kept_and_a_stack_trace_after_them_is_not():
    """A pattern that is quadratic in blank lines would never finish."""
    blank = "hi" + "\n" * 1_000_000
    assert normalised_text(blank) == blank
    assert normalised_text(blank + "\n    at main (app.js:1)") == blank + "<stack trace>"
