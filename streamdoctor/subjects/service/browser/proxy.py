"""A SOCKS 5 proxy through which the browser makes every connection, so that they can be cut."""

import contextlib
import socket
import weakref
from collections.abc import Callable

from streamdoctor.net.ports import is_loopback

_NO_LOGIN = b"\x05\x00"
_CONNECTED = b"\x05\x00\x00\x01" + bytes(6)


class SocksProxy:
    """`connect` reaches a host. `may_reach` says whether the browser may, beyond this machine."""

    def __init__(
        self,
        connect: Callable[[tuple[str, int]], socket.socket],
        may_reach: Callable[[str, int], bool],
    ) -> None:
        self._connect, self._may_reach = connect, may_reach
        self._sockets = weakref.WeakSet[socket.socket]()

    def server_for(self, browser: socket.socket) -> socket.socket:
        """Read where the browser wants to go, and connect there. Raises OSError."""
        methods = _read(browser, 2)[1]
        _read(browser, methods)
        browser.sendall(_NO_LOGIN)
        # Chromium always gives the host as text, even if it is an address.
        host = _read(browser, _read(browser, 5)[4]).decode(errors="replace")
        port = int.from_bytes(_read(browser, 2))
        if not (is_loopback(host) or self._may_reach(host, port)):
            raise ConnectionRefusedError
        server = self._connect(("localhost" if host.endswith(".localhost") else host, port))
        browser.sendall(_CONNECTED)
        self._sockets.update((browser, server))
        return server

    def cut(self) -> None:
        for each in list(self._sockets):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def _read(connection: socket.socket, size: int) -> bytes:
    data = connection.recv(size, socket.MSG_WAITALL)
    if len(data) < size:
        raise ConnectionResetError
    return data
