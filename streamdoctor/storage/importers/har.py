"""HTTP archives, as browsers, mitmproxy and Polly.JS write them."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from streamdoctor.model import jsonio
from streamdoctor.model.errors import NotAStream
from streamdoctor.model.trace import Trace
from streamdoctor.storage.importers import documents
from streamdoctor.storage.importers.exchange import body_bytes, each, exchange, header_list
from streamdoctor.storage.sources import Source

_START = re.compile(rb'\s*\{\s*"log"\s*:\s*\{')


def recognises(head: bytes) -> bool:
    return bool(_START.match(head))


def load(source: Source) -> Iterator[Trace]:
    log = documents.from_json(source.whole())["log"]
    if not isinstance(log, dict) or not isinstance(log.get("entries"), list):
        raise NotAStream("it is a JSON document, and no HAR file: `log` has no `entries`")
    return each(log["entries"], _entry, "entry")


def _entry(entry: Any) -> Trace:
    asked, answered = entry["request"], entry["response"]
    sent = body_bytes((asked.get("postData") or {}).get("text"))
    request = (str(asked["method"]), str(asked["url"]), header_list(asked.get("headers")), sent)
    content = answered.get("content") or {}
    headers = [("content-type", str(content.get("mimeType", "")))]
    headers += header_list(answered.get("headers"))
    return exchange(request, int(answered["status"]) or 200, headers, _body(content))


def _body(content: Any) -> bytes:
    text = content.get("text") or ""
    # Polly.JS stores a binary body as a JSON list of its chunks.
    chunks = jsonio.loads_or(text) if text.startswith('["') else None
    if content.get("encoding") == "base64":
        return b"".join(map(base64.b64decode, chunks or [text]))
    if content.get("_isBinary"):
        return b"".join(map(bytes.fromhex, chunks or [text]))
    return body_bytes(text)
