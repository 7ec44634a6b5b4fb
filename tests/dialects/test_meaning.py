"""Finish reasons, rarer parts, and events that are misaddressed or come again."""

import json

import pytest

from streamdoctor.dialects.registry import BY_NAME
from streamdoctor.model.records import ToolCall, Usage
from tests import builders as b
from tests.text_streams import events_saying

CALL = ToolCall("c1", "f", {"a": 1})
HALVES = ('{"a"', ":1}")


def interactions(*events, status="completed", **ending):
    return b.sse(
        {"event_type": "interaction.created", "interaction": {"id": "i"}},
        *events,
        {"event_type": "interaction.completed", "interaction": {"status": status, **ending}},
    )


def step(given, *deltas):
    return [
        {"event_type": "step.start", "index": 0, "step": given},
        *({"event_type": "step.delta", "index": 0, "delta": delta} for delta in deltas),
        {"event_type": "step.stop", "index": 0},
    ]


def cohere(kind, **message):
    return {"type": kind, "index": 0, "delta": {"message": message}}


def converse(name, **fields):
    return {name: {"contentBlockIndex": 0, **fields}}


def responses_call():
    events = b.responses_events(*HALVES, kind="call")
    items = [event["item"] for event in events if "item" in event]
    for item in items + events[-1]["response"]["output"]:
        item["call_id"] = "c1"
    return events


# A stream of one call: the opening, the call's start, its two deltas, and the rest.
ONE_CALL = {
    "anthropic": b.anthropic_events(
        *HALVES, block={"type": "tool_use", "id": "c1", "name": "f"}, stop="tool_use"
    ),
    "responses": responses_call(),
    "converse": [
        {"messageStart": {"role": "assistant"}},
        converse("contentBlockStart", start={"toolUse": {"toolUseId": "c1", "name": "f"}}),
        *(converse("contentBlockDelta", delta={"toolUse": {"input": half}}) for half in HALVES),
        converse("contentBlockStop"),
        {"messageStop": {"stopReason": "tool_use"}},
    ],
    "cohere": [
        {"type": "message-start", "id": "m"},
        cohere("tool-call-start", tool_calls={"id": "c1", "function": {"name": "f"}}),
        *(cohere("tool-call-delta", tool_calls={"function": {"arguments": h}}) for h in HALVES),
        {"type": "tool-call-end", "index": 0},
        {"type": "message-end", "delta": {"finish_reason": "TOOL_CALL"}},
    ],
    "interactions": [
        {"event_type": "interaction.created", "interaction": {"id": "i"}},
        *step(
            {"type": "function_call", "id": "c1", "name": "f"},
            *({"type": "arguments_delta", "arguments": half} for half in HALVES),
        ),
        {"event_type": "interaction.completed", "interaction": {"status": "requires_action"}},
    ],
}
each_dialect = pytest.mark.parametrize("events", ONE_CALL.values(), ids=ONE_CALL)


def without_index(event):
    if not isinstance(event, dict):
        return event
    indexes = ("index", "output_index", "contentBlockIndex")
    return {key: without_index(value) for key, value in event.items() if key not in indexes}


@each_dialect
@pytest.mark.parametrize("places", [[1], [2], [3], [2, 3], range(9)], ids=str)
def test_a_call_is_one_whichever_events_lack_their_index(events, places):
    body = b.sse(*(without_index(e) if at in places else e for at, e in enumerate(events)))
    assert b.result(body).tool_calls == (CALL,)
    assert "index-missing" in b.rules(body) - b.rules(b.sse(*events))


@each_dialect
@pytest.mark.parametrize("again_from", [0, 1], ids=["stream", "call"])
@pytest.mark.parametrize("after", [3, -1], ids=["half", "whole"])
def test_a_call_is_one_after_a_restart(events, again_from, after):
    body = b.sse(*events[:after], *events[again_from:])
    assert b.result(body).tool_calls == (CALL,)
    assert "stream-restarted" in b.rules(body)


