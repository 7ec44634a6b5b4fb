import json

import pytest

from benchmarks.page import EVENTS, chat_stream
from tests.report.pages import (
    SECOND_IMPORT,
    code_events,
    record,
    saved_runs,
    saved_service_run,
    streamdoctor,
    view,
)

HOSTILE = '</script><!--<script><img src="x" onerror="document.title=1"><b id="owned">$data ${x}'


@pytest.fixture(scope="module")
def second_import(tmp_path_factory):
    path = tmp_path_factory.mktemp("one") / "second-import.jsonl"
    return view(record(path, code_events(*SECOND_IMPORT), [0, 0, 1, 2, 3, 4, 24, 25, 25, 25]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    calls = tmp_path_factory.mktemp("many") / "calls"
    calls.mkdir()
    record(calls / "a.jsonl", code_events("x", "y"))
    record(calls / "b.jsonl", code_events("x", "y")[:3])
    (calls / "c.sse").write_text("<html>502 Bad Gateway</html>")
    record(calls / "d<img src=x>.jsonl", code_events(HOSTILE, "\u202e", "\ud83d", "\ude00"))
    return view(calls)


def merges(page):
    return page.locator(".part .value").all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_it_opens_on_the_latest_state_of_both_merges(visit, second_import):
    page = visit(second_import)
    assert merges(page) == ["import os\nimport sys", "import os\n sysimport os\nimport sys"]
    assert page.text_content(".extra") == "import os\nimport sys"


def test_keys_step_to_where_the_merges_part(visit, second_import):
    page = visit(second_import)
    press(page, "d")
    assert (page.input_value("#event"), merges(page)) == ("6", ["import os\nimport", "import os\n"])
    assert page.text_content(".deed.bad") == 'drops the delta "import"'
    press(page, "ArrowLeft")
    assert merges(page) == ["import os\n", "import os\n"]
    press(page, "Home", "ArrowLeft")
    assert (page.input_value("#event"), merges(page)) == ("1", [])
    press(page, "g", "3", "Enter", "ArrowRight")
    assert merges(page) == ["import os", "import os"]


def test_the_raw_event_is_one_click_away_and_follows_the_steps(visit, second_import):
    page = visit(second_import, "#event=6")
    page.click("#show-raw")
    assert json.loads(page.inner_text("#raw")) == code_events(*SECOND_IMPORT)[5]
    page.click("#next")
    assert json.loads(page.inner_text("#raw"))["delta"] == " sys"


def test_the_timeline_has_the_stall_and_the_findings_and_can_be_clicked(visit, second_import):
    page = visit(second_import)
    shown = page.inner_text("#timeline")
    assert all(each in shown for each in ("chunks", "stall of 20 s", "chat m", "terminal event"))
    page.click("#timeline >> text=merge-corrupts")
    assert page.input_value("#event") == "6"
    width = page.locator(".surface").bounding_box()["width"]
    page.click(".surface", position={"x": width * 2 / 25, "y": 5})
    assert page.input_value("#event") == "4"
    press(page, "x")
    page.click(".surface", position={"x": width * 2 / 9, "y": 5})
    assert page.input_value("#event") == "3"


def test_a_folder_opens_on_a_failure_and_can_be_walked_and_filtered(visit, folder):
    page = visit(folder)
    assert "b.jsonl" in page.inner_text("h1") and "stream-truncated" in page.inner_text("#findings")
    press(page, "j")
    assert "502 Bad Gateway" in page.inner_text("#output") and page.is_hidden("#stepper")
    press(page, "ArrowRight", "d", "n", "x", "r", "/", *"a.json", "Enter")
    assert page.locator("#stream-list li").count() == 1 and merges(page) == ["xy"]


def test_the_part_that_an_event_changes_is_brought_into_sight(visit, tmp_path):
    calls = [
        {"index": n, "id": f"c{n}", "function": {"name": "f", "arguments": f"[{n}]"}}
        for n in range(100)
    ]
    events = [{"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]} for call in calls]
    page = visit(view(record(tmp_path / "a.jsonl", events)), "#event=70")
    box, piece = (page.locator(each).bounding_box() for each in ("#parts", ".now"))
    assert page.inner_text(".now") == "[69]" and page.locator(".part").count() == 30
    assert box["y"] < piece["y"] < box["y"] + box["height"]


def test_hostile_text_stays_text(visit, folder):
    page = visit(folder, "#stream=3&event=6")
    press(page, "r")
    assert merges(page) == 2 * [f"{HOSTILE}\\u202e😀"]
    assert page.title() == "d<img src=x>.jsonl · streamdoctor"
    assert page.locator("img, #owned").count() == 0


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, second_import, tmp_path):
    added = b'<script>document.body.id = "owned"</script></body>'
    (tmp_path / "a.html").write_bytes(second_import.read_bytes().replace(b"</body>", added))
    with browser.new_page(offline=True) as page:
        page.goto((tmp_path / "a.html").as_uri())
        assert page.locator("#owned").count() == 0 and merges(page)


def test_a_saved_run_shows_what_the_program_left_open(visit, tmp_path):
    page = visit(view(saved_runs(tmp_path)))
    assert page.inner_text(".bar.error >> xpath=..").startswith("HTTP 200")
    assert "chat m: unset" in page.inner_text("#timeline")
    assert "app.py:8" in page.inner_text("#findings")
    assert page.inner_text("tr:has-text('response closed') td") == "no"


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_the_theme_follows_the_system_until_it_is_switched(visit, second_import, scheme, is_dark):
    page = visit(second_import, color_scheme=scheme)
    red = "() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert (page.evaluate(red) < 128) == is_dark
    press(page, "t")
    assert (page.evaluate(red) < 128) != is_dark


def test_a_narrow_window_does_not_scroll_sideways(visit, second_import, folder):
    for path in (second_import, folder):
        page = visit(path, viewport={"width": 360, "height": 700})
        press(page, "r")
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360


def test_50000_events_make_a_small_document_and_the_engines_values(visit, tmp_path):
    (tmp_path / "long.sse").write_text(chat_stream())
    page = visit(view(tmp_path / "long.sse"))
    assert page.input_value("#event") == str(EVENTS)
    assert page.locator("body *").count() < 1500
    for button in page.locator(".earlier").all():
        button.click()
    lines = streamdoctor(tmp_path, "replay", "long.sse", "--json").stdout.splitlines()
    assert merges(page) == [json.loads(line)["text"] for line in lines[:2]]


def test_a_services_two_sides_stand_side_by_side(visit, tmp_path):
    page = visit(view(saved_service_run(tmp_path, HOSTILE)))
    card = page.locator("#sides .card").first
    assert card.locator(".value").all_text_contents() == ["Hello", HOSTILE]
    assert card.locator(".state").text_content() == "differs"
