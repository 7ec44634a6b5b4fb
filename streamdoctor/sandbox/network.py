"""A sandbox's network: loopback alone, on which a refused connection can be seen.

Every address is made a local one. So a connection to another machine is refused at once, like one
to a closed port, and streamdoctor can listen at any address that the program is to reach.
"""

import contextlib
import ctypes
import fcntl
import socket
import struct
from collections.abc import Iterator

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1
_SO_ATTACH_FILTER = 26
_IPV4_HEADER_BYTES = 20

_RTM_NEWROUTE, _NLM_F_REQUEST, _NLM_F_CREATE = 24, 0x1, 0x400
_RT_TABLE_LOCAL, _RTPROT_BOOT, _RT_SCOPE_HOST, _RTN_LOCAL, _RTA_OIF = 255, 3, 254, 2, 4
_LOOPBACK_INDEX = 1

_LOAD_WORD, _LOAD_BYTE, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x30, 0x15, 0x06
_TCP_SEQUENCE, _TCP_FLAGS, _RST_ACK = 4, 13, 0x14


def bring_up() -> list[socket.socket]:
    """Set up a new network namespace, and return the sockets that `refusals` reads."""
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    watchers = []
    for family in (socket.AF_INET, socket.AF_INET6):
        with contextlib.suppress(OSError):  # The machine may have no IPv6.
            _make_every_address_local(family)
            watchers.append(_watch_refusals(family))
    return watchers


def refusals(watcher: socket.socket) -> Iterator[tuple[str, int]]:
    """Yield the address and port of each connection that was refused since the last time."""
    with contextlib.suppress(BlockingIOError):
        while True:
            packet, sender = watcher.recvfrom(128, socket.MSG_DONTWAIT)
            yield sender[0], struct.unpack_from("!H", packet, _tcp_offset(watcher.family))[0]


def _make_every_address_local(family: int) -> None:
    """As `ip route add local default dev lo` does."""
    kind = _RT_TABLE_LOCAL, _RTPROT_BOOT, _RT_SCOPE_HOST, _RTN_LOCAL
    route = struct.pack("B3x4B4x", family, *kind) + struct.pack("HHI", 8, _RTA_OIF, _LOOPBACK_INDEX)
    header = struct.pack("IHH8x", 16 + len(route), _RTM_NEWROUTE, _NLM_F_REQUEST | _NLM_F_CREATE)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(header + route)


def _watch_refusals(family: int) -> socket.socket:
    """A closed port answers with RST and ACK at sequence number 0, and nothing else does."""
    tcp = _tcp_offset(family)
    # Each step is an operation, how many steps to skip if true and if false, and an operand.
    steps = [
        (_LOAD_WORD, 0, 0, tcp + _TCP_SEQUENCE),
        (_JUMP_IF_EQUAL, 0, 3, 0),
        (_LOAD_BYTE, 0, 0, tcp + _TCP_FLAGS),
        (_JUMP_IF_EQUAL, 0, 1, _RST_ACK),
        (_RETURN, 0, 0, 128),
        (_RETURN, 0, 0, 0),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    watcher = socket.socket(family, socket.SOCK_RAW, socket.IPPROTO_TCP)
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    watcher.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
    return watcher


def _tcp_offset(family: int) -> int:
    """A raw socket gets the IP header in version 4 alone."""
    return _IPV4_HEADER_BYTES if family == socket.AF_INET else 0
