"""A sandbox, as streamdoctor's own process uses it."""

import atexit
import contextlib
import os
import socket
import stat
import subprocess
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from streamdoctor.sandbox import command_for, network
from streamdoctor.sandbox.layout import SandboxLayout, receive, send

_LISTENING = "0A"
_IP_FREEBIND = 15
_LAUNCHER_EXIT_SECONDS = 5
_launcher_lock = threading.Lock()


class CannotSandbox(Exception):
    """Its message says why."""


class FileChange(NamedTuple):
    path: str
    was_removed: bool
    # Where the run's own version can be read, while the sandbox lasts.
    copy: Path


class TcpSocket(NamedTuple):
    port: int
    remote_port: int
    is_listening: bool
    inode: int


class Sandbox:
    """Any thread may use it. Raises CannotSandbox."""

    def __init__(self, layout: SandboxLayout) -> None:
        self._lock = threading.Lock()
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        try:
            with theirs, _launcher_lock:
                send(_launcher(), tuple(layout), [theirs.fileno()])
            (status, *details), descriptors = receive(self._channel)
        except (OSError, EOFError):
            status, details = "failed", ["the process that makes sandboxes has ended"]
        if status == "failed":
            self._channel.close()
            raise CannotSandbox(details[0])
        self._pid: int = details[0]
        self._layers: list[str] = details[1]
        self._store, *watchers = descriptors
        self._watchers = [socket.socket(fileno=each) for each in watchers]

    def close(self) -> None:
        """End every process inside, and discard what they wrote."""
        with self._channel, contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
            self._channel.recv(1)
        for watcher in self._watchers:
            watcher.close()
        os.close(self._store)

    def start_keeper(self, channel: int, job_size: int, streams: Sequence[int]) -> None:
        send(self._channel, ("keep", job_size), [channel, *streams])

    def listen(self, host: str, port: int) -> socket.socket:
        """Return a listener in the sandbox's network. Raises OSError."""
        with contextlib.ExitStack() as on_failure:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = on_failure.enter_context(self._new_socket(family))
            # IPv6 does not take a route for an address, as IPv4 does.
            listener.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, True)
            listener.bind((host, port))
            listener.listen()
            on_failure.pop_all()
        return listener

    def connect(self, address: tuple[str, int], seconds: float) -> socket.socket:
        """Connect to a server in the sandbox's network. Raises OSError."""
        for family, _, _, _, resolved in socket.getaddrinfo(*address, type=socket.SOCK_STREAM):
            with contextlib.suppress(OSError), self._new_socket(family) as connection:
                connection.settimeout(seconds)
                connection.connect(resolved)
                return connection.dup()
        raise ConnectionRefusedError

    def refusals(self) -> list[tuple[str, int]]:
        """Return the addresses at which a connection was refused since the last time."""
        refused = (each for watcher in self._watchers for each in network.refusals(watcher))
        return list(dict.fromkeys(refused))

    def changes(self) -> Iterator[FileChange]:
        """Yield each file that was written, and each file or folder that was removed."""
        for number, covered in enumerate(self._layers):
            upper = f"/proc/self/fd/{self._store}/{number}/upper"
            for folder, _, names in os.walk(upper):
                for name in names:
                    with contextlib.suppress(OSError):
                        # An overlay marks a removal with a character device.
                        was_removed = stat.S_ISCHR(Path(folder, name).lstat().st_mode)
                        path = Path(covered, Path(folder).relative_to(upper), name)
                        yield FileChange(str(path), was_removed, Path(folder, name))

    def tcp_sockets(self) -> Iterator[TcpSocket]:
        for table in Path(f"/proc/{self._pid}/net").glob("tcp*"):
            for row in map(str.split, table.read_text().splitlines()[1:]):
                port, remote_port = (int(each.rpartition(":")[2], 16) for each in row[1:3])
                yield TcpSocket(port, remote_port, row[3] == _LISTENING, int(row[9]))

    def callers_of(self, port: int) -> Iterator[Path]:
        """Yield the folder in `proc` of each process that has a connection to this port."""
        links = {
            f"socket:[{each.inode}]" for each in self.tcp_sockets() if each.remote_port == port
        }
        for process in self.proc.glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if links & set(map(os.readlink, process.glob("fd/*"))):
                    yield process

    def is_busy(self) -> bool:
        """Whether any thread inside is running, or waiting for a core or a disk."""
        # It is asked many times a second, of a browser's hundred threads. pathlib is too slow.
        proc = str(self.proc)
        for pid in filter(str.isdigit, _names_in(proc)):
            for thread in _names_in(f"{proc}/{pid}/task"):
                with (
                    contextlib.suppress(OSError),
                    open(f"{proc}/{pid}/task/{thread}/stat", "rb", buffering=0) as stat_file,
                ):
                    if stat_file.read(128).rpartition(b") ")[2][:1] in (b"R", b"D"):
                        return True
        return False

    @property
    def proc(self) -> Path:
        """The sandbox's own /proc, which has its processes under the ids that they know."""
        return Path(f"/proc/{self._pid}/root/proc")

    def _new_socket(self, family: int) -> socket.socket:
        """A socket stays in the network in which it was made."""
        with self._lock:
            send(self._channel, ("socket", int(family)))
            try:
                error, descriptors = receive(self._channel)
            except EOFError:
                raise ConnectionAbortedError from None
        if error:
            raise OSError(error, os.strerror(error))
        return socket.socket(fileno=descriptors[0])


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []  # Its process has ended.


@cache
def _launcher() -> socket.socket:
    """Start the launcher, and return the socket to it."""
    control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen(
            command_for("launcher", theirs.fileno()),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )

    def end() -> None:
        control.close()
        # It waits for its sandboxes, and one that was never closed ends only with this process.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_LAUNCHER_EXIT_SECONDS)
        process.kill()
        process.wait()

    atexit.register(end)
    return control
