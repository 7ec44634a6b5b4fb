"""A whole HTTP exchange from another tool, as a trace with no credentials in it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.trace import Chunks, End, Response, Trace, held
from streamdoctor.storage import compression, redact
from streamdoctor.storage.scrubber import BodyScrubber
from streamdoctor.storage.streamed import is_streamed

Headers = list[tuple[str, str]]
RawRequest = tuple[str, str, Headers, bytes | None]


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
    response = Response(status, redact.public_headers(headers))
    encoding = {name.lower(): value for name, value in headers}.get("content-encoding", "")
    body, end = _inflated(body, encoding)
    scrubber = BodyScrubber(secrets)
    body = b"".join(data for _, data in scrubber.feed(None, body) + scrubber.flush())
    is_brotli = encoding == "br" and "\ufffd" in body[:256].decode(errors="replace")[:64]
    is_unreadable = is_brotli and public and is_streamed(public, response)
    return Trace(
        body=_refuse_brotli if is_unreadable else held(Chunks([body]), end),
        request=public,
        response=response,
        line_offset=line_offset,
        streamed=is_streamed(public, response, body[:64]),
    )


def each(items: Iterable[Any], convert: Callable[[Any], Trace], noun: str) -> Iterator[Trace]:
    """Convert each entry of a document whose shape nothing has checked."""
    for number, item in enumerate(items):
        try:
            yield replace(convert(item), alone=False)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"has no {error}" if isinstance(error, KeyError) else "is malformed"
            raise StreamdoctorError(f"{noun} {number} {cause}") from None


def header_list(headers: Any) -> Headers:
    """From a mapping to values or lists of them, or from a list of names and values."""
    if isinstance(headers, list):
        return [(_text(header["name"]), _text(header["value"])) for header in headers]
    return [
        (_text(name), _text(value))
        for name, values in (headers or {}).items()
        for value in (values if isinstance(values, list) else [values])
    ]


def body_bytes(body: Any) -> bytes:
    """From bytes, text, or a body that the other tool stored as parsed JSON."""
    if isinstance(body, str):
        return body.encode("utf-8", "surrogatepass")
    if body is None:
        return b""
    return body if isinstance(body, bytes) else jsonio.dumps(body)


def _refuse_brotli() -> Iterator[Chunks | End]:
    raise StreamdoctorError(
        "a stream in it is stored compressed with Brotli; record it with `Accept-Encoding: gzip`"
    )


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _inflated(body: bytes, encoding: str) -> tuple[bytes, End]:
    # Some tools decode the body and keep the header, so the bytes decide.
    is_marked = compression.is_compressed(body)
    if not is_marked and encoding != "deflate":
        return body, End()
    inflated = bytearray()
    try:
        for piece in compression.inflate([body]):
            inflated += piece
    except compression.EndsEarly as error:
        if inflated or is_marked:
            return bytes(inflated), End("cut", detail=str(error))
        return body, End()
    return bytes(inflated), End()
