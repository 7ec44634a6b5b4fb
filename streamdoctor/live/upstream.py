"""Calling the real provider."""

import base64
import contextlib
import urllib.request
from collections.abc import AsyncIterable, AsyncIterator
from itertools import chain
from typing import Self, cast

import httpcore
import httpx

from streamdoctor.errors import StreamdoctorError, reason
from streamdoctor.live.headers import end_to_end
from streamdoctor.live.inflate import Inflater
from streamdoctor.live.network import Network
from streamdoctor.live.server import Headers
from streamdoctor.trace.redact import public_url

_IDLE_CONNECTIONS = 32
_IDLE_SECONDS = 5.0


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

    def __init__(self, response: httpcore.Response) -> None:
        headers = [
            (name.decode().lower(), text.decode("latin-1")) for name, text in response.headers
        ]
        self._body = cast(AsyncIterable[bytes], response.stream)
        self._inflater = Inflater(dict(headers).get("content-encoding", ""))
        undone = ["content-encoding"] if self._inflater.is_active else []
        self.status = response.status
        self.headers = end_to_end(headers, "content-length", *undone)

    async def chunks(self) -> AsyncIterator[bytes]:
        """Raises Broken."""
        try:
            async for data in self._body:
                for piece in self._inflater.feed(data):
                    yield piece
        except (httpcore.NetworkError, httpcore.ProtocolError, StreamdoctorError) as error:
            raise Broken(reason(error)) from None
        if self._inflater.is_midway:
            raise Broken("the compressed body stops in the middle")


class Caller:
    """Keeps connections alive between calls, within an `async with` block.

    Each call in flight has a pool to itself. One shared pool compares every connection with every
    other whenever a call starts or ends, which stalls hundreds of streams.
    """

    async def __aenter__(self) -> Self:
        try:
            self._tls = httpx.create_ssl_context()
        except OSError as error:
            raise StreamdoctorError(f"cannot load SSL_CERT_FILE: {reason(error)}") from None
        self._idle: dict[str, list[httpcore.AsyncConnectionPool]] = {}
        # httpcore imports more on first use, which would count towards the first call's times.
        await httpcore.AsyncConnectionPool().aclose()
        return self

    async def __aexit__(self, *exception: object) -> None:
        for pool in chain.from_iterable(self._idle.values()):
            await pool.aclose()

    @contextlib.asynccontextmanager
    async def call(
        self, method: str, url: httpx.URL, headers: Headers, body: bytes
    ) -> AsyncIterator[Reply]:
        """Raises Unreachable or Broken. Redirects are passed back, and never followed."""
        idle = self._idle.setdefault(origin(url), [])
        pool = idle.pop() if idle else self._new_pool(url)
        try:
            response = await _send(pool, _request(method, url, headers, body), origin(url))
            async with contextlib.aclosing(response):
                yield Reply(response)
        finally:
            idle.append(pool)
            if len(idle) > _IDLE_CONNECTIONS:
                await idle.pop(0).aclose()

    def _new_pool(self, url: httpx.URL) -> httpcore.AsyncConnectionPool:
        return httpcore.AsyncConnectionPool(
            self._tls, _proxy_for(url), keepalive_expiry=_IDLE_SECONDS, network_backend=Network()
        )


def _proxy_for(url: httpx.URL) -> httpcore.Proxy | None:
    """As HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY say, or else the system's settings."""
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or any(map(urllib.request.proxy_bypass, (url.host, url.netloc.decode()))):
        return None
    try:
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx.InvalidURL):
        raise Unreachable(f"{url.scheme.upper()}_PROXY or ALL_PROXY is not a valid URL") from None
    return httpcore.Proxy(_plain(proxy.url), proxy.raw_auth)


def _request(method: str, url: httpx.URL, headers: Headers, body: bytes) -> httpcore.Request:
    own = {"host": url.netloc.decode(), "accept-encoding": "identity"}
    if body or method not in ("GET", "HEAD"):
        own["content-length"] = str(len(body))
    if url.userinfo:
        login = f"{url.username}:{url.password}".encode()
        own["authorization"] = f"Basic {base64.b64encode(login).decode()}"
    headers = [*own.items(), *end_to_end(headers, *own, "content-length", "expect")]
    encoded = [(name.encode(), value.encode("latin-1")) for name, value in headers]
    return httpcore.Request(method, _plain(url), headers=encoded, content=body)


def _plain(url: httpx.URL) -> httpcore.URL:
    return httpcore.URL(
        scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
    )


async def _send(
    pool: httpcore.AsyncConnectionPool, request: httpcore.Request, name: str
) -> httpcore.Response:
    try:
        return await pool.handle_async_request(request)
    except ImportError:
        raise Unreachable("a SOCKS proxy needs a package: pip install socksio") from None
    except httpcore.ProxyError as error:
        raise Unreachable(f"cannot reach {name}: the proxy answered {error}") from None
    except httpcore.ConnectError as error:
        raise Unreachable(f"cannot reach {name}: {error}") from None
    except (httpcore.NetworkError, httpcore.ProtocolError) as error:
        raise Broken(f"{name} gave no response: {reason(error)}") from None
