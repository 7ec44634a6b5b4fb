"""Google's own SDK reads what the writer sends, and finds the answer's values in it."""

import json
from base64 import b64encode
from dataclasses import replace

import pytest
from google import genai
from hypothesis import given

from streamdoctor.dialects.gemini import DIALECT
from streamdoctor.model.answer import Answer, Failure, Part, Tokens
from tests import answers as a

REQUEST = {"model": "m", "contents": "When is high tide?"}
FINISHES = {None: None, "STOP": "stop", "MAX_TOKENS": "length", "SAFETY": "filter"}


@pytest.fixture(scope="module")
def server():
    with a.canned() as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    options = {"base_url": server.url}
    with genai.Client(vertexai=False, api_key="made-up", http_options=options) as made:
        yield made


def part_in(content):
    signature = content.thought_signature and b64encode(content.thought_signature).decode()
    if call := content.function_call:
        return Part("call", call.args, call.id, call.name, signature)
    if content.executable_code:
        return Part("code", content.executable_code.code, signature=signature)
    return Part("reasoning" if content.thought else "text", content.text or "", signature=signature)


def parts_in(responses):
    """Neighbouring texts, or thoughts, are one part."""
    parts = []
    for response in responses:
        for part in map(part_in, response.candidates[0].content.parts):
            if part.kind in ("text", "reasoning") and parts and parts[-1].kind == part.kind:
                parts[-1] = replace(part, value=parts[-1].value + part.value)
            elif part.value or part.name or part.signature:
                parts.append(part)
    return parts


def assert_they_say(responses, answer):
    assert parts_in(responses) == [
        replace(part, value=json.loads(part.value)) if part.name else part for part in answer.parts
    ]
    finishes = [FINISHES[response.candidates[0].finish_reason] for response in responses]
    assert finishes == [None] * (len(responses) - 1) + [answer.finish]
    assert {(each.response_id, each.model_version) for each in responses} == {
        (answer.id, answer.model)
    }
    usage = responses[-1].usage_metadata
    thoughts, cached = usage.thoughts_token_count or 0, usage.cached_content_token_count or 0
    output = (usage.candidates_token_count or 0) + thoughts
    assert Tokens(usage.prompt_token_count, output, cached, thoughts) == answer.usage
    assert usage.total_token_count == answer.usage.input + answer.usage.output


@given((a.finished_answers() | a.truncated_answers()).map(DIALECT.writer.fit))
def test_a_stream_adds_up_to_the_answer(server, client, answer):
    server.stream(DIALECT, answer)
    assert_they_say(list(client.models.generate_content_stream(**REQUEST)), answer)


@given(a.finished_answers().map(DIALECT.writer.fit))
def test_an_unstreamed_reply_holds_the_answer(server, client, answer):
    server.document(DIALECT, answer)
    assert_they_say([client.models.generate_content(**REQUEST)], answer)


@given(a.failed_answers().map(DIALECT.writer.fit))
def test_a_failure_is_raised_with_its_code_and_message(server, client, answer):
    server.stream(DIALECT, answer)
    with pytest.raises(genai.errors.ServerError) as raised:
        list(client.models.generate_content_stream(**REQUEST))
    assert Failure(raised.value.status, raised.value.message) == answer.failure


def test_a_failure_has_the_http_status_of_its_code(server, client):
    failure = Failure("RESOURCE_EXHAUSTED", "Slow down.")
    server.stream(DIALECT, DIALECT.writer.fit(Answer(failure=failure)))
    with pytest.raises(genai.errors.ClientError, match="429 RESOURCE_EXHAUSTED"):
        list(client.models.generate_content_stream(**REQUEST))


@pytest.mark.parametrize(
    "part",
    [Part("call", "{}", name="f"), Part("code", "1"), Part("text", "Noon."), Part("text", "")],
)
def test_a_part_of_any_kind_keeps_its_signature(server, client, part):
    signed = replace(part, signature="c2VhbA==")
    answer = DIALECT.writer.fit(Answer((signed,)))
    server.stream(DIALECT, answer)
    assert_they_say(list(client.models.generate_content_stream(**REQUEST)), answer)
    assert a.read(server.body).answer.parts == (signed,)
