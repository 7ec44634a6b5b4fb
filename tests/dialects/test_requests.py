"""What each setting of a request is taken to ask for, and that no request makes a reader raise."""

from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdoctor.dialects.registry import APIS, dialect_at
from streamdoctor.dialects.side_calls import side_reply
from streamdoctor.model.answer import Part
from streamdoctor.model.ask import Tool, ToolResult

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GEMINI, CONVERSE = "/v1beta/models/m:generateContent", "/model/m/converse"
OLLAMA, COHERE = "/api/chat", "/v2/chat"
F, G = Tool("f", {}), Tool("g", {})
NAMES = [{"name": "f"}, {"name": "g"}]
NESTED = [{"type": "function", "function": each} for each in NAMES]
FLAT = [{"type": "function", **each} for each in NAMES]
ONLY_G = {"tools": (G,), "choice": "required", "parallel": False}
STRING = {"type": "string"}


def said(**fields):
    return {"messages": [{"role": "assistant", **fields}]}


def calling(**config):
    return {
        "tools": {"function_declarations": NAMES},
        "tool_config": {"function_calling_config": config},
    }


def converse_choice(choice):
    return {"toolConfig": {"tools": [{"toolSpec": each} for each in NAMES], "toolChoice": choice}}


CASES = [
    (CHAT, {"tools": [*NESTED, {"type": "custom"}]}, {"tools": (F, G), "choice": "auto"}),
    (CHAT, {"tools": NESTED, "tool_choice": NESTED[1]}, ONLY_G),
    (CHAT, {"functions": NAMES, "function_call": {"name": "g"}}, ONLY_G),
    (
        CHAT,
        {"tools": NESTED, "tool_choice": {"allowed_tools": {"mode": "auto", "tools": NESTED[:1]}}},
        {"tools": (F,), "choice": "auto", "parallel": True},
    ),
    (
        CHAT,
        {"tool_choice": "none", "parallel_tool_calls": False},
        {"choice": "none", "parallel": 0},
    ),
    (CHAT, {"stream": True, "stream_options": {"include_usage": True}}, {"wants_usage": True}),
    (CHAT, {"reasoning_effort": "high"}, {"wants_reasoning": False, "wants_usage": True}),
    (CHAT, {"thinking": {"type": "enabled"}}, {"wants_reasoning": True}),
    (CHAT, {"response_format": {"type": "json_object"}}, {"text_schema": {}}),
    (CHAT, {"response_format": {"type": "text"}}, {"text_schema": None}),
    ("/openai/deployments/d/chat/completions?api-version=1", {}, {"model": "d"}),
    (
        CHAT,
        said(content="", reasoning="Hm", reasoning_content="Hm", refusal="No"),
        {"history": (Part("reasoning", "Hm"), Part("refusal", "No"))},
    ),
    (
        CHAT,
        said(tool_calls=[{"id": None, "function": {"name": "f", "arguments": "{}{"}}]),
        {"history": (Part("call", "{}{", None, "f"),)},
    ),
    (
        CHAT,
        {"messages": [{"role": "tool", "content": [{"text": "a"}]}, {"role": "user"}]},
        {"results": (ToolResult(None, None, "a"),), "ends_with_result": False},
    ),
    (RESPONSES, {"tools": FLAT, "tool_choice": FLAT[1]}, ONLY_G),
    (RESPONSES, {"tools": [{"type": "code_interpreter"}]}, {"tools": (), "features": ("code",)}),
    (RESPONSES, {"reasoning": {"effort": "high"}}, {"wants_reasoning": False, "is_continued": 0}),
    (RESPONSES, {"previous_response_id": "resp_1"}, {"is_continued": True}),
    (RESPONSES, {"input": [{"type": "item_reference", "id": "fc_1"}]}, {"is_continued": True}),
    (
        RESPONSES,
        {"input": [{"role": "user", "content": "When?"}, {"role": "assistant", "content": "Noon"}]},
        {"history": (Part("text", "Noon"),)},
    ),
    (
        MESSAGES,
        {"thread": {"type": "continue", "previous_message_id": "m"}},
        {"is_continued": True},
    ),
    (MESSAGES, {"thread": {"type": "create"}}, {"is_continued": False}),
    (MESSAGES, {"tools": NAMES, "tool_choice": {"type": "tool", "name": "g"}}, ONLY_G),
    (
        MESSAGES,
        {"tool_choice": {"type": "any", "disable_parallel_tool_use": True}},
        {"choice": "required", "parallel": False},
    ),
    (
        MESSAGES,
        {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]},
        {"tools": (), "features": ("code",), "wants_signatures": False},
    ),
    (
        MESSAGES,
        {"thinking": {"type": "adaptive", "display": "omitted"}},
        {"wants_reasoning": False, "wants_signatures": True},
    ),
    (
        MESSAGES,
        said(content=[{"type": "redacted_thinking", "data": "seal"}]),
        {"history": (Part("reasoning", "", signature="seal"),)},
    ),
    (GEMINI, calling(mode="ANY", allowed_function_names=["g"]), ONLY_G),
    (GEMINI, calling(mode="NONE"), {"choice": "none", "stream": False, "wants_signatures": False}),
    (GEMINI, {"tools": [{"codeExecution": {}}]}, {"features": ("code",)}),
    (
        GEMINI,
        {"tools": [{"functionDeclarations": [{"name": "f", "parametersJsonSchema": STRING}]}]},
        {"tools": (Tool("f", STRING),)},
    ),
    (
        GEMINI,
        {
            "generationConfig": {
                "responseMimeType": "application/json",
                "responseSchema": {"properties": {"my_list": {"type": "ARRAY", "min_items": "2"}}},
            }
        },
        {"text_schema": {"properties": {"my_list": {"type": "array", "minItems": 2}}}},
    ),
    (
        GEMINI,
        {
            "contents": {
                "role": "model",
                "parts": [{"functionCall": {"name": "f", "args": {}}, "thoughtSignature": "a-_b"}],
            }
        },
        {"history": (Part("call", "{}", None, "f", "a+/b"),)},
    ),
    (CONVERSE, converse_choice({"tool": {"name": "g"}}), ONLY_G),
    (CONVERSE, converse_choice({"any": {}}), {"tools": (F, G), "choice": "required"}),
    (
        CONVERSE,
        {"outputConfig": {"textFormat": {"structure": {"jsonSchema": {"schema": '{"a":1}'}}}}},
        {"text_schema": {"a": 1}},
    ),
    (
        CONVERSE,
        {"messages": [{"content": [{"toolResult": {"content": [{"json": {"a": 1}}]}}]}]},
        {"results": (ToolResult(None, None, '{"a":1}'),), "ends_with_result": True},
    ),
    (OLLAMA, {}, {"stream": True, "wants_reasoning": False, "text_schema": None}),
    (OLLAMA, {"think": "high", "format": "json"}, {"wants_reasoning": True, "text_schema": {}}),
    (COHERE, {"tools": NESTED, "tool_choice": "REQUIRED"}, {"choice": "required"}),
    (
        COHERE,
        {"response_format": {"type": "json_object", "json_schema": STRING}},
        {"text_schema": STRING},
    ),
    (COHERE, said(tool_plan="Look"), {"history": (Part("reasoning", "Look"),)}),
]


