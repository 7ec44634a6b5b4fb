"""A whole HTTP exchange from another tool, as a trace with no credentials in it."""

from typing import NamedTuple

from streamdoctor.model.trace import Chunks, End, Response, Trace, held
from streamdoctor.storage import compression, redact
from streamdoctor.storage.scrubber import BodyScrubber
from streamdoctor.storage.streamed import is_streamed

Headers = list[tuple[str, str]]


class RawRequest(NamedTuple):
    """A request with its credentials still in it."""

    method: str
    url: str
    headers: Headers
    body: bytes | None


def exchange(
    request: RawRequest | None,
    status: int,
    headers: Headers,
    body: bytes,
    line_offset: int | None = None,
) -> Trace:
    public, secrets = None, frozenset[str]()
    if request:
        public, secrets = redact.public_request(*request)
    response = Response(status, redact.public_headers(headers, secrets))
    body, end = inflated(body, header(headers, "content-encoding"))
    scrubber = BodyScrubber(secrets)
    body = b"".join(data for _, data in scrubber.feed(None, body) + scrubber.flush())
    return Trace(
        body=held(Chunks([body]), end),
        request=public,
        response=response,
        line_offset=line_offset,
        streamed=is_streamed(public, response, body[:64]),
    )


def header(headers: Headers, name: str) -> str:
    """The last value of a header whose name is given in lower case."""
    return next((value for each, value in reversed(headers) if each.lower() == name), "")


def inflated(body: bytes, encoding: str) -> tuple[bytes, End]:
    """Some tools decode the body and keep the header, so the bytes decide."""
    is_marked = compression.is_compressed(body)
    if is_marked or encoding == "deflate":
        pieces = compression.inflate([body])
    elif encoding == "br":
        pieces = compression.inflate_brotli(body)
    else:
        return body, End()
    plain = bytearray()
    try:
        for piece in pieces:
            plain += piece
    except compression.EndsEarly as error:
        # Brotli has no mark, and text that is taken for it may give a few bytes of nonsense.
        if is_marked or (plain and not _is_text(body)):
            return bytes(plain), End("cut", detail=str(error))
        return body, End()
    return bytes(plain), End()


def _is_text(body: bytes) -> bool:
    return "\ufffd" not in body[:256].decode(errors="replace")[:64]
