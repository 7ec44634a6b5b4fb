"""A call as a container has it, and the trace that it gives."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from streamdoctor.framing import detect
from streamdoctor.model.errors import BodyElsewhere, UnreadableCall
from streamdoctor.model.excerpt import quote
from streamdoctor.model.trace import Trace
from streamdoctor.storage.importers import stored
from streamdoctor.storage.importers.exchange import Headers, RawRequest, exchange, header, inflated

_NOT_EVENTS = "what was saved of its response is not the stream's events"
_PLACEHOLDER = re.compile(
    rb"\s*(?:\[[A-Za-z][^\]\n]*\]|<[^<>\n]*>|\*+\w+\*+|Sanitized|REDACTED)\s*"
)


@dataclass(frozen=True)
class StoredCall:
    request: RawRequest | None = None
    status: int | None = None
    headers: Headers = field(default_factory=list)
    # Fields near the call that hold credentials, to be masked where the call repeats them.
    credentials: Headers = field(default_factory=list)
    # The body as it was stored, and its bytes if it is plainly a stream.
    body: Any = None
    stream: stored.StoredStream | None = None
    # The name of the file that holds the body, where the container does not.
    body_file: str | None = None

    def trace(self, is_cassette: bool) -> Trace | UnreadableCall:
        """A cassette is known to keep what the server sent, and other containers may not."""
        if self.stream is not None:
            return self._with_stream(self.stream)
        encoding = header(self.headers, "content-encoding")
        sent = stored.verbatim(self.body, encoding)
        trace = self._with_body(stored.as_bytes(self.body) if sent is None else sent)
        if not trace.streamed or (self.status or 200) >= 300:
            return trace
        if not (is_cassette or self.body or self.headers or self._has_request_body()):
            # A method, a path and a status alone describe a route.
            return replace(trace, streamed=False)
        if self.body_file and not self.body:
            return BodyElsewhere(f"its body is kept in another file, {quote(self.body_file, 80)}")
        if sent is not None or not self.body:
            cause = self._why_unreadable(inflated(sent or b"", encoding)[0], is_cassette)
            return UnreadableCall(cause) if cause else trace
        if isinstance(self.body, list) and all(isinstance(each, dict) for each in self.body):
            return self._with_stream(stored.dump(self.body))
        if isinstance(self.body, dict) and self._came_as_json():
            return trace
        return UnreadableCall(_NOT_EVENTS)

    def _why_unreadable(self, body: bytes, is_cassette: bool) -> str | None:
        if not body.strip() or _PLACEHOLDER.fullmatch(body):
            was_empty = header(self.headers, "content-length") == "0" or self.status == 204
            return None if was_empty else "its body was not saved"
        framer = detect.choose(body[: detect.HEAD_BYTES])
        start = body[:64].decode(errors="replace")
        is_media = header(self.headers, "content-type").startswith(("audio/", "image/"))
        if framer is detect.Opaque and ("\ufffd" in start or "\0" in start) and not is_media:
            return (
                "its body is binary data that was damaged in saving, or is in an unknown encoding"
            )
        if is_cassette or framer.name not in ("none", "ndjson", "json") or b"}\n{" in body:
            return None
        # A log may keep the text that the stream came to, under the stream's own headers.
        media_type = header(self.headers, "content-type")
        is_as_sent = media_type and ("event-stream" not in media_type or b'"error"' in body)
        return None if is_as_sent else _NOT_EVENTS

    def _has_request_body(self) -> bool:
        return bool(self.request and self.request.body)

    def _came_as_json(self) -> bool:
        return header(self.headers, "content-type").startswith("application/json")

    def _with_stream(self, stream: stored.StoredStream) -> Trace:
        return replace(self._with_body(stream.body), streamed=True, is_dump=stream.is_dump)

    def _with_body(self, body: bytes) -> Trace:
        request = self.request or RawRequest("POST", "", [], b"")
        request = request._replace(headers=request.headers + self.credentials)
        trace = exchange(request, self.status or 200, self.headers, body)
        return replace(trace, request=trace.request if request.url else None, alone=False)
