"""Containers: JSON, JSON lines and YAML files that hold calls or streams, in any layout.

This module decides whether a file is worth searching, and makes traces of what `search.py` finds.
"""

import re
from collections.abc import Iterator
from typing import Any

from streamdoctor.dialects import registry
from streamdoctor.framing import detect
from streamdoctor.framing.events import Events
from streamdoctor.model import jsonio
from streamdoctor.model.errors import LimitExceeded, NotAStream, StreamdoctorError, UnreadableCall
from streamdoctor.model.trace import Trace
from streamdoctor.storage.compression import EndsEarly
from streamdoctor.storage.importers import bodies, documents
from streamdoctor.storage.sources import Source

# Cassettes and HAR files. One of these that does not parse is damaged, and not just unrelated.
_YAML_CASSETTE = re.compile(rb"^(?:(?:http_)?interactions:|when:\s*\n\s+\w+:)", re.MULTILINE)
_JSON_CASSETTE = re.compile(
    rb'\s*\{\s*(?:"log"\s*:\s*\{'
    rb'|(?:"\w+"\s*:\s*(?:\d+|"[^"]*")\s*,\s*)*"(?:http_)?interactions"\s*:)'
)
_YAML_START = re.compile(rb"""(?:[ \t\r]*(?:#.*)?\n)*(?:---|%YAML|-\s|["']?[\w$][^\n:]*:\s)""")
_SSE_LINE = re.compile(rb"^(?:data|event):", re.MULTILINE)
_REQUEST_KEY = re.compile(rb'"(?:request|requesturi|scope)"\s*:', re.IGNORECASE)
# A file with none of these holds no stream, and looking for them is far quicker than parsing.
_SIGNS = (
    *(b"/event-stream", b".eventstream", b"/x-ndjson", b"!binary", b'"Buffer",'),
    *(b"contentBlockDelta", b"_MESSAGE_CONTENT", b"is_finished", b"finish_reason"),
    # In base64 and in hex: `data:`, `event:`, gzip, Zstandard and an AWS frame.
    *(b"ZGF0YTo", b"ZXZlbnQ6", b"H4sI", b"KLUv/", b"pldmVudC10"),
    *(b"646174613a", b"1f8b08", b"28b52ffd", b"3a6576656e74"),
)
# Ordinary words, which are signs only with what follows them in a stream or a request for one.
_SIGNS_IN_CONTEXT = (
    re.compile(rb'd(?:ata:[\s\\]*\{\\*"|elta(?:\\*"[:,]|:|\n)|one\\*"?: ?(?:true|false))'),
    re.compile(rb'candidates\\*"?:\s*[\[-]'),
    re.compile(rb'stream\\*"?: ?true'),
)
_MANY_LINES = 500
_API_KEYS = {"openapi", "swagger", "asyncapi"}
_REPLY_KEYS = {"error", "object", "usage", "model", "choices", "candidates"}


def recognises(head: bytes) -> bool:
    if _is_cassette(head):
        return True
    if documents.looks_like_json(head):
        return bodies.recognises(head) and not _starts_with_events(head)
    return bool(_YAML_START.match(head)) and not _SSE_LINE.search(head, 0, detect.HEAD_BYTES)


def load(source: Source) -> Iterator[Trace | UnreadableCall]:
    """Yields nothing if the file is no container after all."""
    head = source.head()
    is_cassette = _is_cassette(head)
    try:
        if not (is_cassette or source.named or _has_signs(source)):
            return
        if _is_many_lines_of_no_call(head):
            return
        values, damage = documents.values_in(source.whole())
    except StreamdoctorError as error:
        if is_cassette:
            raise
        is_document = documents.looks_like_json(head) and _REQUEST_KEY.search(head)
        if is_document and not isinstance(error, LimitExceeded | EndsEarly):
            raise NotAStream(str(error)) from None
        return

    if any(isinstance(value, dict) and value.keys() & _API_KEYS for value in values[:1]):
        raise NotAStream("it is the description of an API, whose examples are not read")

    from streamdoctor.storage.importers import har, search, stored

    if documents.looks_like_json(head) and stored.are_events(values):
        return
    for value in values:
        har.mend(value)
    is_empty = True
    for call in search.calls_in(values):
        is_empty = False
        yield call.trace(is_cassette)
    if not is_empty:
        yield from map(UnreadableCall, damage)
    elif is_cassette:
        raise NotAStream("it is laid out as a cassette or a HAR file, but holds no call")
    elif documents.looks_like_json(head) and _is_unknown_layout(values) and _has_signs(source):
        raise NotAStream("it is a JSON document in which no stream was found")


def _is_cassette(head: bytes) -> bool:
    if documents.looks_like_json(head):
        return bool(_JSON_CASSETTE.match(head))
    return not head.startswith(b"data:") and bool(_YAML_CASSETTE.search(head))


def _starts_with_events(head: bytes) -> bool:
    """A raw body is told from its start, since it may be too large to parse whole."""
    events = Events()
    detect.choose(head)().feed(head[: detect.HEAD_BYTES], events)
    for data in events.data[:3]:
        value = jsonio.loads_or(data)
        if isinstance(value, dict) and "request" not in value and registry.recognise("", value):
            return True
    return False


def _is_many_lines_of_no_call(head: bytes) -> bool:
    """As a long raw body in an unknown dialect is, which should not be parsed twice."""
    lines = head.split(b"\n")[:-1]
    if len(lines) < _MANY_LINES or not isinstance(jsonio.loads_or(lines[0]), dict):
        return False
    from streamdoctor.storage.importers import search

    return not any(search.calls_in([jsonio.loads_or(line) for line in lines[:_MANY_LINES]]))


def _has_signs(source: Source) -> bool:
    overlap = b""
    for block in source.blocks():
        text = overlap + block
        if any(sign in text for sign in _SIGNS):
            return True
        if any(sign.search(text) for sign in _SIGNS_IN_CONTEXT):
            return True
        overlap = block[-32:]
    return False


def _is_unknown_layout(values: list[Any]) -> bool:
    """It is one document, and not a reply that a server sent in place of a stream."""
    return len(values) == 1 and not (isinstance(values[0], dict) and values[0].keys() & _REPLY_KEYS)
