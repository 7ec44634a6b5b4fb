"""Cassettes of vcrpy, Ruby's VCR and httpmock, in YAML or JSON."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from streamdoctor.model.errors import NotAStream
from streamdoctor.model.trace import Trace
from streamdoctor.storage.importers import documents
from streamdoctor.storage.importers.exchange import body_bytes, each, exchange, header_list
from streamdoctor.storage.sources import Source

_YAML = re.compile(rb"^(?:(?:http_)?interactions:|when:\s*\n\s+\w+:)", re.MULTILINE)
_JSON = re.compile(rb'\s*\{\s*(?:"\w+"\s*:\s*(?:\d+|"[^"]*")\s*,\s*)*"(?:http_)?interactions"\s*:')


def recognises(head: bytes) -> bool:
    return bool(_JSON.match(head) or (_YAML.search(head) and not head.startswith(b"data:")))


def load(source: Source) -> Iterator[Trace]:
    text = source.whole()
    if documents.looks_like_json(text):
        parsed = [documents.from_json(text)]
    else:
        parsed = documents.from_yaml(text)
    found = [item for document in parsed for item in _interactions(document)]
    if not found:
        raise NotAStream("it is a cassette with no interaction")
    return each(found, _interaction, "interaction")


def _interactions(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return []
    if "then" in document:  # httpmock has a document for each.
        return [document]
    listed = document.get("interactions") or document.get("http_interactions")
    return listed if isinstance(listed, list) else []


def _interaction(item: Any) -> Trace:
    if "then" in item:
        asked, answered = item["when"], item["then"]
    else:
        asked, answered = item["request"], item["response"]
    url = asked.get("uri") or asked.get("path") or ""
    request = (str(asked.get("method", "POST")).upper(), str(url), _headers(asked), _body(asked))
    status = answered.get("status") or answered.get("status_code") or 200
    code = status["code"] if isinstance(status, dict) else status
    return exchange(request, int(code), _headers(answered), _body(answered))


def _headers(message: Any) -> list[tuple[str, str]]:
    return header_list(message.get("headers") or message.get("header"))


def _body(message: Any) -> bytes:
    if encoded := message.get("body_base64"):
        return base64.b64decode(encoded)
    stored = (message.get(key) for key in ("body", "content", "parsed_body", "json_body"))
    body = next((value for value in stored if value is not None), None)
    if isinstance(body, dict) and "base64_string" in body:
        return base64.b64decode(body["base64_string"])
    return body_bytes(body["string"] if isinstance(body, dict) and "string" in body else body)
