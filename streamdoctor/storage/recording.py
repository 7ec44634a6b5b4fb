"""Writing the recording format, which docs/records.md specifies."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import End, Ending, Request, Response, TimedChunk, Trace
from streamdoctor.storage import redact
from streamdoctor.storage.outfile import OutFile
from streamdoctor.storage.scrubber import BodyScrubber
from streamdoctor.version import __version__

VERSION = 1


class RecordingWriter:
    """Records one live call. The request must come from `redact.public_request`."""

    def __init__(
        self,
        path: Path,
        request: Request | None,
        *,
        secrets: Iterable[str] = (),
        overwrite: bool = False,
    ) -> None:
        self.path = path
        self.chunks = 0
        self._secrets = frozenset(secrets)
        self._scrubber = BodyScrubber(self._secrets)
        self._file = OutFile(path, overwrite=overwrite, is_live=True)
        self._file.write(_head(request, started=datetime.now(UTC).isoformat("T", "milliseconds")))

    def response(self, response: Response) -> None:
        headers = redact.public_headers(response.headers.items(), self._secrets)
        self._file.write(_response_line(Response(response.status, headers, response.time)))

    def chunk(self, time: float | None, data: bytes) -> None:
        self._write_chunks(self._scrubber.feed(time, data))

    def end(self, how: Ending, time: float | None, detail: str | None = None) -> None:
        self._write_chunks(self._scrubber.flush())
        end = End(how, time, detail and redact.scrub(detail, self._secrets))
        self._file.write(_end_line(end, self.chunks, scrubbed=self._scrubber.scrubbed))

    @property
    def would_replace(self) -> bool:
        """An earlier file is at `path` until this is closed."""
        return not self._file.is_in_place

    def set_aside(self) -> Path:
        return self._file.set_aside()

    def abandon(self) -> None:
        self._file.abandon()

    def close(self) -> None:
        self._file.close()

    def _write_chunks(self, chunks: list[TimedChunk]) -> None:
        for time, data in chunks:
            self._file.write(_chunk_line(time, data))
            self.chunks += 1


def append_facts(path: Path, facts: Iterable[Json]) -> None:
    with OutFile(path, append=True) as file:
        file.write(_fact_lines(facts))


def save(trace: Trace, path: Path, *, overwrite: bool = False) -> None:
    with OutFile(path, overwrite=overwrite) as file:
        for lines in lines_of(trace):
            file.write(lines)


def lines_of(trace: Trace) -> Iterator[bytes]:
    yield _head(trace.request, dialect=trace.dialect, run=trace.is_run or None)
    if trace.response:
        yield _response_line(trace.response)
    count = 0
    for item in trace.body():
        if isinstance(item, End):
            yield _end_line(item, count) + _fact_lines(item.facts)
        else:
            times: Iterable[float | None] = item.times or [None] * len(item.data)
            yield b"".join(map(_chunk_line, times, item.data))
            count += len(item.data)


def _line(kind: str, **fields: object) -> bytes:
    present = {name: value for name, value in fields.items() if value is not None}
    return jsonio.dumps({"kind": kind, **present}) + b"\n"


def _rounded(time: float | None) -> float | None:
    return time and round(time, 6)


def _head(request: Request | None, **fields: object) -> bytes:
    first = _line("recording", version=VERSION, tool=f"streamdoctor {__version__}", **fields)
    return first + (_line("request", **asdict(request)) if request else b"")


def _response_line(response: Response) -> bytes:
    time = _rounded(response.time)
    return _line("response", t=time, status=response.status, headers=response.headers)


def _chunk_line(time: float | None, data: bytes) -> bytes:
    try:
        return _line("chunk", t=_rounded(time), text=data.decode())
    except UnicodeDecodeError:
        return _line("chunk", t=_rounded(time), base64=base64.b64encode(data).decode())


def _end_line(end: End, chunks: int, *, scrubbed: bool = False) -> bytes:
    fields = {"how": end.how, "chunks": chunks, "detail": end.detail, "scrubbed": scrubbed or None}
    return _line("end", t=_rounded(end.time), **fields)


def _fact_lines(facts: Iterable[Json]) -> bytes:
    return b"".join(_line("fact", fact=fact) for fact in facts)
