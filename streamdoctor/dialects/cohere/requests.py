"""Reading version 2's requests."""

from streamdoctor.dialects import asking
from streamdoctor.dialects.openai_chat.requests import function_tools, with_messages
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json


def read(target: str, body: Json) -> ModelRequest:
    ask = ModelRequest(
        path=asking.path_of(target),
        model=asking.string_at(body, "model"),
        stream=body.get("stream") is True,
        tools=function_tools(body),
        text_schema=_text_schema(asking.object_at(body, "response_format")),
        wants_reasoning=asking.value_at(body, "thinking", "type") == "enabled",
        features=asking.features({"sources": body.get("documents") or body.get("tools")}),
        stop_sequences=asking.strings_at(body, "stop_sequences"),
        max_tokens=asking.number_at(body, "max_tokens"),
        logprobs=asking.logprobs_in(body),
    )
    return with_messages(asking.with_choice(ask, body.get("tool_choice")), body)


def _text_schema(format: Json) -> Json | None:
    if format.get("type") != "json_object":
        return None
    return asking.object_at(format, "json_schema") or asking.object_at(format, "schema")
