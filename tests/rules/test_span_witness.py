import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdoctor.model.answer import Answer, Part, Tokens
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.exchanges import Exchange, Shaped
from streamdoctor.model.facts import (
    Exported,
    Opened,
    Probed,
    Read,
    Served,
    SpanEnded,
    SpanStarted,
    Stopped,
)
from streamdoctor.model.observation import Observation, Ran
from streamdoctor.model.records import Span
from streamdoctor.rules.run import Run
from streamdoctor.rules.spans import span_disagrees
from streamdoctor.rules.witness.comparing import profile_of

TEXT = Part("text", "").with_deltas(["The tide", " turns at", " Marrow Point", " by noon."])
WEATHER = Part("call", '{"city": "Port Ellery"}', "call_a", "weather")
TIME = Part("call", '{"zone": "Atlantic/Faroe"}', "call_b", "time")
SAYING = Answer((TEXT,), usage=Tokens(1200, 340, cached=200), id="first", model="gpt-4o-2024")
CALLING = Answer((WEATHER, TIME), usage=Tokens(1000, 50), id="second", model="gpt-4o-2024")
INPUT, OUTPUT = "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"
FINISH = "gen_ai.response.finish_reasons"
SIZE = 900


def turn(answer=SAYING, reason="stop", call=1, **more):
    ask = ModelRequest(model="my-deployment")
    return Exchange(call=call, ask=ask, answer=answer, finish_reason=reason, size=SIZE, **more)


def exported(attributes, id="1"):
    return Exported(id=id, span=Span("chat", "unset", {"gen_ai.system": "openai", **attributes}))


def probed(attributes, *, read=SIZE, calls=(1,), is_truncated=False):
    data = {"name": "chat", "attributes": {"gen_ai.system": "openai", **attributes}}
    facts = [SpanStarted(id="s", form="otel", data=data, owner="tracer")]
    for call in calls:
        id, how = f"r{call}", "end" if read == SIZE else "cancelled"
        facts += [
            Served(call=call, recording=0, is_truncated=is_truncated),
            Opened(id=id, call=call, status=200, is_async=False, is_traced=True),
            Read(id=id),
            Stopped(id=id, how=how, cause="explicit", bytes=read),
        ]
    facts.append(SpanEnded(id="s", cause="explicit", data=data))
    return [
        fact.replace(pid=1, t=0.0, at=at) if isinstance(fact, Probed) else fact
        for at, fact in enumerate(facts)
    ]


def said(*facts):
    hits = span_disagrees.check(Run(Observation(facts)))
    return [hit.message.split('" ', 1)[1] for hit in hits]


def verdict(attributes, exchange=None):
    """It is the same with a probe as with none."""
    exchange = exchange or turn()
    attributes = {FINISH: [exchange.finish_reason]} | attributes
    found = said(exchange, *probed(attributes, is_truncated=exchange.is_broken))
    assert found == said(exchange, exported(attributes))
    return found


def spellings(text, calls=()):
    """The same answer in each convention."""
    parts = [{"type": "text", "content": text}, {"type": "reasoning", "content": "The tide, hm"}]
    items = [{"type": "message", "content": [{"type": "output_text", "text": text}]}]
    traceloop = {"gen_ai.completion.0.content": text}
    inference = {"llm.output_messages.0.message.content": text}
    vercel = []
    for at, call in enumerate(calls):
        fields = {"id": call.id, "name": call.name, "arguments": call.value}
        parts.append({"type": "tool_call", **fields})
        items.append({"type": "function_call", **fields, "id": "item", "call_id": call.id})
        vercel.append({"toolCallId": call.id, "toolName": call.name, "input": call.value})
        for key, value in fields.items():
            traceloop[f"gen_ai.completion.0.tool_calls.{at}.{key}"] = value
            name = key if key == "id" else f"function.{key}"
            inference[f"llm.output_messages.0.message.tool_calls.{at}.tool_call.{name}"] = value
    return [
        {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}])},
        traceloop,
        inference,
        {"ai.response.text": text, "ai.response.toolCalls": json.dumps(vercel)},
        {"type": "generation", "output": [{"output": items}]},
    ]


@pytest.mark.parametrize(
    "name, right",
    [
        (INPUT, [1200, 1000]),
        ("gen_ai.usage.completion_tokens", [340, "340"]),
        ("llm.token_count.total", [1540, 1340]),
        ("ai.usage.outputTokens", [340.0]),
    ],
)
def test_a_count_is_the_streams_with_or_without_cached_tokens(name, right):
    for count in right:
        assert verdict({name: count}) == []
    assert verdict({name: 0}) == ["loses the token counts"]
    for count in (339, 2400):
        assert verdict({name: count}) == ["has other token counts"]


