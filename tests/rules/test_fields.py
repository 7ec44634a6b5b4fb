"""A last line of JSON is compared with the answer, field by field."""

import json

import pytest

from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.observation import Observation
from streamdoctor.rules.witness import comparison, fields

OSLO = {"id": "call_1", "name": "weather", "arguments": {"city": "Oslo in Norway"}}
LIMA = {"id": "call_2", "name": "weather", "arguments": {"city": "Lima in Peru"}}


def answer(*calls, finish="stop"):
    parts = [Part("call", json.dumps(c["arguments"]), c["id"], c["name"]) for c in calls]
    return Answer(tuple(parts or [Part("text", "Sunny.")]), finish=finish)


def compare(tool_calls, *answers, **exchange):
    """What was found, or None if the field was not compared."""
    sent = answers or [answer(OSLO, LIMA)]
    facts = [Exchange(call=at, answer=each, **exchange) for at, each in enumerate(sent)]
    compared = comparison.Comparison(Observation(facts))
    if not fields.compare(compared, f"Working...\n{json.dumps({'tool_calls': tool_calls})}\n"):
        return None
    return [each.how for each in compared.mismatches]


SPELLINGS = {
    "as documented": lambda id, name, arguments: {"id": id, "name": name, "arguments": arguments},
    "chat": lambda id, name, arguments: {
        "id": id,
        "function": {"name": name, "arguments": json.dumps(arguments)},
    },
    "responses": lambda id, name, arguments: {
        "id": "fc_1",
        "call_id": id,
        "name": name,
        "arguments": json.dumps(arguments),
    },
    "call_id alone": lambda id, name, arguments: {"call_id": id, "name": name, "args": arguments},
    "anthropic": lambda id, name, arguments: {"id": id, "name": name, "input": arguments},
    "langchain": lambda id, name, arguments: {"id": id, "name": name, "args": arguments},
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize(
    "calls, found",
    [
        ([OSLO, LIMA], []),
        ([LIMA, OSLO], []),
        ([OSLO, LIMA | {"arguments": {"city": "Lima in Peru", "unit": "C"}}], []),
        ([OSLO], ["loses a call"]),
        ([], ["loses a call"]),
        ([OSLO, LIMA, LIMA], ["splits or doubles a call"]),
        (
            [OSLO | {"arguments": {"city": "Oslo in NorwayLima in Peru"}}],
            ["merges two calls into one"],
        ),
        ([OSLO, LIMA | {"arguments": {"city": "Li"}}], ["changes a call's arguments"]),
        ([OSLO, LIMA | {"name": "weatherweather"}], ["changes a call's name"]),
        ([OSLO, LIMA | {"name": None}], ["loses a call's name"]),
        ([OSLO, LIMA | {"id": "call_1"}], ["changes a call's id"]),
        ([OSLO, LIMA | {"id": None}], ["a call's id"]),
    ],
)
def test_calls_are_compared_in_each_usual_spelling(spell, calls, found):
    got = compare([spell(**call) for call in calls])
    assert len(got) == len(found) and all(map(str.endswith, got, found)), got


@pytest.mark.parametrize("member", ["id", "name", "arguments"])
def test_a_member_may_be_left_out_of_every_call_but_not_out_of_one(member):
    oslo, lima = ({key: call[key] for key in call if key != member} for call in (OSLO, LIMA))
    assert compare([oslo, lima]) == []
    (message,) = compare([OSLO, lima])
    assert message.endswith(f"a call's {member}")


def test_ids_may_be_made_up_where_the_api_does_not_pair_by_them():
    assert compare([OSLO | {"id": "1"}, LIMA | {"id": "2"}], needs_call_ids=False) == []


def test_an_agent_may_give_the_calls_of_all_its_turns_or_of_any_one():
    turns = answer(OSLO), answer(LIMA), answer()
    for calls in ([OSLO, LIMA], [OSLO], [LIMA], [], None):
        assert compare(calls, *turns) == []
    assert compare([OSLO, OSLO], *turns) == ["changes a call's arguments"]


@pytest.mark.parametrize("field", [2, "weather", ["weather", "weather"]])
def test_a_field_that_is_no_list_of_calls_is_not_compared(field):
    assert compare(field) is None


def test_calls_that_the_token_limit_cut_off_are_not_compared():
    assert compare([], answer(OSLO, finish="length")) is None
