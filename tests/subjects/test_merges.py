import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdoctor.decoding.merges import PrefixMerge
from streamdoctor.model.updates import Deltas, Snapshot, StreamedPart
from tests import builders as b

LEGACY = {"engines": ("legacy",)}


def old_heuristic(pieces):
    text = ""
    for piece in pieces:
        if piece.startswith(text):
            text = piece
        elif not text.startswith(piece):
            text += piece
    return text


@given(st.lists(st.lists(st.text("ab", min_size=1, max_size=5), min_size=1)), st.booleans())
def test_the_linear_prefix_merge_gives_what_the_heuristic_does(runs, has_done):
    merge, part, pieces = PrefixMerge(), StreamedPart("code"), []
    for run in runs:
        merge.append(Deltas(1, part).fill(run, list(range(len(pieces), len(pieces) + len(run)))))
        pieces += run
    parted = (
        n for n in range(len(pieces)) if old_heuristic(pieces[: n + 1]) != "".join(pieces[: n + 1])
    )
    assert (merge.departure and merge.departure.event) == next(parted, None)
    if has_done and pieces:
        pieces.append("".join(pieces))
        merge.replace(Snapshot(99, part, pieces[-1], own=True))
    assert merge.value() == old_heuristic(pieces)


def test_the_second_import_is_dropped_and_the_program_doubled():
    body = b.responses(*b.SECOND_IMPORT)
    assert b.result(body, **LEGACY).code == ("import os\n sysimport os\nimport sys",)
    assert b.result(body).code == ("import os\nimport sys",)


def test_without_its_done_event_the_import_is_just_dropped():
    body = b.named(*b.responses_events(*b.SECOND_IMPORT)[:7])
    assert b.result(body, **LEGACY).code == ("import os\n sys",)


def test_the_finding_names_the_first_event_where_the_merges_part_and_why():
    (finding,) = b.findings(b.responses(*b.SECOND_IMPORT), **LEGACY)
    assert (finding.rule, finding.severity, finding.event, finding.line) == (
        "merge-corrupts",
        "error",
        6,
        16,
    )
    assert "dropped: the text so far starts with it" in finding.evidence[1]


@pytest.mark.parametrize(
    "deltas", [("import os\n", "import sys"), ("a", "a")], ids=["lines", "healed"]
)
def test_a_value_that_ends_up_right_is_no_finding(deltas):
    assert b.rules(b.responses(*deltas), **LEGACY) == set()


def test_text_and_arguments_are_corrupted_too():
    assert b.result(b.chat("ho", "ho", "!"), **LEGACY).text == "ho!"
    body = b.chat(b.call(0, '{"', name="f"), *(b.call(0, p) for p in ('a":', '{"', 'b":1}}')))
    assert b.result(body, **LEGACY).tool_calls[0].arguments == '{"a":b":1}}'


def test_beside_the_reference_a_legacy_finding_does_not_count():
    (finding,) = b.findings(b.responses(*b.SECOND_IMPORT), engines=("reference", "legacy"))
    assert (finding.subject, finding.severity, finding.counted) == ("legacy", "warning", False)
