"""Reading its requests."""

from collections.abc import Iterator
from typing import Any

from streamdoctor.dialects import asking, models
from streamdoctor.dialects.asking import members, object_at, objects_at, string_at, value_at
from streamdoctor.dialects.openai_responses.writer import BUILT_IN_FIELDS
from streamdoctor.model.answer import Part
from streamdoctor.model.ask import Feature, ModelRequest, Tool, ToolResult
from streamdoctor.model.jsonio import Json

_ECHOED = (
    *("max_output_tokens", "metadata", "parallel_tool_calls", "previous_response_id"),
    *("temperature", "tool_choice", "top_p", "truncation", "instructions", "store", "background"),
    *("top_logprobs", "max_tool_calls", "user", "safety_identifier", "prompt_cache_key"),
)
_STRING: Json = {"type": "string"}
_COMMANDS = {"type": "array", "items": _STRING, "minItems": 1, "maxItems": 1}
# Tools that OpenAI defines and the client runs, with what a call of each holds.
_BUILT_IN = {
    "shell": members(commands=_COMMANDS),
    "local_shell": members(type={"const": "exec"}, command=_COMMANDS, env={"const": {}}),
    "apply_patch": members(type={"const": "create_file"}, path=_STRING, diff={"const": "+text\n"}),
    "computer": members(type={"const": "screenshot"}),
}


def read(target: str, body: Json) -> ModelRequest:
    items = objects_at(body, "input")
    # Codex offers tools in an item, and so does the result of a search for tools.
    listings = [body, *(item for item in items if item.get("type") != "mcp_list_tools")]
    tools = [tool for listing in listings for tool in objects_at(listing, "tools")]
    reasoning = object_at(body, "reasoning")
    # Reasoning is shown only as a summary, and only on request.
    summary = string_at(reasoning, "summary") or string_at(reasoning, "generate_summary")
    names_earlier_turns = bool(body.get("previous_response_id") or body.get("conversation"))
    ask = ModelRequest(
        path=asking.path_of(target),
        model=string_at(body, "model"),
        stream=body.get("stream") is True,
        tools=tuple(_client_tools(tools)),
        parallel=body.get("parallel_tool_calls") is not False,
        text_schema=_text_schema(object_at(body, "text", "format")),
        wants_reasoning=bool(summary) and reasoning.get("effort") != "none",
        features=_features(body, tools),
        max_tokens=asking.number_at(body, "max_output_tokens"),
        logprobs=_logprobs(body),
        history=asking.spoken(part for item in items for part in _parts(item)),
        results=tuple(_result(item) for item in items if _is_result(item)),
        ends_with_result=bool(items) and _is_result(items[-1]),
        is_continued=names_earlier_turns or any(map(_is_reference, items)),
        echo=_echo(body),
    )
    return _with_choice(ask, body.get("tool_choice"))


def _client_tools(tools: list[Json], namespace: str = "") -> Iterator[Tool]:
    for tool in tools:
        kind, name = _kind_of(tool), string_at(tool, "name")
        is_hosted = (string_at(tool, "environment", "type") or "").startswith("container")
        if kind == "namespace":
            yield from _client_tools(objects_at(tool, "tools"), name or "")
        elif kind == "function" and name:
            yield Tool(name, object_at(tool, "parameters"), namespace=namespace)
        elif kind == "custom" and name:
            yield asking.custom_tool(tool, namespace)
        elif kind in _BUILT_IN and not is_hosted:
            yield Tool(kind, _BUILT_IN[kind], form=kind)


def _kind_of(tool: Any) -> str:
    kind = string_at(tool, "type") or ""
    return "computer" if kind.startswith("computer") else kind


def _features(body: Json, tools: list[Json]) -> tuple[Feature, ...]:
    kinds = set(map(_kind_of, tools))
    searches = any(kind.startswith("web_search") for kind in kinds)
    effort = string_at(body, "reasoning", "effort")
    return asking.features(
        {
            "thinking": models.thinks_at_openai(string_at(body, "model"), effort),
            "code": "code_interpreter" in kinds,
            "search": searches,
            "sources": searches or "file_search" in kinds,
            "compaction": body.get("context_management"),
            "background": body.get("background") is True,
        }
    )


def _logprobs(body: Json) -> int | None:
    count = asking.number_at(body, "top_logprobs")
    is_asked = count or "message.output_text.logprobs" in asking.list_at(body, "include")
    return (count or 0) if is_asked else None


def _echo(body: Json) -> Json:
    """The provider fills in what the request leaves to its default."""
    echo = {key: body[key] for key in _ECHOED if body.get(key) is not None}
    echo["text"] = {"format": {"type": "text"}} | object_at(body, "text")
    echo["reasoning"] = {"effort": None, "summary": None} | object_at(body, "reasoning")
    echo["tools"] = [
        {"description": None, "parameters": None, "strict": True} | tool
        if tool.get("type") == "function"
        else tool
        for tool in objects_at(body, "tools")
    ]
    return echo


def _with_choice(ask: ModelRequest, choice: Any) -> ModelRequest:
    if value_at(choice, "type") == "allowed_tools":
        names = [tool.get("name") or _kind_of(tool) for tool in objects_at(choice, "tools")]
        return asking.with_choice(asking.limited_to(ask, names), choice.get("mode"))
    if _kind_of(choice) in ("function", "custom", *_BUILT_IN):
        return asking.forced_to(ask, choice.get("name") or _kind_of(choice))
    if string_at(choice, "type"):
        # It forces a tool that the provider runs, so none of the client's may be called.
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
        case "custom_tool_call":
            yield asking.call_part(item.get("call_id"), item.get("name"), item.get("input"))
        case str(kind) if (tool := kind.removesuffix("_call")) in BUILT_IN_FIELDS:
            yield asking.call_part(item.get("call_id"), tool, item.get(BUILT_IN_FIELDS[tool]))
        case "reasoning":
            blocks = objects_at(item, "summary") or objects_at(item, "content")
            text = "".join(string_at(block, "text") or "" for block in blocks)
            yield Part("reasoning", text, signature=string_at(item, "encrypted_content"))
        case "code_interpreter_call":
            yield Part("code", string_at(item, "code") or "")
        case _ if item.get("role") == "assistant":
            phase = string_at(item, "phase") or ""
            for block in asking.blocks_of(item):
                yield Part("text", string_at(block, "text") or "", form=phase)
                yield Part("refusal", string_at(block, "refusal") or "")


def _is_result(item: Json) -> bool:
    return (string_at(item, "type") or "").endswith("_call_output")


def _is_reference(item: Json) -> bool:
    """It stands for an item that the provider has kept. Its type may be left out."""
    return item.get("type") == "item_reference" or item.keys() == {"id"}


def _result(item: Json) -> ToolResult:
    # A local shell's result may name its call by `id`.
    is_local = item.get("type") == "local_shell_call_output" and "call_id" not in item
    return ToolResult(
        string_at(item, "id" if is_local else "call_id"),
        None,
        asking.result_text(item.get("output")),
    )
