"""Reading its requests."""

from collections.abc import Iterator
from typing import Any

from streamdoctor.dialects import asking
from streamdoctor.dialects.asking import object_at, objects_at, string_at, value_at
from streamdoctor.model.answer import Part
from streamdoctor.model.ask import ModelRequest, ToolResult
from streamdoctor.model.jsonio import Json

# Not the instructions, which are a prompt.
_ECHOED = (
    *("max_output_tokens", "metadata", "parallel_tool_calls", "previous_response_id"),
    *("temperature", "tool_choice", "top_p", "truncation"),
)


def read(target: str, body: Json) -> ModelRequest:
    tools, items = objects_at(body, "tools"), objects_at(body, "input")
    reasoning = object_at(body, "reasoning")
    # Reasoning is shown only as a summary, and only on request.
    summary = string_at(reasoning, "summary") or string_at(reasoning, "generate_summary")
    names_earlier_turns = bool(body.get("previous_response_id") or body.get("conversation"))
    ask = ModelRequest(
        path=asking.path_of(target),
        model=string_at(body, "model"),
        stream=body.get("stream") is True,
        tools=asking.tools_in(tool for tool in tools if tool.get("type") == "function"),
        parallel=body.get("parallel_tool_calls") is not False,
        text_schema=_text_schema(object_at(body, "text", "format")),
        wants_reasoning=bool(summary) and reasoning.get("effort") != "none",
        wants_code=any(tool.get("type") == "code_interpreter" for tool in tools),
        history=asking.spoken(part for item in items for part in _parts(item)),
        results=tuple(_result(item) for item in items if _is_result(item)),
        ends_with_result=bool(items) and _is_result(items[-1]),
        is_continued=names_earlier_turns or any(map(_is_reference, items)),
        echo=_echo(body),
    )
    return _with_choice(ask, body.get("tool_choice"))


def _echo(body: Json) -> Json:
    """The provider fills in what the request leaves to its default."""
    echo = {key: body[key] for key in _ECHOED if body.get(key) is not None}
    echo["text"] = {"format": {"type": "text"}} | object_at(body, "text")
    echo["tools"] = [
        {"description": None, "parameters": None, "strict": True} | tool
        if tool.get("type") == "function"
        else tool
        for tool in objects_at(body, "tools")
    ]
    return echo


def _with_choice(ask: ModelRequest, choice: Any) -> ModelRequest:
    if value_at(choice, "type") == "allowed_tools":
        names = [tool.get("name") for tool in objects_at(choice, "tools")]
        return asking.with_choice(asking.limited_to(ask, names), choice.get("mode"))
    if value_at(choice, "type") == "function":
        return asking.forced_to(ask, choice.get("name"))
    if string_at(choice, "type"):
        # It forces a tool of another kind, so no function may be called.
        return asking.limited_to(ask, [])
    return asking.with_choice(ask, choice)


def _text_schema(format: Json) -> Json | None:
    if format.get("type") in ("json_object", "json_schema"):
        return object_at(format, "schema")
    return None


def _parts(item: Json) -> Iterator[Part]:
    match item.get("type"):
        case "function_call":
            yield asking.call_part(item.get("call_id"), item.get("name"), item.get("arguments"))
        case "reasoning":
            blocks = objects_at(item, "summary") or objects_at(item, "content")
            text = "".join(string_at(block, "text") or "" for block in blocks)
            yield Part("reasoning", text, signature=string_at(item, "encrypted_content"))
        case "code_interpreter_call":
            yield Part("code", string_at(item, "code") or "")
        case _ if item.get("role") == "assistant":
            for block in asking.blocks_of(item):
                yield Part("text", string_at(block, "text") or "")
                yield Part("refusal", string_at(block, "refusal") or "")


def _is_result(item: Json) -> bool:
    return item.get("type") == "function_call_output"


def _is_reference(item: Json) -> bool:
    """It stands for an item that the provider has kept. Its type may be left out."""
    return item.get("type") == "item_reference" or item.keys() == {"id"}


def _result(item: Json) -> ToolResult:
    return ToolResult(string_at(item, "call_id"), None, asking.result_text(item.get("output")))
