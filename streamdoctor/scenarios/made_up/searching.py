"""Searching a text for a parsed regular expression, in bounded time.

A pattern comes from the program's schema, and `re` can take years over one with a nested repeat,
during which no signal is handled. This follows every place that a match could have reached at once.
"""

import re
from typing import Any

_MOST_STEPS = 200_000
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}
_ANCHORS = {
    "AT_BEGINNING": "^",
    "AT_BEGINNING_STRING": r"\A",
    "AT_END": "$",
    "AT_END_STRING": r"\Z",
    "AT_BOUNDARY": r"\b",
    "AT_NON_BOUNDARY": r"\B",
}


class Undecided(Exception):
    """The search took too many steps, or the pattern refers back to a group."""


def is_found(tree: Any, text: str) -> bool:
    """Raises Undecided."""
    return bool(_Search(text).ends(tree, set(range(len(text) + 1))))


def is_in_class(character: str, members: list[tuple[Any, Any]]) -> bool:
    is_negated: bool = members[0][0].name == "NEGATE"
    return any(_is_member(character, kind.name, value) for kind, value in members) != is_negated


def _is_member(character: str, kind: str, value: Any) -> bool:
    if kind == "LITERAL":
        return bool(ord(character) == value)
    if kind == "RANGE":
        return bool(value[0] <= ord(character) <= value[1])
    if kind == "CATEGORY":
        is_in = bool(re.match(_CATEGORIES[value.name.rpartition("_")[2]], character))
        return is_in != ("_NOT_" in value.name)
    return False


class _Search:
    def __init__(self, text: str) -> None:
        self._text = text
        self._steps_left = _MOST_STEPS

    def ends(self, tree: Any, starts: set[int]) -> set[int]:
        """Return each place at which a match can end, if it begins at one of the starts."""
        places = starts
        for operator, argument in tree:
            self._steps_left -= 1 + len(places)
            if self._steps_left < 0:
                raise Undecided
            places = self._after(operator.name, argument, places)
        return places

    def _after(self, operator: str, argument: Any, places: set[int]) -> set[int]:
        match operator:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                within = (at for at in places if at < len(self._text))
                return {at + 1 for at in within if _takes(operator, argument, self._text[at])}
            case "AT":
                anchor = re.compile(_ANCHORS[argument.name])
                return {at for at in places if anchor.match(self._text, at)}
            case "BRANCH":
                return {end for branch in argument[1] for end in self.ends(branch, places)}
            case "SUBPATTERN":
                return self.ends(argument[-1], places)
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                return self._after_repeats(argument, places)
            case "ASSERT" | "ASSERT_NOT":
                return {at for at in places if self._is_at(argument, at) == (operator == "ASSERT")}
        raise Undecided

    def _after_repeats(self, repeat: tuple[int, int, Any], places: set[int]) -> set[int]:
        least, most, inner = repeat
        if least > _MOST_STEPS:
            raise Undecided
        for _ in range(least):
            places = self.ends(inner, places)
        reached, count = set(places), least
        while places and count < most:
            places = self.ends(inner, places) - reached
            reached |= places
            count += 1
        return reached

    def _is_at(self, lookaround: tuple[int, Any], at: int) -> bool:
        direction, inner = lookaround
        if direction > 0:
            return bool(self.ends(inner, {at}))
        return at in self.ends(inner, set(range(at + 1)))


def _takes(operator: str, argument: Any, character: str) -> bool:
    if operator == "IN":
        return is_in_class(character, argument)
    if operator == "ANY":
        return character != "\n"
    return bool(ord(character) == argument) == (operator == "LITERAL")
