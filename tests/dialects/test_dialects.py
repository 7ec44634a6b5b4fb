import json

import pytest

from streamdoctor.model.records import ToolCall, Usage
from tests import builders as b

STREAMS = b.every_dialect("The ", "tide ", "turns ", "at six.")


def calls(body):
    return [(call.name, call.arguments) for call in b.result(body).tool_calls]


@pytest.mark.parametrize("dialect", STREAMS)
def test_a_sound_stream_gives_its_text_and_no_finding(dialect):
    result = b.result(STREAMS[dialect])
    assert (result.dialect, result.outcome) == (dialect, "completed")
    assert result.text == "The tide turns at six."
    assert b.rules(STREAMS[dialect]) == set()


def test_chat_keeps_choice_0_alone():
    other = b.chunk("no")
    other["choices"][0]["index"] = 1
    assert b.result(b.sse(b.chunk("yes"), other, b.chunk(None, "stop"), b.DONE)).text == "yes"


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "hm"},
        {"reasoning": "hm", "reasoning_details": [{"type": "reasoning.text", "text": "hm"}]},
        {"reasoning_details": [{"type": "reasoning.text", "text": "hm"}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]},
    ],
)
def test_chat_reasoning_is_read_once_under_each_vendors_name(delta):
    result = b.result(b.chat(delta, "ok"))
    assert (result.reasoning, result.text) == ("hm", "ok")


def test_a_refusal_is_not_text():
    result = b.result(b.chat({"refusal": "I can"}, {"refusal": "not."}))
    assert (result.refusal, result.text) == ("I cannot.", "")


def test_chat_calls_interleave_by_index():
    body = b.chat(
        b.call(0, '{"a"', id="x", name="f"),
        b.call(1, '{"b"', id="y", name="g"),
        b.call(0, ":1}"),
        b.call(1, ":2}"),
    )
    assert b.result(body).tool_calls == (ToolCall("x", "f", {"a": 1}), ToolCall("y", "g", {"b": 2}))


def test_chat_calls_that_share_an_index_are_told_apart_by_id():
    body = b.chat(b.call(0, "{}", id="x", name="f"), b.call(0, "{}", id="y", name="g"))
    assert calls(body) == [("f", {}), ("g", {})]


def test_an_integer_past_64_bits_stays_exact():
    assert calls(b.chat(b.call(0, f'{{"n":{10**30 + 1}}}', name="f"))) == [("f", {"n": 10**30 + 1})]


def test_usage_is_the_last_count_and_never_a_sum():
    counts = [{"prompt_tokens": 9, "completion_tokens": n} for n in (1, 2)]
    body = b.sse(b.chunk("a", usage=counts[0]), b.chunk("b", "stop", x_groq={"usage": counts[1]}))
    assert b.result(body).usage == Usage(9, 2)
    assert b.result(b.anthropic("a")).usage == Usage(9, 5)


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        (b.chat("a", finish="length"), "incomplete"),
        (b.chat("a", finish="content_filter"), "incomplete"),
        (b.chat("a", finish="eos"), "completed"),
        (b.chat("a", finish="error"), "failed"),
        (b.responses("a", end="incomplete"), "incomplete"),
        (b.responses("a", end="failed"), "failed"),
        (b.anthropic("a", stop="refusal"), "incomplete"),
        (b.anthropic("a", stop="pause_turn"), "completed"),
        (b.anthropic("a", stop="schema_enforcement_failed"), "failed"),
        (
            b.sse(
                {"type": "RUN_STARTED"}, {"type": "RUN_FINISHED", "outcome": {"type": "cancelled"}}
            ),
            "incomplete",
        ),
        (b.named(*b.anthropic_events("a")[:-1]), "truncated"),
        (b.sse({"promptFeedback": {"blockReason": "OTHER"}}), "incomplete"),
        (b.sse(b.candidate({"text": "a"}, finishReason=2)), "incomplete"),
        (b'{"error": {"message": "no"}}', "failed"),
    ],
)
def test_the_ending_decides_the_outcome(body, outcome):
    assert b.result(body).outcome == outcome


