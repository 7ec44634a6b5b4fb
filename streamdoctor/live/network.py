"""httpcore's sockets, on plain asyncio.

Its own backend registers the socket and opens a cancel scope for every read, which is a large part
of the delay that a proxy adds to a chunk.
"""

import asyncio
import contextlib
import os
import re
import ssl
from collections.abc import AsyncIterator, Iterable
from typing import Any, cast

import httpcore

from streamdoctor.errors import reason

_CONNECT_SECONDS = 30.0
_NEXT_ADDRESS_SECONDS = 0.25
_UNREAD_BYTES = 64 * 1024


class Network(httpcore.AsyncNetworkBackend):
    """Only connecting has a time limit. How long a read may take is for the client to decide."""

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        async with _connecting():
            _, stream = await asyncio.get_running_loop().create_connection(
                _Stream, host, port, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS
            )
        return stream


class _Stream(asyncio.Protocol, httpcore.AsyncNetworkStream):
    def __init__(self) -> None:
        self._unread = b""
        self._changed = asyncio.Event()
        self._is_closed = False
        self._error: Exception | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self._changed.set()
        if len(self._unread) > _UNREAD_BYTES:
            self._transport.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_closed, self._error = True, exc
        self._changed.set()

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        """All that has arrived, since stopping at `max_bytes` would split a chunk in two."""
        while not self._unread:
            if self._error:
                raise httpcore.ReadError(reason(self._error))
            if self._is_closed:
                break
            self._changed.clear()
            await self._changed.wait()
        data, self._unread = self._unread, b""
        if len(data) > _UNREAD_BYTES and not self._is_closed:
            self._transport.resume_reading()
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if not self._transport.is_closing():
            self._transport.write(buffer)

    async def aclose(self) -> None:
        if not self._is_closed:
            self._transport.abort()

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.AsyncNetworkStream:
        async with _connecting():
            secured = await asyncio.get_running_loop().start_tls(
                self._transport, self, ssl_context, server_hostname=server_hostname
            )
        self._transport = cast(asyncio.Transport, secured)
        return self

    def get_extra_info(self, info: str) -> Any:
        # httpcore asks this of an idle connection, to learn whether the server has dropped it.
        return (self._is_closed or bool(self._unread)) if info == "is_readable" else None


@contextlib.asynccontextmanager
async def _connecting() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            yield
    except (OSError, UnicodeError) as error:
        raise httpcore.ConnectError(_cause(error)) from None


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"no connection within {_CONNECT_SECONDS:g} s"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message}; to trust a private CA, set SSL_CERT_FILE"
    # asyncio words every failure alike, and joins those of several addresses into one message.
    if number := re.search(r"\[Errno (\d+)\] Connect call failed", str(error)):
        return os.strerror(int(number[1]))
    return reason(error)
