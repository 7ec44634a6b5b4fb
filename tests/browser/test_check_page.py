import json
import sys
from pathlib import Path

import pytest

from tests.agents import write_agent
from tests.report.pages import record, streamdoctor, view

SERVICE = Path(__file__).parents[2] / "samples/programs/chat_service.py"
CHANGES_A_CALL = (
    "if calls:\n",
    'if calls:\n    calls[1]["function"]["name"] = "<img src=x>"\n',
)


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    options = ["--scenario", "text-only,bom,plain", "--ignore", "not-checked", "-o", "runs"]
    agent = write_agent(folder, CHANGES_A_CALL)
    done = streamdoctor(folder, "check", *options, "--report", "html=check.html", "--", *agent)
    assert done.returncode == 1, done.stderr
    return folder / "check.html"


def listed(page):
    return page.locator("#stream-list .kept-end").all_text_contents()


def focused(page):
    return page.text_content(":focus-visible")


def test_the_overview_has_the_verdict_each_cause_once_and_every_scenario(visit, checked):
    page = visit(checked)
    assert page.text_content("h1") == "FAIL1 error"
    assert "3 scenarios of openai-chat: 1 failed, 1 warned, 1 ok" in page.inner_text("#heading")
    assert page.locator("#causes .link").all_text_contents() == ["plain", "bom"]
    assert page.locator("#scenarios b").all_text_contents() == ["plain", "bom", "text-only"]
    assert "Sent by" in page.inner_text("#scenarios .row >> nth=1")


def test_a_scenario_marks_what_came_back_wrong_and_nothing_else(visit, checked):
    page = visit(checked)
    page.click("#causes .link >> text=plain")
    assert page.locator(".wrong").count() == 1 and page.locator("img").count() == 0
    assert (page.inner_text(".wrong del"), page.inner_text(".wrong ins")) == (
        "weather",
        "<img src=x>",
    )
    assert "sunny in" in page.inner_text(".turn >> nth=0") and "exit 0" in page.inner_text(
        ".turn >> nth=1"
    )
    assert page.inner_text("#scenario .rerun").startswith("streamdoctor check --scenario plain")
    assert "Not checked" in page.inner_text("#scenario") and "Weather?" not in checked.read_text()
    page.keyboard.press("d")
    assert page.locator(".wrong.target").count() == 1
    page.keyboard.press("n")
    assert page.locator("#scenario .finding.target").count() == 1
    page.click("#stream-list >> text=text-only")
    assert page.locator(".turn").count() == 1 and page.locator(".wrong").count() == 0


def test_saved_scenarios_get_an_overview_too(visit, checked):
    page = visit(view(checked.parent / "runs"))
    assert listed(page) == ["plain", "bom"] and "Only scenarios with" in page.inner_text("#heading")


def test_a_services_scenario_has_its_response(visit, tmp_path):
    options = ["--scenario", "eof,http-error", "--through", "/chat", "-d", '{"prompt": "hi"}']
    streamdoctor(tmp_path, "check", *options, "--report=html=a.html", "--", sys.executable, SERVICE)
    page = visit(tmp_path / "a.html", "#stream=0")
    assert "it reported no failure" in page.inner_text(".wrong")
    assert "event: done" in page.inner_text(".turn")
    page.keyboard.press("j")
    assert "no answer: HTTP 500" in page.inner_text(".turn")


def test_back_returns_to_the_last_view_with_its_focus_and_not_through_each_step(visit, checked):
    page = visit(checked)
    page.press("#scenarios .row >> nth=1", "Enter")
    assert focused(page).startswith("warnbom")
    for key in ("Home", "ArrowRight", "j"):
        page.keyboard.press(key)
    page.wait_for_url("**#stream=0&*")
    page.go_back()
    assert page.is_visible("#overview") and "bom" in focused(page)
    page.go_forward()
    assert page.text_content("h1") == "oktext-only"


