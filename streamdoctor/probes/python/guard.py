"""Refusing connections to other machines, and naming each host that the program wanted.

With no sandbox around it, the program is also stopped before it reaches a server on this machine.
"""

import errno
import functools
import os
import weakref
from typing import Any
from urllib.parse import urlsplit

from . import REDIRECT_VARIABLE, log, stopping
from .patching import on_audit

_LOOKUPS = frozenset({"socket.getaddrinfo", "socket.gethostbyname"})
_SENDS = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})

# The program may connect to a server of its own.
_bound: "weakref.WeakSet[Any]" = weakref.WeakSet()
_stand_in_ports: set[int | None] = set()


def install() -> None:
    on_audit([*_LOOKUPS, *_SENDS, "socket.bind"], _on_audit)


def note_stand_in() -> None:
    """A forked run may have a stand-in at another port."""
    _stand_in_ports.add(urlsplit(os.environ.get(REDIRECT_VARIABLE, "")).port)


def patch_uvloop(uvloop: Any) -> None:
    """uvloop resolves and connects in C, and raises no audit event."""

    def guarded(name: str, position: int) -> None:
        original = getattr(uvloop.Loop, name)

        @functools.wraps(original)
        async def method(*args: Any, **kwargs: Any) -> Any:
            address = args[position:] or (kwargs.get("host"),)
            if isinstance(address[0], tuple):
                address = address[0]
            _check_host(address[0], address[1] if address[1:] else kwargs.get("port"))
            return await original(*args, **kwargs)

        setattr(uvloop.Loop, name, method)

    guarded("getaddrinfo", 1)
    guarded("create_connection", 2)
    guarded("sock_connect", 2)


def is_local(host: str) -> bool:
    import ipaddress
    import socket

    name = host.lower()
    try:
        address = ipaddress.ip_address(name.removeprefix("::ffff:"))
    except ValueError:
        is_local = name.rstrip(".").rpartition(".")[2] == "localhost"
        return is_local or name in ("", socket.gethostname().lower())
    return address.is_loopback or address.is_unspecified


def _on_audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _LOOKUPS:
        _check_host(args[0], args[1] if args[1:] else None)
    elif event in _SENDS and args[1] is not None:
        _check_connection(args[1])
    elif event == "socket.bind" and hasattr(args[0], "__weakref__"):
        _bound.add(args[0])


def _check_connection(address: Any) -> None:
    if not log.options or log.options.allow_network:
        return
    if isinstance(address, tuple):
        host, port = _text(address[0]), address[1]
        _check_host(host, port)
        name, is_stand_in = f"{host}:{port}", port in _stand_in_ports
        is_reached = _is_reached(host, port)
    else:
        name, is_stand_in = os.path.realpath(_text(address).replace("\0", "@")), False
        is_reached = name in log.options.reach
        log.write("unix-socket", path=name)
    if stopping.is_on() and not (is_stand_in or is_reached or _is_own_server(address)):
        stopping.stop(f"connect to {name}")


def _check_host(host: object, port: object) -> None:
    if not log.options or log.options.allow_network or not isinstance(host, str | bytes):
        return
    name = _text(host)
    number = int(_text(port)) if _text(port).isdecimal() else None
    if not is_local(name) and not _is_reached(name, number):
        log.write("refused", host=name, port=number or None)
        message = f"streamdoctor refused a connection to {name} during a replay"
        raise ConnectionRefusedError(errno.ECONNREFUSED, message)


def _is_reached(host: str, port: int | None) -> bool:
    """A name may be looked up with no port."""
    reach = log.options.reach if log.options else ()
    if port:
        return f"{host.lower()}:{port}" in reach
    return any(each.rpartition(":")[0] == host.lower() for each in reach)


def _is_own_server(address: Any) -> bool:
    names = [each.getsockname() for each in _bound if each.fileno() >= 0]
    if isinstance(address, tuple):
        hosts = ("0.0.0.0", "::", _text(address[0]).replace("localhost", "127.0.0.1"))
        bound = (name[:2] for name in names if isinstance(name, tuple))
        return any(host in hosts and port == address[1] for host, port in bound)
    return address in names


def _text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, bytes) else str(value)
