"""`check --browser`, in a real Chromium."""

import pytest

from tests.web import LOG_IN, check, found

PAGE = "--browser=/"


def test_a_correct_page_gets_no_finding(cli):
    scenarios = "plain,character-across-reads,html-as-text,eof,page-cut,disconnect,concurrent"
    ran = check(cli, "needs-login", scenarios, PAGE, LOG_IN)
    assert found(ran) == set() and len(ran.records("result")) == 7


def test_each_bug_of_a_page_is_found_and_the_report_has_its_picture(cli, tmp_path, visit):
    report = tmp_path / "report.html"
    scenarios = "plain,html-as-text,eof,page-cut"
    ran = check(cli, "silent inner-html button-only", scenarios, PAGE, f"--report=html={report}")
    assert found(ran) == {
        ("html-as-text", "answer-run-as-html"),
        ("eof", "failure-ignored"),
        ("page-cut", "failure-ignored"),
    }
    page = visit(report)
    page.locator(".scenario-links button", has_text="page-cut").click()
    assert (
        page.locator(".screenshot img").evaluate("img => img.decode().then(() => img.width)") > 99
    )


def test_a_page_that_parses_each_read_loses_the_text_and_throws(cli):
    ran = check(cli, "parses-reads", "rechunk", PAGE, "--input=#box", "-HX-Team: a")
    assert found(ran) == {("rechunk", "answer-corrupted"), ("rechunk", "page-threw")}


def test_a_page_with_no_text_box_is_quoted(cli):
    ran = check(cli, "no-box", "plain", PAGE)
    assert ran.code == 2 and "--input" in ran.err and "Please log in." in ran.err


def test_one_message_says_how_to_get_a_browser(cli, monkeypatch):
    monkeypatch.setenv("STREAMDOCTOR_CHROMIUM", "/nowhere/chromium")
    ran = check(cli, "", "plain", PAGE)
    assert ran.code == 2 and "apt install chromium" in ran.err


@pytest.mark.parametrize("scenario", ["page-cut", "html-as-text"])
def test_only_a_page_is_sent_a_pages_scenarios(cli, scenario):
    ran = check(cli, "", scenario, "--through=/typed")
    assert ran.code == 2 and "does not apply" in ran.out + ran.err
