"""A small HTTP/1.1 server that adds nothing to a response and can end one in the middle."""

import asyncio
import contextlib
import os
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import cast

import h11

from streamdoctor.dialects.registry import error_body
from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.jsonio import Json, parsed

Headers = list[tuple[str, str]]

TUNNEL_IS_OPEN = b"HTTP/1.1 200 OK\r\n\r\n"

_BACKLOG = 2048
_LINGER_SECONDS = 5.0
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_BODILESS = (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)


@dataclass(frozen=True)
class Incoming:
    """Header names are in lower case. `target` is the path and query, never a host."""

    method: str
    target: str
    headers: Headers
    body: bytes
    # The scheme and host that it was meant for, if its client took this server for a proxy.
    origin: str = ""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key == name), "")

    @cached_property
    def json(self) -> Json:
        """The body, or nothing if it is no JSON object."""
        body = parsed(self.body.decode(errors="replace"))
        return body if isinstance(body, dict) else {}

    @property
    def is_marked_as_retry(self) -> bool:
        """As the openai and anthropic SDKs mark one."""
        return self.header("x-stainless-retry-count") not in ("", "0")


# A handler is cancelled when its client leaves or the server stops. If it returns without calling
# `finish`, the connection is closed, which the client sees as a cut.
Handler = Callable[[Incoming, "Connection"], Awaitable[None]]
# Answers CONNECT, whose target is a host and a port. A server with none refuses it.
Tunnel = Handler


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        # Resolved apart, since `create_server` hides the cause of a failure in its own message.
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except UnicodeError:
        raise StreamdoctorError(f"cannot listen on {host}: it is no host name") from None
    except OSError as error:
        is_system = error.errno and not isinstance(error, socket.gaierror)
        cause = os.strerror(error.errno or 0) if is_system else reason(error)
        raise StreamdoctorError(
            f"cannot listen on {host}:{port}: {cause}; choose another address, or port 0 for "
            "any free port"
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextlib.asynccontextmanager
async def serving(
    listener: socket.socket,
    handler: Handler,
    tunnel: Tunnel | None = None,
    patience: float | None = None,
) -> AsyncIterator[None]:
    """`patience` replaces the usual limit on the seconds that a request may take to come."""
    tasks: set[asyncio.Task[None]] = set()
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(handler, tasks, tunnel, patience=patience),
        sock=listener,
        backlog=_BACKLOG,
    )
    try:
        yield
    finally:
        server.close()
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Connection(asyncio.Protocol):
    """One client. A handler answers through `start`, `send` or `put`, and `finish`."""

    def __init__(
        self,
        handler: Handler,
        tasks: set[asyncio.Task[None]],
        tunnel: Tunnel | None = None,
        origin: str = "",
        patience: float | None = None,
    ) -> None:
        self._patience = patience or limits.SILENT_CLIENT_SECONDS
        self._tunnel = tunnel
        self._origin = origin
        self.client_left = False
        self._handler = handler
        self._tasks = tasks
        self._http = h11.Connection(h11.SERVER, limits.REQUEST_HEAD_BYTES)
        self._readable = asyncio.Event()
        self._writable = asyncio.Event()
        self._unread = 0
        self._is_refused = False
        self._is_head = False
        self._has_body = True

    def start(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        """For a body that goes through `put`, the headers must not give a length."""
        self._has_body = not self._is_head and status not in _BODILESS
        encoded = [(name.encode(), value.encode("latin-1", "replace")) for name, value in headers]
        self._write(
            h11.Response(status_code=status, headers=encoded, reason=_PHRASES.get(status, ""))
        )

    def put(self, data: bytes) -> None:
        """Send one HTTP chunk."""
        if data and self._has_body:
            # Framed here, since h11's state machine would add a tenth to the proxy's delay.
            is_chunked = (self._http.their_http_version or b"") >= b"1.1"
            self._write_bytes(b"%x\r\n%b\r\n" % (len(data), data) if is_chunked else data)

    async def send(self, data: bytes) -> None:
        """Put a chunk, and wait until the client is keeping up."""
        self.put(data)
        await self._drain()

    async def _drain(self) -> None:
        await self._writable.wait()

    def finish(self) -> None:
        self._write(h11.EndOfMessage())

    def reply(self, status: int, content_type: str, body: bytes, *extra: tuple[str, str]) -> None:
        self.start(
            status, [("content-type", content_type), ("content-length", str(len(body))), *extra]
        )
        if self._has_body:
            self._write(h11.Data(data=body))
        self.finish()

    def refuse(self, status: int, path: str, message: str, *extra: tuple[str, str]) -> None:
        """Answer with an error that the SDK of the API at `path` shows to its user."""
        body = error_body(path, status, f"streamdoctor: {message}")
        self.reply(status, "application/json", body, *extra)

    def shrink_buffers(self, size: int) -> None:
        """Keep what has been sent close to what the client has read."""
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, size)
        self._transport.set_write_buffer_limits(size)

    def detach(self) -> socket.socket:
        """For a tunnel: the client's socket, which the caller is to read and close."""
        self._transport.pause_reading()
        return cast(socket.socket, self._socket.dup())

    async def serve_within(self, origin: str, tls: ssl.SSLContext | None, handler: Handler) -> bool:
        """For a tunnel: be the server at its other end. Says whether the client accepted that."""
        inner = self.detach()
        self._write_bytes(TUNNEL_IS_OPEN)
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: Connection(handler, self._tasks, origin=origin), inner, ssl=tls
            )
        except OSError:  # The client left, or trusts only its own authorities.
            return False
        return True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._socket = transport.get_extra_info("socket")
        with contextlib.suppress(OSError):  # macOS refuses this once the peer has reset.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._writable.set()
        self._task = asyncio.create_task(self._serve())
        self._tasks.add(self._task)
        self._task.add_done_callback(self._close)

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        self._http.receive_data(data)
        self._readable.set()
        # Reading goes on during a response, as that is how a leaving client is noticed.
        self._unread += len(data)
        if self._unread > limits.MIB:
            self._transport.pause_reading()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.client_left:
            self.client_left = True
            self._task.cancel()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def _close(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if task.cancelled():
            self._transport.abort()
        else:
            self._transport.close()

    def _write(self, event: h11.Event) -> None:
        self._write_bytes(self._http.send(event) or b"")

    def _write_bytes(self, data: bytes) -> None:
        if self._transport.is_closing():
            # `_drain` now waits for the cancellation that is on its way.
            self._writable.clear()
        elif data:
            self._transport.write(data)

    async def _serve(self) -> None:
        try:
            while True:
                request = await self._read_request()
                if self._tunnel and request.method == "CONNECT":
                    await self._tunnel(request, self)
                    return
                await self._handler(request, self)
                if not (self._http.our_state is self._http.their_state is h11.DONE):
                    return
                self._http.start_next_cycle()
                self._is_head = False
                await self._drain()
                if not await self._has_next_request():
                    return
        except _Refusal as refusal:
            await self._turn_away(refusal)

    async def _has_next_request(self) -> bool:
        # An idle connection gets no 408, which its client would take for the next answer.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(limits.SILENT_CLIENT_SECONDS):
                while not self._http.trailing_data[0]:
                    await self._more_data()
                return True
        return False

    async def _turn_away(self, refusal: _Refusal) -> None:
        self._is_refused = True
        self.refuse(refusal.status, "", str(refusal), ("connection", "close"))
        # Closing with input unread resets the connection, and the client would lose the message.
        with contextlib.suppress(OSError, NotImplementedError):  # TLS has no half close.
            self._transport.write_eof()
        self._transport.resume_reading()
        await asyncio.sleep(_LINGER_SECONDS)

    async def _read_request(self) -> Incoming:
        head = await self._next_event()
        assert isinstance(head, h11.Request)
        self._is_head = head.method == b"HEAD"
        headers = [(name.decode(), value.decode("latin-1")) for name, value in head.headers]
        if len(head.target) + sum(map(len, map("".join, headers))) > limits.REQUEST_HEAD_BYTES:
            raise _head_too_large()
        if self._tunnel and head.method == b"CONNECT":
            return Incoming("CONNECT", head.target.decode(), headers, b"")
        origin = self._origin
        if self._tunnel and not head.target.startswith(b"/"):
            origin = "/".join(head.target.decode().split("/")[:3])
        target = _origin_form(head.method.decode(), head.target.decode())
        _check_body_size(int(dict(headers).get("content-length", 0)))
        if self._http.they_are_waiting_for_100_continue:
            self._write(h11.InformationalResponse(status_code=100, headers=[], reason="Continue"))
        body = bytearray()
        while isinstance(event := await self._next_event(), h11.Data):
            body += event.data
            _check_body_size(len(body))
        return Incoming(head.method.decode(), target, headers, bytes(body), origin)

    async def _next_event(self) -> object:
        try:
            async with asyncio.timeout(self._patience):
                while (event := self._http.next_event()) is h11.NEED_DATA:
                    await self._more_data()
                return event
        except TimeoutError:
            waited = f"{self._patience:g} s"
            raise _Refusal(408, f"the request did not arrive within {waited}") from None
        except h11.RemoteProtocolError as error:
            if error.error_status_hint == HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE:
                raise _head_too_large() from None
            # h11's own message quotes the line, which may hold a credential.
            raise _Refusal(400, "the request is not valid HTTP/1.1 (use http://)") from None

    async def _more_data(self) -> None:
        self._unread = 0
        self._readable.clear()
        self._transport.resume_reading()
        await self._readable.wait()


def _origin_form(method: str, target: str) -> str:
    if method == "CONNECT":
        raise _Refusal(400, "this is not a tunnel; set it as the base URL, not as HTTPS_PROXY")
    if target.startswith("/"):
        return target
    return "/" + target.partition("://")[2].partition("/")[2]


def _head_too_large() -> _Refusal:
    limit = limits.REQUEST_HEAD_BYTES // 1024
    return _Refusal(431, f"the request's headers are larger than the limit of {limit} KiB")


def _check_body_size(size: int) -> None:
    if size > limits.REQUEST_BYTES:
        limit = limits.REQUEST_BYTES // limits.MIB
        raise _Refusal(413, f"the request is larger than the limit of {limit} MiB")
