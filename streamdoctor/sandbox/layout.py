"""What streamdoctor tells a new sandbox, and the messages that the two exchange."""

import marshal
import os
import socket
from collections.abc import Sequence
from typing import Any, NamedTuple

_LONGEST_MESSAGE = 200_000
_MOST_DESCRIPTORS = 8


class SandboxLayout(NamedTuple):
    """Every path is absolute, and has no link in it."""

    working_folder: str
    # A real folder of this run's own, which both sides can write.
    scratch: str
    # Real files and folders that may be written, and real Unix sockets that may be reached.
    shared: tuple[str, ...] = ()
    # The Unix sockets in the shared folders.
    sockets: tuple[str, ...] = ()
    # Other users' folders, at or under which this user can write. See ownership.py.
    foreign_folders: tuple[str, ...] = ()
    # Lines to add to /etc/hosts.
    hosts: str = ""
    has_own_network: bool = True
    # Its program is a fork server, which has to see other sandboxes and put its forks in them.
    is_for_fork_server: bool = False


def send(channel: socket.socket, message: Any, descriptors: Sequence[int] = ()) -> None:
    socket.send_fds(channel, [marshal.dumps(message)], descriptors)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Return a message and its descriptors. Raises EOFError if the other side has closed."""
    data, descriptors, _, _ = socket.recv_fds(channel, _LONGEST_MESSAGE, _MOST_DESCRIPTORS)
    if not data:
        raise EOFError
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return marshal.loads(data), descriptors
