import pytest
from markdown_it import MarkdownIt

from streamdoctor.model.records import Problem
from tests.report.ci_reports import HOSTILE, difference, everywhere, finding, report, result

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def outside_code(markdown):
    """The document's structure and prose, with code spans and blocks left empty."""
    tokens = (inner for token in READER.parse(markdown) for inner in token.children or [token])
    return [(t.type, "" if t.type in ("fence", "code_inline") else t.content) for t in tokens]


@pytest.mark.parametrize(
    ("records", "verdict"),
    [
        ([result()], "passed"),
        ([result(), finding(severity="warning")], "passed"),
        ([result(), finding(counted=False)], "passed"),
        ([result(), finding()], "failed"),
        ([result(), Problem(source="x", message="unreadable")], "could not finish"),
        ([], "could not finish"),
    ],
)
def test_the_verdict_comes_first(records, verdict):
    assert READER.render(report("markdown", records)).startswith(f"<h2>streamdoctor {verdict}</h2>")


def test_a_difference_is_a_diff_block():
    markdown = report("markdown", [difference()], fail_on=None, compared=["a.sse"])
    (block,) = (token for token in READER.parse(markdown) if token.type == "fence")
    assert (block.info, block.content) == ("diff", "@@ - old, + new @@\n  a\n- b\n+ c\n")


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_changes_nothing_outside_code(text):
    hostile, plain = (report("markdown", everywhere(each)) for each in (text, "plain"))
    assert outside_code(hostile) == outside_code(plain)


def test_a_huge_run_fits_a_comment_and_keeps_its_failures():
    sources = [f"{number}{'é' * 60}.sse" for number in range(2000)]
    records = [*map(result, sources), *(finding(source=s) for s in sources[1000:])]
    records += [finding(source=source, severity="info") for source in sources]
    records += [Problem(source=source, message="x" * 5000) for source in sources]
    markdown = report("markdown", records)
    assert len(markdown.encode()) < 65_536
    html = READER.render(markdown)
    assert html.count("… and ") == 4 and html.count("</details>") == 2
    assert "<strong>FAIL</strong>" in html and "<td>ok</td>" not in html
