"""Each provider's own SDK reads the right values from the shapes that the provider sends."""

import json
from base64 import b64encode
from collections import defaultdict
from contextlib import closing

import anthropic
import boto3
import cohere
import ollama
import openai
import pytest
from google import genai

from streamdoctor.dialects.openai_responses import DIALECT as RESPONSES
from streamdoctor.dialects.registry import DIALECTS
from streamdoctor.scenarios.shapes.catalogue import SHAPES
from tests import answers as a
from tests.scenarios.test_shapes import turns

# Cohere's SDK itself uses an attribute that pydantic has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:The `__fields__` attribute")


@pytest.fixture(scope="module")
def server():
    with a.canned() as running:
        yield running


def send(server, turn):
    server.content_type = turn.script.response.headers["content-type"]
    server.body = b"".join(data for _, data in turn.script.chunks)


def official_answers(server, name):
    """Has the server send each sound turn of the dialect's own shapes, and gives its values."""
    dialect = next(each for each in DIALECTS if each.name == name)
    shapes = [s for s in SHAPES if s.dialects == (name,) and s.evidence.is_official(name)]
    # The SDK leaves it to its user to join arguments that come in pieces.
    shapes = [shape for shape in shapes if shape.name != "partial-arguments"]
    assert shapes
    for shape in shapes:
        for turn, answer in () if shape.breaks else turns(shape, dialect, seed=1):
            if shape.edit_answer:
                answer = shape.edit_answer(answer)
            send(server, turn)
            is_counted = turn.reading.answer.usage is not None
            yield {
                "shape": shape.name,
                "text": answer.joined("text"),
                "reasoning": answer.joined("reasoning"),
                "signatures": [part.signature for part in turn.answer.parts if part.signature],
                "calls": [(call.name, json.loads(call.value)) for call in answer.calls],
                "usage": (answer.usage.input, answer.usage.output) if is_counted else None,
            }


def test_openai_reads_responses(server):
    with openai.OpenAI(base_url=server.url, api_key="made-up") as client:
        for sent in official_answers(server, "openai-responses"):
            with client.responses.stream(model="m", input="") as stream:
                events = list(stream)
            deltas = [e.delta for e in events if e.type == "response.output_text.delta"]
            response = events[-1].response
            thoughts = [item for item in response.output if item.type == "reasoning"]
            calls = [item for item in response.output if item.type == "function_call"]
            assert "".join(deltas) == response.output_text
            assert sent == {
                "shape": sent["shape"],
                "text": response.output_text,
                "reasoning": "".join(part.text for item in thoughts for part in item.summary),
                "signatures": [t.encrypted_content for t in thoughts if t.encrypted_content],
                "calls": [(call.name, json.loads(call.arguments)) for call in calls],
                "usage": (response.usage.input_tokens, response.usage.output_tokens),
            }


def test_openai_raises_on_the_nested_error_and_only_yields_the_other_failures(server):
    last_types = {}
    with openai.OpenAI(base_url=server.url, api_key="made-up") as client:
        for shape in SHAPES:
            if shape.breaks and shape.dialects == (RESPONSES.name,):
                turn, _ = next(turns(shape, RESPONSES, seed=1))
                send(server, turn)
                try:
                    *_, last = client.responses.create(model="m", input="", stream=True)
                    last_types[shape.name] = last.type
                except openai.APIError:
                    last_types[shape.name] = "raised"
    assert last_types == {
        "nested-error": "raised",
        "flat-error": "error",
        "flat-error-at-once": "error",
        "response-failed": "response.failed",
        "response-failed-without-output": "response.failed",
        "response-failed-at-once": "response.failed",
    }


def test_anthropic_reads_messages(server):
    with anthropic.Anthropic(base_url=server.url, api_key="made-up") as client:
        for sent in official_answers(server, "anthropic"):
            with client.messages.stream(model="m", max_tokens=9, messages=[]) as stream:
                text = "".join(stream.text_stream)
                message = stream.get_final_message()
            thoughts = [block for block in message.content if block.type == "thinking"]
            usage = message.usage
            cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
            assert sent == {
                "shape": sent["shape"],
                "text": text,
                "reasoning": "".join(block.thinking for block in thoughts),
                "signatures": [
                    getattr(block, "data", None) or block.signature
                    for block in message.content
                    if block.type.endswith("thinking")
                ],
                "calls": [(b.name, b.input) for b in message.content if b.type == "tool_use"],
                "usage": (usage.input_tokens + cached, usage.output_tokens),
            }