def test_a_responses_snapshot_wins_but_an_empty_one_erases_nothing():
    assert b.result(b.responses("a", "b", final="abc")).code == ("abc",)
    assert b.result(b.responses("a", "b", final="")).code == ("ab",)


def test_a_responses_item_that_only_the_final_output_has_is_kept():
    events = b.responses_events('{"a":1}', kind="call")
    assert calls(b.named(events[0], events[-1])) == [("f", {"a": 1})]


def test_text_streamed_under_another_content_index_is_not_doubled():
    events = b.responses_events("one", kind="text")
    for each in events[2:4]:
        each["content_index"] = 1
    assert b.result(b.named(*events)).text == "one"


def test_a_call_that_only_the_final_output_names_has_that_name():
    events = b.responses_events("{}", kind="call")
    assert calls(b.named(events[0], events[2], events[-1])) == [("f", {})]


def test_events_before_the_first_that_shows_the_dialect_are_read():
    first = {"message": {"content": "Hm, "}}
    assert b.result(b.ndjson(first) + STREAMS["ollama"]).text.startswith("Hm, The tide")


def test_two_whole_calls_at_one_index_with_no_ids_stay_two():
    body = b.chat(b.call(0, '{"x":1}', name="f"), b.call(0, '{"y":2}', name="g"))
    assert calls(body) == [("f", {"x": 1}), ("g", {"y": 2})]


def test_usage_inside_a_choice_is_read():
    last = b.chunk(None, "stop")
    last["choices"][0]["usage"] = {"prompt_tokens": 9, "completion_tokens": 2}
    assert b.result(b.sse(last)).usage == Usage(9, 2)


def test_cached_input_counts_in_the_span_and_not_in_the_usage():
    events = b.anthropic_events("a")
    events[0]["message"]["usage"]["cache_read_input_tokens"] = 100
    result = b.result(b.named(*events))
    assert (result.usage.input_tokens, result.span.attributes["gen_ai.usage.input_tokens"]) == (
        9,
        109,
    )


def test_converse_events_through_invoke_model_are_read():
    events = [{"contentBlockDelta": {"delta": {"text": "hi"}}}, {"messageStop": {}, "metrics": {}}]
    result = b.result(b.frames(*(("chunk", each) for each in events)))
    assert (result.dialect, result.text, result.outcome) == ("bedrock-converse", "hi", "completed")


def test_a_vercel_tool_that_takes_text_needs_no_json():
    start = {
        "type": "tool-input-start",
        "toolCallId": "t",
        "toolName": "sh",
        "inputEncoding": "text",
    }
    whole = {"type": "tool-input-available", "toolCallId": "t", "input": "ls -l"}
    assert b.rules(b.sse(start, whole, {"type": "finish"})) == set()


def test_a_resumed_responses_stream_starts_in_the_middle():
    body = b.named(*b.responses_events("a", "b", "c", kind="text")[2:])
    # The iterators read it, and the stream helpers want it from its start.
    assert (b.result(body).text, b.rules(body)) == ("abc", {"event-out-of-order"})


def test_anthropic_code_is_the_input_of_its_server_tool():
    block = {"type": "server_tool_use", "id": "t", "name": "code_execution", "input": {}}
    result = b.result(b.anthropic('{"code": "pri', 'nt(1)"}', block=block))
    assert (result.code, result.tool_calls) == (("print(1)",), ())
    assert b.result(b.anthropic('{"code": "pri', block=block, stop="max_tokens")).code == ("pri",)


@pytest.mark.parametrize(("given", "deltas", "parsed"), [({}, [""], {}), ({"a": 1}, [], {"a": 1})])
def test_anthropic_input_with_no_delta_is_that_of_the_start(given, deltas, parsed):
    block = {"type": "tool_use", "id": "t", "name": "f", "input": given}
    assert calls(b.anthropic(*deltas, block=block)) == [("f", parsed)]


