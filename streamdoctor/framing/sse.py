"""Server-sent events, as in WHATWG HTML section 9.2.

A conforming reader silently loses four things that real servers and saved files contain. This
one recovers them and says so: an `error:` field, a bare JSON error between events, events with no
blank line between them, and a whole last event with no blank line after it. It also notes what a
client loses and it does not recover: an event on a line that is no `data:` field.
"""

import re
from itertools import accumulate, count
from operator import add

from streamdoctor.framing.events import Events, Framer, LineBuffer
from streamdoctor.model import jsonio, limits
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.excerpt import quote

BOM = b"\xef\xbb\xbf"
DONE = b"[DONE]"
_HOLDS_EVENT = re.compile(rb'data: ?(?:\{|\[DONE\])|^[\w -]*: ?\{"')


class Sse(Framer):
    name = "sse"
    content_type = "text/event-stream; charset=utf-8"

    def __init__(self) -> None:
        self._buffer = LineBuffer()
        self._offset = 0
        self._line = 1
        self._reset()

    def _reset(self) -> None:
        self._name = b""
        self._data: list[bytes] = []
        self._bare_json: list[bytes] = []
        self._first_line = 0
        self._start = self._offset

    def feed(self, data: bytes, out: Events) -> None:
        # A CR at the very end may be half of a CRLF, so it waits for the next byte.
        block = self._buffer.take(data, max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1)
        # The middle of a block, between two blank lines, is whole events.
        start, end = block.find(b"\n\n") + 2, block.rfind(b"\n\n") + 2
        if end > start:
            self._read_lines(block[:start], out)
            was_uniform = self._read_uniform(block[start:end], out)
            block = block[end:] if was_uniform else block[start:]
        self._read_lines(block, out)

    def flush(self, out: Events) -> None:
        rest = self._buffer.rest()
        self._read_lines(rest, out)
        if self._bare_json or _is_whole(b"\n".join(self._data)):
            self.is_last_unended = bool(self._data) and self._data[0].strip() != DONE
            self._dispatch(out)
        else:
            self.cut = bool(self._data or self._name)

    def _read_uniform(self, block: bytes, out: Events) -> bool:
        """The fast case: every event is one data line, and all have the same name or none."""
        is_named = block.startswith(b"event: ")
        name = block[len(b"event: ") : block.find(b"\n")] if is_named else b""
        head, height = (b"event: %b\ndata: " % name, 3) if is_named else (b"data: ", 2)
        data = block[len(head) : -2].split(b"\n\n" + head)
        lines = height * len(data)
        if b"\r" in block or not block.startswith(head) or block.count(b"\n") != lines:
            return False
        out.names += [name] * len(data)
        out.data += data
        frame = len(head) + 2
        out.ends += map(add, accumulate(map(len, data)), count(self._offset + frame, frame))
        out.lines += range(self._line, self._line + lines, height)
        self._offset = self._start = self._offset + len(block)
        self._line += lines
        return True

    def _read_lines(self, block: bytes, out: Events) -> None:
        # Unlike str.splitlines, this splits at CRLF, LF and CR alone.
        for raw in block.splitlines(keepends=True):
            line = raw.rstrip(b"\r\n")
            if not self._offset:
                line = line.removeprefix(BOM)
            if line:
                self._read_field(line, out)
            self._offset += len(raw)
            self._line += 1
            if not line:
                self._dispatch(out)
        limits.check_event_size(self._offset - self._start)

    def _read_field(self, line: bytes, out: Events) -> None:
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if field in (b"data", b"event", b"error"):
            starts_another = field != b"event" or bool(self._name)
            if starts_another and value and len(self._data) == 1 and _is_whole(self._data[0]):
                self._dispatch(out)
                out.note_on_last(Anomaly.NO_BLANK_LINE, "no blank line ends this event")
            if field == b"event":
                self._name = value
            else:
                self._data.append(value)
            if field == b"error":
                self._name = b"error"
        elif self._bare_json or line.startswith(b"{"):
            self._bare_json.append(line)
        else:
            if field not in (b"", b"id", b"retry") and _HOLDS_EVENT.search(line):
                self._note_lost(line, out)
            return
        self._first_line = self._first_line or self._line

    def _dispatch(self, out: Events) -> None:
        if self._data:
            data = b"\n".join(self._data)
            limits.check_event_size(len(data))
            out.add(self._name, data, self._offset, self._first_line)
        if self._bare_json:
            text = b"\n".join(self._bare_json)
            value = jsonio.loads_or(text)
            if isinstance(value, dict) and value.get("error"):
                out.add(b"error", text, self._offset, self._first_line)
            elif isinstance(value, dict):
                self._note_lost(text, out)
        self._reset()

    def _note_lost(self, line: bytes, out: Events) -> None:
        start = quote(line[:100].decode(errors="replace"), 24)
        out.note_on_last(Anomaly.EVENT_IN_UNKNOWN_FIELD, f"clients ignore the line {start}")


def _is_whole(data: bytes) -> bool:
    data = data.strip()
    return data == DONE or (data.endswith(b"}") and isinstance(jsonio.loads_or(data), dict))


def encode(name: str, data: bytes) -> bytes:
    lines = [b"event: " + name.encode()] if name else []
    lines += [b"data: " + line for line in data.split(b"\n")]
    return b"\n".join(lines) + b"\n\n"