def test_google_reads_gemini(server):
    options = {"base_url": server.url}
    with genai.Client(vertexai=False, api_key="made-up", http_options=options) as client:
        for sent in official_answers(server, "gemini"):
            chunks = list(client.models.generate_content_stream(model="m", contents="?"))
            parts = [part for chunk in chunks for part in chunk.parts or ()]
            signatures = [part.thought_signature for part in parts if part.thought_signature]
            usage = chunks[-1].usage_metadata
            assert sent == {
                "shape": sent["shape"],
                "text": "".join(chunk.text or "" for chunk in chunks),
                "reasoning": "".join(part.text for part in parts if part.thought),
                "signatures": [b64encode(signature).decode() for signature in signatures],
                "calls": [
                    (c.name, c.args or {}) for chunk in chunks for c in chunk.function_calls or ()
                ],
                "usage": usage and (usage.prompt_token_count, usage.candidates_token_count),
            }


def test_boto3_reads_converse(server, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    session = boto3.Session("made-up", "made-up", region_name="eu-west-1")
    with closing(session.client("bedrock-runtime", endpoint_url=server.url)) as client:
        for sent in official_answers(server, "bedrock-converse"):
            events = list(client.converse_stream(modelId="m", messages=[])["stream"])
            starts = [e["contentBlockStart"] for e in events if "contentBlockStart" in e]
            deltas = [e["contentBlockDelta"] for e in events if "contentBlockDelta" in e]
            thoughts = [each["delta"].get("reasoningContent", {}) for each in deltas]
            inputs = defaultdict(str)
            for each in deltas:
                inputs[each["contentBlockIndex"]] += (
                    each["delta"].get("toolUse", {}).get("input", "")
                )
            usage = events[-1]["metadata"]["usage"]
            assert sent == {
                "shape": sent["shape"],
                "text": "".join(each["delta"].get("text", "") for each in deltas),
                "reasoning": "".join(thought.get("text", "") for thought in thoughts),
                "signatures": [
                    each.get("signature") or b64encode(each["redactedContent"]).decode()
                    for each in thoughts
                    if "text" not in each and each
                ],
                "calls": [
                    (
                        each["start"]["toolUse"]["name"],
                        json.loads(inputs[each["contentBlockIndex"]]),
                    )
                    for each in starts
                    if "toolUse" in each["start"] and "type" not in each["start"]["toolUse"]
                ],
                "usage": (usage["inputTokens"], usage["outputTokens"]),
            }


def test_ollama_reads_its_chat(server):
    with ollama.Client(host=server.url) as client:
        for sent in official_answers(server, "ollama"):
            lines = list(client.chat("m", stream=True))
            calls = [call.function for line in lines for call in line.message.tool_calls or ()]
            assert sent == {
                "shape": sent["shape"],
                "text": "".join(line.message.content for line in lines),
                "reasoning": "".join(line.message.thinking or "" for line in lines),
                "signatures": [],
                "calls": [(call.name, call.arguments) for call in calls],
                "usage": (lines[-1].prompt_eval_count, lines[-1].eval_count),
            }


def test_cohere_reads_its_chat(server):
    with cohere.ClientV2(api_key="made-up", base_url=server.url) as client:
        for sent in official_answers(server, "cohere"):
            deltas, inputs = defaultdict(list), defaultdict(str)
            for event in client.chat_stream(model="m", messages=[]):
                deltas[event.type].append(getattr(event, "delta", None))
                if event.type == "tool-call-delta":
                    inputs[event.index] += event.delta.message.tool_calls.function.arguments
            names = [each.message.tool_calls.function.name for each in deltas["tool-call-start"]]
            tokens = deltas["message-end"][0].usage.tokens
            assert sent == {
                "shape": sent["shape"],
                "text": "".join(each.message.content.text for each in deltas["content-delta"]),
                "reasoning": "".join(each.message.tool_plan for each in deltas["tool-plan-delta"]),
                "signatures": [],
                "calls": list(zip(names, map(json.loads, inputs.values()), strict=True)),
                "usage": (tokens.input_tokens, tokens.output_tokens),
            }
