from hypothesis import given, settings
from hypothesis import strategies as st

from streamdoctor.runner.views.marking import marked

TEXTS = st.text("ab ,", max_size=20)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(TEXTS, TEXTS)
def test_the_runs_make_up_each_value_and_the_unmarked_ones_are_alike(sent, got):
    sides = marked(sent, got)
    assert ["".join(text for text, _ in runs) for runs in sides] == [sent, got]
    left, right = ("".join(text for text, is_marked in runs if not is_marked) for runs in sides)
    assert left == right


def test_a_word_that_is_lost_in_a_long_text_is_marked_and_the_rest_is_shortened():
    half = "word " * 20_000
    sent, got = marked(f"{half}lost {half}", half * 2)
    assert [text for text, is_marked in sent if is_marked] == ["lost "]
    assert sum(len(text) for text, _ in sent + got) < 5000
