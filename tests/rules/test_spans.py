import pytest

from streamdoctor.model.observation import Observation, WatchedSpan
from streamdoctor.model.records import Span
from streamdoctor.rules import spans
from streamdoctor.rules.rule import rules_in
from streamdoctor.rules.run import Run

HIDES = ["span-hides-failure"]


def fired(status="unset", attributes=(), ended_by="explicit", **more):
    watched = WatchedSpan(span=Span("chat", status, dict(attributes)), ended_by=ended_by, **more)
    return [rule.name for rule in rules_in(spans) if any(rule.check(Run(Observation([watched]))))]


@pytest.mark.parametrize("status, rules", [("unset", HIDES), ("ok", HIDES), ("error", [])])
def test_a_failed_call_needs_an_error(status, rules):
    assert fired(status, call_failed=True) == rules


def test_success_leaves_a_span_unset():
    assert fired() == []


def test_a_finalizer_may_end_a_span_only_if_it_has_an_outcome():
    assert fired(ended_by="collector") == HIDES
    assert fired(ended_by="collector", attributes={"gen_ai.response.model": "m"}) == []


def test_a_span_around_the_call_need_not_fail_but_has_to_end():
    assert fired(is_model_call=False, call_failed=True, ended_early=True) == []
    assert fired(is_model_call=False, ended_by="never") == ["span-never-ended"]


def test_a_span_that_never_ended_hides_nothing_since_it_is_never_seen():
    assert fired(ended_by="never", call_failed=True) == ["span-never-ended"]


def test_a_model_span_has_to_last_until_its_stream_is_read():
    assert fired(ended_early=True) == ["span-ended-early"]