def test_a_total_may_be_more_than_its_parts_but_not_less():
    parts = {INPUT: 1200, OUTPUT: 340}
    assert verdict(parts | {"gen_ai.usage.total_tokens": 1700}) == []
    assert verdict(parts | {"gen_ai.usage.total_tokens": 1200}) == ["has other token counts"]


def test_counts_may_be_nested():
    assert verdict({"usage": {"output_tokens": 340}}) == []
    assert verdict({"usage": {"output_tokens": 1}}) == ["has other token counts"]


def test_a_stream_with_no_usage_is_no_ground():
    assert verdict({INPUT: 0, OUTPUT: 12}, turn(replace(SAYING, usage=None))) == []


def test_a_finish_reason_has_many_spellings():
    limited = turn(replace(SAYING, finish="length"), "length")
    for right in (["MAX_TOKENS"], '["length"]', "FinishReason.LENGTH", "incomplete", "other"):
        assert verdict({FINISH: right}, limited) == []
    for wrong in (["stop"], '["tool-calls"]', "end_turn", "content_filter"):
        assert verdict({FINISH: wrong}, limited) == ["has another finish reason"]


@pytest.mark.parametrize("reason", [None, "OTHER"])
def test_a_missing_or_unknown_finish_reason_is_no_ground(reason):
    assert verdict({FINISH: ["length"]}, turn(reason=reason)) == []


def test_a_broken_stream_has_no_normal_finish():
    broken = turn(replace(SAYING, finish=None), None, is_broken=True)
    assert verdict({FINISH: ["stop"]}, broken) == ["states a normal finish for a broken stream"]
    assert verdict({FINISH: ["error"], OUTPUT: 0}, broken) == []
    assert verdict({FINISH: ["stop"]}, broken.replace(finish_reason="stop")) == []
    assert said(broken, *probed({FINISH: ["stop"]}, read=100, is_truncated=True)) == []


def test_the_model_is_the_one_that_answered_or_was_asked_for():
    for right in ("gpt-4o", "openai/gpt-4o-2024", "my-deployment"):
        assert verdict({"gen_ai.response.model": right}) == []
    assert verdict({"llm.model_name": "gpt-3.5"}) == ["names another model"]


@pytest.mark.parametrize(
    "text, found",
    [
        (TEXT.value, []),
        ("The tide turns at Mar", []),
        ("The tide turns... (25 more characters)", []),
        ("The tide turns at [PLACE] by noon.", []),
        ("__REDACTED__", []),
        ("9f86d081884c7d65", []),
        ("The tide turns at Marrow Point", ["changes the text"]),
        ("The tide Marrow Point by noon.", ["changes the text"]),
        (" turns at Marrow Point by noon.", ["changes the text"]),
        (TEXT.value * 2, ["doubles the text"]),
    ],
)
def test_text_may_be_cut_or_masked_but_not_changed(text, found):
    for attributes in spellings(text):
        assert verdict(attributes) == found


@pytest.mark.parametrize(("limit", "found"), [(30, []), (25, ["changes the text"])])
def test_a_limit_excuses_a_lost_last_delta_only_if_an_ordinary_answer_showed_it(limit, found):
    longer = replace(
        SAYING, parts=(Part("text", "").with_deltas(["Ebb and flow. ", *TEXT.deltas]),)
    )
    cut = {"ai.response.text": longer.joined("text")[:limit]}
    profile = profile_of([Observation([turn(longer), *probed(cut)])])
    lacking = {"ai.response.text": "The tide turns at Marrow Point"}
    assert said(turn(), profile, *probed(lacking)) == found


def test_text_may_lack_its_last_delta_only_if_the_program_stopped_reading():
    longer = turn(replace(SAYING, parts=(TEXT.with_deltas([*TEXT.deltas, " Go then."]),)))
    attributes = {"ai.response.text": TEXT.value}
    assert verdict(attributes, longer) == ["changes the text"]
    assert said(longer, *probed(attributes, read=500)) == []


