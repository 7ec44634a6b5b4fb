"""How faithfully a text that a program wrote holds a value."""

import html
import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

from streamdoctor.model import jsonio
from streamdoctor.model.answer import Part
from streamdoctor.model.limits import ORDINARY_LENGTH

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U(00[01][0-9a-fA-F]{5})|x([0-9a-fA-F]{2})|(.))")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_NOT_LETTERS, _SPACE = re.compile(r"[\W_]+"), re.compile(r"\s")
_BLOCK_LENGTH = 65_536
# Enough of a text to tell it from any other.
_OPENING = 8


class Fidelity(IntEnum):
    NONE = 0
    # Its start, as when a program trims it.
    OPENING = 1
    # Each delta in order, as when a program prints them one by one.
    DELTAS = 2
    # Its letters and digits, as when a program draws a box around it.
    LETTERS = 3
    # All but its white space, as when a program wraps it.
    WORDS = 4
    EXACT = 5


class OutputText:
    """A program's text, in which a value may stand as it is or escaped."""

    def __init__(self, text: str) -> None:
        self.text = _TERMINAL_CODE.sub("", text)

    @classmethod
    def literal(cls, text: str, *other_spellings: str) -> Self:
        """Return a text in which a value has to stand as it is."""
        made = cls("")
        made.text, made.spellings = text, [text, *other_spellings]
        return made

    @cached_property
    def spellings(self) -> list[str]:
        once = _unescaped(self.text)
        return list(dict.fromkeys([self.text, once, _unescaped(once), html.unescape(self.text)]))

    @cached_property
    def _letters(self) -> list[str]:
        return [letters(text) for text in self.spellings]

    @cached_property
    def _collapsed(self) -> list[str]:
        return [collapsed(text) for text in self.spellings]

    def fidelity(self, part: Part) -> Fidelity:
        value = part.value.strip()
        if any(value in text for text in self.spellings):
            return Fidelity.EXACT
        if any(collapsed(value) in text for text in self._collapsed):
            return Fidelity.WORDS
        if self.has(value):
            return Fidelity.LETTERS
        if any(in_order(map(letters, part.deltas), text) for text in self._letters):
            return Fidelity.DELTAS
        return Fidelity.OPENING if self.has_opening(value) else Fidelity.NONE

    def has(self, value: str) -> bool:
        wanted = letters(value)
        return any(wanted in text for text in self._letters)

    def has_opening(self, value: str) -> bool:
        return self.has(letters(value)[:_OPENING])

    def has_some_of(self, part: Part) -> bool:
        return self.has_opening(part.value) or self.has(part.value[-2 * _OPENING :])

    def has_deltas_apart(self, part: Part) -> bool:
        """Each delta is there as it came, with more than a space between them."""
        is_joined = any(" ".join(part.deltas) in text for text in self.spellings)
        return not is_joined and any(in_order(part.deltas, text) for text in self.spellings)

    def is_cut_short(self, part: Part) -> bool:
        """It has the start of the value and none of the rest, which is more than a last delta."""
        deltas = part.deltas
        lacks_the_end = not any(map(self.has, ["".join(deltas[-4:-1]), "".join(deltas[-2:])]))
        return lacks_the_end and self.has("".join(deltas[:2]))

    def is_at_own_limit(self, part: Part) -> bool:
        """It has more of a long value than an ordinary answer holds, and then stops."""
        is_long = len(part.value) > 2 * ORDINARY_LENGTH
        return is_long and self.has(part.value[:ORDINARY_LENGTH]) and not self.has(part.value[-32:])

    def has_doubled(self, part: Part) -> bool:
        """Some of the value stands right against the whole of it."""
        value = part.value.strip()
        opening, ending = value[:_OPENING], part.deltas[-1].rstrip()
        for text in self.spellings:
            before, found, after = text.partition(value)
            if found and len(value) > _OPENING:
                earlier = before[max(0, before.rfind(opening)) :]
                # A merge that appends a snapshot may have dropped some deltas before it.
                is_of_value = in_order(earlier, value) and not earlier.endswith("\n")
                starts_twice = earlier.startswith(opening) and is_of_value
                ends_twice = len(ending) >= _OPENING and after.startswith(ending)
                return starts_twice or ends_twice or after.startswith(opening)
        return False

    def has_number(self, number: int) -> bool:
        plain, with_commas = rf"(?<![\w.]){number}\b", f"{number:,}"
        grouped = rf"(?<![\w.,]){with_commas.replace(',', '[,_]')}\b(?!,\d{{3}}\b)"
        # A search for the digits alone is far quicker than either pattern.
        spellings = (str(number), with_commas, f"{number:_}")
        is_there = any(each in self.text for each in spellings)
        return is_there and bool(re.search(f"{plain}|{grouped}", self.text))

    def around(self, value: str) -> str:
        """The stretch that most nearly is the value, for showing beside it."""
        words = [value.strip()[:_OPENING], *(word for word in value.split()[1:50] if len(word) > 3)]
        for word in words:
            for text in self.spellings:
                if (start := text.find(word)) >= 0:
                    return text[start : start + 2 * len(value)].rstrip()
        return self.text.strip().rpartition("\n")[2]


def letters(text: str) -> str:
    return "".join(_NOT_LETTERS.sub("", block) for block in blocks_of(text)).casefold()


def collapsed(text: str) -> str:
    return " ".join(filter(None, (" ".join(block.split()) for block in blocks_of(text))))


def blocks_of(text: str) -> Iterator[str]:
    """Cut a long text at white space. A list of all its words would take 30 times its size."""
    start = 0
    while gap := _SPACE.search(text, start + _BLOCK_LENGTH):
        yield text[start : gap.start()]
        start = gap.start()
    yield text[start:]


def strings_in(value: Any) -> Iterator[str]:
    """The strings in a JSON value that are long enough to be recognised elsewhere."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings_in(member)
    elif isinstance(value, str) and len(letters(value)) >= _OPENING:
        yield value


def in_order(pieces: Iterable[str], text: str) -> bool:
    at = 0
    for piece in pieces:
        at = text.find(piece, at)
        if at < 0:
            return False
        at += len(piece)
    return True


def _unescaped(text: str) -> str:
    """As JSON or Python's `repr` would be read back."""

    def character(escape: re.Match[str]) -> str:
        if code := escape[1] or escape[2] or escape[3]:
            return chr(min(int(code, 16), 0x10FFFF))
        return _CONTROLS.get(escape[4], escape[4])

    return jsonio.repaired(_ESCAPE.sub(character, text))
