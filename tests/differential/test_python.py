"""A slice of `make differential` for the Python SDKs, and proof that its verdicts can be wrong."""

import pytest

from tests import builders as b
from tests.differential.cases import case
from tests.differential.runners import Got, Runner, runners
from tests.differential.verdicts import AGREES, FALSE_CLAIM, UNEXPLAINED, verdicts

NO_ROLE = b.sse(*b.chat_events("a")[1:])


@pytest.mark.parametrize("runner", runners("Python"), ids=lambda r: f"{r.sdk}, {r.dialect}")
def test_findings_say_what_the_sdk_does(runner):
    cases = (case(runner.dialect, 1, number) for number in range(25))
    assert [(c.name, v) for c in cases for v in verdicts(c.body, [runner]) if v.is_wrong] == []


@pytest.mark.parametrize(
    ("body", "sdk", "got", "cause"),
    [
        (b.chat("a"), "openai for Node", Got(text="a"), AGREES),
        (b.chat("a"), "openai for Node", Got(text="b"), UNEXPLAINED),
        (NO_ROLE, "openai for Node", Got("Error: missing role for choice 0"), "field-missing"),
        (NO_ROLE, "openai for Node", Got("Error: something else"), FALSE_CLAIM),
        (NO_ROLE, "openai for Node", Got(text="a"), FALSE_CLAIM),
        (NO_ROLE, "openai for Python", Got("Error: no role"), UNEXPLAINED),
    ],
)
def test_only_a_true_claim_about_that_sdk_explains(body, sdk, got, cause):
    runner = Runner(sdk, "openai-chat", lambda _: {"the stream helper": got})
    assert [verdict.cause for verdict in verdicts(body, [runner])] == [cause]


def test_blocks_that_start_out_of_order_are_explained():
    start, opening, first, *rest = b.anthropic_events("one ")
    second = [event | {"index": 1} for event in (opening, first)]
    second[1]["delta"] = {"type": "text_delta", "text": "two "}
    body = b.named(start, second[0], opening, first, second[1], *rest)
    (runner,) = (each for each in runners("Python") if each.dialect == "anthropic")
    causes = {verdict.way: verdict.cause for verdict in verdicts(body, [runner])}
    assert causes["the stream helper"] == "field-invalid"


@pytest.mark.parametrize(
    ("dialect", "seed", "number"),
    [("anthropic", 0, 5348), ("anthropic", 0, 5684), ("anthropic", 0, 7483), ("cohere", 5, 1313)],
)
def test_rare_cases_that_a_whole_run_found(dialect, seed, number):
    own = [runner for runner in runners("Python") if runner.dialect == dialect]
    assert [v for v in verdicts(case(dialect, seed, number).body, own) if v.is_wrong] == []
