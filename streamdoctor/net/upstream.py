"""Calling the real provider."""

import contextlib
import os
import ssl
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Self

import httpx

from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.net.headers import end_to_end
from streamdoctor.net.server import Headers
from streamdoctor.storage.compression import Inflater
from streamdoctor.storage.redact import public_url

_CONNECT_SECONDS = 30.0
# A model may think for any length of time, so only connecting is timed.
_TIMEOUT = httpx.Timeout(None, connect=_CONNECT_SECONDS)
# Servers drop an idle connection after 5 s or more, and a request must not cross with that.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=4.0)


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
    if queries := [each for each in (upstream.query, query) if each]:
        path += b"?" + b"&".join(queries)
    with contextlib.suppress(httpx.InvalidURL):
        url = upstream.copy_with(raw_path=prefix + path)
        if url.raw_path.startswith(prefix + b"/"):
            return url
    raise StreamdoctorError(f"the request's path is not one beneath {public_url(str(upstream))}")


class Reply:
    """A response as it is recorded and passed on: inflated, and framed afresh."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._inflater = Inflater(response.headers.get("content-encoding", ""))
        outdated = ["content-length"]
        if self._inflater.is_active:
            outdated.append("content-encoding")
        headers = [(name.decode(), value.decode("latin-1")) for name, value in response.headers.raw]
        self.headers = end_to_end(headers, *outdated)
        self.status = response.status_code

    async def copy(self, pass_on: Callable[[bytes], Awaitable[None]]) -> None:
        """Hand over each chunk as it arrives. Raises Broken."""
        try:
            async for data in self._response.aiter_raw():
                for piece in self._inflater.feed(data):
                    await pass_on(piece)
            self._inflater.finish()
        except httpx.RemoteProtocolError:
            raise Broken("the connection closed early") from None
        except (httpx.TransportError, ssl.SSLError, StreamdoctorError) as error:
            raise Broken(cause_of(error)) from None


class Caller:
    """Keeps connections alive between calls, within an `async with` block.

    It uses httpx's transports and not its client, which adds headers, keeps cookies, parses
    redirects, and fails on a proxy variable that the call would not have used.
    """

    async def __aenter__(self) -> Self:
        try:
            self._tls = httpx.create_ssl_context()
        except OSError as error:
            raise StreamdoctorError(f"cannot load SSL_CERT_FILE: {reason(error)}") from None
        self._transports: dict[httpx.URL | None, httpx.AsyncHTTPTransport] = {}
        # The first transport imports its libraries, which must not count as a call's time.
        self._transport_through(None)
        return self

    async def __aexit__(self, *exception: object) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    @contextlib.asynccontextmanager
    async def call(
        self, method: str, url: httpx.URL, headers: Headers, body: bytes
    ) -> AsyncIterator[Reply]:
        """Raises Unreachable or Broken. Redirects are passed back, and never followed."""
        response = await self._send(_request(method, url, headers, body))
        try:
            yield Reply(response)
        finally:
            await response.aclose()

    async def _send(self, request: httpx.Request) -> httpx.Response:
        place, proxy = origin(request.url), proxy_for(request.url)
        try:
            return await self._transport_through(proxy).handle_async_request(request)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, UnicodeError) as error:
            if proxy:
                place += f" through {origin(proxy)}"
            raise Unreachable(f"cannot reach {place}: {cause_of(error)}") from None
        except (httpx.TransportError, ssl.SSLError) as error:
            raise Broken(f"{place} gave no response: {cause_of(error)}") from None

    def _transport_through(self, proxy: httpx.URL | None) -> httpx.AsyncHTTPTransport:
        if proxy not in self._transports:
            route = None
            if proxy:
                route = httpx.Proxy(
                    proxy, ssl_context=self._tls if proxy.scheme == "https" else None
                )
            transport = httpx.AsyncHTTPTransport(self._tls, limits=_LIMITS, proxy=route)
            self._transports[proxy] = transport
        return self._transports[proxy]


def _request(method: str, url: httpx.URL, headers: Headers, body: bytes) -> httpx.Request:
    passed = end_to_end(headers, "host", "content-length", "expect")
    if not _is_signed("accept-encoding", passed):
        passed = [*end_to_end(passed, "accept-encoding"), ("accept-encoding", "identity")]
    encoded = [(name.encode(), value.encode("latin-1")) for name, value in passed]
    extensions = {"timeout": _TIMEOUT.as_dict()}
    request = httpx.Request(method, url, headers=encoded, content=body, extensions=extensions)
    if url.userinfo:
        return next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
    return request


def _is_signed(header: str, headers: Headers) -> bool:
    """AWS refuses a request in which a header that SigV4 covers has changed."""
    authorization = next((value for name, value in headers if name.lower() == "authorization"), "")
    return header in authorization.partition("SignedHeaders=")[2].partition(",")[0].split(";")


def proxy_for(url: httpx.URL) -> httpx.URL | None:
    """As HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY say, or else the system's settings."""
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or any(map(urllib.request.proxy_bypass, (url.host, url.netloc.decode()))):
        return None
    try:
        return parse_url(address if "://" in address else f"http://{address}", "the proxy")
    except StreamdoctorError:
        variables = f"{url.scheme.upper()}_PROXY or ALL_PROXY"
        raise Unreachable(f"the proxy in {variables} must be an http:// or https:// URL") from None


def cause_of(error: BaseException) -> str:
    """httpx wraps the system's error in several others, most of which say nothing."""
    match error:
        case httpx.ConnectTimeout():
            return f"no connection within {_CONNECT_SECONDS:g} s"
        case httpx.ProxyError():
            return f"the proxy answered {error}"
        case httpx.RemoteProtocolError():
            # Its own message quotes what came, which may hold a credential.
            return "the connection closed early, or what came is not HTTP/1.1"
        case ssl.SSLCertVerificationError():
            return f"{error.verify_message}; to trust a private CA, set SSL_CERT_FILE"
        case ConnectionError(errno=int(number)):
            return os.strerror(number)
        case StreamdoctorError() | OSError(errno=int()):
            return reason(error)
        case ExceptionGroup():
            return cause_of(error.exceptions[0])
    if inner := error.__cause__ or error.__context__:
        return cause_of(inner)
    return reason(error)
