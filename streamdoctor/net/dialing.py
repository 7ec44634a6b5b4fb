"""Opening a connection to an upstream, with TLS and through the user's HTTP proxy."""

import asyncio
import base64
import os
import re
import ssl
import urllib.request

import httpx

from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.net.link import Link
from streamdoctor.net.server import Headers

_CONNECT_SECONDS = 30.0
_NEXT_ADDRESS_SECONDS = 0.25
_PORTS = {"http": 80, "https": 443}


class Unreachable(StreamdoctorError):
    """The request was never sent."""


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def login(header: str, url: httpx.URL) -> Headers:
    token = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
    return [(header, f"Basic {token}")] if url.userinfo else []


def proxy_for(url: httpx.URL) -> httpx.URL | None:
    """As HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY say, or else the system's settings."""
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or any(map(urllib.request.proxy_bypass, (url.host, url.netloc.decode()))):
        return None
    try:
        proxy = httpx.URL(address if "://" in address else f"http://{address}")
    except httpx.InvalidURL:
        proxy = httpx.URL()
    if proxy.scheme not in _PORTS or not proxy.host:
        variables = f"{url.scheme.upper()}_PROXY or ALL_PROXY"
        raise Unreachable(f"the proxy in {variables} must be an http:// or https:// URL")
    return proxy


async def dial(url: httpx.URL, proxy: httpx.URL | None, tls: ssl.SSLContext) -> Link:
    """Raises Unreachable."""
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            link = await _connect(proxy or url, tls)
            if proxy and url.scheme == "https":
                await _tunnel(link, url, proxy, tls)
    except (OSError, OverflowError, UnicodeError, StreamdoctorError) as error:
        through = f" through {origin(proxy)}" if proxy else ""
        raise Unreachable(f"cannot reach {origin(url)}{through}: {_cause(error)}") from None
    return link


async def _connect(url: httpx.URL, tls: ssl.SSLContext) -> Link:
    _, link = await asyncio.get_running_loop().create_connection(
        Link,
        url.raw_host.decode(),
        url.port or _PORTS[url.scheme],
        ssl=tls if url.scheme == "https" else None,
        happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS,
    )
    return link


async def _tunnel(link: Link, url: httpx.URL, proxy: httpx.URL, tls: ssl.SSLContext) -> None:
    authority = url.netloc if url.port else b"%b:%d" % (url.netloc, _PORTS[url.scheme])
    headers = [("host", authority.decode()), *login("proxy-authorization", proxy)]
    try:
        status, _ = await link.ask("CONNECT", authority, headers)
        if status >= 300:
            raise Unreachable(f"the proxy answered {status}")
        await link.start_tls(tls, url.raw_host.decode())
    except BaseException:
        link.close()
        raise


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"no connection within {_CONNECT_SECONDS:g} s"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message}; to trust a private CA, set SSL_CERT_FILE"
    # asyncio words every failure alike, and joins those of several addresses into one message.
    if number := re.search(r"\[Errno (\d+)\] Connect call failed", str(error)):
        return os.strerror(int(number[1]))
    return reason(error)
