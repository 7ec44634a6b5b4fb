"""A made-up answer honours its request, as the provider's would."""

import json

import pytest
from anthropic.types.beta import BetaRawMessageStreamEvent
from google.genai.types import GenerateContentResponse
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from streamdoctor.scenarios.made_up.given import given_answers
from streamdoctor.scenarios.made_up.keys import Keys
from streamdoctor.scenarios.made_up.planning import Planner
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.scenarios.shapes.catalogue import shaped_as
from tests import provider_requests as r

pytestmark = pytest.mark.slow

STRICT_TYPES = {
    "openai-chat": ChatCompletionChunk,
    "openai-responses": ResponseStreamEvent,
    "anthropic": BetaRawMessageStreamEvent,
    "gemini": GenerateContentResponse,
}
# Real streams have these, and the SDKs' types do not.
UNTYPED = ("ping", "keepalive", "error")


def sent(request, name="plain", **how):
    return r.events_of(r.turn_for(request, name, **how))


def whole_check(request):
    keys, one = Keys(), r.keyed(request)
    asked = keys.keyed(one.dialect, one.ask, b"", request[1])
    return Planner(Plan(questions=tuple(keys.questions.values())), [asked]).every_name()


@pytest.mark.parametrize("dialect", STRICT_TYPES)
def test_what_a_provider_sends_fits_the_types_of_its_sdk(dialect):
    adapter, checked = TypeAdapter(STRICT_TYPES[dialect]), 0
    for shape, turn in r.official_turns(r.ALL_FEATURES[dialect]):
        if not shape.breaks or shape.name == "error":
            for event in r.events_of(turn):
                if event.get("type") not in UNTYPED and "error" not in event:
                    adapter.validate_json(json.dumps(event))
                    checked += 1
    assert checked > 500


def test_a_call_with_no_arguments_is_spelt_as_its_provider_does():
    calls = [
        each["choices"][0]["delta"].get("tool_calls")
        for each in sent(r.chat(tools=r.TOOLS), "no-arguments")
    ]
    assert "".join(each[0]["function"]["arguments"] for each in calls if each) == "{}"
    events = sent(r.messages(tools=[{"name": "now", "input_schema": {}}]), "no-arguments")
    assert [
        each["delta"]["partial_json"] for each in events if "index" in each and "delta" in each
    ] == [""]


@pytest.mark.parametrize("name, is_beside_role", [("single-call", True), ("plain", False)])
def test_only_a_lone_call_starts_in_the_chunk_of_the_role(name, is_beside_role):
    delta = sent(r.chat(tools=r.TOOLS), name)[0]["choices"][0]["delta"]
    assert delta["role"] == "assistant" and ("tool_calls" in delta) == is_beside_role


@pytest.mark.parametrize(
    "request_, key",
    [(r.chat(n=3), "choices"), (r.gemini(generationConfig={"candidateCount": 3}), "candidates")],
)
def test_choices_take_turns_and_each_finishes(request_, key):
    choices = [choice for each in sent(request_) for choice in each[key]]
    assert [each["index"] for each in choices[:6]] == [0, 1, 2, 0, 1, 2]
    finished = [
        each["index"] for each in choices if each.get("finish_reason", each.get("finishReason"))
    ]
    assert sorted(finished) == [0, 1, 2]


def test_an_unstreamed_reply_has_each_choice():
    reply = json.loads(r.turn_for(r.chat(n=2, stream=False)).script.chunks[0][1])
    assert len({each["message"]["content"] for each in reply["choices"]}) == 2


def test_log_probabilities_spell_the_text():
    turn = r.turn_for(r.chat(logprobs=True, top_logprobs=2))
    given = [each["choices"][0]["logprobs"] for each in r.events_of(turn)]
    tokens = [token for each in given if each for token in each["content"]]
    assert "".join(each["token"] for each in tokens) == turn.answer.joined("text")
    assert {len(each["top_logprobs"]) for each in tokens} == {2}
    assert {each["choices"][0]["logprobs"] for each in sent(r.chat())} == {None}


@pytest.mark.parametrize(
    "prefill", ["{", "[", '{"a": "', '{"a":', '{"a": [{"b', '{"a": 1,', '{"a": "}"']
)
def test_a_prefill_of_json_is_made_whole(prefill):
    request = r.messages(messages=[*r.HI, {"role": "assistant", "content": prefill}])
    for name in ("plain", "quotes"):
        assert json.loads(prefill + r.turn_for(request, name).answer.joined("text"))


def test_a_prefilled_tag_is_closed_unless_that_is_a_stop_sequence():
    turns = [*r.HI, {"role": "assistant", "content": "<answer>"}]
    assert r.turn_for(r.messages(messages=turns)).answer.joined("text").endswith("</answer>")
    stopped = r.turn_for(r.messages(messages=turns, stop_sequences=["</answer>"]))
    assert stopped.answer.joined("text").endswith("q.")
    assert r.events_of(stopped)[-2]["delta"]["stop_sequence"] == "</answer>"


def test_a_stop_sequence_may_come_before_any_block():
    events = sent(r.messages(stop_sequences=["END"]), "stop-sequence-at-once")
    assert [each["type"] for each in events] == ["message_start", "message_delta", "message_stop"]
    assert events[1]["delta"]["stop_reason"] == "stop_sequence"


@pytest.mark.parametrize(
    "limit, finish", [(1, "length"), (5, "length"), (16, "stop"), (200, "stop")]
)
def test_an_answer_keeps_to_the_token_limit(limit, finish):
    answer = r.turn_for(r.messages(max_tokens=limit)).answer
    assert answer.finish == finish
    assert len(answer.parts[0].deltas) <= answer.usage.output <= limit


