"""Markers, prose and the places where deltas are cut, all from a seed."""

import re
import string
from random import Random

from streamdoctor.model.answer import Kind, Part, Tokens

_VOCABULARY = """
    harbour current morning lantern granite meadow compass timber weather island channel
    orchard valley beacon thunder pebble anchor willow summit marble station garden ribbon
    follows reaches passes crosses carries gathers circles borders beside beyond toward under
    quiet narrow golden distant steady northern gentle ancient
""".split()  # noqa: SIM905
_CONSONANTS, _VOWELS = "bdfgkmprtvz", "aeiou"
# The pattern of every marker.
MARKER = f"(?:[{_CONSONANTS}][{_VOWELS}]){{4}}q"
# Programs have limits of their own, which an ordinary answer has to stay under.
LONGEST_PROSE = 270


def is_made_up(word: str) -> bool:
    """Whether a word in lower case may have come from an answer."""
    return word in _VOCABULARY or bool(re.search(MARKER, word))


class Words:
    """The same seed and turn give the same words, whatever else has been drawn."""

    def __init__(self, seed: int, turn: int, purpose: str) -> None:
        self.random = Random(f"{seed} {turn} {purpose}")

    def marker(self) -> str:
        """A word that can be pronounced, and is in no language."""
        letters = (self.random.choice(kind) for kind in (_CONSONANTS, _VOWELS) * 4)
        return "".join(letters) + "q"

    def id(self, prefix: str = "", size: int = 24) -> str:
        return prefix + "".join(self.random.choices(string.ascii_letters + string.digits, k=size))

    def tokens(self, limit: int | None = None) -> Tokens:
        """Too long to be a count of anything else, and no year, as far as the limit allows."""
        read, written = self.random.randrange(11_001, 30_000), self.random.randrange(3_001, 4_000)
        if limit and written >= limit:
            written = self.random.randint(limit * 4 // 5, max(limit * 4 // 5, limit * 9 // 10)) or 1
        return Tokens(read, written)

    def prose(self, kind: Kind, length: int = LONGEST_PROSE) -> Part:
        """One line. Its first delta is a marker, and so is its last."""
        first, last = self.marker().capitalize(), f" {self.marker()}."
        deltas, size = [first], len(first + last)
        for word in self.random.sample(_VOCABULARY, len(_VOCABULARY)):
            size += len(word) + 1
            if size > length:
                break
            # Tokens end inside words too.
            at = self.random.randrange(3, len(word)) if len(deltas) % 7 == 2 else len(word)
            deltas += filter(None, [f" {word[:at]}", word[at:]])
        return Part(kind, "").with_deltas([*deltas, last])

    def in_fragments(self, part: Part) -> Part:
        """JSON text, cut much as a tokenizer cuts it, into at most about twenty deltas."""
        pieces = re.findall(rf"\w{{1,{self.random.randint(4, 7)}}}|\W+", part.value)
        step = len(pieces) // 20 + 1
        return part.with_deltas(
            "".join(pieces[at : at + step]) for at in range(0, len(pieces), step)
        )
