"""Reading its requests. Ollama and Cohere spell their tools and messages much the same."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.dialects import asking, models
from streamdoctor.dialects.asking import number_at, object_at, objects_at, string_at, value_at
from streamdoctor.dialects.openai_chat.reader import SIGNATURE_AT
from streamdoctor.dialects.openai_chat.variants import FUNCTIONS
from streamdoctor.model.answer import Part
from streamdoctor.model.ask import ModelRequest, Tool, ToolResult
from streamdoctor.model.jsonio import Json

# A result has the second role when it answers a legacy `function_call`.
_RESULT_ROLES = ("tool", "function")
# Where DeepSeek, OpenRouter, Ollama and Cohere take back the reasoning of a turn.
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking", "tool_plan")
_OTHER_ROLES = ("system", "developer", "user", *_RESULT_ROLES)


def read(target: str, body: Json) -> ModelRequest:
    path = asking.path_of(target)
    stream = body.get("stream") is True
    # Azure names a deployment in the path, and needs no model.
    model = string_at(body, "model") or asking.named_in(path, "/deployments/([^/]+)/")
    customs = (object_at(tool, "custom") for tool in objects_at(body, "tools"))
    # A name with a vendor before it is a router's, which has a field of its own for signatures.
    is_at_google = "/openapi/" in path or "/" not in (model or "").removeprefix("models/")
    is_signed = is_at_google and models.gemini_version(model) >= 3
    thinks = models.thinks_at_openai(model, string_at(body, "reasoning_effort"))
    ask = ModelRequest(
        path=path,
        model=model,
        stream=stream,
        tools=(*function_tools(body), *map(asking.custom_tool, filter(None, customs))),
        parallel=body.get("parallel_tool_calls") is not False,
        text_schema=_text_schema(object_at(body, "response_format")),
        wants_usage=not stream or value_at(body, "stream_options", "include_usage") is True,
        wants_reasoning=_wants_reasoning(body),
        wants_signatures=is_signed,
        signs_output=is_signed,
        features=asking.features({"thinking": thinks}),
        prefill=_prefill(body),
        stop_sequences=asking.strings_at(body, "stop"),
        max_tokens=number_at(body, "max_completion_tokens") or number_at(body, "max_tokens"),
        choices=asking.choices_at(body, "n"),
        logprobs=asking.logprobs_in(body),
    )
    if not ask.tools and objects_at(body, "functions"):
        return with_messages(_with_legacy_functions(ask, body), body)
    return with_messages(_with_choice(ask, body), body)


def function_tools(body: Json) -> tuple[Tool, ...]:
    return asking.tools_in(object_at(tool, "function") for tool in objects_at(body, "tools"))


def with_messages(ask: ModelRequest, body: Json) -> ModelRequest:
    messages = objects_at(body, "messages")
    # A client that merges every field of the deltas sends back no role, or several joined.
    turns = [message for message in messages if message.get("role") not in _OTHER_ROLES]
    return replace(
        ask,
        history=asking.spoken(part for turn in turns for part in _parts(turn)),
        results=tuple(_result(each) for each in messages if each.get("role") in _RESULT_ROLES),
        ends_with_result=bool(messages) and messages[-1].get("role") in _RESULT_ROLES,
    )


def _with_choice(ask: ModelRequest, body: Json) -> ModelRequest:
    choice = body.get("tool_choice")
    if allowed := object_at(choice, "allowed_tools"):
        names = list(map(_name_in, objects_at(allowed, "tools")))
        return asking.with_choice(asking.limited_to(ask, names), allowed.get("mode"))
    if value_at(choice, "function") or value_at(choice, "custom"):
        return asking.forced_to(ask, _name_in(object_at(choice)))
    return asking.with_choice(ask, choice)


def _name_in(tool: Json) -> str | None:
    return string_at(tool, "function", "name") or string_at(tool, "custom", "name")


def _prefill(body: Json) -> str:
    """OpenAI starts a new turn. These switches are Mistral's and DeepSeek's, Kimi's and vLLM's."""
    messages = objects_at(body, "messages")
    is_marked = any(each.get("prefix") or each.get("partial") for each in messages[-1:])
    return asking.prefill_in(messages) if is_marked or body.get("continue_final_message") else ""


def _with_legacy_functions(ask: ModelRequest, body: Json) -> ModelRequest:
    tools = asking.tools_in(objects_at(body, "functions"))
    ask = replace(ask, tools=tools, parallel=False, variant=FUNCTIONS)
    if name := string_at(body, "function_call", "name"):
        return asking.forced_to(ask, name)
    return asking.with_choice(ask, body.get("function_call"))


def _text_schema(format: Json) -> Json | None:
    if format.get("type") in ("json_object", "json_schema"):
        return object_at(format, "json_schema", "schema")
    return None


def _wants_reasoning(body: Json) -> bool:
    """OpenAI never shows reasoning here. These switches are DeepSeek's, Qwen's and vLLM's."""
    return (
        value_at(body, "thinking", "type") == "enabled"
        or body.get("model") == "deepseek-reasoner"
        or body.get("enable_thinking") is True
        or value_at(body, "chat_template_kwargs", "enable_thinking") is True
    )


def _parts(message: Json) -> Iterator[Part]:
    # Some clients send the same reasoning under two keys.
    reasoning = next(filter(None, (string_at(message, key) for key in _REASONING_KEYS)), "")
    details = objects_at(message, "reasoning_details")
    signatures = (string_at(each, "signature") or string_at(each, "data") for each in details)
    yield Part("reasoning", reasoning, signature=next(filter(None, signatures), None))
    for block in asking.blocks_of(message):
        yield Part("reasoning", asking.result_text(block.get("thinking")))
        yield Part("text", string_at(block, "text") or "")
        yield Part("refusal", string_at(block, "refusal") or "")
    yield Part("refusal", string_at(message, "refusal") or "")
    for call in objects_at(message, "tool_calls"):
        function = object_at(call, "function") or object_at(call, "custom")
        arguments = function.get("arguments", function.get("input"))
        part = asking.call_part(call.get("id"), function.get("name"), arguments)
        yield replace(part, signature=string_at(call, *SIGNATURE_AT))
    if function := object_at(message, "function_call"):
        yield asking.call_part(None, function.get("name"), function.get("arguments"))


def _result(message: Json) -> ToolResult:
    name = string_at(message, "name") or string_at(message, "tool_name")
    content = asking.result_text(message.get("content"))
    return ToolResult(string_at(message, "tool_call_id"), name, content)