def test_an_anthropic_block_that_is_taken_back_is_gone():
    events = b.anthropic_events("first try")
    events[3]["incomplete"] = True
    assert b.result(b.named(*events[:4], *b.anthropic_events("second")[1:])).text == "second"


def test_gemini_partial_arguments_are_assembled():
    def part(path, **value):
        return {
            "functionCall": {"willContinue": True, "partialArgs": [{"jsonPath": path, **value}]}
        }

    chunks = [
        b.candidate({"functionCall": {"name": "f", "willContinue": True}}),
        b.candidate(part("$.stops[0].port", stringValue="Ob", willContinue=True)),
        b.candidate(part("$.stops[0].port", stringValue="an")),
        b.candidate(part("$.nights", numberValue=2)),
        b.candidate({"functionCall": {}}, finishReason="STOP"),
    ]
    assert calls(b.sse(*chunks)) == [("f", {"stops": [{"port": "Oban"}], "nights": 2})]


def test_gemini_as_a_json_array_has_thoughts_code_and_text():
    parts = [{"text": "hm", "thought": True}, {"executableCode": {"code": "1+1"}}, {"text": "2"}]
    chunks = [*map(b.candidate, parts), b.candidate(finishReason="STOP")]
    result = b.result(json.dumps(chunks, indent=2).encode())
    assert (result.reasoning, result.code, result.text) == ("hm", ("1+1",), "2")


@pytest.mark.parametrize(
    "body",
    [
        b.sse(
            {"type": "RUN_STARTED"},
            {"type": "TOOL_CALL_CHUNK", "toolCallId": "t", "toolCallName": "f", "delta": '{"a"'},
            {"type": "TOOL_CALL_CHUNK", "delta": ":1}"},
        ),
        b.sse(
            {"type": "tool-input-start", "toolCallId": "t", "toolName": "f"},
            {"type": "tool-input-delta", "toolCallId": "t", "inputTextDelta": '{"a": 1}'},
            {"type": "tool-input-available", "toolCallId": "t", "input": {"a": 1}},
        ),
        b.ndjson(
            {
                "model": "m",
                "done": True,
                "message": {"tool_calls": [{"function": {"name": "f", "arguments": {"a": 1}}}]},
            }
        ),
        b.frames(
            ("contentBlockStart", {"contentBlockIndex": 1, "start": {"toolUse": {"name": "f"}}}),
            (
                "contentBlockDelta",
                {"contentBlockIndex": 1, "delta": {"toolUse": {"input": '{"a":1}'}}},
            ),
        ),
        b.sse(
            {"type": "message-start"},
            {
                "type": "tool-call-start",
                "index": 0,
                "delta": {
                    "message": {"tool_calls": {"function": {"name": "f", "arguments": '{"a":1}'}}}
                },
            },
        ),
        b.sse(
            {
                "event_type": "step.start",
                "index": 0,
                "step": {"type": "function_call", "name": "f"},
            },
            {
                "event_type": "step.delta",
                "index": 0,
                "delta": {"type": "arguments_delta", "arguments": '{"a":1}'},
            },
        ),
    ],
    ids=["ag-ui", "vercel-ui", "ollama", "bedrock", "cohere", "interactions"],
)
def test_tool_calls_are_read(body):
    assert calls(body) == [("f", {"a": 1})]


def test_a_vercel_step_that_is_reset_is_discarded():
    def step(text):
        return {"type": "text-start", "id": "t"}, {"type": "text-delta", "id": "t", "delta": text}

    body = b.sse({"type": "start-step"}, *step("no"), {"type": "reset-step"}, *step("yes"))
    assert b.result(body).text == "yes"


def test_unknown_events_and_fields_are_a_finding_only_where_an_sdk_raises():
    events = b.responses_events("a", kind="text")
    events[2]["novel"] = [1]
    assert b.rules(b.named(*events)) == set()
    events.insert(3, {"type": "response.hologram.delta", "delta": 5})
    assert (b.result(b.named(*events)).text, b.rules(b.named(*events))) == ("a", {"field-invalid"})
