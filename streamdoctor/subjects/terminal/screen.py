"""What a terminal's screen and its scrollback show."""

import codecs
import collections
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import pyte

COLUMNS, ROWS = 120, 100
_SCROLLBACK_ROWS = 100_000
# pyte would print these or fail on them: colours, keyboard and version queries, and DCS or APC.
_NOT_FOR_PYTE = re.compile(
    r"\x1b\[(?:[0-?]*[mu]|[<=>][0-?]*[ -/]*[@-~]|\?[0-9;]*\$?[npJK])|\x1b[P_].*?\x1b\\", re.DOTALL
)
_UNFINISHED_CODE = re.compile(r"\x1b(?:\[[ -?]{0,64}|[P_][^\x1b]{0,4096}\x1b?)?\Z")
# A row's cells are keyed by their column. This key marks a row whose text goes on in the next.
_WRAPS = -1


class Screen:
    """`reply` is given what the terminal says to a query, such as one for the cursor's place."""

    def __init__(self, reply: Callable[[str], object]) -> None:
        self._grid = _Grid(reply)
        self._stream = pyte.Stream(self._grid)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._remembered: list[str] = []

    def feed(self, data: bytes) -> None:
        text = self._unfinished + self._decoder.decode(data)
        code = _UNFINISHED_CODE.search(text)
        end = code.start() if code else len(text)
        self._unfinished = text[end:]
        self._stream.feed(_NOT_FOR_PYTE.sub("", text[:end]))

    def rows(self) -> list[str]:
        """Return the screen alone. A row ends in a line break, unless the terminal wrapped it."""
        rows = self._grid.buffer
        return [_text_of(rows[number]) for number in range(max(rows, default=-1) + 1)]

    def remember(self) -> None:
        """The user has read what is there now, so it counts even if the program clears it."""
        self._remembered = self.text().splitlines()

    def text(self) -> str:
        shown = "".join([*self._grid.scrollback, *self.rows()]).rstrip()
        still_there = set(shown.splitlines())
        # A prompt's line has grown since, by what was typed.
        gone = (line for line in self._remembered if line not in still_there and line not in shown)
        return "\n".join([*gone, shown]) + "\n" if shown or self._remembered else ""


class _Grid(pyte.Screen):
    def __init__(self, reply: Callable[[str], object]) -> None:
        self._reply = reply
        self._is_drawing = False
        self.scrollback = collections.deque[str](maxlen=_SCROLLBACK_ROWS)
        super().__init__(COLUMNS, ROWS)

    def draw(self, data: str) -> None:
        self._is_drawing = True
        super().draw(data if data.isascii() else "".join(map(_drawable, data)))
        self._is_drawing = False

    def linefeed(self) -> None:
        row = self.buffer[self.cursor.y]
        if self._is_drawing:
            row[_WRAPS] = self.default_char
        else:
            row.pop(_WRAPS, None)
        super().linefeed()

    def erase_in_line(self, how: int = 0, private: bool = False) -> None:
        self.buffer[self.cursor.y].pop(_WRAPS, None)
        super().erase_in_line(how)

    def index(self) -> None:
        top, bottom = self.margins or (0, ROWS - 1)
        if self.cursor.y == bottom and top == 0:
            self.scrollback.append(_text_of(self.buffer[0]))
        super().index()

    def write_process_input(self, data: str) -> None:
        self._reply(data)


def _drawable(character: str) -> str:
    """pyte drops the rest of a text at a character that has no width, as in a joined emoji."""
    category = unicodedata.category(character)
    if category in ("Zl", "Zp"):
        return " "
    is_widthless = category in ("Cc", "Cf", "Mc", "Me", "Mn")
    return "" if is_widthless and not unicodedata.combining(character) else character


def _text_of(row: Any) -> str:
    text = "".join(row[column].data for column in range(max(row, default=-1) + 1))
    return text if _WRAPS in row and text.strip() else text.rstrip() + "\n"
