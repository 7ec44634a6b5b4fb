"""Reading its requests, also as Vertex and Bedrock take them."""

from collections.abc import Iterator

from streamdoctor.dialects import asking
from streamdoctor.dialects.asking import object_at, objects_at, string_at
from streamdoctor.model.answer import Part
from streamdoctor.model.ask import ModelRequest, ToolResult
from streamdoctor.model.jsonio import Json

_MODEL_IN_PATH = "/models?/(.+)(?::(?:streamR|r)awPredict|/invoke(?:-with-response-stream)?)$"
_STREAMED_PATHS = (":streamRawPredict", "/invoke-with-response-stream")


def read(target: str, body: Json) -> ModelRequest:
    path = asking.path_of(target)
    tools, messages = objects_at(body, "tools"), objects_at(body, "messages")
    turns = [message for message in messages if message.get("role") == "assistant"]
    choice, thinking = object_at(body, "tool_choice"), object_at(body, "thinking")
    format = object_at(body, "output_config", "format") or object_at(body, "output_format")
    # A tool with any other type is Anthropic's own, and has no schema in the request.
    functions = (tool for tool in tools if tool.get("type") in (None, "custom"))
    ask = ModelRequest(
        path=path,
        model=string_at(body, "model") or asking.named_in(path, _MODEL_IN_PATH),
        stream=body.get("stream") is True or path.endswith(_STREAMED_PATHS),
        tools=asking.tools_in(functions, "input_schema"),
        parallel=choice.get("disable_parallel_tool_use") is not True,
        text_schema=object_at(format, "schema") if format else None,
        wants_reasoning=shows_thinking(thinking),
        wants_signatures=thinks(thinking),
        wants_code=any(map(_is_code_tool, tools)),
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


def _is_code_tool(tool: Json) -> bool:
    return (string_at(tool, "type") or "").startswith("code_execution")


def _parts(message: Json) -> Iterator[Part]:
    for block in asking.blocks_of(message):
        match block.get("type"):
            case "text":
                yield Part("text", string_at(block, "text") or "")
            case "thinking":
                text = string_at(block, "thinking") or ""
                yield Part("reasoning", text, signature=string_at(block, "signature"))
            case "redacted_thinking":
                yield Part("reasoning", "", signature=string_at(block, "data"))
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
