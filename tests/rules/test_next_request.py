"""An agent's next request is compared with the answer that it carries on from."""

import json
from dataclasses import replace

import pytest

from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.ask import ModelRequest, ToolResult
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.observation import Observation, Ran
from streamdoctor.rules.witness import comparing

CITIES = {"call_1": "Oslo in Norway", "call_2": "Lima in Peru"}
CALLS = tuple(Part("call", json.dumps({"city": city}), id, "sky") for id, city in CITIES.items())
RESULTS = tuple(ToolResult(id, "sky", f"sunny in {city}") for id, city in CITIES.items())
THOUGHT = Part("reasoning", "The user wants two forecasts at once.", signature="c2lnbmVk")
TEXT = Part("text", "Let me look up both of those cities.")


def run(wants_signatures=False, **sent_back):
    answer = Answer((THOUGHT, TEXT, *CALLS), finish="stop")
    first = Exchange(call=1, ask=ModelRequest(wants_signatures=wants_signatures), answer=answer)
    second = Exchange(
        call=2, ask=ModelRequest(**{"history": answer.parts, "results": RESULTS} | sent_back)
    )
    return Observation([first, second, Ran(exit_code=0)])


def found(**changes):
    """In an agent that sent an ordinary answer back unchanged."""
    facts = Observation([*run(**changes), comparing.profile_of([run()])])
    mismatches = comparing.compare_run(facts).mismatches
    return [(each.how, each.severity) for each in mismatches]


@pytest.mark.parametrize(
    "text, messages",
    [
        (f" {TEXT.value}\n", []),
        (TEXT.value * 2, ["doubles the text"]),
        (TEXT.value.replace("both ", ""), ["changes the text"]),
    ],
)
def test_the_text_comes_back_once_and_whole(text, messages):
    history = (THOUGHT, replace(TEXT, value=text), *CALLS)
    assert [message for message, _ in found(history=history)] == messages


@pytest.mark.parametrize(
    "change, wants_signatures, expected",
    [
        ({}, True, []),
        ({"value": ""}, True, []),
        ({"value": THOUGHT.value * 2}, False, [("doubles the reasoning", None)]),
        ({"signature": None}, True, [("loses the reasoning's signature", None)]),
        ({"signature": None}, False, [("loses the reasoning's signature", "warning")]),
        ({"signature": "c2lnbmVk" * 2}, False, [("changes the reasoning's signature", None)]),
    ],
)
def test_reasoning_may_be_left_out_but_not_its_signature(change, wants_signatures, expected):
    history = (replace(THOUGHT, **change), TEXT, *CALLS)
    assert found(history=history, wants_signatures=wants_signatures) == expected


@pytest.mark.parametrize(
    "content, expected",
    [
        ("rain in Lima in Peru", []),
        (RESULTS[0].content, [("has another call's result for a call", None)]),
        ("no such city", [("has a result that is not of its call's arguments", "warning")]),
    ],
)
def test_a_result_is_about_its_own_call(content, expected):
    assert found(results=(RESULTS[0], replace(RESULTS[1], content=content))) == expected


def test_only_the_results_are_owed_where_the_provider_keeps_the_turns():
    assert found(history=(), is_continued=True) == []
    assert found(history=(), is_continued=True, results=RESULTS[:1]) == [
        ("has no result for a call", None)
    ]


def test_an_agent_that_usually_sends_calls_back_may_not_leave_them_all_out():
    assert found(history=(TEXT,), results=()) == [("loses a call", None)]
