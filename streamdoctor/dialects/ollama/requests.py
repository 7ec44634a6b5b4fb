"""Reading its requests."""

from typing import Any

from streamdoctor.dialects import asking
from streamdoctor.dialects.openai_chat.requests import function_tools, with_messages
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json


def read(target: str, body: Json) -> ModelRequest:
    ask = ModelRequest(
        path=asking.path_of(target),
        model=asking.string_at(body, "model"),
        stream=body.get("stream") is not False,
        tools=function_tools(body),
        text_schema=_text_schema(body.get("format")),
        # It is true, or a level such as "high".
        wants_reasoning=body.get("think") is True or bool(asking.string_at(body, "think")),
        is_continued=bool(asking.list_at(body, "context")),
        prefill=asking.prefill_in(asking.objects_at(body, "messages")),
        stop_sequences=asking.strings_at(body, "options", "stop"),
        max_tokens=asking.number_at(body, "options", "num_predict"),
        logprobs=asking.logprobs_in(body),
    )
    return with_messages(ask, body)


def _text_schema(format: Any) -> Json | None:
    if format == "json" or isinstance(format, dict):
        return asking.object_at(format)
    return None