@pytest.mark.parametrize(
    "calls, found",
    [
        ([TIME, WEATHER], []),
        ([WEATHER, replace(TIME, value='{"zone":"Atl')], []),
        ([WEATHER, replace(TIME, value='{"zone": "***"}')], []),
        ([WEATHER, replace(TIME, value="<redacted>")], []),
        ([replace(TIME, id="item_b"), replace(WEATHER, id="item_a")], []),
        ([WEATHER, replace(TIME, value=json.dumps({"input": TIME.value}))], []),
        ([WEATHER], ["loses a call"]),
        ([replace(WEATHER, value=WEATHER.value + TIME.value)], ["merges two calls into one"]),
        ([WEATHER, replace(TIME, name="timetime")], ["changes a call's name"]),
        ([WEATHER, replace(TIME, id="call_bcall_b")], ["changes a call's id"]),
        ([WEATHER, replace(TIME, value='{"zone": "Faroe"}')], ["changes a call's arguments"]),
    ],
)
def test_calls_may_be_cut_or_masked_but_not_changed(calls, found):
    for attributes in spellings("", calls):
        assert verdict(attributes, turn(CALLING, "tool_calls")) == found


def test_a_program_that_stopped_reading_states_a_part_but_no_more_than_all():
    assert said(turn(), *probed({OUTPUT: 12}, read=500)) == []
    assert said(turn(), *probed({OUTPUT: 680}, read=500)) == ["has other token counts"]
    assert said(turn(), exported({OUTPUT: 12})) == []


def test_a_span_owes_what_it_stated_of_the_ordinary_answer():
    whole = {OUTPUT: 340, FINISH: ["stop"], **spellings(TEXT.value)[0]}
    profile = profile_of([Observation([turn(), *probed(whole)])])
    lost = ["loses the output token count and the finish reason and the text"]
    assert said(profile, turn(), *probed({})) == lost
    assert said(turn(), *probed({})) == []
    assert said(profile, turn(), *probed({}, read=500)) == []
    cut = {"gen_ai.output.messages": '[{"role": "assi'}
    assert said(profile, turn(replace(SAYING, usage=None), None), *probed(cut)) == []


def test_the_first_run_with_a_kind_of_value_says_whether_it_is_owed():
    calling = Observation([turn(CALLING), *probed({})])
    saying = Observation([turn(), *probed({OUTPUT: 340, "ai.response.text": TEXT.value})])
    assert said(profile_of([calling, saying]), turn(), *probed({})) == ["loses the text"]


def test_an_exported_span_is_paired_by_its_markers_or_else_fits_any_turn_or_the_sum():
    turns = turn(), turn(CALLING, call=2)

    def found(count, markers):
        one = exported({OUTPUT: count, FINISH: ["stop"], **markers})
        return said(*turns, one, exported({}, id="2"))

    assert [found(count, {}) for count in (340, 50, 390)] == [[], [], []]
    assert found(341, {}) == ["has other token counts"]
    for markers in ({"gen_ai.response.id": "first"}, {"ai.response.text": TEXT.value}):
        assert found(340, markers) == []
        assert found(50, markers) == found(390, markers) == ["has other token counts"]


def test_a_probed_span_stands_for_the_calls_made_inside_it():
    turns = turn(), turn(CALLING, call=2)
    assert said(*turns, *probed({OUTPUT: 50})) == ["has other token counts"]
    assert said(*turns, *probed({OUTPUT: 390}, calls=(1, 2))) == []


def test_a_span_that_may_be_of_an_unknown_answer_is_not_judged():
    assert said(turn(), turn(None, call=2), exported({OUTPUT: 999})) == []


def test_a_span_that_was_compared_shows_the_answer():
    def shows_nothing(attributes):
        facts = [Ran(delivery="whole", exit_code=0, output=""), turn(), *probed(attributes)]
        run = Run(Observation([*facts, Shaped(name="plain"), profile_of([Observation(facts)])]))
        return any(why.startswith("answer:") for why in run.not_checked)

    assert not shows_nothing({OUTPUT: 340})
    assert shows_nothing({"gen_ai.response.model": "gpt-4o"})


KEYS = ["type", "role", "parts", "content", "output", "tool_calls", "function", "arguments", "id"]
VALUES = st.recursive(
    st.sampled_from([None, 7, 1.5, True, "", "text", "tool_call", "[1", "The tide"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(VALUES)
def test_attributes_of_any_shape_are_read_without_a_crash(value):
    for name in (INPUT, FINISH, "gen_ai.output.messages", "ai.response.toolCalls"):
        assert len(verdict({name: value}, turn(CALLING))) <= 1
