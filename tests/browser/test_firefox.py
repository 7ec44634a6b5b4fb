"""From `file://`, Firefox shows what Chromium does, at the start and after each key."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.browser.firefox import firefox
from tests.report.pages import streamdoctor, view

SAMPLES = Path(__file__).parents[2] / "samples"
# The timeline's labels depend on the window's width.
SHOWN = """new Promise(requestAnimationFrame).then(() =>
  [...document.querySelectorAll("h1, h2, h3, p, pre, td")]
    .filter((each) => each.checkVisibility())
    .map((each) => each.textContent).join("\\n"))"""


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def shown_in_both(visit, tab, path, keys):
    page = visit(path)
    tab.goto(path.as_uri())
    texts = [tab.evaluate(SHOWN)]
    assert texts[0] == page.evaluate(SHOWN)
    for key in keys:
        page.keyboard.press(key)
        tab.press(key)
        texts.append(tab.evaluate(SHOWN))
        assert texts[-1] == page.evaluate(SHOWN), key
    assert tab.noise == []
    return texts


def test_a_stream(visit, tab, tmp_path):
    page = view(Path(shutil.copy(SAMPLES / "second-import.jsonl", tmp_path)))
    first, *_, last = shown_in_both(visit, tab, page, "dn")
    assert "merge-corrupts" in first and "import" in last


def test_a_check(visit, tab, tmp_path):
    agent = sys.executable, SAMPLES / "programs/weather_agent.py"
    streamdoctor(tmp_path, "check", "--scenario=plain,eof", "--report=html=a.html", "--", *agent)
    overview, *_, scenario = shown_in_both(visit, tab, tmp_path / "a.html", "j")
    assert "joined a piece that does not come next" in overview and scenario != overview
