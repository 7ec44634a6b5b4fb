"""Chunks as the real SDKs print them read as the stream that they were parsed from."""

import json
import pprint
import shutil
import subprocess
from dataclasses import replace

import pytest

from streamdoctor.dialects.registry import BY_NAME
from streamdoctor.model.answer import Answer, Part, Tokens
from streamdoctor.model.errors import UnreadablePaste
from streamdoctor.storage.importers import printed
from tests import builders as b
from tests.answers import canned
from tests.storage.test_pastes import reading_of

TEXT = Part("text", "").with_deltas(["It's ", '"5" <b>\n```\n  x=1 ', 'C:\\new é😀"', " data: {"])
ARGUMENTS = Part("call", "", "call_1", "get_tide").with_deltas(['{"port_name"', ':"Oban","n":-1}'])
ANSWER = Answer((TEXT, ARGUMENTS), usage=Tokens(9, 5), id="r1", model="m")
ASK = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}


@pytest.fixture(scope="module")
def server():
    with canned() as running:
        yield running


def openai_client(url):
    import openai

    return openai.OpenAI(base_url=url, api_key="k")


def anthropic_client(url):
    import anthropic

    return anthropic.Anthropic(base_url=url, api_key="k")


def chat(url):
    yield from openai_client(url).chat.completions.create(**ASK, stream=True)


def chat_helper(url):
    with openai_client(url).chat.completions.stream(**ASK) as stream:
        yield from stream


def responses(url):
    yield from openai_client(url).responses.create(model="m", input="hi", stream=True)


def responses_helper(url):
    with openai_client(url).responses.stream(model="m", input="hi") as stream:
        yield from stream


def messages(url):
    yield from anthropic_client(url).messages.create(**ASK, max_tokens=9, stream=True)


def messages_helper(url):
    with anthropic_client(url).messages.stream(**ASK, max_tokens=9) as stream:
        yield from stream


def genai(url):
    from google.genai import Client

    client = Client(api_key="k", http_options={"base_url": url})
    yield from client.models.generate_content_stream(model="m", contents="hi")


def cohere(url):
    from cohere import ClientV2

    yield from ClientV2(api_key="k", base_url=url).chat_stream(**ASK)


def ollama(url):
    from ollama import Client

    yield from Client(url).chat(**ASK, stream=True)


def bedrock_client(url):
    import boto3

    keys = {"aws_access_key_id": "k", "aws_secret_access_key": "k"}
    return boto3.client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)


def converse(url):
    yield from bedrock_client(url).converse_stream(modelId="m")["stream"]


def invoke(url):
    yield from bedrock_client(url).invoke_model_with_response_stream(modelId="m", body="{}")["body"]


SDKS = {
    chat: "openai-chat",
    chat_helper: "openai-chat",
    responses: "openai-responses",
    responses_helper: "openai-responses",
    messages: "anthropic",
    messages_helper: "anthropic",
    genai: "gemini",
    cohere: "cohere",
    ollama: "ollama",
    converse: "bedrock-converse",
}


def forms(chunk):
    shown = {"str": str(chunk), "repr": repr(chunk), "labelled": f"INFO got chunk: {chunk}"}
    if isinstance(chunk, dict):
        return shown | {"pprint": pprint.pformat(chunk, width=10_000)}
    as_json = chunk.model_dump(mode="json", warnings=False)
    return shown | {
        "dict": str(chunk.model_dump(warnings=False)),
        "json": json.dumps(as_json),
        "indented": json.dumps(as_json, indent=2),
    }


def said(answer):
    calls = [(call.name, json.loads(call.value)) for call in answer.calls]
    return answer.joined("text"), calls, answer.finish, answer.usage


@pytest.mark.parametrize("sdk", SDKS, ids=lambda sdk: sdk.__name__)
def test_what_an_sdk_prints_reads_as_its_stream_with_no_finding(server, sdk):
    dialect = BY_NAME[SDKS[sdk]]
    sent = dialect.writer.fit(ANSWER)
    server.stream(dialect, sent)
    shown = [forms(chunk) for chunk in sdk(server.url)]
    # A call's arguments are deeper than google-genai's repr goes.
    for form in shown[0].keys() - ({"repr"} if sdk is genai else set()):
        reading = reading_of("".join(chunk[form] + "\n" for chunk in shown))
        assert reading.dialect.name == dialect.name, form
        assert said(reading.answer) == said(sent), form
        assert b.rules(reading.trace) == set(), form


def test_the_bytes_in_boto3s_chunks_are_read(server):
    server.content_type = "application/vnd.amazon.eventstream"
    server.body = b.every_dialect("it's ", "é")["bedrock-anthropic"]
    reading = reading_of("".join(f"{chunk}\n" for chunk in invoke(server.url)))
    assert (reading.dialect.name, reading.answer.joined("text")) == ("bedrock-anthropic", "it's é")


def test_genai_text_is_read_from_its_triple_quotes_and_from_one_chunk(server):
    server.stream(BY_NAME["gemini"], replace(ANSWER, parts=(TEXT,)))
    chunks = list(genai(server.url))
    for show in (str, repr):
        text = "\n".join(map(show, chunks))
        logged = "".join(f"app-1  | {line}\n" for line in text.split("\n"))
        assert reading_of(text).answer.joined("text") == TEXT.value
        assert reading_of(logged).answer.joined("text") == TEXT.value
    assert reading_of(chunks[-1].model_dump_json()).outcome == "completed"


def test_arguments_that_genai_left_out_are_refused(server):
    server.stream(BY_NAME["gemini"], ANSWER)
    with pytest.raises(UnreadablePaste, match="Max depth"):
        reading_of("\n".join(map(repr, genai(server.url))))


def test_a_mistral_chunk_is_taken_from_its_event_and_unset_is_absent():
    reading = reading_of(
        "data=CompletionChunk(id='c1', model='m', choices=[CompletionResponseStreamChoice(index=0, "
        "delta=DeltaMessage(content='hi', tool_calls=Unset()), finish_reason='stop')])\n"
    )
    assert (reading.answer.joined("text"), b.rules(reading.trace)) == ("hi", set())


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_console_log_is_read_unless_it_left_out_the_delta():
    long = 'it\'s a "long" line\n' * 9
    streams = [b.anthropic_events(long, "x"), b.chat_events("x")[:-1]]
    script = (
        f"const [messages, chat] = {json.dumps(streams)};"
        "messages.forEach(e => console.log(e)); console.log('---');"
        "chat.forEach(e => console.dir(e, {depth: null})); console.log('---');"
        "chat.forEach(e => console.log(e));"
    )
    shown = subprocess.run(["node", "-e", script], capture_output=True, text=True, check=True)
    anthropic, deep, shallow = shown.stdout.split("---\n")
    assert reading_of(anthropic).answer.joined("text") == long + "x"
    assert reading_of(deep).answer.joined("text") == "x"
    with pytest.raises(UnreadablePaste, match=r"line 1 .*\[Object\].*JSON\.stringify"):
        reading_of(shallow)


def test_nothing_in_a_dump_is_evaluated(tmp_path):
    made = tmp_path / "made"
    with pytest.raises(UnreadablePaste, match="line 1"):
        reading_of(f"Chunk(choices=[Choice(delta=open({str(made)!r}, 'w'))])\n")
    assert not made.exists()


@pytest.mark.parametrize("value", ["[" * 5000 + "]" * 5000, "-" * 50_000 + "1", "9" * 5000])
def test_a_value_that_is_too_deep_or_too_long_is_unreadable(value):
    with pytest.raises(printed.Unreadable):
        printed.read(f"Chunk(choices={value})", 0)
