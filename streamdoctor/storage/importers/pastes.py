"""A paste: events or printed chunks among log prefixes, margins and other lines.

Every line is read, listed as passed over, or named in a refusal. Only a raw file is mended so:
the bytes of a recording are what its client got.
"""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import Any

from streamdoctor.framing import sse
from streamdoctor.model import jsonio
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.errors import UnreadablePaste
from streamdoctor.model.excerpt import plural, quote
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import Chunks, End, Trace, held
from streamdoctor.storage.importers import dumps, pasted_lines, printed
from streamdoctor.storage.importers.pasted_lines import PastedLine, as_bytes

# Where something starts that may be a part of a stream. What is before it is a prefix.
_START = re.compile(
    r"(?P<data>data: ?(?=\{|\[DONE\]))"
    r"|(?P<name>event: ?(?P<event>[\w.-]+)\s*$)"
    r"|(?P<comment>(?<!\S): ?(?:ping|keep-?alive|OPENROUTER PROCESSING)\b.*)"
    r"""|\{(?=\s*(?:["']|\w+: |$))|\b[A-Z]\w*(?:\[\w+\])?\((?=\w+=|$)"""
    r"|\b(?:model|type|id|index|event_type|sdk_http_response|candidates|data|delta)"
    r"=(?=['\[]|None |\d+ \w+=|[A-Z]\w*\()"
)
_FIELD = re.compile(r"(?:(?P<data>data)|id|retry)?: ?(?![A-Z]\w*\(|\w+=)")
_PART_OF_CHUNK = re.compile(
    r"""\b(?:choices|candidates|delta|finish_?[rR]eason|content_block|contentBlock\w+|done)"""
    r"""\\?["']?(?:=|: ?["'\[{\dntfNTF])|["'\]}]\}\s*$"""
)
_OPEN_BYTES = re.compile(r"""\bb\\*['"]$""")
_WORD = re.compile(r"\w")
_LINES_LISTED = 5
# Each object that cannot be read may cost a scan of all that follows it.
_MOST_FAILURES = 50


class Paste:
    """The events and the chunks in some lines. Raises UnreadablePaste at one that is broken."""

    def __init__(self, lines: list[PastedLine]) -> None:
        self._lines = lines
        self._text = "\n".join(line.text for line in lines) + "\n"
        self._starts = list(accumulate((len(line.text) + 1 for line in lines), initial=0))
        self._name = ""
        self._failures = 0
        # Each by the line of the file on which it starts.
        self.events: list[tuple[int, bytes]] = []
        self.chunks: list[tuple[int, Json]] = []
        self._glued: list[int] = []
        self._others: list[PastedLine] = []
        self._prefixes: set[str] = set()
        # Something was taken from around its events, so the file is not what a server sent.
        self.was_mended = False
        self.was_unwrapped = False
        at = 0
        while at < len(self._text):
            at = self._read_from(at)

    @property
    def holds_stream(self) -> bool:
        return bool(self.events) or any(dumps.is_chunk(chunk) for _, chunk in self.chunks)

    def trace(self) -> Trace:
        body = held(self.body(), self.end())
        return Trace(body=body, line_offset=0, is_dump=not self.events)

    def body(self) -> Chunks:
        if not self.events:
            numbers, chunks = zip(*self.chunks, strict=True)
            return dumps.body_of(chunks, numbers)
        # An event may have lost its `data:`, and a server may send an error with none.
        bare = [(n, sse.encode("", jsonio.dumps(dumps.as_sent(chunk)))) for n, chunk in self.chunks]
        events = sorted(self.events + bare, key=lambda event: event[0])
        return Chunks([data for _, data in events], lines=[number for number, _ in events])

    @property
    def passed_over(self) -> list[int]:
        """The lines that hold no event. A prefix alone stands for a blank line."""
        others = (line for line in self._others if _pattern_of(line.text) not in self._prefixes)
        return list(dict.fromkeys(line.number for line in others))

    def end(self) -> End:
        details = []
        if numbers := self.passed_over:
            listed = ", ".join(map(str, numbers[:_LINES_LISTED]))
            more = ", …" if len(numbers) > _LINES_LISTED else ""
            details.append(
                f"{plural(len(numbers), 'line')} with no event, not read: {listed}{more}"
            )
        if self.was_unwrapped:
            details.append("wrapped lines were joined; a space at a break may have been lost")
        anomalies = [(Anomaly.PASTE_MENDED, detail) for detail in details]
        for number in self._glued[:1]:
            detail = f"line {number} has two JSON objects with nothing between them"
            anomalies.append((Anomaly.SEVERAL_JSON_VALUES, detail))
        return End(anomalies=tuple(anomalies))

    def _line_at(self, at: int) -> tuple[PastedLine, int]:
        """The line that holds this place, and where it ends."""
        index = bisect_right(self._starts, at) - 1
        return self._lines[index], self._starts[index + 1] - 1

    def _read_from(self, at: int) -> int:
        """Read the next thing on this line, and return where it ends."""
        line, end = self._line_at(at)
        is_line_start = at == end - len(line.text)
        if field := _FIELD.match(self._text, at, end):
            if field["data"]:
                return self._read_data(field.end())
            if is_line_start and not _START.search(self._text, at, end):
                return end + 1
        start = _START.search(self._text, at, end)
        if not start and (data_at := self._data_after_prefix(at, end)):
            return self._read_data(data_at)
        if not start:
            self._pass_over(line, self._text[at:end])
            return end + 1
        if prefix := self._text[at : start.start()]:
            self.was_mended = True
            self._prefixes.add(_pattern_of(prefix))
            if _PART_OF_CHUNK.search(prefix) or _OPEN_BYTES.search(prefix):
                raise _broken(line)
        if start["data"]:
            return self._read_data(start.end())
        if start["name"] or start["comment"]:
            self._name = start["event"] or self._name
            return end + 1
        return self._read_object(start.start())

    def _data_after_prefix(self, at: int, end: int) -> int | None:
        """Return where the data starts, on a line with the prefix that events have had."""
        prefix, field, data = self._text[at:end].partition("data:")
        is_event = self.events and data.strip() and _pattern_of(prefix) in self._prefixes
        return at + len(prefix + field) if is_event else None

    def _read_data(self, at: int) -> int:
        line, end = self._line_at(at)
        data = self._text[at:end].strip()
        if data.startswith("[DONE]"):
            data, end = "[DONE]", self._text.index("]", at) + 1
        elif data.startswith("{") and jsonio.loads_or(as_bytes(data)) is None:
            data, end = self._awkward_data(at)
        self.events.append((line.number, sse.encode(self._name, as_bytes(data))))
        self._name = ""
        return end

    def _awkward_data(self, at: int) -> tuple[str, int]:
        """JSON that is not just the rest of its line: more follows, or it has several lines."""
        line, _ = self._line_at(at)
        try:
            value, stop = printed.read(self._text, self._text.index("{", at))
        except printed.Unreadable:
            raise _broken(line) from None
        data, continued = re.subn(r"\ndata: ?", "\n", self._text[at:stop])
        if continued < data.count("\n"):
            raise _broken(line)
        if jsonio.loads_or(as_bytes(data)) is not None:
            return data, stop
        if data.lstrip().startswith('{"'):
            raise _broken(line)
        return jsonio.dumps(dumps.as_sent(value)).decode(), stop

    def _read_object(self, at: int) -> int:
        line, end = self._line_at(at)
        try:
            value, stop = printed.read(self._text, at)
        except printed.Elided as mark:
            raise UnreadablePaste(
                f"the chunk at line {line.number} was printed with {quote(str(mark))} in place "
                "of a part; print JSON.stringify(chunk) or chunk.model_dump_json()"
            ) from None
        except printed.Unreadable:
            self._failures += 1
            may_be_chunk = self.chunks or _PART_OF_CHUNK.search(self._text, at, end + 1000)
            if may_be_chunk or line.text.startswith('{"') or self._failures > _MOST_FAILURES:
                raise _broken(line) from None
            self._others.append(line)
            return end + 1
        if _may_be_chunk(value):
            # A printed payload is one event, so a client gets these two objects at once.
            if self.chunks and self.chunks[-1][0] == line.number and self._text[at - 1] == "}":
                self._glued.append(line.number)
            self.chunks.append((line.number, value))
        else:
            self._others.append(line)
        return stop

    def _pass_over(self, line: PastedLine, rest: str) -> None:
        if _PART_OF_CHUNK.search(rest):
            raise _broken(line)
        if _WORD.search(rest):
            self._others.append(line)


