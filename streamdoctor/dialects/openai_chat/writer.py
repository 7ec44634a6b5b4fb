"""Writing an answer as Chat Completions."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.dialects import nearest
from streamdoctor.dialects.asking import object_at, objects_at
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.framing.sse import DONE
from streamdoctor.model.answer import Answer, Kind, Part, Tokens
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

# In the order that they are sent. OpenAI shows no reasoning, so that field is DeepSeek's.
_FIELDS: dict[Kind, str] = {
    "reasoning": "reasoning_content",
    "text": "content",
    "refusal": "refusal",
}
_CREATED = 1767225600
SERVER_ERROR = "server_error"
FUNCTIONS = "functions"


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


def fit_failure(answer: Answer) -> Answer:
    """Every error of OpenAI's has a code."""
    code = answer.failure.code if answer.failure else None
    return nearest.with_failure_code(answer, code or SERVER_ERROR)


def error_events(message: str, code: str | None = SERVER_ERROR) -> list[WireEvent]:
    error = {"message": message, "type": code, "param": None, "code": code}
    return [("", {"error": error})]


def error_body(status: int, message: str) -> Json:
    return {"error": {"message": message, "type": "api_error", "param": None, "code": None}}


def variant_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    """Return the dialect in the legacy spelling `function_call`, if the request has that."""
    if ask.variant == FUNCTIONS:
        return replace(dialect, writer=_FunctionsWriter(), rewrite=_with_function_call)
    return dialect


def completions_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    return replace(dialect, writer=_CompletionsWriter(), rewrite=_as_completion)


class _FunctionsWriter:
    events = staticmethod(events)
    document = staticmethod(document)

    def fit(self, answer: Answer) -> Answer:
        """There is at most one call, and it has no id."""
        answer = fit(answer)
        others = [part for part in answer.parts if part.kind != "call"]
        calls = [replace(call, id=None) for call in answer.calls[:1]]
        return replace(answer, parts=(*others, *calls))


class _CompletionsWriter:
    events = staticmethod(events)
    document = staticmethod(document)

    def fit(self, answer: Answer) -> Answer:
        """There is only text."""
        return fit(replace(answer, parts=tuple(answer.of_kind("text"))))


def _with_function_call(reply: Json) -> Json:
    choices = [dict(choice) for choice in objects_at(reply, "choices")]
    for choice in choices:
        key = "delta" if "delta" in choice else "message"
        if calls := objects_at(choice, key, "tool_calls"):
            choice[key] = {**choice[key], "function_call": calls[0].get("function")}
            del choice[key]["tool_calls"]
        if choice.get("finish_reason") == "tool_calls":
            choice["finish_reason"] = "function_call"
    return reply | {"choices": choices} if choices else reply


def _as_completion(reply: Json) -> Json:
    if "choices" not in reply:
        return reply
    choices = []
    for choice in objects_at(reply, "choices"):
        message = object_at(choice, "delta") or object_at(choice, "message")
        rest = {key: value for key, value in choice.items() if key not in ("delta", "message")}
        choices.append({"text": message.get("content") or "", **rest})
    return reply | {"object": "text_completion", "choices": choices}
