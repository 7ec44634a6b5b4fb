"""What holds for every dialect that has a writer."""

from dataclasses import replace

import pytest
from hypothesis import given, settings

from streamdoctor.dialects.registry import DIALECTS
from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.errors import CannotHold
from tests import answers as a

each_writer = pytest.mark.parametrize(
    "dialect", [each for each in DIALECTS if each.writer], ids=lambda dialect: dialect.name
)


@each_writer
@settings(max_examples=2 * settings.default.max_examples)
@given(a.answers())
def test_an_answer_that_fits_decodes_to_itself(dialect, answer):
    fitted = dialect.writer.fit(answer)
    reading = a.read(a.body_of(dialect, fitted))
    assert reading.answer == fitted
    assert reading.outcome == fitted.outcome
    assert not reading.anomalies


@each_writer
@given(a.answers())
def test_fitting_is_done_once_and_keeps_kinds_and_text(dialect, answer):
    fitted = dialect.writer.fit(answer)
    assert dialect.writer.fit(fitted) == fitted
    for kind in {part.kind for part in fitted.parts}:
        assert len(fitted.of_kind(kind)) <= len(answer.of_kind(kind))
    assert fitted.joined("text") == answer.joined("text")
    assert bool(fitted.failure) == bool(answer.failure)
    assert (fitted.finish is None) == (answer.finish is None)


@each_writer
@given(a.answers())
def test_an_answer_that_does_not_fit_is_refused(dialect, answer):
    if dialect.writer.fit(answer) != answer:
        with pytest.raises(CannotHold, match=dialect.name):
            dialect.encode(answer)


@each_writer
def test_text_and_a_call_fit_and_the_text_keeps_its_deltas(dialect):
    text = Part("text", "").with_deltas(["The ", "tide", "\n\n", "turns"])
    call = Part("call", '{"port":"Oban"}', "call_1", "get_tide")
    reading = a.read(a.body_of(dialect, dialect.writer.fit(Answer((text, call)))))
    assert reading.dialect is dialect
    assert [replace(part, id=None) for part in reading.answer.parts] == [
        text,
        replace(call, id=None),
    ]
    assert reading.answer.parts[0].deltas == text.deltas


@each_writer
@given(a.answers())
def test_no_two_events_share_an_object(dialect, answer):
    events = dialect.encode(dialect.writer.fit(answer))
    found = [id(each) for _, value in events for each in containers_in(value)]
    assert len(found) == len(set(found))


def containers_in(value):
    if isinstance(value, dict | list):
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers_in(child)


def test_a_dialect_with_no_writer_says_so():
    dialect = next(each for each in DIALECTS if not each.writer)
    with pytest.raises(CannotHold, match="cannot write"):
        dialect.encode(Answer())
