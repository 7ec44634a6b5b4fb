"""Writing version 2's events, and its unstreamed response."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.dialects import logprobs, nearest
from streamdoctor.dialects.asking import objects_at, string_at
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.framing.sse import DONE
from streamdoctor.model.answer import Answer, Kind, Part
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

# The type of a content item, which is also the key of its value.
_CONTENT_TYPES: dict[Kind, str] = {"reasoning": "thinking", "text": "text"}


def fit(answer: Answer) -> Answer:
    """A reply does not name its model, and a failure has no code."""
    answer = nearest.with_failure_code(answer, None)
    calls = nearest.held_parts(answer, ["call"], signed=[])
    calls = nearest.with_call_ids(calls, {"call": "call_"})
    return replace(
        answer,
        parts=(*nearest.one_part_each(answer, _CONTENT_TYPES), *calls),
        # No finish reason speaks of a filter. A limit also leaves the answer incomplete.
        finish="length" if answer.finish == "filter" else answer.finish,
        usage=nearest.usage_of(answer) if answer.finish else None,
        id=answer.id or "reply_1",
        model=None,
    )


def events(answer: Answer) -> list[WireEvent]:
    stream: list[WireEvent] = [(event["type"], event) for event in _events(answer)]
    if answer.failure:
        stream += error_events(answer.failure.message)
    if answer.failure or answer.finish:
        stream.append(("", DONE))
    return stream


def document(answer: Answer) -> Json:
    message: Json = {"role": "assistant"}
    if contents := _contents(answer):
        message["content"] = [_content(part, part.value) for part in contents]
    if answer.calls:
        message["tool_calls"] = [_call(call, call.value) for call in answer.calls]
    return {"id": answer.id, "message": message, **_ending(answer)}


def _events(answer: Answer) -> Iterator[Json]:
    empty = {"role": "assistant", "content": [], "tool_plan": "", "tool_calls": [], "citations": []}
    yield {"id": answer.id, "type": "message-start", "delta": {"message": empty}}
    for index, part in enumerate(_contents(answer)):
        yield _event("content-start", index, content=_content(part, ""))
        for delta in part.deltas:
            yield _event("content-delta", index, content={_CONTENT_TYPES[part.kind]: delta})
        yield {"type": "content-end", "index": index}
    for index, call in enumerate(answer.calls):
        yield _event("tool-call-start", index, tool_calls=_call(call, ""))
        for delta in call.deltas:
            yield _event("tool-call-delta", index, tool_calls={"function": {"arguments": delta}})
        yield {"type": "tool-call-end", "index": index}
    if answer.finish:
        yield {"type": "message-end", "delta": _ending(answer)}


def _event(kind: str, index: int, **message: Json) -> Json:
    return {"type": kind, "index": index, "delta": {"message": message}}


def _contents(answer: Answer) -> list[Part]:
    return [part for part in answer.parts if part.kind in _CONTENT_TYPES]


def _content(part: Part, value: str) -> Json:
    kind = _CONTENT_TYPES[part.kind]
    return {"type": kind, kind: value}


def _call(call: Part, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _ending(answer: Answer) -> Json:
    reason = "TOOL_CALL" if answer.calls else "COMPLETE"
    if answer.stopped_at:
        reason = "STOP_SEQUENCE"
    if answer.finish != "stop":
        reason = "MAX_TOKENS"
    tokens = nearest.usage_of(answer)
    counts = {"input_tokens": tokens.input, "output_tokens": tokens.output}
    billed = counts | {"input_tokens": tokens.input - tokens.unbilled}
    usage: Json = {"billed_units": billed, "tokens": counts, "cached_tokens": tokens.cached}
    if tokens.reasoning:
        usage["tokens"]["reasoning_tokens"] = tokens.reasoning
    return {"finish_reason": reason, "usage": usage}


def error_events(message: str) -> list[WireEvent]:
    delta = {"error": message, "finish_reason": "ERROR", "usage": {}}
    return [("message-end", {"type": "message-end", "delta": delta})]


def v1_error_events(message: str) -> list[WireEvent]:
    end = {"is_finished": True, "event_type": "stream-end", "finish_reason": "ERROR"}
    return [("", {**end, "response": {"text": message}})]


def variant_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    return dialect if ask.logprobs is None else replace(dialect, rewrite=_with_logprobs)


def _with_logprobs(value: Json) -> Json:
    def entry(text: str) -> Json:
        tokens = logprobs.tokens_in(text)
        ids = [len(token.text) for token in tokens]
        return {"text": text, "token_ids": ids, "logprobs": [token.logprob for token in tokens]}

    if text := string_at(value, "delta", "message", "content", "text"):
        return value | {"logprobs": entry(text)}
    texts = [string_at(block, "text") for block in objects_at(value, "message", "content")]
    return value | {"logprobs": list(map(entry, filter(None, texts)))} if texts else value
