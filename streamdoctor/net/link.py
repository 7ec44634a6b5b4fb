"""One HTTP/1.1 connection to an upstream.

A chunk is passed on inside the callback that read it. Through httpx it would wake a task and climb
six generators first, which makes the proxy's delay half as long again.
"""

import asyncio
import ssl
from collections.abc import Callable
from typing import Protocol, cast

import h11

from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.net.server import Headers

_HEAD_BYTES = 256 * 1024


class Broken(StreamdoctorError):
    """The request was sent, and the answer stopped short."""


class Sink(Protocol):
    def put(self, data: bytes) -> bool:
        """Take a chunk, and say whether there is room for another."""

    async def drain(self) -> None:
        """Wait until there is."""


class Link(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._http = h11.Connection(h11.CLIENT, _HEAD_BYTES)
        self._error: Exception | None = None
        self._waiter: asyncio.Future[object] | None = None
        self._is_awaited: Callable[[object], bool] = bool

    async def ask(
        self, method: str, target: bytes, headers: Headers, body: bytes = b""
    ) -> tuple[int, Headers]:
        """Returns the response's status and headers. Raises Broken."""
        if self._http.our_state is h11.DONE:
            self._http.start_next_cycle()
        encoded = [(name.encode(), value.encode("latin-1")) for name, value in headers]
        request = h11.Request(method=method, target=target, headers=encoded)
        events = request, h11.Data(data=body), h11.EndOfMessage()
        self._transport.write(b"".join(self._http.send(event) or b"" for event in events))
        head = await self._read_until(lambda event: isinstance(event, h11.Response))
        assert isinstance(head, h11.Response)
        fields = [(name.decode(), value.decode("latin-1")) for name, value in head.headers]
        return head.status_code, fields

    async def read_body(self, sink: Sink) -> None:
        """Raises Broken."""

        def must_stop(event: object) -> bool:
            return not (isinstance(event, h11.Data) and sink.put(bytes(event.data)))

        while isinstance(await self._read_until(must_stop), h11.Data):
            await sink.drain()

    async def start_tls(self, context: ssl.SSLContext, host: str) -> None:
        """Also starts HTTP afresh, as this may now be a tunnel."""
        self._http = h11.Connection(h11.CLIENT, _HEAD_BYTES)
        loop = asyncio.get_running_loop()
        secured = await loop.start_tls(self._transport, self, context, server_hostname=host)
        self._transport = cast(asyncio.Transport, secured)

    @property
    def is_reusable(self) -> bool:
        is_done = self._http.our_state is self._http.their_state is h11.DONE
        return is_done and not self._error and self._http.trailing_data == (b"", False)

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._http.receive_data(data)
        if self._waiter and not self._waiter.done():
            self._dispatch(self._waiter)
        else:
            self._transport.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        # Only a clean close may end a body that has no length.
        self._error = exc
        if exc is None:
            self._http.receive_data(b"")
        if self._waiter:
            self._dispatch(self._waiter)

    async def _read_until(self, is_awaited: Callable[[object], bool]) -> object:
        self._is_awaited = is_awaited
        self._waiter = asyncio.get_running_loop().create_future()
        self._dispatch(self._waiter)
        if not self._waiter.done():
            self._transport.resume_reading()
        return await self._waiter

    def _dispatch(self, waiter: asyncio.Future[object]) -> None:
        try:
            while not waiter.done():
                event = self._http.next_event()
                if event is h11.NEED_DATA:
                    if self._error:
                        raise Broken(reason(self._error))
                    return
                if self._is_awaited(event):
                    waiter.set_result(event)
        except h11.RemoteProtocolError:
            is_closed = self._http.trailing_data[1]
            cause = "the connection closed early" if is_closed else "what came is not HTTP/1.1"
            waiter.set_exception(Broken(cause))
        except StreamdoctorError as error:
            waiter.set_exception(Broken(str(error)))