def test_the_filter_is_kept_in_the_address_limits_j_and_is_cleared_by_escape(visit, checked):
    page = visit(checked)
    page.click("#filter-buttons >> text=1 fail")
    page.click("#filter-buttons >> text=1 ok")
    page.wait_for_url("**is%3Aok")
    page.reload()
    assert (
        listed(page) == page.locator("#scenarios b").all_text_contents() == ["plain", "text-only"]
    )
    for key in "jj":
        page.keyboard.press(key)
    assert page.text_content("h1") == "oktext-only"
    for key in ("/", "Escape"):
        page.keyboard.press(key)
    assert len(listed(page)) == 3 and "text-only" in focused(page)
    for words in ("has:calls", "weather"):
        page.fill("#filter", words)
        assert listed(page) == ["plain", "bom"]
    assert "2 calls: weather" in page.inner_text("#stream-list")


def test_a_chosen_theme_is_kept(visit, checked):
    page = visit(checked, color_scheme="light")
    page.keyboard.press("t")
    page.reload()
    assert page.evaluate("() => getComputedStyle(document.body).colorScheme") == "dark"


def test_the_end_of_a_long_name_stays_in_sight(visit, tmp_path):
    (tmp_path / "calls").mkdir()
    for number in (1, 2):
        record(tmp_path / f"calls/{'long-' * 20}{number}.jsonl", [json.dumps({"choices": []})])
    page = visit(view(tmp_path / "calls"))
    end = page.locator(".kept-end > :last-child").last
    box = end.bounding_box()
    assert end.inner_text().endswith("-2.jsonl")
    assert box["x"] + box["width"] <= page.locator("#streams").bounding_box()["width"]


def page_of(folder, options, *edits):
    agent = write_agent(folder, *edits)
    streamdoctor(folder, "check", *options.split(), "--report=html=a.html", "--", *agent)
    return folder / "a.html"


def test_each_answer_has_only_the_findings_about_it(visit, tmp_path):
    first = "print(turn([{'role': 'user', 'content': 'A title?'}])[0].replace('\\n', ''))\n"
    edits = ('"tools": TOOLS, ', ""), ("messages = [{", first + "messages = [{")
    page = visit(page_of(tmp_path, "--scenario=blank-lines", *edits), "#stream=0")
    wrong = [turn.locator(".wrong").count() for turn in page.locator(".turn").all()]
    assert wrong == [1, 0] and "(it is there)" in page.inner_text(".turn >> nth=1")
    assert "⏎" in "".join(page.locator(".wrong del").all_inner_texts())


def test_a_programs_run_is_not_drawn_with_the_loss_of_the_prefix_merge(visit, tmp_path):
    page = visit(
        page_of(tmp_path, "--scenario=prefix-delta", ('"tools": TOOLS, ', "")), "#stream=0"
    )
    assert "merge" not in page.inner_text("#parts")


def test_an_error_reply_has_its_description_and_its_body(visit, tmp_path):
    page = visit(page_of(tmp_path, "--scenario=bad-gateway"), "#stream=0")
    assert "502" in page.inner_text("#heading") and "<html" in page.inner_text("#scenario")


def test_what_was_not_checked_can_be_reached_from_the_timeline(visit, tmp_path):
    page = visit(page_of(tmp_path, "--scenario=plain"), "#stream=0")
    page.click("#timeline >> text=not-checked")
    assert page.locator(".not-checked.target").count() == 1


def test_a_warning_that_fails_the_check_fails_its_scenario_and_says_why_it_is_one(visit, tmp_path):
    options = "--scenario=bom --fail-on=warning --ignore=not-checked"
    page = visit(page_of(tmp_path, options, CHANGES_A_CALL))
    assert "1 failed" in page.inner_text("#heading") and "UTC" in page.inner_text("#heading")
    assert "$ streamdoctor check --scenario bom" in page.inner_text("#causes")
    page.click("#causes .link")
    assert "only warnings" in page.inner_text("#heading")
