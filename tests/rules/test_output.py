"""A program's output, held against that of its other runs."""

import pytest

from streamdoctor.model.exchanges import Profile
from streamdoctor.model.observation import Ran
from streamdoctor.rules.output import corruption_in, split_character_in
from tests import builders as b
from tests.answers import read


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
    ran = Ran(output=varied)
    assert bool(split_character_in(ran, Ran(output=clean), Profile(shown=()))) == is_split


@pytest.mark.parametrize("separator", ["", "\n\n", "\n---\n", " * * * "])
def test_the_last_of_many_turns_is_found_wrong_without_a_hang(separator):
    texts = [f"- turn {number}." for number in range(30)]
    streams = [read(b.chat(text)) for text in texts]
    output = separator.join(texts)
    assert corruption_in(output, streams, "text") is None
    assert corruption_in(output[:-2], streams, "text").got == output[:-2]
