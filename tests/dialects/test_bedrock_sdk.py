"""boto3 reads what the Converse writer sends, and finds the answer's values in it."""

from contextlib import closing
from dataclasses import replace

import boto3
import pytest
from botocore.exceptions import EventStreamError
from hypothesis import given

from streamdoctor.dialects.bedrock import CONVERSE
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Failure, Part, Tokens
from tests import answers as a

FINISHES = {
    "end_turn": "stop",
    "tool_use": "stop",
    "max_tokens": "length",
    "content_filtered": "filter",
}


@pytest.fixture(scope="module")
def server():
    with a.canned() as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        session = boto3.Session("made-up", "made-up", region_name="eu-west-1")
        with closing(session.client("bedrock-runtime", endpoint_url=server.url)) as made:
            yield made


def tool_part(tool, arguments):
    if tool["name"] == "nova_code_interpreter":
        return Part("code", arguments["snippet"])
    kind = "server-call" if tool.get("type") == "server_tool_use" else "call"
    return Part(kind, arguments, tool["toolUseId"], tool["name"])


def streamed_parts(events):
    starts, deltas = {}, {}
    for event in events:
        if start := event.get("contentBlockStart"):
            starts[start["contentBlockIndex"]] = start["start"]
        if delta := event.get("contentBlockDelta"):
            deltas.setdefault(delta["contentBlockIndex"], []).append(delta["delta"])
    for index, block in deltas.items():
        if index in starts:
            text = "".join(delta["toolUse"]["input"] for delta in block)
            yield tool_part(starts[index]["toolUse"], jsonio.loads_or(text, text))
        elif "text" in block[0]:
            yield Part("text", "".join(delta["text"] for delta in block))
        else:
            contents = [delta["reasoningContent"] for delta in block]
            text = "".join(content.get("text", "") for content in contents)
            yield Part("reasoning", text, signature=contents[-1].get("signature"))


def whole_parts(blocks):
    for block in blocks:
        if "text" in block:
            yield Part("text", block["text"])
        elif "toolUse" in block:
            yield tool_part(block["toolUse"], block["toolUse"]["input"])
        elif "reasoningContent" in block:
            reasoning = block["reasoningContent"]["reasoningText"]
            yield Part("reasoning", reasoning["text"], signature=reasoning.get("signature"))


def assert_it_ends(answer, stop_reason, usage):
    assert FINISHES[stop_reason] == answer.finish
    assert (stop_reason == "tool_use") == bool(answer.calls and answer.finish == "stop")
    cached = usage.get("cacheReadInputTokens", 0)
    assert Tokens(usage["inputTokens"] + cached, usage["outputTokens"], cached) == answer.usage
    assert usage["totalTokens"] == answer.usage.input + answer.usage.output


@given((a.finished_answers() | a.truncated_answers()).map(CONVERSE.writer.fit))
def test_a_stream_adds_up_to_the_answer(server, client, answer):
    server.stream(CONVERSE, answer)
    events = list(client.converse_stream(modelId="m")["stream"])
    assert list(streamed_parts(events)) == [
        replace(part, value=jsonio.loads_or(part.value, part.value)) if part.name else part
        for part in answer.parts
    ]
    if answer.finish:
        stop, metadata = events[-2]["messageStop"], events[-1]["metadata"]
        assert_it_ends(answer, stop["stopReason"], metadata["usage"])
    else:
        assert not any("messageStop" in event for event in events)


@given(a.finished_answers().map(CONVERSE.writer.fit))
def test_an_unstreamed_reply_holds_the_answer(server, client, answer):
    server.document(CONVERSE, answer)
    reply = client.converse(modelId="m")
    assert list(whole_parts(reply["output"]["message"]["content"])) == [
        replace(part, value=jsonio.loads_or(part.value, {})) if part.name else part
        for part in answer.parts
    ]
    assert_it_ends(answer, reply["stopReason"], reply["usage"])


@pytest.mark.parametrize("code", ["modelStreamErrorException", "throttlingException"])
@given(a.failed_answers())
def test_a_failure_is_raised_with_its_code_and_message(server, client, code, answer):
    message = answer.failure.message
    server.stream(CONVERSE, CONVERSE.writer.fit(replace(answer, failure=Failure(code, message))))
    with pytest.raises(EventStreamError) as raised:
        list(client.converse_stream(modelId="m")["stream"])
    assert raised.value.response["Error"] == {"Code": code, "Message": message}


def test_a_call_of_the_code_tool_is_left_out_and_does_not_become_code():
    call = Part("call", '{"snippet":"1"}', "call_1", "nova_code_interpreter")
    assert CONVERSE.writer.fit(Answer((call,))).parts == ()
