"""Writing an answer as a response: one output item for each part."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import shake_128

from streamdoctor.dialects import nearest, signing
from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.dialects.openai_chat.writer import SERVER_ERROR, fit_failure
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Kind, Part, Tokens
from streamdoctor.model.jsonio import Json

# For each kind: the stem of its events, and the field that holds its value in `.done`.
_STEMS: dict[Kind, tuple[str, str]] = {
    "text": ("output_text", "text"),
    "refusal": ("refusal", "refusal"),
    "reasoning": ("reasoning_summary_text", "text"),
    "code": ("code_interpreter_call_code", "code"),
    "call": ("function_call_arguments", "arguments"),
    "server-call": ("mcp_call_arguments", "arguments"),
}
_ID_PREFIXES = {"text": "msg", "refusal": "msg", "reasoning": "rs", "code": "ci", "call": "fc"}
_INCOMPLETE_REASONS = {"length": "max_output_tokens", "filter": "content_filter"}
_CREATED = 1767225600
# Each tool that OpenAI defines and the client runs, and the field of a call that says what to do.
BUILT_IN_FIELDS = {
    "shell": "action",
    "local_shell": "action",
    "computer": "action",
    "apply_patch": "operation",
}
_FORM_PREFIXES = {
    "custom": "ctc",
    "shell": "sh",
    "local_shell": "lsh",
    "computer": "cu",
    "apply_patch": "apc",
}
# What the id of an item states if reasoning came right before it.
AFTER_REASONING = "after reasoning"


def fit(answer: Answer) -> Answer:
    """It holds every kind of part. Usage is in the terminal event."""
    answer = fit_failure(answer)
    parts = list(map(_fitted, nearest.held_parts(answer, _STEMS, signed=["reasoning"])))
    return replace(
        answer,
        parts=tuple(nearest.with_call_ids(parts, {"call": "call_", "server-call": "mcp_"})),
        usage=None if answer.outcome == "truncated" else answer.usage,
        id=answer.id or "resp_1",
        model=answer.model or nearest.MODEL,
    )


def _fitted(part: Part) -> Part:
    """A built-in call comes whole, as an object."""
    if part.form not in BUILT_IN_FIELDS:
        return part
    return part.with_deltas([jsonio.dumps(nearest.parsed_arguments(part) or {}).decode()])


def events(answer: Answer) -> list[WireEvent]:
    return [
        (name, {"type": name, "sequence_number": number, **fields})
        for number, (name, fields) in enumerate(_unnumbered(answer))
    ]


def document(answer: Answer) -> Json:
    response = _begun_response(answer)
    response["status"] = answer.outcome
    response["output"] = [_done_item(answer, index) for index in range(len(answer.parts))]
    if answer.outcome == "completed":
        response["completed_at"] = _CREATED + 1
    if answer.usage:
        response["usage"] = usage_object(answer.usage)
    if answer.failure:
        response["error"] = {"code": answer.failure.code, "message": answer.failure.message}
    elif answer.finish in _INCOMPLETE_REASONS:
        response["incomplete_details"] = {"reason": _INCOMPLETE_REASONS[answer.finish]}
    return response


def _unnumbered(answer: Answer) -> Iterator[tuple[str, Json]]:
    yield "response.created", {"response": _begun_response(answer)}
    yield "response.in_progress", {"response": _begun_response(answer)}
    for index, part in enumerate(answer.parts):
        added = _item(answer, index, "", "in_progress")
        yield "response.output_item.added", {"output_index": index, "item": added}
        place = {"item_id": added["id"], "output_index": index}
        for step, fields in _inside_item(part):
            yield f"response.{step}", place | fields
        done = _done_item(answer, index)
        yield "response.output_item.done", {"output_index": index, "item": done}
    if answer.failure:
        yield "error", {"error": error_object(answer.failure.message, answer.failure.code)}
    if answer.outcome != "truncated":
        yield f"response.{answer.outcome}", {"response": document(answer)}


def _inside_item(part: Part) -> Iterator[tuple[str, Json]]:
    match part.kind:
        case "text" | "refusal":
            yield from _bracketed(part, "content_part", {"content_index": 0})
        case "reasoning" if part.value:
            yield from _bracketed(part, "reasoning_summary_part", {"summary_index": 0})
        case "call" if part.form not in BUILT_IN_FIELDS:
            yield from _value_events(part, {})
        case "code":
            yield "code_interpreter_call.in_progress", {}
            yield from _value_events(part, {})
            yield "code_interpreter_call.interpreting", {}
            yield "code_interpreter_call.completed", {}
        case "server-call":
            yield "mcp_call.in_progress", {}
            yield from _value_events(part, {})
            yield "mcp_call.completed", {}


def _bracketed(part: Part, bracket: str, place: Json) -> Iterator[tuple[str, Json]]:
    yield f"{bracket}.added", {**place, "part": _content(part.kind, "")}
    yield from _value_events(part, place)
    yield f"{bracket}.done", {**place, "part": _content(part.kind, part.value)}


def _value_events(part: Part, place: Json) -> Iterator[tuple[str, Json]]:
    stem, done_field = _STEMS[part.kind]
    if part.form == "custom":
        stem, done_field = "custom_tool_call_input", "input"
    steps = [("delta", "delta", delta) for delta in part.deltas]
    for step, field, text in [*steps, ("done", done_field, part.value)]:
        fields = {**place, field: text}
        if part.kind == "text":
            fields["logprobs"] = []
        yield f"{stem}.{step}", fields


def _done_item(answer: Answer, index: int) -> Json:
    part = answer.parts[index]
    was_cut_short = answer.outcome == "incomplete" and index == len(answer.parts) - 1
    item = _item(answer, index, part.value, "incomplete" if was_cut_short else "completed")
    if part.signature:
        item["encrypted_content"] = part.signature
    return item


def _item(answer: Answer, index: int, value: str, status: str) -> Json:
    part = answer.parts[index]
    if part.kind == "server-call":
        call = {"name": part.name, "arguments": value, "server_label": "server"}
        return {"id": part.id, "type": "mcp_call", "status": status, **call}
    # Clients keep the items of a whole conversation by their ids.
    digest = shake_128(f"{answer.id!a} {index}".encode()).hexdigest(12)
    id = f"{_FORM_PREFIXES.get(part.form, _ID_PREFIXES[part.kind])}_{digest}"
    if index and answer.parts[index - 1].kind == "reasoning":
        id = signing.checked_id(id, AFTER_REASONING)
    if part.kind == "call":
        return {"id": id, **_call(part, value), "status": status, "call_id": part.id}
    if part.kind == "code":
        run = {"code": value, "container_id": "cntr_1", "outputs": []}
        return {"id": id, "type": "code_interpreter_call", "status": status, **run}
    content = [_content(part.kind, value)] if value else []
    if part.kind == "reasoning":
        return {"id": id, "type": "reasoning", "summary": content}
    message = {"id": id, "type": "message", "status": status, "content": content}
    return message | {"role": "assistant"} | ({"phase": part.form} if part.form else {})


def _call(part: Part, value: str) -> Json:
    if part.form in BUILT_IN_FIELDS:
        call = {"type": f"{part.form}_call", BUILT_IN_FIELDS[part.form]: jsonio.loads(part.value)}
        return call | {"pending_safety_checks": []} if part.form == "computer" else call
    named = {"name": part.name} | ({"namespace": part.namespace} if part.namespace else {})
    if part.form == "custom":
        return {"type": "custom_tool_call", **named, "input": value}
    return {"type": "function_call", **named, "arguments": value}


def _content(kind: Kind, value: str) -> Json:
    if kind == "reasoning":
        return {"type": "summary_text", "text": value}
    if kind == "refusal":
        return {"type": "refusal", "refusal": value}
    return {"type": "output_text", "annotations": [], "logprobs": [], "text": value}


def _begun_response(answer: Answer) -> Json:
    """Most of these fields repeat the request, and have the values of one that sets none."""
    return {
        "id": answer.id,
        "object": "response",
        "created_at": _CREATED,
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "instructions": None,
        "max_output_tokens": None,
        "model": answer.model,
        "output": [],
        "parallel_tool_calls": True,
        "previous_response_id": None,
        "temperature": 1.0,
        "text": {"format": {"type": "text"}},
        "tool_choice": "auto",
        "tools": [],
        "top_p": 1.0,
        "truncation": "disabled",
        "usage": None,
        "metadata": {},
        "background": False,
        "completed_at": None,
        "max_tool_calls": None,
        "prompt_cache_key": None,
        "reasoning": {"effort": None, "summary": None},
        "safety_identifier": None,
        "service_tier": "default",
        "store": True,
        "top_logprobs": 0,
        "user": None,
    }


def usage_object(tokens: Tokens) -> Json:
    return {
        "input_tokens": tokens.input,
        "input_tokens_details": {"cached_tokens": tokens.cached, "cache_write_tokens": 0},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": tokens.input + tokens.output,
    }


def error_object(message: str, code: str | None = SERVER_ERROR) -> Json:
    return {"type": code, "code": code, "message": message, "param": None}


def error_events(message: str) -> list[WireEvent]:
    error = error_object(message)
    response = {"id": "resp_0", "object": "response", "status": "failed", "output": []}
    failed = {"type": "response.failed", "response": {**response, "error": error}}
    return [
        ("error", {"type": "error", "sequence_number": 0, "error": error}),
        ("response.failed", {**failed, "sequence_number": 0}),
    ]
