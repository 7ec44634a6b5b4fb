import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdoctor.scenarios.made_up import patterns


@pytest.mark.parametrize("pattern", [r"^[^a][^b]$", r"^[äö]$", r"^[一-龥]+$", r"^[^\x00-\x7f]$"])
def test_a_class_with_no_usual_character_is_still_spelt(pattern):
    assert patterns.matches(pattern, next(patterns.attempts(pattern, 8, Random(0))))
    assert not patterns.matches(pattern, "ab")


def test_a_pattern_that_python_cannot_read_allows_anything():
    assert list(patterns.attempts(r"\p{L}", 8, Random(0))) == []
    assert patterns.matches(r"\p{L}", "1")


@pytest.mark.parametrize("pattern", [r"^([a-z0-9]+-?)+\.json$", r"^(a|a)*b$", r"(?=(a*)*b)"])
def test_a_nested_repeat_is_decided(pattern):
    assert not patterns.matches(pattern, "a" * 64)


def test_a_pattern_that_is_too_hard_to_decide_allows_anything():
    assert patterns.matches(r"((a{0,99}){0,99}){99}b", "a" * 10_000)


ATOMS = st.sampled_from(
    ["a", "b", ".", "[^a]", "[a-b1]", r"\d", r"\b", "^", "$", "(?<=a)", "(?<!b)"]
)
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{}{}", "({}|{})", "({})*{}", "({}){{1,2}}{}", "(?={}){}", "(?!{}){}"]),
        inner,
        inner,
    ),
    max_leaves=6,
)


@given(PATTERNS, st.text("ab1 ", max_size=6))
def test_a_search_agrees_with_the_standard_librarys(pattern, text):
    assert patterns.matches(pattern, text) == bool(re.search(pattern, text))
