"""Writing an answer as Chat Completions."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.dialects import nearest
from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.dialects.openai_chat.errors import error_events, fit_failure
from streamdoctor.framing.sse import DONE
from streamdoctor.model.answer import Answer, Kind, Part, Tokens
from streamdoctor.model.jsonio import Json

# In the order that they are sent. OpenAI shows no reasoning, so that field is DeepSeek's.
_FIELDS: dict[Kind, str] = {
    "reasoning": "reasoning_content",
    "text": "content",
    "refusal": "refusal",
}
_CREATED = 1767225600


def fit(answer: Answer) -> Answer:
    """A message has one value for each field, and then calls. Usage follows the finish."""
    answer = fit_failure(answer)
    calls = nearest.with_call_ids(answer.calls, {"call": "call_"})
    return replace(
        answer,
        parts=(*nearest.one_part_each(answer, _FIELDS), *calls),
        usage=answer.usage if answer.finish else None,
        id=answer.id or "chatcmpl-1",
        model=answer.model or nearest.MODEL,
    )


def events(answer: Answer) -> list[WireEvent]:
    stream: list[WireEvent] = [("", _chunk(answer, [_choice(d)])) for d in _deltas(answer)]
    if answer.failure:
        stream += error_events(answer.failure.message, answer.failure.code)
    elif answer.finish:
        stream.append(("", _chunk(answer, [_choice({}, _finish_reason(answer))])))
        if answer.usage:
            stream.append(("", _chunk(answer, []) | {"usage": _usage(answer.usage)}))
        stream.append(("", DONE))
    return stream


def document(answer: Answer) -> Json:
    message: Json = {"role": "assistant", "content": None, "refusal": None, "annotations": []}
    for part in answer.parts:
        if part.kind == "call":
            message.setdefault("tool_calls", []).append(_call(part, part.value))
        else:
            message[_FIELDS[part.kind]] = part.value
    reason = _finish_reason(answer)
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reason}
    reply = _envelope(answer, "chat.completion", [choice])
    if answer.usage:
        reply["usage"] = _usage(answer.usage)
    return reply


def _deltas(answer: Answer) -> Iterator[Json]:
    opening: Json = {"role": "assistant", "content": None, "refusal": None}
    if answer.of_kind("refusal"):
        opening["refusal"] = ""
    if answer.of_kind("text") or not answer.parts:
        opening["content"] = ""
    yield opening
    for kind, field in _FIELDS.items():
        for part in answer.of_kind(kind):
            yield from ({field: delta} for delta in part.deltas)
    for index, call in enumerate(answer.calls):
        yield {"tool_calls": [{"index": index, **_call(call, "")}]}
        for delta in call.deltas:
            yield {"tool_calls": [{"index": index, "function": {"arguments": delta}}]}


def _call(call: Part, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _choice(delta: Json, finish_reason: str | None = None) -> Json:
    return {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}


def _chunk(answer: Answer, choices: list[Json]) -> Json:
    chunk = _envelope(answer, "chat.completion.chunk", choices)
    if answer.usage:
        # A client that asks for usage gets the key in every chunk.
        chunk["usage"] = None
    return chunk


def _envelope(answer: Answer, object: str, choices: list[Json]) -> Json:
    return {
        "id": answer.id,
        "object": object,
        "created": _CREATED,
        "model": answer.model,
        "service_tier": "default",
        "system_fingerprint": "fp_0123456789",
        "choices": choices,
    }


def _finish_reason(answer: Answer) -> str:
    if answer.finish == "length":
        return "length"
    if answer.finish == "filter":
        return "content_filter"
    return "tool_calls" if answer.calls else "stop"


def _usage(tokens: Tokens) -> Json:
    return {
        "prompt_tokens": tokens.input,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cached, "audio_tokens": 0},
        "completion_tokens_details": {
            "reasoning_tokens": tokens.reasoning,
            "audio_tokens": 0,
            "accepted_prediction_tokens": 0,
            "rejected_prediction_tokens": 0,
        },
    }
