"""Reading streamdoctor's own recordings, a block of lines at a time."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from typing import Any, get_args

import orjson

from streamdoctor.model import jsonio, limits
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import plural
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import Chunks, End, Ending, Request, Response, Trace
from streamdoctor.storage.compression import EndsEarly
from streamdoctor.storage.recording import VERSION
from streamdoctor.storage.sources import Source
from streamdoctor.storage.streamed import is_streamed

_CHUNK = b'{"kind":"chunk",'
# JSON escapes can make a line several times as long as its chunk.
_LINE_BYTES = 4 * limits.EVENT_BYTES


def recognises(head: bytes) -> bool:
    first = jsonio.loads_or(head.partition(b"\n")[0])
    return isinstance(first, dict) and first.get("kind") == "recording"


def load(source: Source) -> Iterator[Trace]:
    lines = _Lines()
    first = next(lines.read(source))
    head = first.data[0] if isinstance(first, Chunks) else b""
    yield Trace(
        body=lambda: _Lines().read(source),
        request=lines.request,
        response=lines.response,
        has_boundaries=isinstance(first, Chunks) and first.times is not None,
        dialect=lines.dialect,
        streamed=is_streamed(lines.request, lines.response, head),
        is_run=lines.is_run,
    )


class _Lines:
    """One pass over a recording, which keeps what its lines other than chunks say."""

    def __init__(self) -> None:
        self.request: Request | None = None
        self.response: Response | None = None
        self.dialect: str | None = None
        self.is_run = False
        self._end: End | None = None
        self._declared: int | None = None
        self._facts: list[Json] = []
        self._chunks = 0
        self._number = 0

    def read(self, source: Source) -> Iterator[Chunks | End]:
        held = bytearray()
        damage = None
        try:
            for block in source.blocks():
                whole, newline, rest = block.rpartition(b"\n")
                if newline:
                    yield from self._read_block(bytes(held) + whole)
                    held.clear()
                held += rest
                if len(held) > _LINE_BYTES:
                    limits.check_event_size(len(held))
        except EndsEarly as error:
            damage = str(error)
        if jsonio.loads_or(bytes(held)) is not None:
            yield from self._read_block(bytes(held))
        elif held.strip():
            damage = f"line {self._number + 1} stops in the middle"
        yield self._ending(damage)

    def _read_block(self, block: bytes) -> Iterator[Chunks]:
        """Lines of other kinds come before the first chunk or after the last."""
        start = 0 if block.startswith(_CHUNK) else block.find(b"\n" + _CHUNK) + 1
        end = block.find(b"\n", block.rfind(b"\n" + _CHUNK) + 1)
        sections = [block[: start - 1]] if start else []
        if end < 0:
            sections.append(block[start:])
        else:
            sections += [block[start:end], block[end + 1 :]]
        for lines in sections:
            chunks = self._read_uniform(lines) or self._read_each(lines)
            self._chunks += len(chunks.data)
            if chunks.data:
                yield chunks

    def _read_uniform(self, block: bytes) -> Chunks | None:
        """The fast case: every line is a chunk of text with a time."""
        as_items = block.replace(b"\n", b",\n")
        count = len(as_items) - len(block) + 1
        try:
            lines = orjson.loads(b"[%b]" % as_items)
            data = list(map(str.encode, map(itemgetter("text"), lines)))
            seconds = list(map(float, map(itemgetter("t"), lines)))
            kinds = list(map(itemgetter("kind"), lines))
        except (ValueError, KeyError, TypeError):
            return None
        if not len(kinds) == kinds.count("chunk") == count:
            return None
        first, self._number = self._number + 1, self._number + count
        return Chunks(data, seconds, list(range(first, first + count)))

    def _read_each(self, block: bytes) -> Chunks:
        data: list[bytes] = []
        times: list[float] = []
        numbers: list[int] = []
        for raw in block.split(b"\n"):
            self._number += 1
            if not raw.strip():
                continue
            try:
                line = jsonio.loads(raw)
                if line["kind"] == "chunk":
                    data.append(_chunk_bytes(line))
                    numbers.append(self._number)
                    if "t" in line:
                        times.append(float(line["t"]))
                else:
                    self._read_other(line)
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
                cause = f"it has no {error}" if isinstance(error, KeyError) else "it is malformed"
                message = f"line {self._number} of the recording cannot be read: {cause}"
                raise StreamdoctorError(message) from None
        return Chunks(data, times if len(times) == len(data) else None, numbers)

    def _read_other(self, line: Json) -> None:
        time = float(line["t"]) if isinstance(line.get("t"), int | float) else None
        match line["kind"]:
            case "recording":
                self._read_header(line)
            case "request":
                method, url, body = str(line["method"]), str(line["url"]), line.get("body")
                self.request = Request(method, url, _headers(line), _text(body))
            case "response":
                self.response = Response(int(line["status"]), _headers(line), time)
            case "end":
                known = line["how"] in get_args(Ending)
                self._end = End(line["how"] if known else "cut", time, _text(line.get("detail")))
                self._declared = int(line["chunks"])
            case "fact":
                self._facts.append(dict(line["fact"]))

    def _read_header(self, line: Json) -> None:
        if self.request or self.response or self._end:
            raise StreamdoctorError(
                f"line {self._number} starts a second recording; keep each in a file of its own"
            )
        if line["version"] > VERSION:
            raise StreamdoctorError(
                f"it is a version {line['version']} recording, and this streamdoctor reads up to "
                f"version {VERSION}; upgrade streamdoctor"
            )
        self.dialect, self.is_run = _text(line.get("dialect")), bool(line.get("run"))

    def _ending(self, damage: str | None) -> End:
        anomalies = []
        if damage or not self._end:
            cause = damage or "it has no end line, so its recorder was killed or the file was cut"
            anomalies.append((Anomaly.FILE_ENDS_EARLY, f"the recording is not whole: {cause}"))
        if self._declared not in (None, self._chunks):
            count = f"the file holds {plural(self._chunks, 'chunk')} of {self._declared:,}"
            anomalies.append((Anomaly.CHUNKS_MISCOUNTED, count))
        end = self._end or End("torn")
        return replace(end, anomalies=tuple(anomalies), facts=tuple(self._facts))


def _chunk_bytes(line: Json) -> bytes:
    if "text" not in line and "base64" in line:
        return base64.b64decode(line["base64"], validate=True)
    return bytes(line["text"].encode())


def _headers(line: Json) -> dict[str, str]:
    return {name.lower(): str(value) for name, value in line.get("headers", {}).items()}


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None
