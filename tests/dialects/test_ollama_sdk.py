"""Ollama's own SDK reads what the writer sends, and finds the answer's values in it."""

import json
from dataclasses import replace

import ollama
import pytest
from hypothesis import given

from streamdoctor.dialects.ollama import DIALECT
from streamdoctor.model.answer import Answer, Failure, Part, Tokens
from tests import answers as a


@pytest.fixture(scope="module")
def server():
    with a.canned() as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with ollama.Client(host=server.url) as made:
        yield made


def assert_they_say(replies, answer):
    """The SDK has no field for a call's id."""
    messages, last = [reply.message for reply in replies], replies[-1]
    functions = [call.function for message in messages for call in message.tool_calls or ()]
    assert "".join(message.content for message in messages) == answer.joined("text")
    assert "".join(message.thinking or "" for message in messages) == answer.joined("reasoning")
    assert [(function.name, function.arguments) for function in functions] == [
        (call.name, json.loads(call.value)) for call in answer.calls
    ]
    assert (last.model, last.done_reason) == (answer.model, answer.finish)
    assert [reply.done for reply in replies] == [False] * (len(replies) - 1) + [bool(answer.finish)]
    counts = Tokens(last.prompt_eval_count, last.eval_count)
    assert counts == (answer.usage or Tokens(None, None))


@given((a.finished_answers() | a.truncated_answers()).map(DIALECT.writer.fit))
def test_a_stream_adds_up_to_the_answer(server, client, answer):
    server.stream(DIALECT, answer)
    assert_they_say(list(client.chat("m", stream=True)), answer)


@given(a.finished_answers().map(DIALECT.writer.fit))
def test_an_unstreamed_reply_holds_the_answer(server, client, answer):
    server.document(DIALECT, answer)
    assert_they_say([client.chat("m")], answer)


@given(a.failed_answers().map(DIALECT.writer.fit))
def test_a_failure_is_raised_with_its_message(server, client, answer):
    # The SDK parses a message that happens to be JSON.
    answer = replace(answer, failure=Failure(None, f"failed: {answer.failure.message}"))
    server.stream(DIALECT, answer)
    with pytest.raises(ollama.ResponseError) as raised:
        list(client.chat("m", stream=True))
    assert raised.value.error == answer.failure.message


def test_a_call_is_left_out_unless_its_arguments_are_an_object():
    calls = tuple(Part("call", value, name="f") for value in ('{"a": 1', '{"a": 1}', "[]"))
    assert [call.value for call in DIALECT.writer.fit(Answer(calls)).parts] == ['{"a":1}']
