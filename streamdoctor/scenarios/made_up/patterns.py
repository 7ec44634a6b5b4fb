"""Strings that match a simple regular expression."""

import re
import string
import warnings
from collections.abc import Iterator
from random import Random

# The standard library has no public parser of patterns.
from re import _parser  # type: ignore[attr-defined]
from typing import Any

# A class gives a character from the first of these that it shares any with.
_ALPHABETS = (string.ascii_lowercase, string.ascii_uppercase, string.digits, string.printable)
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}
_LONGEST = 1_000
_BAD_PATTERN = (re.error, RecursionError, OverflowError, ValueError)


def matches(pattern: str, text: str) -> bool:
    """A pattern that Python cannot read is taken to allow anything."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(re.search(_in_python(pattern), text))
    except _BAD_PATTERN:
        return True


def attempts(pattern: str, length: int, random: Random) -> Iterator[str]:
    """Strings of several lengths. Lookarounds are ignored, so the caller has to test each."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _parser.parse(_in_python(pattern))
        for repeats in (4, 3, 2, 1, 0, 8, length, length // 2 + 1, 5, 6):
            yield _Speller(random, repeats).spell(tree)
    except _BAD_PATTERN:
        return


def both(first: str, second: str) -> str:
    """The lookaheads do the testing. The rest has `attempts` spell one after the other."""
    return f"^(?=.*(?:{first}))(?=.*(?:{second}))(?:(?:{first})(?:{second}))?"


def _in_python(pattern: str) -> str:
    """JavaScript names a group without the P."""
    return re.sub(r"\(\?<(?=\w)", "(?P<", pattern)


class _Speller:
    def __init__(self, random: Random, repeats: int) -> None:
        self._random = random
        self._repeats = repeats
        self._steps_left = 4 * _LONGEST

    def spell(self, tree: Any) -> str:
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
                return self._character([(each.name, value) for each, value in argument])
            case "BRANCH":
                return self.spell(self._random.choice(argument[1]))
            case "SUBPATTERN":
                return self.spell(argument[-1])
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, inner = argument
                count = min(max(least, self._repeats), most, _LONGEST)
                return "".join(self.spell(inner) for _ in range(count))
        return ""

    def _character(self, members: list[tuple[str, Any]]) -> str:
        is_negated = members[0][0] == "NEGATE"
        for alphabet in _ALPHABETS:
            allowed = [each for each in alphabet if _is_among(each, members) != is_negated]
            if allowed:
                return self._random.choice(allowed)
        match members[0]:
            case "LITERAL", code:
                return chr(code)
            case "RANGE", (code, _):
                return chr(code)
        return "é"


def _is_among(character: str, members: list[tuple[str, Any]]) -> bool:
    for kind, value in members:
        if kind == "LITERAL" and ord(character) == value:
            return True
        if kind == "RANGE" and value[0] <= ord(character) <= value[1]:
            return True
        if kind == "CATEGORY":
            is_in = bool(re.match(_CATEGORIES[value.name.rpartition("_")[2]], character))
            if is_in != ("_NOT_" in value.name):
                return True
    return False
