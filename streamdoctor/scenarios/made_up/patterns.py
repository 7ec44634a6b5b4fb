"""Strings that match a simple regular expression."""

import re
import string
import warnings
from collections.abc import Iterator
from functools import lru_cache
from random import Random

# The standard library has no public parser of patterns.
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from streamdoctor.scenarios.made_up.searching import Undecided, is_found, is_in_class

# A class gives a character from the first of these that it shares any with.
_ALPHABETS = (string.ascii_lowercase, string.ascii_uppercase, string.digits, string.printable)
_LONGEST = 1_000
_BAD_PATTERN = (re.error, RecursionError, OverflowError, ValueError)


def matches(pattern: str, text: str) -> bool:
    """A pattern that Python cannot read, or that is too hard to decide, allows anything."""
    try:
        return is_found(_parsed(pattern), text)
    except (*_BAD_PATTERN, Undecided):
        return True


def attempts(pattern: str, length: int, random: Random) -> Iterator[str]:
    """Strings of several lengths. Lookarounds are ignored, so the caller has to test each."""
    try:
        tree = _parsed(pattern)
        for repeats in (4, 3, 2, 1, 0, 8, length, length // 2 + 1, 5, 6):
            yield _Speller(random, repeats).spell(tree)
    except _BAD_PATTERN:
        return


def both(first: str, second: str) -> str:
    """The lookaheads do the testing. The rest has `attempts` spell one after the other."""
    return f"^(?=.*(?:{first}))(?=.*(?:{second}))(?:(?:{first})(?:{second}))?"


@lru_cache(maxsize=256)
def _parsed(pattern: str) -> Any:
    # JavaScript names a group without the P.
    in_python = re.sub(r"\(\?<(?=\w)", "(?P<", pattern)
    with warnings.catch_warnings(action="ignore"):
        return _parser.parse(in_python)


class _Speller:
    def __init__(self, random: Random, repeats: int) -> None:
        self._random = random
        self._repeats = repeats
        self._steps_left = 4 * _LONGEST

    def spell(self, tree: Any) -> str:
        self._steps_left -= not tree  # An empty group can be repeated too.
        return "".join(self._node(operator.name, argument) for operator, argument in tree)

    def _node(self, operator: str, argument: Any) -> str:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise OverflowError
        match operator:
            case "LITERAL":
                return chr(argument)
            case "ANY":
                return self._random.choice(string.ascii_lowercase)
            case "NOT_LITERAL":
                return "b" if chr(argument) == "a" else "a"
            case "IN":
                return self._character(argument)
            case "BRANCH":
                return self.spell(self._random.choice(argument[1]))
            case "SUBPATTERN":
                return self.spell(argument[-1])
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, inner = argument
                count = min(max(least, self._repeats), most, _LONGEST)
                return "".join(self.spell(inner) for _ in range(count))
        return ""

    def _character(self, members: list[tuple[Any, Any]]) -> str:
        for alphabet in _ALPHABETS:
            allowed = [each for each in alphabet if is_in_class(each, members)]
            if allowed:
                return self._random.choice(allowed)
        kind, value = members[0]
        match kind.name, value:
            case "LITERAL", code:
                return chr(code)
            case "RANGE", (code, _):
                return chr(code)
        return "é"
