"""Passing TCP connections between a sandbox's network and the machine's, unread."""

import contextlib
import socket
import struct
import threading
from collections.abc import Callable, Iterator

_READ_BYTES = 64 * 1024
# With this value of SO_LINGER, closing a socket resets its connection.
_RESET = struct.pack("ii", 1, 0)

Connect = Callable[[socket.socket], socket.socket]


@contextlib.contextmanager
def forwarding(listener: socket.socket, connect: Connect) -> Iterator[None]:
    """Join each connection that comes to `listener` to the one that `connect` makes for it."""

    def accept_all() -> None:
        with contextlib.suppress(OSError):
            while True:
                _start(_join, listener.accept()[0], connect)

    with listener:
        accepting = _start(accept_all)
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            accepting.join()


def _join(client: socket.socket, connect: Connect) -> None:
    with client:
        try:
            server = connect(client)
        except OSError:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET)
            return
        with server:
            server.settimeout(None)
            has_broken = threading.Event()
            requests = _start(_copy, client, server, has_broken)
            _copy(server, client, has_broken)
            requests.join()


def _copy(source: socket.socket, sink: socket.socket, has_broken: threading.Event) -> None:
    """Pass on the bytes, and then the way in which they ended."""
    try:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        while data := source.recv(_READ_BYTES):
            sink.sendall(data)
        if not has_broken.is_set():
            sink.shutdown(socket.SHUT_WR)
    except OSError:
        has_broken.set()
        for each in (source, sink):
            with contextlib.suppress(OSError):
                each.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET)
                # It wakes the thread that copies the other way, and sends nothing.
                each.shutdown(socket.SHUT_RD)


def _start(function: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, name="streamdoctor", daemon=True)
    thread.start()
    return thread
