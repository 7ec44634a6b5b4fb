"""Whether a call asked for a stream or got one. Other calls are served, but not judged."""

import re

from streamdoctor.framing import coded_lines
from streamdoctor.model import jsonio
from streamdoctor.model.trace import Request, Response

_STREAM_TYPE = re.compile(r"event-?stream|ndjson|jsonl|stream\+json", re.IGNORECASE)
_STREAM_URL = re.compile(r":stream[A-Z]|[-_/]stream(?:$|\?)|[?&](?:stream=true|alt=sse)")
_STREAMS_UNLESS_TOLD = ("/api/chat", "/api/generate")
_DATA_STREAM = "x-vercel-ai-data-stream"
_SSE_START = re.compile(rb"\s*(?:data|event):")


def is_streamed(request: Request | None, response: Response | None, head: bytes = b"") -> bool:
    if request is None or _SSE_START.match(head):
        return True
    # The data stream of AI SDK 4 has the type of plain text.
    if coded_lines.FIRST_LINE.match(head) or (response and _DATA_STREAM in response.headers):
        return True
    if response and _STREAM_TYPE.search(response.headers.get("content-type", "")):
        return True
    if _STREAM_URL.search(request.url) or request.headers.get("accept") == "text/event-stream":
        return True
    if request.body is None:
        # What was asked is unknown, and a failure must not pass unseen.
        return request.method == "POST" and (response is None or response.status >= 400)
    by_default = request.url.endswith(_STREAMS_UNLESS_TOLD)
    if not by_default and '"stream"' not in request.body:
        return False
    body = jsonio.loads_or(request.body)
    return isinstance(body, dict) and body.get("stream", by_default) is True
