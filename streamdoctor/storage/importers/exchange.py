"""A whole HTTP exchange from another tool, as a trace with no credentials in it."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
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
    public, secrets = redact.public_request(*request) if request else (None, frozenset())
    response = Response(status, redact.public_headers(headers))
    body, end = _decoded(body, {name.lower(): value for name, value in headers})
    scrubber = BodyScrubber(secrets)
    scrubber.in_error = status >= 300
    body = b"".join(data for _, data in scrubber.feed(None, body) + scrubber.flush())
    encoding = next((value for name, value in headers if name.lower() == "content-encoding"), "")
    is_brotli = encoding == "br" and "\ufffd" in body[:256].decode(errors="replace")[:64]
    return Trace(
        body=_refuse_brotli
        if is_brotli and public and is_streamed(public, response)
        else held(Chunks([body]), end),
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
    return body if isinstance(body, bytes) else b"" if body is None else jsonio.dumps(body)


def _refuse_brotli() -> Iterator[Chunks | End]:
    raise StreamdoctorError(
        "a stream in it is stored compressed with Brotli; record it with `Accept-Encoding: gzip`"
    )


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _decoded(body: bytes, headers: dict[str, str]) -> tuple[bytes, End]:
    # Some tools decode the body and keep the header, so the bytes decide.
    if headers.get("content-encoding") == "deflate":
        with suppress(zlib.error):
            inflater = zlib.decompressobj()
            return inflater.decompress(body, len(body) * 200), End()
    if not compression.is_compressed(body):
        return body, End()
    pieces = []
    try:
        for piece in compression.inflate([body]):
            pieces.append(piece)
    except compression.EndsEarly as error:
        return b"".join(pieces), End("cut", detail=str(error))
    return b"".join(pieces), End()
