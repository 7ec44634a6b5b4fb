"""Small streams, so that each test shows only what matters to it."""

import json

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.registry import DIALECTS
from streamdoctor.framing import eventstream
from streamdoctor.model.records import Finding, Result
from streamdoctor.model.trace import Chunks, End, Trace, held
from streamdoctor.runner.engines import Replay
from tests.text_streams import events_saying

DONE = "[DONE]"
SECOND_IMPORT = ("import", " os", "\n", "import", " sys")


def event(value, name=None):
    if isinstance(value, bytes):
        return value
    data = value if isinstance(value, str) else json.dumps(value)
    return (f"event: {name}\n" * bool(name) + f"data: {data}\n\n").encode()


def sse(*values):
    return b"".join(map(event, values))


def named(*values):
    return b"".join(event(value, value["type"]) for value in values)


def ndjson(*values):
    return b"".join(json.dumps(value).encode() + b"\n" for value in values)


def frames(*events):
    return b"".join(eventstream.encode(name, json.dumps(value).encode()) for name, value in events)


def chunk(delta=None, finish=None, **fields):
    delta = {"content": delta} if isinstance(delta, str) else delta or {}
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {
        "id": "c1",
        "object": "chat.completion.chunk",
        "model": "m",
        "choices": [choice],
        **fields,
    }


def call(index=0, arguments="", **fields):
    function = {"arguments": arguments} | ({"name": fields.pop("name")} if "name" in fields else {})
    fields = ({"type": "function"} if fields.get("id") else {}) | fields
    return {"tool_calls": [{"index": index, "function": function, **fields}]}


def chat_events(*deltas, finish="stop"):
    usage = {"prompt_tokens": 9, "completion_tokens": len(deltas)}
    return [
        chunk({"role": "assistant"}),
        *map(chunk, deltas),
        chunk(None, finish, usage=usage),
        DONE,
    ]


def chat(*deltas, finish="stop"):
    return sse(*chat_events(*deltas, finish=finish))


def responses_events(*deltas, kind="code", final=None, end="completed"):
    whole = "".join(deltas) if final is None else final
    stem, key, item = {
        "code": ("code_interpreter_call_code", "code", {"type": "code_interpreter_call"}),
        "call": ("function_call_arguments", "arguments", {"type": "function_call", "name": "f"}),
        "text": ("output_text", "text", {"type": "message"}),
    }[kind]
    item = {**item, "id": "i1", "call_id": "call_1"}
    content = {"content": [{"type": "output_text", "text": whole}]}
    done = item | (content if kind == "text" else {key: whole})
    item |= {"content": [{"type": "output_text", "text": ""}]} if kind == "text" else {key: ""}
    at = {"output_index": 0, "content_index": 0, "item_id": "i1"}
    response = {"id": "r1", "model": "m", "instructions": "private instructions"}
    last = {"status": end, "output": [done], "usage": {"input_tokens": 9, "output_tokens": 5}}
    last |= {"error": {"code": "server_error", "message": "boom"}} if end == "failed" else {}
    events = [
        {"type": "response.created", "response": {**response, "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        *({"type": f"response.{stem}.delta", **at, "delta": delta} for delta in deltas),
        {"type": f"response.{stem}.done", **at, key: whole},
        {"type": "response.output_item.done", "output_index": 0, "item": done},
        {"type": f"response.{end}", "response": response | last},
    ]
    return [{**each, "sequence_number": number} for number, each in enumerate(events)]


def responses(*deltas, **options):
    return named(*responses_events(*deltas, **options))


def anthropic_events(*deltas, block=None, stop="end_turn"):
    kind, key = ("input_json_delta", "partial_json") if block else ("text_delta", "text")
    usage = {"input_tokens": 9, "output_tokens": 1}
    message = {"id": "m1", "model": "m", "content": [], "usage": usage}
    start = block or {"type": "text", "text": ""}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": start},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": kind, key: d}}
            for d in deltas
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def anthropic(*deltas, **options):
    return named(*anthropic_events(*deltas, **options))


def candidate(*parts, **fields):
    return {"candidates": [{"content": {"parts": list(parts)}, **fields}], "modelVersion": "m"}


def every_dialect(*texts):
    """A whole stream of these text deltas in each dialect."""
    return {
        dialect.name: b"".join(map(dialect.frame, events_saying(dialect, texts)))
        for dialect in DIALECTS
        if dialect.is_on_wire
    }


def trace(*blocks, end=None, **fields):
    """Each block is bytes, or a list of (time, bytes) reads."""
    items = [
        Chunks([b]) if isinstance(b, bytes) else Chunks([d for _, d in b], [t for t, _ in b])
        for b in blocks
    ]
    return Trace(
        body=held(*items, end or End()), source="s", name="s", **{"line_offset": 0, **fields}
    )


def records(body, **options):
    reading = Reading(body if isinstance(body, Trace) else trace(body))
    return list(Replay(**{"engines": ("reference",), **options}).records(reading))


def result(body, **options):
    return next(record for record in records(body, **options) if isinstance(record, Result))


def findings(body, **options):
    return [record for record in records(body, **options) if isinstance(record, Finding)]


def rules(body, **options):
    return {finding.rule for finding in findings(body, **options)}
