"""A program's output, held against that of its other runs."""

import pytest

from streamdoctor.model.observation import Ran
from streamdoctor.rules.output import split_character_in


@pytest.mark.parametrize(
    "varied, clean, is_split",
    [
        ("caf\ufffd\ufffd 朝", "plain", True),
        ("café \ufffd", "plain", False),  # The program cut the text short.
        ("caf\ufffd\ufffd \ufffd\ufffd\ufffd", "plain", False),  # It decodes all as ASCII.
        ("caf\ufffd\ufffd 朝", "\ufffd", False),
    ],
)
def test_a_split_character_is_told_from_other_undecoded_bytes(varied, clean, is_split):
    assert bool(split_character_in(Ran(output=varied), Ran(output=clean))) == is_split
