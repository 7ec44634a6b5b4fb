"""Framings in which each event is a bare JSON value."""

import re

from streamdoctor.framing.events import Events, Framer, LineBuffer
from streamdoctor.framing.sse import BOM, DONE
from streamdoctor.model import jsonio

_STRUCTURE = re.compile(rb'[\[\]{}"]')
_STRING_STOP = re.compile(rb'["\\]')


class Ndjson(Framer):
    """One value a line."""

    name = "ndjson"
    content_type = "application/x-ndjson"

    def __init__(self) -> None:
        self._buffer = LineBuffer()
        self._offset = 0
        self._line = 0

    def feed(self, data: bytes, out: Events) -> None:
        for line in self._buffer.take(data, data.rfind(b"\n") + 1).split(b"\n")[:-1]:
            self._add(line, len(line) + 1, out)

    def flush(self, out: Events) -> None:
        rest = self._buffer.rest()
        text = rest.removeprefix(BOM).strip()
        if text == DONE or jsonio.loads_or(self.event_in(text)[1]) is not None:
            self._add(rest, len(rest), out)
        else:
            self.cut = bool(text)

    @staticmethod
    def event_in(line: bytes) -> tuple[bytes, bytes]:
        """Its name and its data."""
        return b"", line

    def _add(self, line: bytes, size: int, out: Events) -> None:
        self._offset += size
        self._line += 1
        if data := line.removeprefix(BOM).strip():
            out.add(*self.event_in(data), self._offset, self._line)


class JsonDocuments(Framer):
    """Values one after another, each over any number of lines, as jq prints them."""

    name = "json"
    content_type = "application/json"
    event_depth = 0

    def __init__(self) -> None:
        self._buffer = LineBuffer()
        self._offset = 0
        self._line = self._event_line = 1
        self._depth = 0
        self._in_string = False
        self._skip = 0  # 1 when the last piece ended in a backslash

    def feed(self, data: bytes, out: Events) -> None:
        position, start, counted = self._skip, 0, 0
        while match := (_STRING_STOP if self._in_string else _STRUCTURE).search(data, position):
            mark, position = match[0], match.end()
            if mark == b"\\":
                position += 1
            elif mark == b'"':
                self._in_string = not self._in_string
            elif mark in b"[{":
                if self._depth == self.event_depth:
                    start = position - 1
                    self._line += data.count(b"\n", counted, start)
                    self._event_line, counted = self._line, start
                self._depth += 1
            elif self._depth:
                self._depth -= 1
                if self._depth == self.event_depth:
                    value = self._buffer.rest() + data[start:position]
                    out.add(b"", value, self._offset + position, self._event_line)
        if self._depth > self.event_depth:
            self._buffer.hold(data[start:])
        self._skip = max(0, position - len(data))
        self._line += data.count(b"\n", counted)
        self._offset += len(data)

    def flush(self, out: Events) -> None:
        self.cut = self._depth > self.event_depth


class JsonArray(JsonDocuments):
    """One array whose elements are the events, as Gemini sends without `alt=sse`."""

    name = "json-array"
    event_depth = 1
