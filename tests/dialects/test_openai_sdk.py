"""OpenAI's own SDK reads what the two writers send, and finds the answer's values in it."""

import openai
import pytest
from hypothesis import given, settings
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from streamdoctor.dialects.openai_chat import DIALECT as CHAT
from streamdoctor.dialects.openai_responses import DIALECT as RESPONSES
from streamdoctor.model.answer import Answer, Failure, Part, Tokens
from tests import answers as a

FINISHES = {
    "stop": "stop",
    "tool_calls": "stop",
    "length": "length",
    "max_output_tokens": "length",
    "content_filter": "filter",
}
# The SDK is slow to build its models.
fewer_examples = settings(max_examples=settings.default.max_examples // 2)
EVERY_KIND = Answer(
    (
        Part("reasoning", "Look it up.", signature="c2VhbA=="),
        Part("code", "print(6)"),
        Part("server-call", "{}", name="search"),
        Part("text", "At six."),
        Part("refusal", "No more."),
        Part("call", "{}", name="get_tide"),
    ),
    usage=Tokens(9, 5, 2, 1),
)


@pytest.fixture(scope="module")
def server():
    with a.canned() as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=server.url, api_key="x", max_retries=0) as made:
        yield made


def answer_in_completion(completion):
    choice = completion.choices[0]
    message = choice.message
    values = {
        "reasoning": getattr(message, "reasoning_content", None),
        "text": message.content,
        "refusal": message.refusal,
    }
    parts = [Part(kind, value) for kind, value in values.items() if value]
    for call in message.tool_calls or ():
        parts.append(Part("call", call.function.arguments, call.id, call.function.name))
    usage = completion.usage and Tokens(
        completion.usage.prompt_tokens,
        completion.usage.completion_tokens,
        completion.usage.prompt_tokens_details.cached_tokens,
        completion.usage.completion_tokens_details.reasoning_tokens,
    )
    assert message.role == "assistant"
    assert choice.finish_reason != ("stop" if message.tool_calls else "tool_calls")
    finish = FINISHES.get(choice.finish_reason)
    return Answer(tuple(parts), finish, usage, id=completion.id, model=completion.model)


def part_in_item(item):
    match item.type:
        case "message" if item.content[0].type == "refusal":
            return Part("refusal", item.content[0].refusal)
        case "message":
            return Part("text", item.content[0].text)
        case "reasoning":
            summary = "".join(each.text for each in item.summary)
            return Part("reasoning", summary, signature=item.encrypted_content)
        case "code_interpreter_call":
            return Part("code", item.code)
        case "function_call":
            return Part("call", item.arguments, item.call_id, item.name)
        case "mcp_call":
            return Part("server-call", item.arguments, item.id, item.name)


def answer_in_response(response):
    usage = response.usage and Tokens(
        response.usage.input_tokens,
        response.usage.output_tokens,
        response.usage.input_tokens_details.cached_tokens,
        response.usage.output_tokens_details.reasoning_tokens,
    )
    finish = "stop" if response.status == "completed" else None
    if response.status == "incomplete":
        finish = FINISHES[response.incomplete_details.reason]
    parts = tuple(map(part_in_item, response.output))
    return Answer(parts, finish, usage, id=response.id, model=response.model)


@fewer_examples
@given((a.finished_answers() | a.truncated_answers()).map(CHAT.writer.fit))
def test_a_chat_stream_adds_up_to_the_answer(server, client, answer):
    server.stream(CHAT, answer)
    state = ChatCompletionStreamState()
    deltas = []
    for chunk in client.chat.completions.create(model="m", messages=[], stream=True):
        state.handle_chunk(chunk)
        deltas += (choice.delta.content for choice in chunk.choices if choice.delta.content)
    assert answer_in_completion(state.current_completion_snapshot) == answer
    assert deltas == [delta for part in answer.of_kind("text") for delta in part.deltas]


@fewer_examples
@given(a.finished_answers().map(CHAT.writer.fit))
def test_an_unstreamed_completion_holds_the_answer(server, client, answer):
    server.document(CHAT, answer)
    assert answer_in_completion(client.chat.completions.create(model="m", messages=[])) == answer


@fewer_examples
@given((a.finished_answers() | a.truncated_answers()).map(RESPONSES.writer.fit))
def test_a_responses_stream_adds_up_to_the_answer(server, client, answer):
    server.stream(RESPONSES, answer)
    with client.responses.stream(model="m", input="") as stream:
        events = list(stream)
    done = [event.item for event in events if event.type == "response.output_item.done"]
    assert tuple(map(part_in_item, done)) == answer.parts
    assert [(e.output_index, e.delta) for e in events if e.type.endswith(".delta")] == [
        (index, delta) for index, part in enumerate(answer.parts) for delta in part.deltas
    ]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    if answer.finish:
        assert answer_in_response(events[-1].response) == answer
    else:
        assert events[-1].type in ("response.in_progress", "response.output_item.done")


@fewer_examples
@given(a.finished_answers().map(RESPONSES.writer.fit))
def test_an_unstreamed_response_holds_the_answer(server, client, answer):
    server.document(RESPONSES, answer)
    assert answer_in_response(client.responses.create(model="m", input="")) == answer


@pytest.mark.parametrize("dialect", [CHAT, RESPONSES], ids=lambda dialect: dialect.name)
@fewer_examples
@given(a.failed_answers())
def test_a_failure_is_raised_with_its_code_and_message(server, client, dialect, answer):
    answer = dialect.writer.fit(answer)
    server.stream(dialect, answer)
    if dialect is CHAT:
        stream = client.chat.completions.create(model="m", messages=[], stream=True)
    else:
        stream = client.responses.create(model="m", input="", stream=True)
    with pytest.raises(openai.APIError) as raised:
        list(stream)
    assert Failure(raised.value.code, raised.value.message) == answer.failure


@pytest.mark.parametrize(
    ("dialect", "event_type", "document_type"),
    [(CHAT, ChatCompletionChunk, ChatCompletion), (RESPONSES, ResponseStreamEvent, Response)],
    ids=["chat", "responses"],
)
def test_no_field_that_the_sdks_types_require_is_missing(dialect, event_type, document_type):
    """The client itself validates nothing."""
    answer = dialect.writer.fit(EVERY_KIND)
    validator = TypeAdapter(event_type)
    for _, value in dialect.encode(answer):
        if value != b"[DONE]":
            validator.validate_python(value)
    document_type.model_validate(dialect.writer.document(answer))


def test_responses_hold_every_kind_and_chat_leaves_out_what_the_provider_runs():
    def kinds(dialect):
        return [part.kind for part in dialect.writer.fit(EVERY_KIND).parts]

    assert kinds(RESPONSES) == [part.kind for part in EVERY_KIND.parts]
    assert kinds(CHAT) == ["reasoning", "text", "refusal", "call"]


def test_a_call_with_no_id_gets_one_that_no_other_has():
    calls = (Part("call", "{}", name="f"), Part("call", "{}", "call_0", "f"))
    assert [call.id for call in CHAT.writer.fit(Answer(calls)).calls] == ["call_1", "call_0"]
