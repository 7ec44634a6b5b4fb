"""Writing its events, and its unstreamed message."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.dialects import nearest
from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.model.answer import Answer, Kind, Part, Tokens
from streamdoctor.model.jsonio import Json

# A refusal is only a stop reason here, so there is no part for one.
_KINDS: tuple[Kind, ...] = ("text", "reasoning", "code", "call", "server-call")
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "filter": "refusal"}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def fit(answer: Answer) -> Answer:
    answer = nearest.with_known_failure(answer, _ERROR_TYPES.values(), "api_error")
    held = nearest.held_parts(answer, _KINDS, signed=["reasoning"])
    parts = nearest.with_call_ids(held, {"call": "toolu_", "server-call": "srvtoolu_"})
    usage = nearest.usage_of(answer)
    return replace(
        answer,
        # A call with no deltas has the input that its block starts with.
        parts=tuple(
            replace(part, value=part.value or "{}") if part.kind in nearest.CALLS else part
            for part in parts
        ),
        usage=usage if answer.finish else _usage_at_start(usage),
        id=answer.id or "msg_1",
        model=answer.model or nearest.MODEL,
    )


def events(answer: Answer) -> list[WireEvent]:
    stream: list[WireEvent] = [(event["type"], event) for event in _events(answer)]
    if answer.failure:
        stream += error_events(answer.failure.message, answer.failure.code or "api_error")
    return stream


def document(answer: Answer) -> Json:
    """Arguments that are not a JSON object become `{}`."""
    content = []
    for place, part in enumerate(answer.parts):
        block = _empty_block(part, place)
        content += [block | _filling(part), *_results(block)]
    usage = _final_usage(nearest.usage_of(answer)) | _usage_settings()
    return _message(answer) | _stop(answer) | {"content": content, "usage": usage}


def _events(answer: Answer) -> Iterator[Json]:
    usage = nearest.usage_of(answer)
    start = _message(answer) | {"usage": _usage(_usage_at_start(usage)) | _usage_settings()}
    yield {"type": "message_start", "message": start}
    for index, (block, deltas) in enumerate(_blocks(answer)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        if index == 0:
            yield {"type": "ping"}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if answer.finish:
        yield {"type": "message_delta", "delta": _stop(answer), "usage": _final_usage(usage)}
        yield {"type": "message_stop"}


def _message(answer: Answer) -> Json:
    return {
        "id": answer.id,
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "stop_details": None,
    }


def _stop(answer: Answer) -> Json:
    reason = _STOP_REASONS[answer.finish or "stop"]
    if reason == "end_turn" and answer.calls:
        reason = "tool_use"
    sequence = answer.stopped_at if reason == "end_turn" else None
    reason = "stop_sequence" if sequence else reason
    return {"stop_reason": reason, "stop_sequence": sequence, "stop_details": None}


def _blocks(answer: Answer) -> Iterator[tuple[Json, list[Json]]]:
    """Each block as it starts, with its deltas."""
    for place, part in enumerate(answer.parts):
        block = _empty_block(part, place)
        yield block, _deltas(part)
        for result in _results(block):
            yield result, []


def _empty_block(part: Part, place: int) -> Json:
    if part.kind == "text":
        return {"type": "text", "text": ""}
    if nearest.is_redacted(part):
        return {"type": "redacted_thinking", "data": part.signature}
    if part.kind == "reasoning":
        return {"type": "thinking", "thinking": "", "signature": ""}
    call: Json = {"id": part.id, "name": part.name, "input": {}}
    if part.kind == "call":
        return {"type": "tool_use", **call, "caller": {"type": "direct"}}
    if part.kind == "code":
        call |= {"id": f"srvtoolu_code_{place}", "name": "code_execution"}
    elif part.name != "web_search":
        # The provider's own tools have fixed names. A tool of an MCP server may have any.
        return {"type": "mcp_tool_use", **call, "server_name": "server"}
    return {"type": "server_tool_use", **call}


def _deltas(part: Part) -> list[Json]:
    if nearest.is_redacted(part):
        return []
    if part.kind == "text":
        return [{"type": "text_delta", "text": delta} for delta in part.deltas]
    if part.kind == "reasoning":
        deltas = [{"type": "thinking_delta", "thinking": delta} for delta in part.deltas]
        if part.signature:
            deltas.append({"type": "signature_delta", "signature": part.signature})
        return deltas
    pieces = nearest.code_as_arguments(part, "code") if part.kind == "code" else part.deltas
    # The provider's first delta of an input is always empty, and an empty input has no other.
    pieces = [] if part.kind == "call" and part.value == "{}" else pieces
    return [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *pieces]]


def _filling(part: Part) -> Json:
    """What all the deltas add to the empty block."""
    if nearest.is_redacted(part):
        return {}
    if part.kind == "text":
        return {"text": part.value}
    if part.kind == "reasoning":
        return {"thinking": part.value, "signature": part.signature or ""}
    if part.kind == "code":
        return {"input": {"code": part.value}}
    return {"input": nearest.parsed_arguments(part) or {}}


def _results(block: Json) -> list[Json]:
    """The block that follows a tool that the provider ran. An answer holds no output of one."""
    if block["type"] not in ("server_tool_use", "mcp_tool_use"):
        return []
    result: Json = {"tool_use_id": block["id"], "content": []}
    if block["type"] == "mcp_tool_use":
        return [{"type": "mcp_tool_result", **result, "is_error": False}]
    if block["name"] == "code_execution":
        run = {"stdout": "", "stderr": "", "return_code": 0, "content": []}
        result["content"] = {"type": "code_execution_result", **run}
    return [{"type": f"{block['name']}_tool_result", **result}]


def _usage_at_start(usage: Tokens) -> Tokens:
    """All of the input is counted by then, and the first token of the output."""
    return Tokens(usage.input, min(usage.output, 1), usage.cached)


def _usage(usage: Tokens) -> Json:
    return {
        "input_tokens": usage.input - usage.cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": usage.cached,
        "output_tokens": usage.output,
    }


def _usage_settings() -> Json:
    written = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0}
    return {"cache_creation": written, "service_tier": "standard", "inference_geo": "not_available"}


def _final_usage(usage: Tokens) -> Json:
    return _usage(usage) | {"output_tokens_details": {"thinking_tokens": usage.reasoning}}


def error_events(message: str, code: str = "api_error") -> list[WireEvent]:
    return [("error", {"type": "error", "error": {"type": code, "message": message}})]


def error_body(status: int, message: str) -> Json:
    error = {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}
    return {"type": "error", "error": error, "request_id": "req_1"}
