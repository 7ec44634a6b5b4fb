"""That shapes hold what their sentences say, which decoding to the answer does not show."""

import json

import pytest

from streamdoctor.dialects.registry import DIALECTS
from streamdoctor.model.ask import ModelRequest, Tool
from streamdoctor.scenarios.made_up.answers import AnswerBuilder
from streamdoctor.scenarios.shapes.catalogue import SHAPES, shapes_named
from streamdoctor.scenarios.shapes.sending import streamed

CHAT = next(dialect for dialect in DIALECTS if dialect.name == "openai-chat")
STRING = {"type": "string"}
UNIT = {"enum": ["celsius"]}
TOOL = Tool("weather", {"properties": {"unit": UNIT, "city": STRING}, "required": ["unit", "city"]})


def made(needs=(), calls=0):
    ask = ModelRequest(model="m", stream=True, wants_usage=True)
    return AnswerBuilder(0, 0, ask, CHAT).answer([TOOL] * calls, needs)


def sent(name, calls=0):
    shapes = shapes_named(name, CHAT)
    return streamed(made(shapes[0].needs, calls), CHAT, shapes)


def body(turn):
    return b"".join(data for _, data in turn.script.chunks)


def entries(turn):
    """The `tool_calls` of each chunk that has any."""
    lines = [line[6:] for line in body(turn).splitlines() if b'"tool_calls":[{' in line]
    return [json.loads(line)["choices"][0]["delta"]["tool_calls"] for line in lines]


@pytest.mark.parametrize(
    ("name", "indexes"),
    [
        ("whole-calls", [[0], [1]]),
        ("calls-in-one-chunk", [[0, 1]]),
        ("index-shared", [[0], [0]]),
        ("index-absent", [[None], [None]]),
        ("interleaved", [[0], [1], [0], [1]]),
        ("fragments-in-one-chunk", [[0, 0]]),
        ("index-from-one", [[1], [1]]),
    ],
)
def test_calls_start_with_these_indexes(name, indexes):
    chunks = entries(sent(name, calls=2))[: len(indexes)]
    assert [[entry.get("index") for entry in chunk] for chunk in chunks] == indexes


def test_the_event_behind_a_byte_order_mark_has_text():
    first = sent("bom").script.chunks[0][1]
    assert first.startswith(b"\xef\xbb\xbfdata: ")
    assert made().parts[0].deltas[0].encode() in first


@pytest.mark.parametrize("name", ["cut-in-call", "eof-in-call", "error-in-call", "length-in-call"])
def test_a_break_in_a_call_leaves_the_first_whole_and_the_second_begun(name):
    first, second = sent(name, calls=2).reading.answer.calls
    whole = made(calls=2).calls
    assert first == whole[0]
    assert whole[1].value.startswith(second.value) and second.value not in ("", whole[1].value)


def test_a_reworded_text_keeps_its_markers_and_does_not_grow():
    plain = made().parts[0]
    for shape in SHAPES:
        is_for_chat = shapes_named(shape.name, CHAT) == [shape]
        if is_for_chat and "prose" in shape.needs and shape.edit_answer and not shape.calibrates:
            if "reasoning" in shape.needs:
                continue
            text = shape.edit_answer(made()).joined("text")
            assert text.startswith(plain.deltas[0]), shape.name
            assert text.endswith(plain.deltas[-1]), shape.name
            assert (len(text) > len(plain.value)) == (shape.name == "long-event"), shape.name


@pytest.mark.parametrize("name", ["braces-in-arguments", "fragment-repeated", "escapes-split"])
def test_reworded_arguments_change_only_a_free_string(name):
    before = json.loads(made(calls=1).calls[0].value)
    after = json.loads(sent(name, calls=1).reading.answer.calls[0].value)
    assert after["unit"] == "celsius"
    assert after["city"].startswith(before["city"]) and after["city"] != before["city"]


def test_a_read_ends_inside_a_character():
    reads = [data for _, data in sent("character-across-reads").script.chunks]
    assert any(read.endswith(b"\xf0") for read in reads)


def test_running_counts_grow_to_the_whole():
    lines = [line[6:] for line in body(sent("usage-running")).splitlines() if b"{" in line]
    counts = [json.loads(line)["usage"]["completion_tokens"] for line in lines]
    assert counts == sorted(counts) and counts[0] < counts[-1] == made().usage.output
