"""Writing an answer as Chat Completions."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.dialects import nearest
from streamdoctor.dialects.dialect import WireEvent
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
SERVER_ERROR = "server_error"
_ERROR_TYPES = {429: "tokens"}
_ERROR_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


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
    if len(answer.parts) == len(answer.calls) == 1:
        # A lone call starts in the role's chunk. With two, the role comes alone.
        head, *rest = _call_deltas(answer.calls)
        yield from (opening | head, *rest)
        return
    yield opening
    for kind, field in _FIELDS.items():
        for part in answer.of_kind(kind):
            yield from ({field: delta} for delta in part.deltas)
    yield from _call_deltas(answer.calls)


def _call_deltas(calls: list[Part]) -> Iterator[Json]:
    for index, call in enumerate(calls):
        yield {"tool_calls": [{"index": index, **_call(call, "")}]}
        for delta in call.deltas:
            yield {"tool_calls": [{"index": index, **_with_value(call, {}, delta)}]}


def _call(call: Part, arguments: str) -> Json:
    kind = "custom" if call.form == "custom" else "function"
    entry = {"id": call.id, "type": kind, **_with_value(call, {"name": call.name}, arguments)}
    if call.signature:
        entry["extra_content"] = {"google": {"thought_signature": call.signature}}
    return entry


def _with_value(call: Part, fields: Json, value: str) -> Json:
    if call.form == "custom":
        return {"custom": {**fields, "input": value}}
    return {"function": {**fields, "arguments": value}}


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


def fit_failure(answer: Answer) -> Answer:
    """Every error of OpenAI's has a code."""
    code = answer.failure.code if answer.failure else None
    return nearest.with_failure_code(answer, code or SERVER_ERROR)


def error_events(message: str, code: str | None = SERVER_ERROR) -> list[WireEvent]:
    error = {"message": message, "type": code, "param": None, "code": code}
    return [("", {"error": error})]


def error_body(status: int, message: str) -> Json:
    kind, code = _ERROR_TYPES.get(status, "invalid_request_error"), _ERROR_CODES.get(status)
    kind = SERVER_ERROR if status >= 500 else kind
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
