"""Reading Converse's requests."""

from collections.abc import Iterator

from streamdoctor.dialects import asking, models
from streamdoctor.dialects.anthropic.requests import shows_thinking, thinks
from streamdoctor.dialects.asking import object_at, objects_at, string_at, value_at
from streamdoctor.dialects.bedrock.reader import CODE_ARGUMENT, CODE_TOOL
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Part
from streamdoctor.model.ask import Feature, ModelRequest, Tool, ToolResult
from streamdoctor.model.jsonio import Json


def read(target: str, body: Json) -> ModelRequest:
    path = asking.path_of(target)
    tools, messages = objects_at(body, "toolConfig", "tools"), objects_at(body, "messages")
    turns = [message for message in messages if message.get("role") == "assistant"]
    # These go to the model as they are, so they are in Anthropic's words.
    extra = object_at(body, "additionalModelRequestFields")
    thinking = thinking_in(body)
    model = asking.named_in(path, "/model/(.+)/converse(?:-stream)?$")
    ask = ModelRequest(
        path=path,
        model=model,
        stream=path.endswith("/converse-stream"),
        tools=tuple(
            Tool(name, object_at(tool, "toolSpec", "inputSchema", "json"))
            for tool in tools
            if (name := string_at(tool, "toolSpec", "name"))
        ),
        parallel=value_at(extra, "tool_choice", "disable_parallel_tool_use") is not True,
        text_schema=_text_schema(object_at(body, "outputConfig", "textFormat")),
        wants_reasoning=shows_thinking(thinking) or _always_thinks(model),
        wants_signatures=thinks(thinking),
        features=_features(body, model),
        prefill=asking.prefill_in(messages),
        stop_sequences=asking.strings_at(body, "inferenceConfig", "stopSequences"),
        max_tokens=asking.number_at(body, "inferenceConfig", "maxTokens"),
        history=asking.spoken(part for turn in turns for part in _parts(turn)),
        results=tuple(result for message in messages for result in _results(message)),
        ends_with_result=bool(messages and _results(messages[-1])),
    )
    choice = object_at(body, "toolConfig", "toolChoice")
    if name := string_at(choice, "tool", "name"):
        return asking.forced_to(ask, name)
    return asking.with_choice(ask, next(iter(choice), None))


def thinking_in(body: Json) -> Json:
    extra = object_at(body, "additionalModelRequestFields")
    return object_at(extra, "thinking") or object_at(extra, "reasoning_config")


def _always_thinks(model: str | None) -> bool:
    return "gpt-oss" in (model or "") or models.maker_of(model) == "deepseek"


def _features(body: Json, model: str | None) -> tuple[Feature, ...]:
    run = [value_at(tool, "systemTool", "name") for tool in objects_at(body, "toolConfig", "tools")]
    blocks = (
        block for turn in objects_at(body, "messages") for block in objects_at(turn, "content")
    )
    has_documents = any(value_at(block, "document", "citations", "enabled") for block in blocks)
    return asking.features(
        {
            "thinking": thinks(thinking_in(body)),
            "unsigned-reasoning": models.maker_of(model) != "anthropic",
            "code": CODE_TOOL in run,
            "search": "nova_grounding" in run,
            "sources": "nova_grounding" in run or has_documents,
            "guardrail": body.get("guardrailConfig"),
        }
    )


def _text_schema(format: Json) -> Json | None:
    """The schema comes as JSON text."""
    if not format:
        return None
    text = string_at(format, "structure", "jsonSchema", "schema") or ""
    return object_at(jsonio.parsed(text))


def _parts(message: Json) -> Iterator[Part]:
    for block in objects_at(message, "content"):
        yield Part("text", string_at(block, "text") or "")
        reasoning = object_at(block, "reasoningContent", "reasoningText")
        signature = string_at(reasoning, "signature")
        yield Part("reasoning", string_at(reasoning, "text") or "", signature=signature)
        redacted = string_at(block, "reasoningContent", "redactedContent")
        yield Part("reasoning", "", signature=redacted, form="redacted")
        tool = object_at(block, "toolUse")
        if tool.get("name") == CODE_TOOL:
            yield Part("code", string_at(tool, "input", CODE_ARGUMENT) or "")
        elif tool and tool.get("type") != "server_tool_use":
            yield asking.call_part(tool.get("toolUseId"), tool.get("name"), tool.get("input"))


def _results(message: Json) -> list[ToolResult]:
    """A result in the model's own turn is that of a tool that the provider ran."""
    if message.get("role") == "assistant":
        return []
    results = []
    for block in objects_at(message, "content"):
        if result := object_at(block, "toolResult"):
            values = [each.get("json", each) for each in objects_at(result, "content")]
            content = asking.result_text(values)
            results.append(ToolResult(string_at(result, "toolUseId"), None, content))
    return results