@pytest.mark.parametrize(
    ("dialect", "stray"),
    [
        ("anthropic", {"delta": {"type": "text_delta", "text": "hi"}}),
        ("responses", {"type": "response.output_text.delta", "delta": "hi"}),
        ("converse", converse("contentBlockDelta", delta={"text": "hi"})),
        ("interactions", {"delta": {"type": "text", "text": "hi"}}),
    ],
)
def test_text_that_is_addressed_to_a_call_stays_text(dialect, stray):
    events = ONE_CALL[dialect]
    body = b.sse(*events[:3], events[2] | stray, *events[3:])
    assert (b.result(body).tool_calls, b.result(body).text) == ((CALL,), "hi")
    assert "delta-misplaced" in b.rules(body)


@pytest.mark.parametrize(
    ("events", "stray"),
    [
        (b.anthropic_events("hi"), {"delta": {"type": "input_json_delta", "partial_json": "{"}}),
        (b.responses_events("hi", kind="text"), {"type": "response.function_call_arguments.delta"}),
    ],
)
def test_arguments_that_are_addressed_to_text_make_no_call(events, stray):
    body = b.named(*events[:3], events[2] | stray, *events[3:])
    assert (b.result(body).tool_calls, b.result(body).text) == ((), "hi")
    assert "delta-misplaced" in b.rules(body)


def test_responses_calls_with_no_index_are_told_apart_by_call_id():
    first = list(map(without_index, responses_call()))
    second = json.loads(json.dumps(first).replace('"c1"', '"c2"'))
    first[-1]["response"]["output"] += second[-1]["response"]["output"]
    body = b.named(*first[:-1], *second[1:-1], first[-1])
    assert b.result(body).tool_calls == (CALL, ToolCall("c2", "f", {"a": 1}))


def under(id, events):
    return [event | {"id": id} if isinstance(event, dict) else event for event in events]


CHAT_CALL = b.chat_events(
    b.call(0, HALVES[0], id="c1", name="f"), b.call(0, HALVES[1]), finish="tool_calls"
)


@pytest.mark.parametrize("id", ["c1", "other"])
def test_a_restarted_chat_keeps_the_last_attempts_call(id):
    body = b.sse(*CHAT_CALL[:2], *under(id, CHAT_CALL))
    assert b.result(body).tool_calls == (CALL,)
    assert "stream-restarted" in b.rules(body)


@pytest.mark.parametrize("opening", [{"role": "assistant"}, {"role": "assistant", "content": "a"}])
@pytest.mark.parametrize("id", ["c1", "other"])
def test_a_restarted_chat_keeps_the_last_attempts_text(opening, id):
    events = [b.chunk(opening), *b.chat_events("b", "c", "d", "e")[1:]]
    body = b.sse(*events[:4], *under(id, events))
    assert b.result(body).text == b.result(b.sse(*events)).text


def test_a_chat_with_a_role_and_usage_in_every_chunk_restarts_at_a_new_id():
    usage = {"prompt_tokens": 1}
    chunks = [b.chunk({"role": "assistant", "content": text}, usage=usage) for text in "abcde"]
    assert b.result(b.sse(*chunks[:4], *under("other", chunks))).text == "abcde"


def test_anthropic_text_keeps_its_order_when_a_delta_has_no_index():
    events = b.anthropic_events("a", "b", "c")
    body = b.named(*events[:3], without_index(events[3]), *events[4:])
    assert b.result(body).text == "abc"
    assert "index-missing" in b.rules(body)


def test_a_role_in_the_middle_of_a_chat_is_no_restart():
    body = b.chat("a", "b", {"role": "assistant"}, "c", {"role": "assistant", "content": "a"})
    assert (b.result(body).text, b.rules(body)) == ("abca", set())


@pytest.mark.parametrize("events", [*ONE_CALL.values(), CHAT_CALL], ids=[*ONE_CALL, "chat"])
def test_a_call_is_one_when_its_whole_stream_comes_twice(events):
    assert b.result(b.sse(*events, *events)).tool_calls == (CALL,)


