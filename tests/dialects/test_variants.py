"""A request that calls for another spelling of the reply gets it."""

import pytest
from hypothesis import given

from streamdoctor.dialects.registry import dialect_at
from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.scenarios.shapes.catalogue import shapes_named
from streamdoctor.scenarios.shapes.sending import streamed
from tests import answers as a

REQUESTS = {
    "array": ("/v1beta/models/m:streamGenerateContent?key=k", {}),
    "generate": ("/api/generate", {}),
    "functions": ("/v1/chat/completions", {"functions": [{"name": "f"}]}),
    "completions": ("/v1/completions", {}),
    "invoke": ("/model/m/invoke-with-response-stream", {}),
    "echo": ("/v1/responses", {"tools": [{"type": "function", "name": "f"}]}),
}


def variant(target, body):
    dialect = dialect_at(target.partition("?")[0])
    return dialect.in_reply_to(dialect.requests.read(target, body))


@pytest.mark.parametrize("name", REQUESTS)
@given(a.finished_answers() | a.failed_answers())
def test_an_answer_decodes_to_itself_in_each_variant(name, answer):
    dialect = variant(*REQUESTS[name])
    if name == "generate":
        # It offers no tools.
        answer = Answer(tuple(answer.of_kind("text")), answer.finish, failure=answer.failure)
    fitted = dialect.writer.fit(answer)
    reading = a.read(b"".join(dialect.frames(dialect.encode(fitted))))
    assert reading.answer == fitted
    assert reading.dialect.name == dialect.name
    assert not reading.anomalies


@pytest.mark.parametrize(
    ("query", "start", "content_type"),
    [("", b"[{", "application/json"), ("?key=k&alt=sse", b"data:", "text/event-stream")],
)
def test_gemini_sends_an_array_unless_it_is_asked_for_sse(query, start, content_type):
    dialect = variant(f"/v1beta/models/m:streamGenerateContent{query}", {})
    script = streamed(Answer((Part("text", "Noon."),)), dialect).script
    assert script.chunks[0][1].startswith(start)
    assert script.response.headers["content-type"].startswith(content_type)


def test_a_setting_that_a_shape_took_out_of_a_response_is_not_put_back():
    dialect = variant("/v1/responses", {"temperature": 0, "top_p": 0.5, "truncation": "auto"})
    response = {"object": "response", "temperature": 1.0, "top_p": None}
    assert dialect.rewritten(response) == response | {"temperature": 0}


def test_a_shape_that_a_variant_has_no_place_for_does_not_apply():
    answer = Answer((Part("call", "{}", "call_1", "f"),))
    usual, legacy = variant("/v1/chat/completions", {}), variant(*REQUESTS["functions"])
    shapes = shapes_named("index-from-one", usual)
    assert streamed(answer, usual, shapes)
    with pytest.raises(DoesNotApply, match="change nothing"):
        streamed(answer, legacy, shapes)