def read(target, body):
    return dialect_at(target.partition("?")[0]).requests.read(target, body)


@pytest.mark.parametrize(("target", "body", "fields"), CASES)
def test_a_setting_is_read(target, body, fields):
    ask = read(target, body)
    assert {name: getattr(ask, name) for name in fields} == fields


def places_in(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


ODD_VALUES = [None, True, -1, 1.5, "", "\ud800", [], [None, [], {}], {}, {"type": []}]


def test_a_value_of_any_type_in_any_place_is_read():
    for target, body, _ in deepcopy(CASES):
        for owner, key in places_in(body):
            usual = owner[key]
            for owner[key] in ODD_VALUES:
                assert read(target, body).path
            owner[key] = usual


KEYS = sorted({key for _, body, _ in CASES for _, key in places_in(body) if isinstance(key, str)})
SIDE_KEYS = ["input", "dimensions", "texts", "requests", "top_n", "documents", "instances", "model"]
keys = st.sampled_from(KEYS + SIDE_KEYS)
values = st.recursive(
    st.sampled_from([*ODD_VALUES, "assistant", "model", "tool_use", "function_call", 10**30]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=12,
)


@given(st.dictionaries(keys, values, max_size=6))
def test_no_json_makes_a_reader_raise(body):
    for target in (CHAT, RESPONSES, MESSAGES, GEMINI, CONVERSE, OLLAMA, COHERE):
        assert read(target, body).path == target


def test_a_value_of_any_type_gets_a_side_reply():
    for value in ODD_VALUES:
        body = dict.fromkeys(SIDE_KEYS, value)
        for call in (call for api in APIS for call in api.side_calls):
            assert call.reply("/", body)


def test_the_call_of_a_model_is_no_side_call():
    assert all(side_reply("POST", api.usual_path, {}) is None for api in APIS)
    assert side_reply("POST", "/model/anthropic.claude/invoke", {}) is None
    assert side_reply("DELETE", "/v1/models/m", {}) is None
