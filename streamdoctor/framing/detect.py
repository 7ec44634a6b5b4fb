"""The framings: choosing one from the first bytes of a body, and writing an event in one."""

import re

from streamdoctor.framing import coded_lines, eventstream, sse
from streamdoctor.framing.coded_lines import FIRST_LINE, CodedLines
from streamdoctor.framing.events import Events, Framer
from streamdoctor.framing.eventstream import EventStream, starts_frame
from streamdoctor.framing.json_values import JsonArray, JsonDocuments, Ndjson
from streamdoctor.framing.sse import BOM, Sse

HEAD_BYTES = 4096

_SSE_START = re.compile(rb"(?:data|event|id|retry|error)?:")
_SSE_DATA = re.compile(rb"[\r\n]data: ?[{\[]")
_ARRAY_OF_OBJECTS = re.compile(rb"\[\s*(?:[{\]]|$)")


class Opaque(Framer):
    """A body with no events. Its head is kept, to say what it is."""

    name = "none"
    content_type = "text/plain; charset=utf-8"

    def feed(self, data: bytes, out: Events) -> None:
        pass

    def flush(self, out: Events) -> None:
        pass


# The framings that a dialect may be written in, by name.
FRAMERS = {framer.name: framer for framer in (Sse, Ndjson, JsonArray, EventStream, CodedLines)}


def choose(head: bytes) -> type[Framer]:
    """`head` is the first HEAD_BYTES of the body, or all of a shorter one."""
    if starts_frame(head):
        return EventStream
    text = head.removeprefix(BOM).lstrip()
    if text.startswith(b"{"):
        first, newline, _ = text.partition(b"\n")
        return JsonDocuments if newline and not first.rstrip().endswith(b"}") else Ndjson
    if _ARRAY_OF_OBJECTS.match(text):
        return JsonArray
    if FIRST_LINE.match(text):
        return CodedLines
    if _SSE_START.match(text) or (_SSE_DATA.search(text) and not text.startswith(b"<")):
        return Sse
    # Gateways pad a slow start with whitespace.
    return Sse if not text and len(head) >= HEAD_BYTES else Opaque


def encode(framing: str, name: str, data: bytes, line_end: bytes = b"\n") -> bytes:
    """Return one event's bytes. In a JSON array they lack the comma or bracket before them."""
    if framing == EventStream.name:
        return eventstream.encode(name, data)
    if framing == CodedLines.name:
        return coded_lines.encode(data)
    if framing == Sse.name:
        return sse.encode(name, data).replace(b"\n", line_end)
    return data + line_end
