from random import Random

import pytest

from streamdoctor.scenarios.made_up import patterns


@pytest.mark.parametrize("pattern", [r"^[^a][^b]$", r"^[äö]$", r"^[一-龥]+$", r"^[^\x00-\x7f]$"])
def test_a_class_with_no_usual_character_is_still_spelt(pattern):
    assert patterns.matches(pattern, next(patterns.attempts(pattern, 8, Random(0))))
    assert not patterns.matches(pattern, "ab")


def test_a_pattern_that_python_cannot_read_allows_anything():
    assert list(patterns.attempts(r"\p{L}", 8, Random(0))) == []
    assert patterns.matches(r"\p{L}", "1")
