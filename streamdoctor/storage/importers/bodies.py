"""A response body on its own, which is what a file is when it is nothing else."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from streamdoctor.framing.sse import BOM
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.errors import NotAStream, UnreadablePaste
from streamdoctor.model.names import plain_name
from streamdoctor.model.trace import Chunks, End, Trace
from streamdoctor.storage.compression import EndsEarly
from streamdoctor.storage.importers import pasted_lines, pastes, signs
from streamdoctor.storage.sources import BLOCK_BYTES, Source

_OTHER_FILES = {
    rb'\{"type": ?"(?:result|finding|summary|difference|problem|skipped)", ?"(?:source|streams)"': (
        "it is saved `--json` output, which only `streamdoctor diff` reads"
    ),
    rb'\[?\s*\{\s*"(?:kind": ?"recording|event_type": ?"call)"': (
        "it is a recording or an event log that was reformatted; keep one JSON object to a line"
    ),
    rb"PK\x03\x04|.{257}ustar|7z\xbc\xaf": "it is an archive; unpack it and give the folder",
    rb"BZh\d1AY|\xfd7zXZ": "it is compressed with bzip2 or xz; use gzip or Zstandard",
    rb"\x89PNG|\xff\xd8\xff|GIF8|%PDF-": "it is an image or a PDF",
    rb"\xd4\xc3\xb2\xa1|\n\r\r\n.{4}M<": "it is a packet capture; export the response body",
    rb"\{\\rtf": "it is rich text; save it as plain text",
}
# A file is taken to be as its server sent it if this many blocks, or 1 MiB, show nothing else.
_BLOCKS_LOOKED_AT = 8
_LONG_BYTES = (_BLOCKS_LOOKED_AT - 1) * BLOCK_BYTES


def recognises(head: bytes) -> bool:
    for pattern, cause in _OTHER_FILES.items():
        if re.match(pattern, head, re.DOTALL):
            raise NotAStream(cause)
    return True


def load(source: Source) -> Iterator[Trace]:
    start = _start_of(source)
    trace = _as_sent(source)
    if signs.of_paste(start) and not _is_long_and_needs_no_mending(start):
        trace = _from_paste(source, trace)
    elif signs.of_dump(start):
        trace = _from_dump(source, trace)
    yield trace


def _as_sent(source: Source, end: End | None = None) -> Trace:
    def body() -> Iterator[Chunks | End]:
        try:
            yield from (Chunks([block]) for block in source.blocks(is_body=True))
        except EndsEarly as error:
            anomaly = Anomaly.FILE_ENDS_EARLY, f"the file is not whole: {error}"
            yield End("torn", anomalies=(anomaly,))
        else:
            yield end or End()

    return Trace(body=body, line_offset=0)


def _start_of(source: Source) -> bytes:
    blocks = []
    with suppress(EndsEarly):
        for block in islice(source.blocks(is_body=True), _BLOCKS_LOOKED_AT):
            blocks.append(block)
    return b"".join(blocks).removeprefix(BOM)


def _is_long_and_needs_no_mending(start: bytes) -> bool:
    """A stray line alone is no reason to hold a large body in memory."""
    if len(start) < _LONG_BYTES:
        return False
    try:
        paste = pastes.read(start[: start.rfind(b"\n") + 1])
    except UnreadablePaste:
        return False
    return not paste or bool(paste.events and not paste.was_mended)


def _from_dump(source: Source, as_sent: Trace) -> Trace:
    paste = pastes.Paste(pasted_lines.without_margins(pasted_lines.as_text(source.whole())))
    return paste.trace() if paste.holds_stream else as_sent


def _from_paste(source: Source, as_sent: Trace) -> Trace:
    # In a folder, a README or a test may quote a stream, and is not one for that.
    is_meant = source.named or plain_name(source.name).lower().endswith((".sse", ".jsonl"))
    try:
        paste = pastes.read(source.whole())
    except EndsEarly:
        return as_sent
    except UnreadablePaste as error:
        if is_meant:
            raise
        raise NotAStream(str(error)) from None
    if not paste or (paste.passed_over and not is_meant):
        return as_sent
    if paste.events and not paste.was_mended:
        return _as_sent(source, paste.end())
    return paste.trace()
