"""Calling the real provider."""

import contextlib
import functools
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from itertools import chain
from typing import Self

import httpx

from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.net.dialing import dial, login, origin, proxy_for
from streamdoctor.net.headers import end_to_end
from streamdoctor.net.inflate import Inflater
from streamdoctor.net.link import Broken, Link, Sink
from streamdoctor.net.server import Headers
from streamdoctor.storage.redact import public_url

_IDLE_LINKS = 32
# Servers drop an idle connection after 5 s or more, and a request must not cross with that.
_IDLE_SECONDS = 4.0


def parse_url(text: str, name: str) -> httpx.URL:
    """`name` is where the user gave it. The text is not repeated, as it may hold a credential."""
    with contextlib.suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 1 << 16:
            return url
    raise StreamdoctorError(f"{name} must be a valid URL that starts with http:// or https://")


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

    def __init__(self, link: Link, status: int, headers: Headers) -> None:
        self._link = link
        self._inflater = Inflater(dict(headers).get("content-encoding", ""))
        undone = ["content-encoding"] if self._inflater.is_active else []
        self.status = status
        self.headers = end_to_end(headers, "content-length", *undone)

    async def copy(self, record: Callable[[bytes], None], sink: Sink) -> None:
        """Record each chunk, and only then pass it on. Raises Broken."""
        await self._link.read_body(_Tee(self._inflater, record, sink))
        if self._inflater.is_midway:
            raise Broken("the compressed body stops in the middle")


@dataclass(frozen=True, slots=True)
class _Tee:
    inflater: Inflater
    record: Callable[[bytes], None]
    sink: Sink

    def put(self, data: bytes) -> bool:
        has_room = True
        for piece in self.inflater.feed(data):
            self.record(piece)
            has_room = self.sink.put(piece)
        return has_room

    async def drain(self) -> None:
        await self.sink.drain()


class Caller:
    """Keeps connections alive between calls, within a `with` block."""

    def __enter__(self) -> Self:
        try:
            self._tls = httpx.create_ssl_context()
        except OSError as error:
            raise StreamdoctorError(f"cannot load SSL_CERT_FILE: {reason(error)}") from None
        # For each origin, its idle connections and since when, the newest last.
        self._idle: dict[str, list[tuple[Link, float]]] = defaultdict(list)
        self._proxy_for = functools.cache(lambda origin: proxy_for(httpx.URL(origin)))
        return self

    def __exit__(self, *exception: object) -> None:
        for link, _ in chain.from_iterable(self._idle.values()):
            link.close()

    @contextlib.asynccontextmanager
    async def call(
        self, method: str, url: httpx.URL, headers: Headers, body: bytes
    ) -> AsyncIterator[Reply]:
        """Raises Unreachable or Broken. Redirects are passed back, and never followed."""
        name = origin(url)
        proxy = self._proxy_for(name)
        target, headers = url.raw_path, _sent_headers(method, url, headers, body)
        if proxy and url.scheme == "http":
            target, headers = name.encode() + target, headers + login("proxy-authorization", proxy)
        link = self._take_idle(name) or await dial(url, proxy, self._tls)
        try:
            try:
                head = await link.ask(method, target, headers, body)
            except Broken as error:
                raise Broken(f"{name} gave no response: {error}") from None
            yield Reply(link, *head)
        finally:
            self._release(name, link)

    def _take_idle(self, name: str) -> Link | None:
        while self._idle[name]:
            link, since = self._idle[name].pop()
            if link.is_reusable and time.monotonic() - since < _IDLE_SECONDS:
                return link
            link.close()
        return None

    def _release(self, name: str, link: Link) -> None:
        if link.is_reusable and len(self._idle[name]) < _IDLE_LINKS:
            self._idle[name].append((link, time.monotonic()))
        else:
            link.close()


def _sent_headers(method: str, url: httpx.URL, headers: Headers, body: bytes) -> Headers:
    own = [("host", url.netloc.decode()), ("accept-encoding", "identity")]
    own += login("authorization", url)
    if body or method not in ("GET", "HEAD"):
        own.append(("content-length", str(len(body))))
    return own + end_to_end(headers, *dict(own), "content-length", "expect")