def test_a_chat_whose_every_chunk_has_a_role_and_a_new_id_loses_nothing():
    deltas = ({"role": "assistant", "content": text} for text in ("a", "b", "", "c"))
    events = [b.chunk(delta) | {"id": f"id{at}"} for at, delta in enumerate(deltas)]
    assert b.result(b.sse(*events, b.chunk(None, "stop"), b.DONE)).text == "abc"


@pytest.mark.parametrize(
    "deltas",
    [
        [b.call(None, HALVES[0], id="c1", name="f"), b.call(None, HALVES[1], name="f")],
        [b.call(None, HALVES[0], id="c1", name="f"), b.call(0, HALVES[1], id="c1", name="f")],
        [b.call(0, HALVES[0], id="c1", name="f"), b.call(1, HALVES[1], id="c1")],
    ],
)
def test_a_chat_call_is_one_with_no_steady_index(deltas):
    assert b.result(b.chat(*deltas)).tool_calls == (CALL,)


def test_a_chat_call_with_no_index_keeps_its_place():
    places = {"f": 0, "g": 1, "h": None}
    body = b.chat(*(b.call(index, "{}", id=name, name=name) for name, index in places.items()))
    assert [call.name for call in b.result(body).tool_calls] == ["f", "g", "h"]


@pytest.mark.parametrize(("ids", "text"), [("aabbb", "cde"), ("abcde", "abcde")])
def test_gemini_restarts_at_a_new_id_unless_its_ids_vary(ids, text):
    chunks = [b.candidate({"text": letter}) for letter in "abcd"]
    chunks.append(b.candidate({"text": "e"}, finishReason="STOP"))
    body = b.sse(*(chunk | {"responseId": id} for chunk, id in zip(chunks, ids, strict=True)))
    assert b.result(body).text == text


@pytest.mark.parametrize(
    ("reason", "outcome", "rule"),
    [
        ("CONTINUATION", "incomplete", "output-incomplete"),
        ("USER_CANCEL", "incomplete", "output-incomplete"),
        ("MISSING_THOUGHT_SIGNATURE", "failed", "in-band-error"),
        ("insufficient_system_resource", "failed", "in-band-error"),
        ("OTHER", "completed", "finish-reason-unknown"),
    ],
)
def test_a_finish_reason_decides_the_outcome(reason, outcome, rule):
    body = b.sse(b.candidate({"text": "a"}, finishReason=reason))
    assert (b.result(body).outcome, b.rules(body)) == (outcome, {rule})


def test_groqs_own_error_fails_the_stream():
    stopped = b.chunk(None, "stop", x_groq={"error": "over_capacity"})
    assert b.result(b.sse(b.chunk("a"), stopped, b.DONE)).outcome == "failed"


def test_an_audio_answer_has_its_transcript_as_text_and_ends_at_its_expiry():
    audio = [{"id": "a", "transcript": "Hi"}, {"transcript": " you"}, {"expires_at": 9}]
    chunks = [b.chunk({"role": "assistant"}), *(b.chunk({"audio": each}) for each in audio)]
    body = b.sse(*chunks, b.DONE)
    assert (b.result(body).text, b.rules(body)) == ("Hi you", set())
    assert b.result(b.sse(*chunks[:-1])).outcome == "truncated"


def test_interactions_code_is_read():
    call = {"type": "code_execution_call", "arguments": {}}
    body = interactions(*step(call, call | {"arguments": {"code": "print(1)"}}))
    assert b.result(body).code == ("print(1)",)


