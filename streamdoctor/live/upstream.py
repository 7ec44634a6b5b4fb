"""Calling the real provider."""

import contextlib
import os
import ssl
from collections.abc import AsyncIterator
from typing import Self

import httpx

from streamdoctor.errors import StreamdoctorError, reason
from streamdoctor.live.headers import end_to_end
from streamdoctor.live.inflate import Inflater
from streamdoctor.live.server import Headers
from streamdoctor.trace.redact import public_url

_CONNECT_SECONDS = 30.0
_IDLE_CLIENTS = 32


class Unreachable(StreamdoctorError):
    """The request was never sent."""


class Broken(StreamdoctorError):
    """The request was sent, and the answer stopped short."""


def parse_url(text: str, name: str) -> httpx.URL:
    """`name` is where the user gave it. The text is not repeated, as it may hold a credential."""
    with contextlib.suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 1 << 16:
            return url
    raise StreamdoctorError(f"{name} must be a valid URL that starts with http:// or https://")


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def beneath(upstream: httpx.URL, target: str) -> httpx.URL:
    """Add a request's path and query to an upstream. Nothing in `target` can lead elsewhere."""
    prefix = upstream.raw_path.partition(b"?")[0].rstrip(b"/")
    path, _, query = target.encode().partition(b"?")
    query = b"&".join(filter(None, [upstream.query, query]))
    with contextlib.suppress(httpx.InvalidURL):
        url = upstream.copy_with(raw_path=prefix + path + (b"?" + query if query else b""))
        if url.raw_path.startswith(prefix + b"/"):
            return url
    raise StreamdoctorError(f"the request's path is not one beneath {public_url(str(upstream))}")


class Reply:
    """A response as it is recorded and passed on: inflated, and framed afresh."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._inflater = Inflater(response.headers.get("content-encoding", ""))
        raw = [(name.decode(), value.decode("latin-1")) for name, value in response.headers.raw]
        undone = ["content-encoding"] if self._inflater.is_active else []
        self.status = response.status_code
        self.headers = end_to_end(raw, "content-length", *undone)

    async def chunks(self) -> AsyncIterator[bytes]:
        """Raises Broken."""
        try:
            async for data in self._response.aiter_raw():
                for piece in self._inflater.feed(data):
                    yield piece
        except (httpx.TransportError, OSError, StreamdoctorError) as error:
            raise Broken(_cause(error)) from None
        if self._inflater.is_midway:
            raise Broken("the compressed body stops in the middle")


class Caller:
    """Keeps connections alive between calls, within an `async with` block.

    Each call in flight has an httpx client to itself. One shared pool compares every connection
    with every other whenever a call starts or ends, which stalls hundreds of streams.
    """

    async def __aenter__(self) -> Self:
        try:
            self._tls = httpx.create_ssl_context()
        except OSError as error:
            raise StreamdoctorError(f"cannot load SSL_CERT_FILE: {reason(error)}") from None
        self._idle: list[httpx.AsyncClient] = []
        # httpx imports its transport on first use, which would count towards the first call's time.
        await self._new_client().aclose()
        return self

    async def __aexit__(self, *exception: object) -> None:
        for client in self._idle:
            await client.aclose()

    @contextlib.asynccontextmanager
    async def call(
        self, method: str, url: httpx.URL, headers: Headers, body: bytes
    ) -> AsyncIterator[Reply]:
        """Raises Unreachable or Broken. Redirects are passed back, and never followed."""
        headers = end_to_end(headers, "host", "content-length", "expect", "accept-encoding")
        headers.append(("accept-encoding", "identity"))
        encoded = [(name.encode(), value.encode("latin-1")) for name, value in headers]
        request = httpx.Request(method, url, headers=encoded, content=body)
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            async with contextlib.aclosing(await _send(client, request)) as response:
                yield Reply(response)
        finally:
            client.cookies.clear()
            self._idle.append(client)
            if len(self._idle) > _IDLE_CLIENTS:
                await self._idle.pop(0).aclose()

    def _new_client(self) -> httpx.AsyncClient:
        # How long a read may take is for the recorded program to decide.
        timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
        try:
            return httpx.AsyncClient(verify=self._tls, timeout=timeout)
        except ImportError:
            raise StreamdoctorError("a SOCKS proxy needs: pip install 'httpx[socks]'") from None
        except (ValueError, httpx.InvalidURL):
            variables = "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or NO_PROXY"
            raise StreamdoctorError(f"{variables} has a value that is not valid") from None


async def _send(client: httpx.AsyncClient, request: httpx.Request) -> httpx.Response:
    try:
        return await client.send(request, stream=True)
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        raise Unreachable(f"cannot reach {origin(request.url)}: {_cause(error)}") from None
    except (httpx.TransportError, httpx.InvalidURL, OSError) as error:
        raise Broken(f"{origin(request.url)} gave no response: {_cause(error)}") from None


def _cause(error: BaseException) -> str:
    """httpx's own messages say little, such as "All connection attempts failed"."""
    if isinstance(error, httpx.ConnectTimeout):
        return f"no connection within {_CONNECT_SECONDS:g} s"
    link: BaseException | None = error
    while link:
        if isinstance(link, ssl.SSLCertVerificationError):
            return f"{link.verify_message}; to trust a private CA, set SSL_CERT_FILE"
        if isinstance(link, ConnectionError) and link.errno:
            return os.strerror(link.errno)
        if isinstance(link, BaseExceptionGroup):
            link = link.exceptions[0]
        else:
            link = link.__cause__ or link.__context__
    return reason(error)
