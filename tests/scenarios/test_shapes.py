"""What holds for every shape in the catalogue."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdoctor.dialects.asking import custom_tool
from streamdoctor.dialects.registry import DIALECTS
from streamdoctor.model.ask import ModelRequest, Tool
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.scenarios.made_up.answers import AnswerBuilder
from streamdoctor.scenarios.shapes.catalogue import SHAPES, shapes_named
from streamdoctor.scenarios.shapes.sending import streamed

STRING = {"type": "string"}
WEATHER = Tool("weather", {"properties": {"city": STRING, "note": STRING}, "required": ["city"]})
CLOCK = Tool("clock", {"properties": {}})
WRITTEN = [dialect for dialect in DIALECTS if dialect.writer]
each_shape = pytest.mark.parametrize(
    "shape", SHAPES, ids=lambda shape: "-".join([*shape.dialects[:1], shape.name])
)
# One report, file or page, and not a whole site or repository.
SOURCE = (
    r"https://(github\.com/[\w.-]+/[\w.-]+/((pull|issues|discussions)/\d+|(blob|tree|commit)/\S+)"
    r"|(?!github\.com)[\w.-]+/\S+)"
)


def turns(shape, dialect, seed):
    """Each turn of an agent to which the shape applies, and the answer that it was made of."""
    builder = AnswerBuilder(
        seed, 0, ModelRequest(model="m", stream=True, stop_sequences=("END",)), dialect
    )
    calls = [CLOCK] if "no-arguments" in shape.needs else [WEATHER]
    if "other-call" in shape.needs:
        calls = [custom_tool({"name": "python"})]
    for tools in (calls, calls * 2, []):
        answer = dialect.writer.fit(builder.answer(tools, shape.needs))
        try:
            yield streamed(answer, dialect, [shape]), answer
        except DoesNotApply as cause:
            assert "no longer mean" not in str(cause), dialect.name


@each_shape
@settings(max_examples=settings.default.max_examples // 20)
@given(st.integers(0, 10**6))
def test_a_shape_decodes_to_its_answer_unless_it_breaks(shape, seed):
    applied = set()
    for dialect in WRITTEN:
        if shapes_named(shape.name, dialect) != [shape]:
            continue
        for turn, answer in turns(shape, dialect, seed):
            applied.add(dialect.name)
            if shape.breaks:
                is_damaged = turn.reading.anomalies or turn.script.then != "end"
                is_damaged = is_damaged or shape.is_restricted
                assert is_damaged or turn.outcome in ("failed", "truncated"), dialect.name
                continue
            if shape.edit_answer:
                answer = dialect.writer.fit(shape.edit_answer(answer))
            decoded = turn.reading.answer
            assert turn.reading.dialect is dialect
            assert decoded.outcome == answer.outcome != "truncated"
            for kind in ("text", "reasoning", "refusal", "code"):
                assert decoded.joined(kind) == answer.joined(kind)
            assert [(call.id, call.name, call.value or "{}") for call in decoded.calls] == [
                (call.id, call.name, call.value or "{}") for call in answer.calls
            ]
    assert applied and applied >= set(shape.dialects) & {each.name for each in WRITTEN}


@each_shape
def test_a_shape_has_a_sentence_and_a_ground(shape):
    assert shape.doc.endswith(".") and len(shape.doc) < 200
    assert shape.evidence.who and re.fullmatch(SOURCE, shape.evidence.url)


def test_no_two_shapes_of_one_name_are_for_the_same_dialects():
    names = Counter((shape.name, name) for shape in SHAPES for name in shape.dialects or [None])
    assert max(names.values()) == 1
