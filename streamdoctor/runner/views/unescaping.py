"""The code in a call's JSON arguments, without its escapes and still divided into its pieces.

A JSON parser cannot do this: the text may be cut, and a piece may end within an escape.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from streamdoctor.model.updates import StreamedPart

# A string, with its key if it has one. The text may end before the string does.
_CHARACTERS = r'(?:[^"\\]++|\\.?)*+'
_STRING = re.compile(rf'(?:"(?P<key>{_CHARACTERS})"\s*:\s*)?"(?P<value>{_CHARACTERS})"?', re.DOTALL)
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])')

# The start and end of some of the text, and what takes its place.
_Edit = tuple[int, int, str]


def unescaped(part: StreamedPart, pieces: list[str]) -> list[str]:
    """The pieces together are one value. An escape goes to the piece that completes it."""
    text = "".join(pieces)
    ends = list(accumulate(map(len, pieces)))
    shown: list[list[str]] = [[] for _ in pieces]
    done = 0
    for start, end, replacement in (*_edits(part, text), (len(text), len(text), "")):
        while done < start:
            at = bisect_right(ends, done)
            stop = min(start, ends[at])
            shown[at].append(text[done:stop])
            done = stop
        if replacement:
            shown[bisect_right(ends, end - 1)].append(replacement)
        done = end
    return ["".join(each) for each in shown]


def _edits(part: StreamedPart, text: str) -> Iterator[_Edit]:
    """A program stands alone. Any other code stays in its place among the arguments."""
    for string in _STRING.finditer(text):
        start, end = string.span("value")
        escapes = [
            (*each.span(), json.loads(f'"{each[0]}"'))
            for each in _ESCAPE.finditer(text, start, end)
        ]
        if part.code_field:
            if string["key"] == part.code_field:
                yield from ((0, start, ""), *escapes, (end, len(text), ""))
                return
        elif any(character == "\n" for _, _, character in escapes):
            yield from ((start, start, "\n"), *escapes)
        elif part.kind == "builtin-call":
            yield from escapes
