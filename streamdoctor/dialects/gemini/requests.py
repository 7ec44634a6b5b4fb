"""Reading its requests, whose keys may be in camelCase or in snake_case."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from streamdoctor.dialects import asking, models
from streamdoctor.dialects.asking import object_at, objects_at, string_at
from streamdoctor.dialects.gemini.writer import JSON_ARRAY
from streamdoctor.dialects.reader import as_text
from streamdoctor.model.answer import Part
from streamdoctor.model.ask import ModelRequest, Tool, ToolResult
from streamdoctor.model.jsonio import Json

_ASKS_FOR_SSE = re.compile(r"[?&](?:\$|%24)?alt=sse\b")
# These are 64-bit integers, which Google's JSON may write as strings.
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_DEEPEST_SCHEMA = 40


def read(target: str, body: Json) -> ModelRequest:
    path, body = asking.path_of(target), in_camel_case(body)
    model = asking.named_in(path, r"/(?:models|tunedModels|endpoints)/([^:]+):\w+$")
    config = in_camel_case(body.get("generationConfig"))
    tools, contents = repeated(body, "tools"), repeated(body, "contents")
    turns = [content for content in contents if content.get("role") == "model"]
    declarations = (each for tool in tools for each in repeated(tool, "functionDeclarations"))
    calling = in_camel_case(in_camel_case(body.get("toolConfig")).get("functionCallingConfig"))
    thinking, version = in_camel_case(config.get("thinkingConfig")), models.gemini_version(model)
    thinks = version >= 2.5 and thinking.get("thinkingBudget") != 0
    searches = any(key.startswith("googleSearch") for tool in tools for key in tool)
    modalities = [each.upper() for each in asking.strings_at(config, "responseModalities")]
    is_enum = config.get("responseMimeType") == "text/x.enum"
    ask = ModelRequest(
        path=path,
        model=model,
        stream=path.endswith(":streamGenerateContent"),
        tools=tuple(_tool(each) for each in declarations if string_at(each, "name")),
        text_schema=_text_schema(config),
        text_values=asking.strings_at(_response_schema(config), "enum") if is_enum else (),
        wants_reasoning=thinking.get("includeThoughts") is True,
        # From Gemini 3 on, a call that comes back without its signature is refused.
        wants_signatures=version >= 3,
        signs_output=thinks or version >= 3,
        features=asking.features(
            {
                "thinking": thinks,
                "code": any(tool.get("codeExecution") is not None for tool in tools),
                "search": searches,
                "sources": searches,
                "images": "IMAGE" in modalities or "image" in (model or ""),
                "partial-arguments": calling.get("streamFunctionCallArguments") is True,
            }
        ),
        stop_sequences=asking.strings_at(config, "stopSequences"),
        max_tokens=asking.number_at(config, "maxOutputTokens"),
        choices=asking.choices_at(config, "candidateCount"),
        logprobs=_logprobs(config),
        history=_joined(asking.spoken(part for turn in turns for part in _parts(turn))),
        results=tuple(result for content in contents for result in _results(content)),
        ends_with_result=bool(contents and _results(contents[-1])),
        is_continued=bool(body.get("cachedContent")),
        variant=None if _ASKS_FOR_SSE.search(target) else JSON_ARRAY,
    )
    return _with_choice(ask, calling)


def in_camel_case(message: Any) -> Json:
    """Its keys in camelCase. The values are left alone, since some are the user's own JSON."""
    return {
        re.sub("_([a-z])", lambda match: match[1].upper(), key): value
        for key, value in object_at(message).items()
    }


def repeated(owner: Json, key: str) -> list[Json]:
    """One object may stand for a list of one."""
    if isinstance(owner.get(key), dict):
        return [in_camel_case(owner[key])]
    return [in_camel_case(item) for item in objects_at(owner, key)]


def _with_choice(ask: ModelRequest, config: Json) -> ModelRequest:
    ask = asking.with_choice(ask, config.get("mode"))
    names = asking.list_at(config, "allowedFunctionNames")
    if ask.choice == "required" and len(names) == 1:
        return asking.forced_to(ask, names[0])
    return asking.limited_to(ask, names) if names else ask


def _tool(declaration: Json) -> Tool:
    schema = object_at(declaration, "parametersJsonSchema")
    return Tool(declaration["name"], schema or _json_schema(declaration.get("parameters")))


def _text_schema(config: Json) -> Json | None:
    if config.get("responseMimeType") != "application/json":
        return None
    return _response_schema(config)


def _response_schema(config: Json) -> Json:
    return object_at(config, "responseJsonSchema") or _json_schema(config.get("responseSchema"))


def _logprobs(config: Json) -> int | None:
    if config.get("responseLogprobs") is not True:
        return None
    return asking.number_at(config, "logprobs") or 0


def _json_schema(message: Any, depth: int = 0) -> Json:
    """Google's own `Schema`, which is a part of OpenAPI with upper-case types, as JSON Schema."""
    if depth > _DEEPEST_SCHEMA:
        return {}
    schema: Json = {}
    for key, value in in_camel_case(message).items():
        match key, value:
            case "type", str() if value.upper() != "TYPE_UNSPECIFIED":
                schema[key] = value.lower()
            case "items", dict():
                schema[key] = _json_schema(value, depth + 1)
            case "anyOf", list():
                schema[key] = [_json_schema(each, depth + 1) for each in value]
            case "properties" | "defs", dict():
                inner = {name: _json_schema(each, depth + 1) for name, each in value.items()}
                schema["$defs" if key == "defs" else key] = inner
            case "ref", str():
                schema["$ref"] = value.replace("#/defs/", "#/$defs/")
            case _, str() if key in _COUNTS and re.fullmatch("[0-9]{1,18}", value):
                schema[key] = int(value)
            case _ if key != "type":
                schema[key] = value
    return schema


def _parts(content: Json) -> Iterator[Part]:
    for entry in repeated(content, "parts"):
        if call := object_at(entry, "functionCall"):
            part = asking.call_part(call.get("id"), call.get("name"), call.get("args"))
        elif code := string_at(entry, "executableCode", "code"):
            part = Part("code", code)
        else:
            text = string_at(entry, "text") or ""
            part = Part("reasoning" if entry.get("thought") is True else "text", text)
        if signature := string_at(entry, "thoughtSignature"):
            # The provider writes plain base64, and its Python SDK sends back the URL-safe kind.
            part = replace(part, signature=_plain_base64(signature))
        yield part


def _plain_base64(text: str) -> str:
    return text.replace("-", "+").replace("_", "/")


def _joined(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """The SDKs send a streamed text back delta by delta. A signature ends a part."""
    joined: list[Part] = []
    for part in parts:
        goes_on = joined and joined[-1].kind == part.kind and not joined[-1].signature
        if goes_on and part.kind in ("text", "reasoning"):
            joined[-1] = replace(part, value=joined[-1].value + part.value)
        else:
            joined.append(part)
    return tuple(joined)


def _results(content: Json) -> list[ToolResult]:
    return [
        ToolResult(string_at(reply, "id"), string_at(reply, "name"), as_text(reply.get("response")))
        for entry in repeated(content, "parts")
        if (reply := object_at(entry, "functionResponse"))
    ]
