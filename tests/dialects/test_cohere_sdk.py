"""Cohere's own SDK reads what the writer sends, and finds the answer's values in it."""

from dataclasses import replace

import cohere
import pytest
from hypothesis import given

from streamdoctor.dialects.cohere import DIALECT
from streamdoctor.model.answer import Part, Tokens
from tests import answers as a

# The SDK itself uses an attribute that pydantic has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:The `__fields__` attribute")

REQUEST = {"model": "m", "messages": []}
FINISHES = {"COMPLETE": "stop", "TOOL_CALL": "stop", "MAX_TOKENS": "length"}


@pytest.fixture(scope="module")
def server():
    with a.canned() as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with cohere.ClientV2(api_key="made-up", base_url=server.url) as made:
        yield made


def content_part(content):
    if getattr(content, "thinking", None) is not None:
        return Part("reasoning", content.thinking)
    return Part("text", content.text)


def call_part(call):
    return Part("call", call.function.arguments, call.id, call.function.name)


def streamed_parts(events):
    parts = {}
    for event in events:
        family, _, stage = event.type.rpartition("-")
        if family == "message" or stage == "end":
            continue
        message = event.delta.message
        if family == "content":
            part = content_part(message.content)
        elif stage == "start":
            part = call_part(message.tool_calls)
        else:
            part = Part("call", message.tool_calls.function.arguments)
        if stage == "delta":
            so_far = parts[family, event.index]
            assert so_far.kind == part.kind
            part = replace(so_far, value=so_far.value + part.value)
        parts[family, event.index] = part
    return tuple(parts.values())


def assert_it_ends(answer, ending):
    reason, tokens = ending.finish_reason, ending.usage.tokens
    assert FINISHES[reason] == answer.finish
    assert (reason == "TOOL_CALL") == bool(answer.calls and answer.finish == "stop")
    details = ending.usage.cached_tokens, getattr(tokens, "reasoning_tokens", 0)
    assert Tokens(tokens.input_tokens, tokens.output_tokens, *details) == answer.usage


@given((a.finished_answers() | a.truncated_answers()).map(DIALECT.writer.fit))
def test_a_stream_adds_up_to_the_answer(server, client, answer):
    server.stream(DIALECT, answer)
    events = list(client.chat_stream(**REQUEST))
    assert (events[0].id, streamed_parts(events)) == (answer.id, answer.parts)
    assert (events[-1].type == "message-end") == bool(answer.finish)
    if answer.finish:
        assert_it_ends(answer, events[-1].delta)


@given(a.finished_answers().map(DIALECT.writer.fit))
def test_an_unstreamed_reply_holds_the_answer(server, client, answer):
    server.document(DIALECT, answer)
    reply = client.chat(**REQUEST)
    contents = map(content_part, reply.message.content or ())
    calls = map(call_part, reply.message.tool_calls or ())
    assert (reply.id, (*contents, *calls)) == (answer.id, answer.parts)
    assert_it_ends(answer, reply)


@given(a.failed_answers().map(DIALECT.writer.fit))
def test_a_failure_is_in_the_last_event(server, client, answer):
    server.stream(DIALECT, answer)
    *_, last = client.chat_stream(**REQUEST)
    assert (last.delta.finish_reason, last.delta.error) == ("ERROR", answer.failure.message)
