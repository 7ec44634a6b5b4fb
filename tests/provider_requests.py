"""Requests in each API, and what the stand-in makes up for them, with no socket between."""

import json
from copy import deepcopy

from streamdoctor.dialects.asking import prompt_in
from streamdoctor.dialects.registry import dialect_at
from streamdoctor.model.exchanges import CallKey
from streamdoctor.scenarios.made_up.keys import KeyedRequest
from streamdoctor.scenarios.made_up.replies import Plan, Replier
from streamdoctor.scenarios.made_up.tools import EVERY_TOOL, AllowedTools
from streamdoctor.scenarios.pieces import Pieces
from streamdoctor.scenarios.shapes.catalogue import NAMES

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "weather", "parameters": CITY}
TOOLS = [{"type": "function", "function": each} for each in (FUNCTION, {"name": "now"})]
HI = [{"role": "user", "content": "Hi"}]
THINKING = {"type": "enabled", "budget_tokens": 1024}


def chat(**more):
    return "/v1/chat/completions", {"model": "gpt-4o", "stream": True, "messages": HI, **more}


def responses(**more):
    return "/v1/responses", {"model": "gpt-4o", "stream": True, "input": HI, **more}


def messages(**more):
    body = {"model": "claude-sonnet-4-5", "max_tokens": 8000, "stream": True, "messages": HI}
    return "/v1/messages", body | more


def gemini(model="gemini-3-pro", **more):
    contents = [{"role": "user", "parts": [{"text": "Hi"}]}]
    return f"/v1beta/models/{model}:streamGenerateContent?alt=sse", {"contents": contents, **more}


def converse(model="anthropic.claude-sonnet-4-5", **more):
    turns = [{"role": "user", "content": [{"text": "Hi"}]}]
    return f"/model/{model}/converse-stream", {"messages": turns, **more}


def ollama(**more):
    return "/api/chat", {"model": "qwen3", "messages": HI, **more}


def cohere(**more):
    return "/v2/chat", {"model": "command-a", "stream": True, "messages": HI, **more}


# Between them, the requests of each dialect have all that a shape may need.
ALL_FEATURES = {
    "openai-chat": [
        chat(tools=TOOLS, stream_options={"include_usage": True}, logprobs=True, top_logprobs=1),
        chat(response_format={"type": "json_object"}, logprobs=True, top_logprobs=1),
    ],
    "openai-responses": [
        responses(
            model="gpt-5",
            reasoning={"summary": "auto"},
            background=True,
            top_logprobs=1,
            context_management=[{"type": "compaction"}],
            tools=[
                {"type": "function", **FUNCTION},
                {"type": "custom", "name": "python"},
                *({"type": each} for each in ("web_search", "shell", "local_shell", "apply_patch")),
                {"type": "code_interpreter", "container": "cntr_1"},
                {"type": "computer"},
            ],
        )
    ],
    "anthropic": [
        messages(
            thinking=THINKING,
            stop_sequences=["END"],
            context_management={"edits": [{"type": "compact_20260112"}]},
            tools=[
                {"name": "weather", "input_schema": CITY},
                {"type": "web_search_20250305", "name": "web_search"},
                {"type": "code_execution_20250825", "name": "code_execution"},
            ],
        )
    ],
    "gemini": [
        gemini(
            tools=[{"functionDeclarations": [FUNCTION]}, {"googleSearch": {}, "codeExecution": {}}],
            toolConfig={"functionCallingConfig": {"streamFunctionCallArguments": True}},
            generationConfig={
                "thinkingConfig": {"includeThoughts": True},
                "responseModalities": ["IMAGE"],
                "responseLogprobs": True,
            },
        )
    ],
    "bedrock-converse": [
        converse(
            additionalModelRequestFields={"thinking": THINKING},
            toolConfig={
                "tools": [
                    {"toolSpec": {"name": "weather", "inputSchema": {"json": CITY}}},
                    {"systemTool": {"name": "nova_grounding"}},
                    {"systemTool": {"name": "nova_code_interpreter"}},
                ]
            },
        )
    ],
    "ollama": [ollama(tools=TOOLS, think=True, logprobs=True)],
    "cohere": [cohere(tools=TOOLS, thinking={"type": "enabled"}, logprobs=True)],
}


def keyed(request, round=0):
    target, body = request
    dialect = dialect_at(target.partition("?")[0])
    ask = dialect.requests.read(target, body)
    return KeyedRequest(dialect, ask, CallKey(0, round), prompt=prompt_in(body))


def replier(name="plain", **plan):
    return Replier(Plan(name=name, tools=AllowedTools({EVERY_TOOL: None}), **plan))


def turn_for(request, name="plain", round=0, **plan):
    return replier(name, **plan).reply(keyed(request, round))


def events_of(turn):
    return [json.loads(each.data) for each in Pieces(turn.reading).events if b"{" in each.data]


def official_turns(requests):
    """Each turn that these requests get in a shape that their provider sends."""
    for request in requests:
        for name in NAMES:
            each = replier(name)
            asked = [keyed(request, round) for round in (0, 1)]
            for one in asked:
                each.reply(one)
            if each.shapes and each.shapes[0].evidence.is_official(one.dialect.name, one.ask):
                yield from ((each.shapes[0], turn) for turn in each.shaped)


def violations_in(request):
    one = keyed(request)
    return one.dialect.violations(one.ask, request[1])


def edited(request, edit):
    """A copy of the request, which `edit` has changed in place."""
    target, body = deepcopy(request)
    edit(body)
    return target, body