def test_a_token_limit_ends_a_runaway():
    assert r.turn_for(r.chat(), "runaway").script.then == "runaway"
    limited = r.turn_for(r.chat(max_tokens=200), "runaway")
    assert (limited.script.then, limited.answer.finish) == ("end", "length")


@pytest.mark.parametrize(
    "tool, item",
    [
        ({"type": "custom", "name": "python"}, {"type": "custom_tool_call", "name": "python"}),
        ({"type": "shell"}, {"type": "shell_call"}),
        ({"type": "apply_patch"}, {"type": "apply_patch_call"}),
        ({"type": "computer_use_preview"}, {"type": "computer_call"}),
        (
            {"type": "namespace", "name": "sky", "tools": [{"type": "function", **r.FUNCTION}]},
            {"type": "function_call", "namespace": "sky"},
        ),
    ],
)
def test_each_sort_of_client_tool_is_called_wherever_it_is_offered(tool, item):
    in_item = [{"type": "additional_tools", "role": "developer", "tools": [tool]}, *r.HI]
    for request in (r.responses(tools=[tool]), r.responses(input=in_item)):
        first = sent(request)[-1]["response"]["output"][0]
        assert item.items() <= first.items()


def test_a_built_in_tool_of_anthropic_can_be_forced():
    tools = [
        {"type": "web_search_20250305", "name": "web_search"},
        {"type": "bash_20250124", "name": "bash"},
    ]
    (call,) = r.turn_for(
        r.messages(tools=tools, tool_choice={"type": "tool", "name": "bash"})
    ).answer.calls
    assert (call.name, list(json.loads(call.value))) == ("bash", ["command"])


@pytest.mark.parametrize(
    "model, has_id, is_signed",
    [
        ("gemini-2.0-flash", False, False),
        ("gemini-2.5-flash", False, True),
        ("gemini-3-pro", True, True),
    ],
)
def test_gemini_signs_its_first_call_and_never_a_thought(model, has_id, is_signed):
    config = {"thinkingConfig": {"includeThoughts": True}}
    request = r.gemini(
        model, tools=[{"functionDeclarations": [r.FUNCTION]}], generationConfig=config
    )
    thought, first, second = r.turn_for(request).answer.parts
    assert (thought.signature, second.signature) == (None, None)
    assert (bool(first.id), bool(first.signature)) == (has_id, is_signed)


def test_hidden_thinking_is_a_signature_alone():
    request = r.messages(thinking={"type": "adaptive", "display": "omitted"})
    thinking, _ = r.turn_for(request).answer.parts
    assert thinking.signature and not thinking.value


def test_an_enum_gets_one_of_its_values():
    config = {"responseMimeType": "text/x.enum", "responseSchema": {"enum": ["high", "low"]}}
    assert r.turn_for(r.gemini(generationConfig=config)).answer.joined("text") in ("high", "low")


def test_a_reply_has_a_request_id_and_names_the_snapshot():
    turn = r.turn_for(r.chat())
    assert turn.answer.model == "gpt-4o-2024-08-06"
    assert turn.script.response.headers["x-request-id"].startswith("req_")


@pytest.mark.parametrize(
    "request_, name, status, word",
    [
        (r.chat(), "bad-request", 400, "invalid_request_error"),
        (r.chat(), "rate-limit", 429, "rate_limit_exceeded"),
        (r.messages(), "rate-limit", 429, "rate_limit_error"),
        (r.messages(), "unavailable", 529, "overloaded_error"),
        (r.gemini(), "bad-request", 400, "INVALID_ARGUMENT"),
        (r.gemini(), "rate-limit", 429, "RESOURCE_EXHAUSTED"),
    ],
)
def test_an_http_error_has_its_providers_type(request_, name, status, word):
    script = r.turn_for(request_, name).script
    assert script.response.status == status and word.encode() in script.chunks[0][1]


def test_a_whole_check_sends_no_search_unless_one_is_offered():
    assert {"server-tool-first", "citations", "queued"}.isdisjoint(whole_check(r.responses()))
    offered = whole_check(r.responses(tools=[{"type": "web_search"}]))
    assert {"server-tool-first", "citations"} <= set(offered)


@pytest.mark.parametrize(
    "name, unofficial, official",
    [
        ("empty-reasoning-first", r.responses(), r.responses(model="o3")),
        ("queued", r.responses(), r.responses(background=True)),
        ("reasoning", r.messages(), r.messages(thinking=r.THINKING)),
        ("guardrail", r.converse(), r.converse(guardrailConfig={"trace": "enabled"})),
        ("refusal", r.chat(), r.chat(response_format={"type": "json_object"})),
    ],
)
def test_a_shape_is_official_only_for_a_request_that_gets_it(name, unofficial, official):
    for request, expected in ((unofficial, False), (official, True)):
        replier, one = r.replier(name), r.keyed(request)
        replier.reply(one)
        assert (
            shaped_as(replier.shapes, one.dialect.name, replier.first_shaped).is_official
            == expected
        )


@pytest.mark.parametrize("name", ["plain", "paragraphs", "finish-on-content"])
def test_a_given_answer_goes_to_the_newest_prompt_in_every_shape(name):
    answers = given_answers(["^Hi$=>CHAT"])
    assert r.turn_for(r.chat(tools=r.TOOLS), name, answers=answers).answer.joined("text") == "CHAT"
    later = [*r.HI, {"role": "assistant", "content": "CHAT"}, {"role": "user", "content": "So?"}]
    assert r.turn_for(r.chat(messages=later), name, answers=answers).answer.joined("text") != "CHAT"
