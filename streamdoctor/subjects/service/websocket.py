"""Asking a service over a WebSocket."""

import contextlib
import socket
from collections.abc import Callable

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from streamdoctor.model import jsonio
from streamdoctor.model.observation import Fact
from streamdoctor.model.services import MESSAGES_TYPE
from streamdoctor.subjects.service.clients import ServiceReply
from streamdoctor.subjects.service.http import MOST_BYTES, HttpClient, HttpSession
from streamdoctor.subjects.service.requests import ServiceRequest, origin_of

_CLOSE_SECONDS = 1.0


class WebSocketClient:
    """`new_socket` connects to the service. `http` makes the requests that come first."""

    stays_open = True

    def __init__(self, http: HttpClient, new_socket: Callable[[], socket.socket]) -> None:
        self.http, self.new_socket = http, new_socket
        self.ways: list[ServiceRequest] = http.ways

    async def start(self) -> None:
        """It needs nothing."""

    async def find_more_ways(self) -> None:
        """No document describes a WebSocket's messages."""

    def session(self, *, splits_reads: bool) -> "_Session":
        return _Session(self, self.http.session())

    def cut(self) -> None:
        """A socket that is cut is over, which `disconnect` tries."""

    async def stop(self) -> None:
        await self.http.stop()


class _Session:
    def __init__(self, client: WebSocketClient, http: HttpSession) -> None:
        self._client, self._http = client, http
        self._connection: ClientConnection | None = None

    async def ask(self, marker: str, reply: ServiceReply) -> None:
        if not await self._http.prepare(marker, reply):
            return
        url, headers, message = self._http.filled(self._client.ways[0])
        try:
            if self._connection is None or self._connection.close_code is not None:
                self._connection = await self._connect(url, headers)
            reply.status, reply.content_type, reply.is_asked = 200, MESSAGES_TYPE, True
            await self._connection.send(message.decode(errors="replace"))
            while len(reply.body) <= MOST_BYTES:
                received = await self._connection.recv(decode=False)
                reply.body += jsonio.dumps(received.decode(errors="replace")) + b"\n"
        except InvalidStatus as refusal:
            reply.status, reply.ending = refusal.response.status_code, "complete"
            reply.obstacle = f"it refused the WebSocket with HTTP {reply.status}"
        except ConnectionClosed as closed:
            reply.ending = "complete" if closed.rcvd and closed.rcvd.code in (1000, 1005) else "cut"
        except (WebSocketException, OSError):
            reply.ending = "cut"

    async def hang_up(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with contextlib.suppress(WebSocketException, OSError):
                await connection.close()

    async def facts(self, reply: ServiceReply) -> list[Fact]:
        return []

    async def end(self) -> None:
        await self.hang_up()

    async def _connect(self, url: str, headers: dict[str, str]) -> ClientConnection:
        headers = {name: value for name, value in headers.items() if name != "content-type"}
        # A server may refuse a socket that no page of its own has opened.
        headers.setdefault("origin", origin_of(url))
        return await connect(
            "ws" + url.removeprefix("http"),
            sock=self._client.new_socket(),
            additional_headers=headers,
            proxy=None,
            ping_interval=None,
            max_size=MOST_BYTES,
            max_queue=None,
            close_timeout=_CLOSE_SECONDS,
        )
