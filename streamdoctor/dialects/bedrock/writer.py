"""Writing Converse's events, and its unstreamed response."""

from collections.abc import Iterator
from dataclasses import replace
from string import ascii_letters

from streamdoctor.dialects import nearest
from streamdoctor.dialects.anthropic import writer as anthropic
from streamdoctor.dialects.bedrock.reader import CODE_ARGUMENT, CODE_TOOL
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model.answer import Answer, Kind, Part
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

_KINDS: tuple[Kind, ...] = ("text", "reasoning", "code", "call", "server-call")
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "filter": "content_filtered"}
USUAL_EXCEPTION = "modelStreamErrorException"
EXCEPTIONS = (
    USUAL_EXCEPTION,
    "internalServerException",
    "serviceUnavailableException",
    "throttlingException",
    "validationException",
)


def fit(answer: Answer) -> Answer:
    """A reply names neither itself nor its model, and has no count of reasoning."""
    answer = nearest.with_known_failure(answer, EXCEPTIONS, USUAL_EXCEPTION)
    held = nearest.held_parts(answer, _KINDS, signed=["reasoning"])
    # A call of the code tool would be read as code.
    held = [part for part in held if part.name != CODE_TOOL]
    parts = nearest.with_call_ids(held, dict.fromkeys(nearest.CALLS, "tooluse_"))
    usage = replace(nearest.usage_of(answer), reasoning=0) if answer.finish else None
    return replace(answer, parts=tuple(parts), usage=usage, id=None, model=None)


def events(answer: Answer) -> list[WireEvent]:
    stream: list[WireEvent] = []
    for number, (name, fields) in enumerate(_events(answer)):
        # The provider pads each event to a different length.
        padding = ascii_letters[: 4 + number * 7 % 48]
        stream.append((name, {**fields, "p": padding}))
    if answer.failure:
        stream += error_events(answer.failure.message, answer.failure.code or USUAL_EXCEPTION)
    return stream


def document(answer: Answer) -> Json:
    """Arguments that are not a JSON object become `{}`."""
    content = []
    for place, part in enumerate(answer.parts):
        content.append(_whole_block(part, place))
        if result := _result(part, place):
            content.append({"toolResult": {**result, "content": []}})
    message = {"role": "assistant", "content": content}
    return {"output": {"message": message}, "stopReason": _stop_reason(answer), **_metadata(answer)}


def _events(answer: Answer) -> Iterator[tuple[str, Json]]:
    yield "messageStart", {"role": "assistant"}
    for index, (start, deltas) in enumerate(_blocks(answer)):
        if start:
            yield "contentBlockStart", {"contentBlockIndex": index, "start": start}
        for delta in deltas:
            yield "contentBlockDelta", {"contentBlockIndex": index, "delta": delta}
        yield "contentBlockStop", {"contentBlockIndex": index}
    if answer.finish:
        yield "messageStop", {"stopReason": _stop_reason(answer)}
        yield "metadata", _metadata(answer)


def _blocks(answer: Answer) -> Iterator[tuple[Json | None, list[Json]]]:
    """Each block's start, which text and reasoning do without, and its deltas."""
    for place, part in enumerate(answer.parts):
        if part.kind == "text":
            yield None, [{"text": delta} for delta in part.deltas]
        elif nearest.is_redacted(part):
            yield None, [{"reasoningContent": {"redactedContent": part.signature}}]
        elif part.kind == "reasoning":
            contents = [{"text": delta} for delta in part.deltas]
            if part.signature:
                contents.append({"signature": part.signature})
            yield None, [{"reasoningContent": content} for content in contents]
        else:
            deltas = [{"toolUse": {"input": piece}} for piece in _input_pieces(part)]
            yield {"toolUse": _tool(part, place)}, deltas
        if result := _result(part, place):
            yield {"toolResult": result}, []


def _input_pieces(part: Part) -> list[str]:
    if part.kind == "code":
        return nearest.code_as_arguments(part, CODE_ARGUMENT)
    return part.deltas or [""]


def _whole_block(part: Part, place: int) -> Json:
    if part.kind == "text":
        return {"text": part.value}
    if nearest.is_redacted(part):
        return {"reasoningContent": {"redactedContent": part.signature}}
    if part.kind == "reasoning":
        reasoning = {"text": part.value}
        if part.signature:
            reasoning["signature"] = part.signature
        return {"reasoningContent": {"reasoningText": reasoning}}
    if part.kind == "code":
        return {"toolUse": {**_tool(part, place), "input": {CODE_ARGUMENT: part.value}}}
    return {"toolUse": {**_tool(part, place), "input": nearest.parsed_arguments(part) or {}}}


def _tool(part: Part, place: int) -> Json:
    tool = {"toolUseId": part.id, "name": part.name}
    if part.kind == "code":
        tool = {"toolUseId": f"tooluse_code_{place}", "name": CODE_TOOL}
    if part.kind != "call":
        tool["type"] = "server_tool_use"
    return tool


def _result(part: Part, place: int) -> Json | None:
    """What follows a tool that the provider ran. An answer holds no output of one."""
    if part.kind not in ("code", "server-call"):
        return None
    tool = _tool(part, place)
    return {"toolUseId": tool["toolUseId"], "type": f"{tool['name']}_result", "status": "success"}


def _stop_reason(answer: Answer) -> str:
    if answer.finish == "stop" and answer.calls:
        return "tool_use"
    if answer.finish == "stop" and answer.stopped_at:
        return "stop_sequence"
    return _STOP_REASONS[answer.finish or "stop"]


def _metadata(answer: Answer) -> Json:
    tokens = nearest.usage_of(answer)
    usage = {
        "inputTokens": tokens.input - tokens.cached,
        "outputTokens": tokens.output,
        "totalTokens": tokens.input + tokens.output,
    }
    if tokens.cached:
        usage |= {"cacheReadInputTokens": tokens.cached, "cacheWriteInputTokens": 0}
    return {"usage": usage | {"serverToolUsage": {}}, "metrics": {"latencyMs": 0}}


def error_events(message: str, code: str = USUAL_EXCEPTION) -> list[WireEvent]:
    return [(code, {"message": message})]


def invoke_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    """InvokeModel passes on Anthropic's events, and reports a failure in Bedrock's own way."""
    return replace(dialect, writer=_InvokeWriter())


class _InvokeWriter:
    document = staticmethod(anthropic.document)

    def fit(self, answer: Answer) -> Answer:
        failure = nearest.with_known_failure(answer, EXCEPTIONS, USUAL_EXCEPTION).failure
        return replace(anthropic.fit(answer), failure=failure)

    def events(self, answer: Answer) -> list[WireEvent]:
        passed_on = anthropic.events(replace(answer, failure=None))
        stream: list[WireEvent] = [("chunk", value) for name, value in passed_on if name != "ping"]
        if answer.failure:
            return stream + error_events(
                answer.failure.message, answer.failure.code or USUAL_EXCEPTION
            )
        if answer.finish:
            tokens = nearest.usage_of(answer)
            metrics = {
                "inputTokenCount": tokens.input - tokens.cached,
                "outputTokenCount": tokens.output,
                "invocationLatency": 0,
                "firstByteLatency": 0,
            }
            stop = {"type": "message_stop", "amazon-bedrock-invocationMetrics": metrics}
            stream[-1] = "chunk", stop
        return stream
