"""Go's httprr traces: for each call, a line with two lengths, then its request and its response."""

import re
from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.errors import UnreadableCall
from streamdoctor.model.trace import Trace
from streamdoctor.storage.importers.exchange import Headers, RawRequest, exchange
from streamdoctor.storage.sources import Source

_LENGTHS = re.compile(rb"(\d{1,12}) (\d{1,12})\n")
_REQUEST_LINE = re.compile(r"(\w+) (\S+)")
_STATUS_LINE = re.compile(r"HTTP/\S+ (\d{3})")
_CHUNK_SIZE = re.compile(rb"(?:\r\n)?([0-9a-fA-F]+)\r\n")


def recognises(head: bytes) -> bool:
    return head.startswith(b"httprr trace v1")


def load(source: Source) -> Iterator[Trace | UnreadableCall]:
    text = source.whole()
    at = len(text.partition(b"\n")[0]) + 1
    while text[at : at + 64].strip():
        trace = None
        if lengths := _LENGTHS.match(text, at):
            middle = lengths.end() + int(lengths[1])
            at = middle + int(lengths[2])
            if at <= len(text):
                trace = _call(text[lengths.end() : middle], text[middle:at])
        if not trace:
            yield UnreadableCall("the httprr trace was cut or edited, so its lengths do not fit")
            return
        yield trace


def _call(request: bytes, response: bytes) -> Trace | None:
    request_line, sent_headers, sent = _message(request)
    status_line, headers, body = _message(response)
    asked, status = _REQUEST_LINE.match(request_line), _STATUS_LINE.match(status_line)
    if not asked or not status:
        return None
    raw = RawRequest(asked[1], asked[2], sent_headers, sent)
    trace = exchange(raw, int(status[1]), headers, body)
    return replace(trace, alone=False)


def _message(message: bytes) -> tuple[str, Headers, bytes]:
    head, _, body = message.partition(b"\r\n\r\n")
    first, *lines = head.decode(errors="replace").split("\r\n")
    pairs = (line.partition(":") for line in lines)
    headers = [(name.lower(), value.strip()) for name, _, value in pairs]
    if ("transfer-encoding", "chunked") in headers:
        body = b"".join(_chunks(body))
    return first, headers, body


def _chunks(body: bytes) -> Iterator[bytes]:
    at = 0
    while size := _CHUNK_SIZE.match(body, at):
        at = min(size.end() + int(size[1], 16), len(body))
        yield body[size.end() : at]
