"""Refusing connections that leave loopback, so that a replay cannot reach a real provider.

It guards against accidents, and is no sandbox: native code and other languages go round it.
"""

import errno
import functools
import sys
from typing import Any

from . import log

_LOOKUPS = frozenset({"socket.getaddrinfo", "socket.gethostbyname"})
_SENDS = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})


def install() -> None:
    sys.addaudithook(_on_audit)


def patch_uvloop(uvloop: Any) -> None:
    """uvloop resolves and connects in C, and raises no audit event."""

    def guarded(name: str, position: int) -> None:
        original = getattr(uvloop.Loop, name)

        @functools.wraps(original)
        async def method(*args: Any, **kwargs: Any) -> Any:
            _check(args[position] if len(args) > position else kwargs.get("host"))
            return await original(*args, **kwargs)

        setattr(uvloop.Loop, name, method)

    guarded("getaddrinfo", 1)
    guarded("create_connection", 2)
    guarded("sock_connect", 2)


def allows(host: object) -> bool:
    if not log.options or log.options.allow_network or not isinstance(host, str | bytes):
        return True
    return is_local(host)


def is_local(host: str | bytes) -> bool:
    import ipaddress
    import socket

    name = (host.decode("ascii", "replace") if isinstance(host, bytes) else host).lower()
    try:
        address = ipaddress.ip_address(name.removeprefix("::ffff:"))
    except ValueError:
        is_local = name.rstrip(".").rpartition(".")[2] == "localhost"
        return is_local or name in ("", socket.gethostname().lower())
    return address.is_loopback or address.is_unspecified


def _on_audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _LOOKUPS:
        _check(args[0])
    elif event in _SENDS and isinstance(args[1], tuple):
        _check(args[1])


def _check(address: object) -> None:
    host = address[0] if isinstance(address, tuple) and address else address
    if not allows(host):
        name = host.decode("ascii", "replace") if isinstance(host, bytes) else host
        log.write("refused", host=name)
        message = f"streamdoctor refused a connection to {name} during a replay"
        raise ConnectionRefusedError(errno.ECONNREFUSED, message)
