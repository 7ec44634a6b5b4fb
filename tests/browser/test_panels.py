"""The heading's figures, the timeline, the parts and stepping, on one page of several streams."""

import json
from itertools import accumulate, combinations

import pytest

from tests.report.pages import SECOND_IMPORT, code_events, record, view

SIZES = [{"width": 1366, "height": 650}, {"width": 900, "height": 700}]
PROGRAM = 'import os\nprint("é")\n'
FINISH = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}


def chat(*deltas):
    return [*({"choices": [{"index": 0, "delta": delta}]} for delta in deltas), FINISH, "[DONE]"]


def words(count):
    return chat(*({"content": f"w{number} "} for number in range(count)))


def calls(*arguments):
    each = ({"name": f"f{index}", "arguments": text} for index, text in enumerate(arguments))
    return {"tool_calls": [{"index": n, "id": f"c{n}", "function": f} for n, f in enumerate(each)]}


def in_threes(value):
    text = json.dumps(value)
    return [text[start : start + 3] for start in range(0, len(text), 3)]


def anthropic_code():
    usage = {"input_tokens": 3, "cache_read_input_tokens": 9687, "output_tokens": 1}
    block = {"type": "server_tool_use", "id": "s", "name": "code_execution", "input": {}}
    deltas = ({"type": "input_json_delta", "partial_json": p} for p in in_threes({"code": PROGRAM}))
    return [
        {"type": "message_start", "message": {"id": "m", "model": "m", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        {"type": "message_stop"},
    ]


def bedrock_code():
    start = {"toolUse": {"toolUseId": "t", "name": "nova_code_interpreter"}}
    deltas = ({"toolUse": {"input": piece}} for piece in in_threes({"snippet": PROGRAM}))
    return [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockStart": {"contentBlockIndex": 0, "start": start}},
        *({"contentBlockDelta": {"contentBlockIndex": 0, "delta": delta}} for delta in deltas),
        {"contentBlockStop": {"contentBlockIndex": 0}},
        {"messageStop": {"stopReason": "end_turn"}},
    ]


def patch_call():
    item = {"type": "apply_patch_call", "id": "p", "call_id": "c", "operation": {"diff": PROGRAM}}
    details = {"reasoning_tokens": 64}
    usage = {"input_tokens": 5, "output_tokens": 70, "output_tokens_details": details}
    return [
        {"type": "response.created", "response": {"id": "r", "model": "m"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": "r", "output": [item], "usage": usage}},
    ]


def two_damaged_calls():
    """Events 4 and 6 each drop a piece of both calls. The stream is cut, for more findings."""
    pieces = ("[", "1,\n" * 30, "[", "2,", "[")
    return chat({"content": "line\n" * 30}, *(calls(piece, piece) for piece in pieces))[:-2]


# Pauses of 1.5 s and 1.7 s, one straight after the other, in 28 s.
PAUSED = list(accumulate([0.1] * 100 + [1.5, 1.7] + [0.1] * 148))
STREAMS = {
    "anthropic": (anthropic_code(), None),
    "bedrock": (bedrock_code(), None),
    "blank": (chat(calls("", "{}", '{"a":1}')), None),
    "damaged": (two_damaged_calls(), None),
    "late": (words(3), [101.2, 101.23, 101.26, 101.26, 101.26]),
    "patch": (patch_call(), None),
    "paused": (words(248), PAUSED),
    "quick": (words(3), [0.01, 0.02, 0.36, 0.37, 0.37]),
    "second-import": (code_events(*SECOND_IMPORT), None),
}


@pytest.fixture(scope="module")
def show(browser, tmp_path_factory):
    """Opens a stream at its last event, in the one tab that these tests share."""
    folder = tmp_path_factory.mktemp("panels") / "calls"
    folder.mkdir()
    for name, (events, times) in STREAMS.items():
        record(folder / f"{name}.jsonl", events, times)
    address, errors = view(folder).as_uri(), []

    def show(name, size=SIZES[0]):
        page.set_viewport_size(size)
        page.goto("about:blank")
        page.goto(f"{address}#stream={list(STREAMS).index(name)}")
        return page

    with browser.new_page(offline=True) as page:
        page.on("pageerror", errors.append)
        page.set_default_timeout(5000)
        yield show
    assert errors == []


def is_in_view(page, selector):
    """Nothing covers or clips it, at its top or at its bottom."""
    return page.locator(selector).last.evaluate(
        """(node) => {
          const { left, top, bottom } = node.getBoundingClientRect();
          const isSeen = (y) => node.contains(document.elementFromPoint(left + 3, y));
          return isSeen(top + 6) && isSeen(bottom - 6);
        }"""
    )


@pytest.mark.parametrize(
    ("name", "figure", "place", "event"),
    [
        ("paused", "1.7 s", "after event 101", "101"),
        ("quick", "340 ms", "after event 2", "2"),
        ("late", "101 s", "before event 1", "1"),
    ],
)
def test_the_longest_pause_is_in_the_heading_and_leads_to_its_event(
    show, name, figure, place, event
):
    page = show(name)
    assert f"longest pause {figure}, {place}" in page.inner_text("#heading")
    assert page.locator(".figure").first.inner_text() == figure
    page.click(f"#heading >> text={place}")
    assert page.input_value("#event") == event


@pytest.mark.parametrize("size", SIZES)
def test_the_figures_of_neighbouring_pauses_are_whole_and_apart(show, size):
    figures = show("paused", size).locator(".figure")
    assert figures.all_inner_texts() == ["1.7 s", "1.5 s"]
    assert figures.evaluate_all("(all) => all.every((n) => n.scrollWidth <= n.clientWidth)")
    boxes = sorted((each.bounding_box() for each in figures.all()), key=lambda box: box["x"])
    for left, right in combinations(boxes, 2):
        assert left["y"] != right["y"] or left["x"] + left["width"] <= right["x"]


def test_a_late_event_has_its_own_time_and_its_gap(show):
    page = show("late")
    page.keyboard.press("Home")
    assert page.inner_text("#position .quiet") == "at 101.200 s"
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#position .quiet") == "at 101.230 s (+30 ms)"


def test_cached_and_thinking_tokens_are_named(show):
    assert "9,690 tokens in (9,687 cached)" in show("anthropic").inner_text("#heading")
    assert "5 tokens in · 70 tokens out (64 thinking)" in show("patch").inner_text("#heading")


@pytest.mark.parametrize(("name", "key"), [("anthropic", "code"), ("bedrock", "snippet")])
def test_a_server_tools_program_is_shown_as_code_and_its_json_on_request(show, name, key):
    page = show(name)
    assert page.text_content(".part .value") == PROGRAM
    page.click("text=Show the JSON")
    assert page.text_content(".part .value") == json.dumps({key: PROGRAM})


def test_a_builtin_call_is_shown_with_its_patch_unescaped(show):
    page = show("patch")
    assert page.inner_text(".part h3") == "builtin_calls[0].arguments"
    assert page.text_content(".part .value") == f'{{"diff":"\n{PROGRAM}"}}'


def test_a_call_with_no_arguments_says_so(show):
    cards = show("blank").locator(".part").all_inner_texts()
    assert ["has no arguments" in card for card in cards] == [True, True, False]


def test_the_panes_say_which_merge_is_right_and_the_lost_text_stays_marked(show):
    page = show("second-import")
    titles = page.locator(".pane h4 > :first-child")
    assert titles.all_inner_texts() == ["marker merge: right", "prefix merge: wrong"]
    assert page.locator(".lost").all_text_contents() == ["import"]
    page.fill("#event", "5")
    page.keyboard.press("Enter")
    assert titles.last.inner_text() == "prefix merge: right at this event"
    assert page.locator(".lost").count() == 0


@pytest.mark.parametrize("size", SIZES)
def test_d_brings_every_difference_of_every_part_into_view(show, size):
    page, visited = show("damaged", size), []
    for _ in range(5):
        page.keyboard.press("d")
        visited.append((page.input_value("#event"), page.inner_text(".target header code")))
        assert is_in_view(page, ".target .lost.now")
    assert visited == [("4", "f0"), ("4", "f1"), ("6", "f0"), ("6", "f1"), ("4", "f0")]


@pytest.mark.parametrize("size", SIZES)
def test_n_brings_each_finding_into_view_and_a_step_its_piece(show, size):
    page, visited = show("damaged", size), []
    findings = page.locator(".finding").all_inner_texts()
    for _ in findings:
        page.keyboard.press("n")
        visited.append(page.inner_text(".finding.target"))
        assert is_in_view(page, ".finding.target")
    assert sorted(visited) == sorted(findings) and len(findings) > 1
    page.keyboard.press("ArrowLeft")
    assert is_in_view(page, ".active .prefix .now")


def test_a_findings_long_lines_wrap(show):
    blocks = show("damaged", {"width": 360, "height": 700}).locator(".finding pre")
    assert blocks.count() and blocks.evaluate_all(
        "(all) => all.every((node) => node.scrollWidth <= node.clientWidth)"
    )
