"""`diff` of two dialects."""

from dataclasses import replace
from pathlib import Path

import pytest

from streamdoctor.dialects.registry import BY_NAME
from streamdoctor.model.answer import Answer, Part, Tokens

SAMPLES = Path(__file__).parents[2] / "samples"
THOUGHT = Part("reasoning", "So.", signature="c2VhbA==")
CALL = Part("call", '{"a":1}', "call_1", "f")
ANSWER = Answer((THOUGHT, Part("text", "Hi."), CALL), usage=Tokens(90, 30, cached=50, reasoning=9))
NO_ID = replace(ANSWER, parts=(*ANSWER.parts[:2], replace(CALL, id=None)))


@pytest.fixture
def differing(cli, tmp_path):
    def compare(*sides):
        paths = []
        for name, answer in sides:
            dialect = BY_NAME[name]
            paths.append(tmp_path / f"{name}.txt")
            events = dialect.encode(dialect.writer.fit(answer))
            paths[-1].write_bytes(b"".join(dialect.frames(events)))
        ran = cli("diff", *paths, "--json")
        assert ran.code in (0, 1)
        return [each["field"] for each in ran.records("difference")]

    return compare


@pytest.mark.parametrize("other", ["openai-chat", "openai-responses", "gemini", "ollama"])
def test_the_same_answer_has_no_difference(differing, other):
    answer = ANSWER if BY_NAME[other].needs_call_ids else NO_ID
    assert differing(("anthropic", ANSWER), (other, answer)) == []


def test_what_both_can_hold_is_still_compared(differing):
    lossy = Answer((Part("reasoning", "So."), Part("text", "H"), CALL), usage=Tokens(40, 30))
    found = differing(("anthropic", ANSWER), ("openai-responses", lossy))
    assert found == ["text", "signatures", "usage.input_tokens"]


def test_a_refusal_may_be_text_only_where_it_has_no_other_place(differing):
    refusal, text = (
        Answer((Part(kind, "No."),), usage=Tokens(1, 1)) for kind in ("refusal", "text")
    )
    assert differing(("openai-chat", refusal), ("anthropic", text)) == []
    assert differing(("openai-chat", refusal), ("openai-responses", text)) == ["text", "refusal"]


def test_the_text_of_langflows_error_is_no_part_of_its_answer(cli):
    result = cli("replay", SAMPLES / "langflow-error.jsonl", "--json").records("result")[-1]
    assert result["outcome"] == "failed" and result["text"].endswith(" Oban")