def read(data: bytes) -> Paste | None:
    """None if the text holds no stream, or if what is wrong with it may be its server's doing."""
    text = pasted_lines.as_text(data)
    pasted = pasted_lines.without_margins(text)
    lines = pasted_lines.unquoted(pasted)
    try:
        paste = Paste(lines)
    except UnreadablePaste as error:
        # Triple quotes hold line ends of their own, which cannot be told from a wrap.
        if '="""' not in text and (unwrapped := _unwrapped(pasted)):
            return unwrapped
        if pasted_lines.seem_wrapped(pasted):
            raise UnreadablePaste(f"its lines seem to be wrapped: {error}") from None
        if _starts_as_sent(text):
            return None
        raise
    paste.was_mended |= [line.text for line in lines] != pasted_lines.LINE_END.split(text)
    return paste if paste.holds_stream else None


def _unwrapped(lines: list[PastedLine]) -> Paste | None:
    try:
        paste = Paste(pasted_lines.unquoted(pasted_lines.unwrapped(lines)))
    except UnreadablePaste:
        return None
    paste.was_mended = paste.was_unwrapped = True
    return paste if paste.holds_stream else None


def _starts_as_sent(text: str) -> bool:
    """Each `data:` starts its line, or the text starts with JSON: a server may have sent this."""
    if re.match(r'\ufeff?\s*\[?\s*\{\s*"', text):
        return True
    starts = re.findall(r"(?m)^\ufeff?(.*?)data: ?[{\[]", text)
    return bool(starts) and not any(starts)


def _pattern_of(prefix: str) -> str:
    """What stays the same from one time stamp to the next."""
    return re.sub(r"[\d\s]+", "", prefix)


def _may_be_chunk(value: Any) -> bool:
    """A log has other objects too, such as the request."""
    if not isinstance(value, dict):
        return False
    return bool(value.keys() & {"type", "event_type", "choices", "error"}) or dumps.is_chunk(value)


def _broken(line: PastedLine) -> UnreadablePaste:
    return UnreadablePaste(
        f"line {line.number} holds only a part of an event ({quote(line.text.strip(), 40)}); "
        "save the original bytes, with no line cut short or wrapped"
    )
