"""The output of `curl -i` and `curl -v`: a body with its headers, and curl's own notes."""

import re
from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.errors import NotAStream
from streamdoctor.model.trace import Trace, held
from streamdoctor.storage.importers import pastes, signs
from streamdoctor.storage.importers.exchange import Headers, RawRequest, exchange
from streamdoctor.storage.sources import Source

_FIRST = re.compile(
    rb"\s*(?:[$%] curl |\* |> |< HTTP/|HTTP/\d|Note: |% Total|\d\d:\d\d:\d\d\.\d+ )"
)
_STATUS = re.compile(rb"^(< )?HTTP/[\d.]+ (\d{3})\b.*\n", re.MULTILINE)
_HEADER = re.compile(rb"(?:< )?([\w!#$%&'*+.^`|~-]+): ?(.*?)\r*\n")
_END_OF_HEAD = re.compile(rb"(?:< ?)?\r*\n")
_REQUEST = re.compile(rb"> ([A-Z]+) (\S+) HTTP/")
_SENT_HEADER = re.compile(rb"^> ([\w-]+): (.*?)\r*$", re.MULTILINE)
_METER_HEAD = rb" *% Total +% Received.*\n +Dload +Upload.*\n"
# Five columns of sizes, then times, which newer versions leave blank, and the current speed.
_METER = rb"\r *\d{1,3} +[\d.]+[kMG]? +\d+ [ \d.:kMG-]{50,70}(?:[\d.]+[kMG]?)\n?"
_STAMP = re.compile(rb"\d\d:\d\d:\d\d\.\d{6} (?:\[[\dx]+-[\dx]+\] )?(?=[*<>{}] )")
# Notes go to standard error, so they land between the body's writes.
_NOISE = re.compile(
    rb"%b|[{}] \[\d+ bytes data\]\r?\n|^\* .*\n?|curl: \(\d+\) [^\"\n]*$\n?"
    rb"|\* (?:Connection #\d|[Cc]losing connection|shutting down connection|transfer closed with"
    rb"|Recv failure:|HTTP/2 stream \d)[^\"\n]*$\n?" % _METER_HEAD,
    re.MULTILINE,
)


def recognises(head: bytes) -> bool:
    is_metered = re.match(_METER_HEAD, head)
    return bool(is_metered or (_FIRST.match(head) and _STATUS.search(_without_notes(head))))


def _without_notes(text: bytes) -> bytes:
    return _NOISE.sub(b"", re.sub(_METER, b"", _STAMP.sub(b"", text)))


def load(source: Source) -> Iterator[Trace]:
    whole = source.whole()
    text = whole if whole.startswith(b"HTTP/") else _without_notes(whole)
    status = _STATUS.search(text)
    if not status:
        if not text.strip() or text.startswith(b"> "):
            raise NotAStream("it is curl's output, but no response came")
        yield replace(exchange(None, 200, [], text), response=None)
        return
    while True:
        headers, end = _head(text, status.end())
        # Another head follows a 100, a redirect or a proxy's CONNECT, and -v's if -i is on too.
        is_interim = int(status[2]) < 200 or 300 <= int(status[2]) < 400 or len(headers) < 2
        is_verbose = bool(status[1])
        find_status = _STATUS.search if is_verbose and is_interim else _STATUS.match
        following = find_status(text, end)
        if not following:
            break
        status = following
    body = text[end:]
    # Lines map while no note was cut out of the body's middle.
    start = whole.find(body) if body else -1
    offset = whole.count(b"\n", 0, start) if start >= 0 else None
    request, code = _request(text[:end]), int(status[2])
    trace = exchange(request, code, headers, body, offset)
    # The blank lines stand for the head, so that a refusal names the line of the file.
    paste = signs.of_paste(body) and pastes.read(b"\n" * text.count(b"\n", 0, end) + body)
    if paste and paste.events and paste.was_mended:
        mended, _ = exchange(request, code, headers, b"".join(paste.body().data)).body()
        trace = replace(trace, body=held(mended, paste.end()), line_offset=None)
    yield replace(trace, streamed=True)


def _head(text: bytes, at: int) -> tuple[Headers, int]:
    headers: Headers = []
    while True:
        if line := _STATUS.match(text, at):
            at = line.end()
        elif (line := _HEADER.match(text, at)) and line[1] not in (b"data", b"event"):
            headers.append((line[1].decode(), line[2].decode(errors="replace")))
            at = line.end()
        else:
            break
    for prefix in (b"<", b""):
        if text.startswith(prefix, at) and (blank := _END_OF_HEAD.match(text, at)):
            at = blank.end()
    return headers, at


def _request(notes: bytes) -> RawRequest | None:
    lines = _REQUEST.findall(notes)
    if not lines:
        return None
    method, target = (part.decode(errors="replace") for part in lines[-1])
    headers = [(n.decode(), v.decode(errors="replace")) for n, v in _SENT_HEADER.findall(notes)]
    return RawRequest(method, target, headers, None)
