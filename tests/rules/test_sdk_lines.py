"""What findings say of the SDKs other than OpenAI's. `tests/differential/` holds it to them."""

import pytest

from streamdoctor.dialects.registry import BY_NAME
from tests import builders as b
from tests.text_streams import events_saying

TOOL = {"type": "tool_use", "id": "t1", "name": "f", "input": {}}


def said(dialect, *deltas):
    return b.every_dialect(*deltas)[dialect]


def converse(delta):
    dialect = BY_NAME["bedrock-converse"]
    events = events_saying(dialect, ["a"])
    events.insert(1, ("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}))
    return b"".join(dialect.frames(events))


@pytest.mark.parametrize(
    ("body", "near_miss", "rule", "line"),
    [
        (
            b.sse(*b.anthropic_events("a")),
            b.anthropic("a"),
            "event-name-wrong",
            "anthropic for Python: the stream helper raises `AssertionError`",
        ),
        (
            b.anthropic("rt", '": 1}', block=TOOL, stop="tool_use"),
            b.anthropic('{"po', 'rt": 1}', block=TOOL, stop="tool_use"),
            "tool-arguments-invalid",
            "anthropic for Python: the stream helper raises `ValueError`",
        ),
        (
            b"event: message\r\n" + said("gemini", "a", "b"),
            said("gemini", "a", "b"),
            "event-name-wrong",
            "@google/genai for Node: the iterator loses text",
        ),
        (
            said("ollama", *"abcd").replace(b'"d"', '"\x85"'.encode()),
            said("ollama", *"abc\x85"),
            "field-invalid",
            "ollama for Python: the iterator raises `JSONDecodeError`",
        ),
        (
            said("cohere", *"abc", "[DONE]"),
            said("cohere", *"abc", "[DO", "NE]"),
            "field-invalid",
            "cohere-ai for Node: the iterator loses text",
        ),
        (
            converse({}),
            converse({"text": ""}),
            "field-missing",
            "boto3 for Python: the iterator raises `ResponseParserError`",
        ),
    ],
    ids=["no names", "arguments", "gemini", "ollama", "cohere", "bedrock"],
)
def test_a_finding_names_the_sdk_and_its_near_miss_is_silent(body, near_miss, rule, line):
    (finding,) = b.findings(body)
    assert finding.rule == rule and line in finding.evidence
    assert b.rules(near_miss) == set()


def test_a_gemini_call_with_no_name_is_kept_and_reported():
    body = b.sse(b.candidate({"functionCall": {"args": {"a": 1}}}, finishReason="STOP"))
    assert b.rules(body) == {"tool-identity-missing"}
