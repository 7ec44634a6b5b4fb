"""Anthropic's own SDK reads what the writer sends, and finds the answer's values in it."""

from dataclasses import replace

import anthropic
import pytest
from hypothesis import given

from streamdoctor.dialects.anthropic import DIALECT
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Part, Tokens
from tests import answers as a

REQUEST = {"model": "m", "max_tokens": 9, "messages": []}
FINISHES = {"end_turn": "stop", "tool_use": "stop", "max_tokens": "length", "refusal": "filter"}


@pytest.fixture(scope="module")
def server():
    with a.canned() as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with anthropic.Anthropic(base_url=server.url, api_key="made-up", max_retries=0) as made:
        yield made


def fitted_with_whole_arguments(answer):
    """The SDK gives arguments as an object, so it cannot show broken ones."""
    whole = (p for p in answer.parts if not p.name or jsonio.loads_or(p.value) is not None)
    return DIALECT.writer.fit(replace(answer, parts=tuple(whole)))


def with_parsed_arguments(answer):
    parts = (replace(p, value=jsonio.loads(p.value)) if p.name else p for p in answer.parts)
    return replace(answer, parts=tuple(parts))


def part_in(block):
    if block.type == "text":
        return Part("text", block.text)
    if block.type == "thinking":
        return Part("reasoning", block.thinking, signature=block.signature or None)
    if (block.type, block.name) == ("server_tool_use", "code_execution"):
        return Part("code", block.input["code"])
    kind = "call" if block.type == "tool_use" else "server-call"
    return Part(kind, block.input, block.id, block.name)


def answer_in(message):
    usage, details = message.usage, message.usage.output_tokens_details
    cached = usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    thinking = details.thinking_tokens if details else 0
    return Answer(
        tuple(part_in(block) for block in message.content if not block.type.endswith("_result")),
        finish=message.stop_reason and FINISHES[message.stop_reason],
        usage=Tokens(usage.input_tokens + cached, usage.output_tokens, cached, thinking),
        id=message.id,
        model=message.model,
    )


@given((a.finished_answers() | a.truncated_answers()).map(fitted_with_whole_arguments))
def test_a_stream_adds_up_to_the_answer(server, client, answer):
    server.stream(DIALECT, answer)
    # Only the beta client knows the tools of MCP servers.
    api = client.beta if answer.of_kind("server-call") else client
    with api.messages.stream(**REQUEST) as stream:
        texts = list(stream.text_stream)
        message = stream.get_final_message()
    assert answer_in(message) == with_parsed_arguments(answer)
    assert texts == [delta for part in answer.of_kind("text") for delta in part.deltas]
    assert (message.stop_reason == "tool_use") == bool(answer.calls and answer.finish == "stop")


@given(a.finished_answers().map(fitted_with_whole_arguments))
def test_an_unstreamed_reply_holds_the_answer(server, client, answer):
    server.document(DIALECT, answer)
    assert answer_in(client.beta.messages.create(**REQUEST)) == with_parsed_arguments(answer)
    anthropic.types.beta.BetaMessage.model_validate_json(server.body)


@given(a.failed_answers().map(DIALECT.writer.fit))
def test_a_failure_is_raised_with_its_code_and_message(server, client, answer):
    server.stream(DIALECT, answer)
    with pytest.raises(anthropic.APIStatusError) as raised:
        list(client.messages.create(**REQUEST, stream=True))
    failure = answer.failure
    assert raised.value.body["error"] == {"type": failure.code, "message": failure.message}


def test_each_tool_that_the_provider_runs_is_followed_by_its_result(server, client):
    search = Part("server-call", '{"query":"tides"}', name="web_search")
    lookup = Part("server-call", "{}", name="get_tide")
    server.stream(DIALECT, DIALECT.writer.fit(Answer((search, Part("code", "1"), lookup))))
    with client.beta.messages.stream(**REQUEST) as stream:
        blocks = stream.get_final_message().content
    assert [(block.type, block.tool_use_id) for block in blocks[1::2]] == [
        ("web_search_tool_result", blocks[0].id),
        ("code_execution_tool_result", blocks[2].id),
        ("mcp_tool_result", blocks[4].id),
    ]


def test_broken_arguments_are_empty_in_an_unstreamed_reply(server, client):
    call = Part("call", '{"port":"Ob', name="get_tide")
    server.document(DIALECT, DIALECT.writer.fit(Answer((call,), "length")))
    assert client.messages.create(**REQUEST).content[0].input == {}
