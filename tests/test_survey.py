"""docs/frameworks.md and the stored results. `make frameworks` runs the libraries themselves."""

from benchmarks.survey.page import PAGE, page


def test_the_page_is_what_the_stored_results_give():
    assert PAGE.read_text("utf-8") == page(), "run `python -m benchmarks.survey --page`"
