"""Values as runs of text, with the words marked in which two of them differ."""

import re
from difflib import SequenceMatcher

# A piece of a value, and whether it is marked.
MarkedRun = tuple[str, bool]

_WORD = re.compile(r"\w+|\W")
# Matching takes time by the square of this. Past it, all between the equal ends is marked.
_MOST_WORDS = 1000
_LONGEST_RUN = 2000


def unmarked(text: str) -> list[MarkedRun]:
    return _runs([([text], False)])


def marked(sent: str, got: str) -> tuple[list[MarkedRun], list[MarkedRun]]:
    old, new = _WORD.findall(sent), _WORD.findall(got)
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    old_middle, new_middle = old[start : len(old) - end], new[start : len(new) - end]
    lefts, rights = [(old_middle, True)], [(new_middle, True)]
    if len(old_middle) + len(new_middle) <= _MOST_WORDS:
        steps = SequenceMatcher(None, old_middle, new_middle, autojunk=False).get_opcodes()
        lefts = [(old_middle[a:b], step != "equal") for step, a, b, _, _ in steps]
        rights = [(new_middle[a:b], step != "equal") for step, _, _, a, b in steps]
    head, tail = (old[:start], False), (old[len(old) - end :], False)
    return _runs([head, *lefts, tail]), _runs([head, *rights, tail])


def _shared(one: list[str], other: list[str]) -> int:
    """How many words they start with alike."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _runs(pieces: list[tuple[list[str], bool]]) -> list[MarkedRun]:
    texts = (("".join(words), is_marked) for words, is_marked in pieces)
    return [(_ends_of(text), is_marked) for text, is_marked in texts if text]


def _ends_of(text: str) -> str:
    if len(text) <= _LONGEST_RUN:
        return text
    kept = _LONGEST_RUN // 4
    return f"{text[:kept]}\n… {len(text) - 2 * kept:,} characters left out …\n{text[-kept:]}"
