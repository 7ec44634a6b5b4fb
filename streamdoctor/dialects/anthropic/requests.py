"""Reading its requests, also as Vertex and Bedrock take them."""

import re
from collections.abc import Iterator

from streamdoctor.dialects import asking
from streamdoctor.dialects.asking import members, object_at, objects_at, string_at, value_at
from streamdoctor.model.answer import Part
from streamdoctor.model.ask import Feature, ModelRequest, ToolResult
from streamdoctor.model.jsonio import Json

_MODEL_IN_PATH = "/models?/(.+)(?::(?:streamR|r)awPredict|/invoke(?:-with-response-stream)?)$"
_STREAMED_PATHS = (":streamRawPredict", "/invoke-with-response-stream")
# Tools that Anthropic defines and the client runs, by their type without its date.
_CLIENT_TOOLS = {
    "bash": members(command={"type": "string"}),
    "text_editor": members(command={"const": "view"}, path={"type": "string"}),
    "memory": members(command={"const": "view"}, path={"const": "/memories"}),
    "computer": members(action={"const": "screenshot"}),
}


def read(target: str, body: Json) -> ModelRequest | None:
    path = asking.path_of(target)
    if _is_of_another_api(path, body):
        return None
    tools, messages = objects_at(body, "tools"), objects_at(body, "messages")
    turns = [message for message in messages if message.get("role") == "assistant"]
    choice, thinking = object_at(body, "tool_choice"), object_at(body, "thinking")
    format = object_at(body, "output_config", "format") or object_at(body, "output_format")
    ask = ModelRequest(
        path=path,
        model=string_at(body, "model") or asking.named_in(path, _MODEL_IN_PATH),
        stream=body.get("stream") is True or path.endswith(_STREAMED_PATHS),
        tools=asking.tools_in(map(_with_schema, filter(_is_clients, tools)), "input_schema"),
        parallel=choice.get("disable_parallel_tool_use") is not True,
        text_schema=object_at(format, "schema") if format else None,
        wants_reasoning=shows_thinking(thinking),
        wants_signatures=thinks(thinking),
        features=_features(body),
        prefill=asking.prefill_in(messages),
        stop_sequences=asking.strings_at(body, "stop_sequences"),
        max_tokens=asking.number_at(body, "max_tokens"),
        history=asking.spoken(part for turn in turns for part in _parts(turn)),
        results=tuple(result for message in messages for result in _results(message)),
        ends_with_result=bool(messages and _results(messages[-1])),
        is_continued=string_at(body, "thread", "type") == "continue",
    )
    if choice.get("type") == "tool":
        return asking.forced_to(ask, choice.get("name"))
    return asking.with_choice(ask, choice.get("type"))


def thinks(thinking: Json) -> bool:
    return thinking.get("type") in ("enabled", "adaptive")


def shows_thinking(thinking: Json) -> bool:
    return thinks(thinking) and thinking.get("display") != "omitted"


def _is_of_another_api(path: str, body: Json) -> bool:
    """Bedrock and Vertex take each model's own format, and OpenAI's threads have messages too."""
    if re.search(_MODEL_IN_PATH, path):
        return "anthropic_version" not in body and not re.search("anthropic|claude", path)
    return bool(re.search(r"/(threads|conversations)/[^/]+/messages$", path))


def _kind_of(tool: Json) -> str:
    return re.sub(r"_\d{8}$", "", string_at(tool, "type") or "custom")


def _is_clients(tool: Json) -> bool:
    return _kind_of(tool) in ("custom", *_CLIENT_TOOLS)


def _with_schema(tool: Json) -> Json:
    return {"input_schema": _CLIENT_TOOLS.get(_kind_of(tool))} | tool


def _features(body: Json) -> tuple[Feature, ...]:
    kinds = set(map(_kind_of, objects_at(body, "tools")))
    blocks = (
        block for turn in objects_at(body, "messages") for block in objects_at(turn, "content")
    )
    has_documents = any(value_at(block, "citations", "enabled") for block in blocks)
    edits = map(_kind_of, objects_at(body, "context_management", "edits"))
    return asking.features(
        {
            "thinking": thinks(object_at(body, "thinking")),
            "code": "code_execution" in kinds,
            "search": "web_search" in kinds,
            "sources": "web_search" in kinds or has_documents,
            "compaction": "compact" in edits,
        }
    )


def _parts(message: Json) -> Iterator[Part]:
    for block in asking.blocks_of(message):
        match block.get("type"):
            case "text":
                yield Part("text", string_at(block, "text") or "")
            case "thinking":
                text = string_at(block, "thinking") or ""
                yield Part("reasoning", text, signature=string_at(block, "signature"))
            case "redacted_thinking":
                yield Part("reasoning", "", signature=string_at(block, "data"), form="redacted")
            case "tool_use":
                yield asking.call_part(block.get("id"), block.get("name"), block.get("input"))
            case "server_tool_use":
                yield Part("code", string_at(block, "input", "code") or "")


def _results(message: Json) -> list[ToolResult]:
    return [
        ToolResult(string_at(block, "tool_use_id"), None, asking.result_text(block.get("content")))
        for block in objects_at(message, "content")
        if block.get("type") == "tool_result"
    ]