@pytest.mark.parametrize(
    ("name", "key", "stem", "whole"),
    [
        ("shell", "action", "shell_call_command", {"commands": ["ls -l"]}),
        ("apply_patch", "operation", "apply_patch_call_operation_diff", {"diff": "ls -l"}),
    ],
)
def test_a_builtin_call_is_shown_apart_even_when_it_is_cut(name, key, stem, whole):
    item, place = {"type": f"{name}_call", "call_id": "c1"}, {"output_index": 0}
    events = [
        {"type": "response.created", "response": {}},
        {"type": "response.output_item.added", **place, "item": item},
        *({"type": f"response.{stem}.delta", **place, "delta": d} for d in ("ls", " -l")),
        {"type": "response.output_item.done", **place, "item": item | {key: whole}},
        {"type": "response.completed", "response": {"output": [item | {key: whole}]}},
    ]
    for result in b.result(b.named(*events)), b.result(b.named(*events[:4])):
        assert (result.builtin_calls, result.tool_calls) == ((ToolCall("c1", name, whole),), ())


@pytest.mark.parametrize(
    "chunk",
    [
        lambda text, end: {"choices": [{"message": {"content": text}, "stop_reason": end}]},
        lambda text, end: {"choices": [{"text": text, "stop_reason": end}]},
        lambda text, end: {"outputs": [{"text": text, "stop_reason": end}]},
        lambda text, end: {"generation": text, "stop_reason": end},
        lambda text, end: {"outputText": text, "index": len(text), "completionReason": end},
        lambda text, end: {"generations": [{"text": text, "finish_reason": end}]},
    ],
    ids=["mistral", "deepseek", "mistral-text", "llama", "titan", "cohere"],
)
def test_invoke_model_is_read_for_each_family(chunk):
    metrics = {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 5, "outputTokenCount": 2}}
    values = [chunk("Hi", None), chunk(" you", "length") | metrics]
    body = b.frames(*(("chunk", value) for value in values))
    result = b.result(body)
    assert (result.dialect, result.text, result.usage) == ("bedrock-invoke", "Hi you", Usage(5, 2))
    assert b.rules(body) == {"output-incomplete"}


GEMINI_USAGE = {"promptTokenCount": 9, "candidatesTokenCount": 1, "thoughtsTokenCount": 4}
THOUGHTFUL = b.sse(
    b.candidate({"text": "a"}, finishReason="STOP") | {"usageMetadata": GEMINI_USAGE}
)
CONVERSE_USAGE = {"inputTokens": 2, "cacheReadInputTokens": 7, "outputTokens": 5}
INTERACTIONS_USAGE = {"total_input_tokens": 9, "total_output_tokens": 1, "total_thought_tokens": 4}


@pytest.mark.parametrize(
    "body",
    [
        THOUGHTFUL,
        b.sse(*ONE_CALL["converse"], {"metadata": {"usage": CONVERSE_USAGE}}),
        interactions(usage=INTERACTIONS_USAGE),
    ],
    ids=["gemini", "converse", "interactions"],
)
def test_a_span_counts_cached_and_thinking_tokens(body):
    result = b.result(body)
    counts = [result.span.attributes[f"gen_ai.usage.{way}_tokens"] for way in ("input", "output")]
    assert counts == [9, 5]
    assert result.usage != Usage(9, 5)


def test_a_cohere_event_with_no_type_or_name_is_read_by_its_fields():
    dialect = BY_NAME["cohere"]
    events = events_saying(dialect, ["one ", "two"])
    at = next(at for at, (name, _) in enumerate(events) if name == "content-delta")
    events[at] = "", {key: value for key, value in events[at][1].items() if key != "type"}
    assert b.result(b"".join(dialect.frames(events))).text == "one two"


@pytest.mark.parametrize("total, whole", [(140, Usage(100, 40)), (130, None)])
def test_the_total_shows_whether_the_output_count_has_the_reasoning(total, whole):
    usage = {"prompt_tokens": 100, "completion_tokens": 30, "total_tokens": total}
    usage["completion_tokens_details"] = {"reasoning_tokens": 10}
    body = b.sse(b.chunk({"role": "assistant", "content": "Hi"}, "stop", usage=usage))
    assert b.result(body).whole_usage == whole
