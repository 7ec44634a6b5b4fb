"""Writing a whole stream from its parts, with the fewest events that the official SDKs accept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from streamdoctor.dialects.anthropic import errors as anthropic_errors
from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.dialects.openai_chat import errors as chat_errors
from streamdoctor.framing.sse import DONE
from streamdoctor.model.answer import Kind
from streamdoctor.model.jsonio import Json

_FAILURE = "The server had an error."


@dataclass(frozen=True)
class DraftPart:
    kind: Kind
    pieces: tuple[str, ...]
    name: str = ""


@dataclass(frozen=True)
class Draft:
    parts: tuple[DraftPart, ...]
    outcome: Literal["completed", "incomplete", "failed", "truncated"] = "completed"
    model: str = "model"

    @property
    def has_call(self) -> bool:
        return any(part.kind == "call" for part in self.parts)


def responses(draft: Draft) -> Iterator[WireEvent]:
    for number, event in enumerate(_responses(draft)):
        kind = f"response.{event.pop('type')}"
        yield kind, {"type": kind, "sequence_number": number, **event}


def _responses(draft: Draft) -> Iterator[Json]:
    response = {"id": "resp_1", "object": "response", "created_at": 0, "model": draft.model}
    yield {"type": "created", "response": {**response, "status": "in_progress", "output": []}}
    output = []
    for index, part in enumerate(draft.parts):
        text = "".join(part.pieces)
        stem, key, item = _responses_item(part, index, text)
        at: Json = {"item_id": item["id"], "output_index": index}
        added: Json = {**item, "status": "in_progress"}
        holder = next((name for name in ("content", "summary") if name in item), None)
        added[holder or key] = [] if holder else ""
        yield {"type": "output_item.added", "output_index": index, "item": added}
        bracket = "reasoning_summary_part" if holder == "summary" else "content_part"
        if holder:
            at[f"{holder}_index"] = 0
            yield {"type": f"{bracket}.added", **at, "part": {**item[holder][0], key: ""}}
        yield from ({"type": f"{stem}.delta", **at, "delta": piece} for piece in part.pieces)
        yield {"type": f"{stem}.done", **at, key: text}
        if holder:
            yield {"type": f"{bracket}.done", **at, "part": item[holder][0]}
        output.append({**item, "status": "completed"})
        yield {"type": "output_item.done", "output_index": index, "item": output[-1]}
    details: dict[str, Json] = {
        "completed": {"usage": _responses_usage(draft)},
        "incomplete": {"incomplete_details": {"reason": "max_output_tokens"}},
        "failed": {"error": {"code": "server_error", "message": _FAILURE}},
    }
    if draft.outcome in details:
        final = {**response, "status": draft.outcome, "output": output, **details[draft.outcome]}
        yield {"type": draft.outcome, "response": final}


def _responses_item(part: DraftPart, index: int, text: str) -> tuple[str, str, Json]:
    """The stem of the part's events, the field that holds its value, and its finished item."""
    item: Json = {"id": f"item_{index}"}
    message = {**item, "type": "message", "role": "assistant"}
    match part.kind:
        case "text":
            content = [{"type": "output_text", "text": text, "annotations": []}]
            return "output_text", "text", {**message, "content": content}
        case "refusal":
            return (
                "refusal",
                "refusal",
                {**message, "content": [{"type": "refusal", "refusal": text}]},
            )
        case "reasoning":
            item |= {"type": "reasoning", "summary": [{"type": "summary_text", "text": text}]}
            return "reasoning_summary_text", "text", item
        case "code":
            item |= {"type": "code_interpreter_call", "container_id": "cntr_1", "outputs": []}
            return "code_interpreter_call_code", "code", {**item, "code": text}
        case "call":
            item |= {"type": "function_call", "call_id": f"call_{index}", "name": part.name}
            return "function_call_arguments", "arguments", {**item, "arguments": text}
    item |= {"type": "mcp_call", "server_label": "server", "name": part.name}
    return "mcp_call_arguments", "arguments", {**item, "arguments": text}


def _responses_usage(draft: Draft) -> Json:
    return {
        "input_tokens": 1,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": _tokens(draft),
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 1 + _tokens(draft),
    }


def chat(draft: Draft) -> Iterator[WireEvent]:
    def chunk(delta: Json, reason: str | None = None) -> Json:
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0}
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return {**head, "model": draft.model, "choices": [choice]}

    role = {"role": "assistant"}
    for delta in _chat_deltas(draft):
        yield "", chunk(role | delta)
        role = {}
    if draft.outcome == "failed":
        yield from chat_errors.error_events(_FAILURE)
    elif draft.outcome != "truncated":
        reason = "tool_calls" if draft.has_call else "stop"
        tokens = _tokens(draft)
        usage = {"prompt_tokens": 1, "completion_tokens": tokens, "total_tokens": 1 + tokens}
        last = chunk(role, "length" if draft.outcome == "incomplete" else reason)
        yield from (("", {**last, "usage": usage}), ("", DONE))
    elif role:
        yield "", chunk(role)


def _chat_deltas(draft: Draft) -> Iterator[Json]:
    fields = {"text": "content", "reasoning": "reasoning_content", "refusal": "refusal"}
    calls = 0
    for part in draft.parts:
        if part.kind in fields:
            yield from ({fields[part.kind]: piece} for piece in part.pieces)
            continue
        first, *others = part.pieces or [""]
        opening = {"id": f"call_{calls}", "type": "function"}
        function = {"name": part.name, "arguments": first}
        yield {"tool_calls": [{"index": calls, **opening, "function": function}]}
        yield from (
            {"tool_calls": [{"index": calls, "function": {"arguments": p}}]} for p in others
        )
        calls += 1


def anthropic(draft: Draft) -> Iterator[WireEvent]:
    yield from ((event["type"], event) for event in _anthropic(draft))
    if draft.outcome == "failed":
        yield from anthropic_errors.error_events(_FAILURE)


def _anthropic(draft: Draft) -> Iterator[Json]:
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": draft.model}
    usage = {"input_tokens": 1, "output_tokens": 1}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    for index, part in enumerate(draft.parts):
        block: Json = {"type": "text", "text": ""}
        kind, key = "text_delta", "text"
        if part.kind == "reasoning":
            block = {"type": "thinking", "thinking": "", "signature": ""}
            kind, key = "thinking_delta", "thinking"
        elif part.kind.endswith("call"):
            tool = "tool_use" if part.kind == "call" else "server_tool_use"
            block = {"type": tool, "id": f"toolu_{index}", "name": part.name, "input": {}}
            kind, key = "input_json_delta", "partial_json"
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for piece in part.pieces:
            yield {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": kind, key: piece},
            }
        yield {"type": "content_block_stop", "index": index}
    if draft.outcome in ("completed", "incomplete"):
        reason = "tool_use" if draft.has_call else "end_turn"
        delta = {"stop_reason": "max_tokens" if draft.outcome == "incomplete" else reason}
        yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": _tokens(draft)}}
        yield {"type": "message_stop"}


def _tokens(draft: Draft) -> int:
    return sum(len(part.pieces) for part in draft.parts)


ENCODERS: dict[str | None, Callable[[Draft], Iterator[WireEvent]]] = {
    "openai-responses": responses,
    "openai-chat": chat,
    "anthropic": anthropic,
}
