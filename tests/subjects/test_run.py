import pytest

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.records import Lifecycle
from streamdoctor.scenarios.faults import FAULTS, expand
from streamdoctor.subjects.engine.fixes import ALL_FIXES, Fix
from streamdoctor.subjects.engine.span import CallSpan
from tests import builders as b

CHAT = b.chat("The ", "tide ", "turns")
FAILED = b.responses("a", "b", end="failed")
LEAKS = {"iterator-unclosed", "response-unclosed"}
ALL_FOUR = LEAKS | {"cleanup-skipped", "span-hides-failure"}


def legacy(fault=None, *fixes):
    faults = tuple(expand([fault] if fault else []))
    return {"engines": ("legacy",), "faults": faults, "fixes": frozenset(map(Fix, fixes))}


@pytest.mark.parametrize("fault", ["hook-raises", "map-raises", "flat-map-raises", "runaway"])
def test_a_raising_transform_skips_everything_in_the_legacy_engine(fault):
    assert b.rules(CHAT, **legacy(fault)) == ALL_FOUR
    assert b.result(CHAT, **legacy(fault)).lifecycle == Lifecycle(False, False, False)


@pytest.mark.parametrize(
    ("fixes", "left"),
    [
        (["release-iterator", "close-response"], ALL_FOUR),
        (["guard-transforms"], LEAKS),
        (["guard-transforms", "close-response"], LEAKS),
        (["guard-transforms", "release-iterator"], {"response-unclosed"}),
        (["guard-transforms", "release-iterator", "close-response"], set()),
    ],
)
def test_the_response_closes_only_with_both_release_and_close(fixes, left):
    assert b.rules(CHAT, **legacy("hook-raises", *fixes)) == left


@pytest.mark.parametrize("body", [CHAT, FAILED, b.anthropic("a", "b"), b.sse(b.chunk("cut"))])
def test_the_reference_engine_is_clean_under_every_consumer_fault_at_every_event(body):
    events = range(1, b.result(body).events + 1)
    specs = [f"{kind}@{n}" for kind, fault in FAULTS.items() if fault.stop for n in events]
    records = b.records(body, faults=tuple(expand(specs)))
    assert [record.type for record in records] == ["result"] * len(specs)
    assert {record.lifecycle for record in records} == {Lifecycle(True, True, True)}


def test_with_all_five_fixes_the_legacy_engine_is_the_reference():
    body = b.responses(*b.SECOND_IMPORT)
    mended = b.records(body, **legacy("all", *ALL_FIXES))
    for one, other in zip(mended, b.records(body, faults=tuple(expand(["all"]))), strict=True):
        assert vars(one) | {"subject": "reference", "engine": "reference"} == vars(other)


@pytest.mark.parametrize(
    ("fault", "text"),
    [("hook-raises@3", "The "), ("close@3", "The tide "), ("cancel@3", "The tide ")],
)
def test_a_consumer_that_stops_has_the_text_so_far(fault, text):
    result = b.result(CHAT, faults=tuple(expand([fault])))
    assert (result.outcome, result.text) == ("aborted", text)


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (FAILED, None),
        (FAILED, "close@last"),
        (CHAT, "cut"),
        (CHAT, "http-error"),
        (CHAT, "malformed"),
        (CHAT, "timeout"),
    ],
)
def test_a_providers_failure_marks_the_span_only_with_mark_span(body, fault):
    others = ALL_FIXES - {Fix.MARK_SPAN}
    assert "span-hides-failure" in b.rules(body, **legacy(fault, *others))
    assert b.result(body, **legacy(fault, *ALL_FIXES)).span.status == "error"


@pytest.mark.parametrize("fault", ["cancel", "close"])
def test_a_caller_that_cancels_or_closes_is_no_error(fault):
    assert b.result(CHAT, faults=tuple(expand([fault]))).span.status == "unset"


def test_an_unparseable_chunk_does_not_skip_legacy_cleanup():
    assert b.result(CHAT, **legacy("malformed")).lifecycle == Lifecycle(True, True, True)


def test_the_span_follows_the_conventions_and_leaves_content_out():
    span = b.result(FAILED).span
    assert (span.name, span.error, span.attributes["error.type"]) == (
        "chat m",
        "server_error",
        "server_error",
    )
    assert span.attributes["gen_ai.usage.output_tokens"] == 5
    assert "boom" not in repr(span)
    assert b.result(FAILED, span_content=True).span.error == "server_error: boom"
    assert (
        "The tide turns"
        in b.result(CHAT, span_content=True).span.attributes["gen_ai.output.messages"]
    )


class Unprintable(Exception):
    calls = 0

    def __str__(self):
        self.calls += 1
        raise RuntimeError


@pytest.mark.parametrize(("content", "calls"), [(False, 0), (True, 1)])
def test_an_errors_text_is_taken_once_and_only_when_asked_for(content, calls):
    error, exported = Unprintable(), []
    span = CallSpan(Reading(b.trace(CHAT)), lambda span, _: exported.append(span), content=content)
    span.record_error(error)
    span.record_error(error)
    span.end("explicit")
    assert (error.calls, exported[0].error) == (calls, "Unprintable")


def test_a_failing_backend_raises_nothing():
    attempts = []

    def export(*span):
        attempts.append(span)
        raise OSError

    CallSpan(Reading(b.trace(CHAT)), export).end("explicit")
    assert len(attempts) == 1
