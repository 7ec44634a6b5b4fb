"""What the user lets a program touch: the options that open or remove its sandbox."""

import os
import re
import socket
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from streamdoctor.model.errors import StreamdoctorError, reason

_HOST_AND_PORT = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})")


class Server(NamedTuple):
    """A real server that `--reach` names."""

    host: str
    port: int
    # What the host's name stands for on this machine.
    ips: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Access:
    no_sandbox: bool = False
    # The program gets only what its user recorded, so it runs as it would for them.
    is_own_run: bool = False
    allow_network: bool = False
    # Each is HOST:PORT, or the path of a Unix socket.
    reach: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()

    def check(self) -> None:
        """Raise StreamdoctorError if an address or a path is wrong."""
        _ = self.servers, self.unix_sockets, self.writable_paths

    @property
    def has_real_network(self) -> bool:
        return self.no_sandbox or self.allow_network

    @property
    def shares_state(self) -> bool:
        """Whether one run can change what another sees."""
        return self.has_real_network or self.is_own_run or bool(self.reach or self.writable)

    @cached_property
    def servers(self) -> tuple[Server, ...]:
        return tuple(_server(given) for given in self.reach if "/" not in given)

    @cached_property
    def unix_sockets(self) -> tuple[str, ...]:
        paths = [Path(given) for given in self.reach if "/" in given]
        for path in paths:
            if not path.is_socket():
                raise StreamdoctorError(f"--reach takes HOST:PORT or a Unix socket, not {path}")
        return tuple(str(path.resolve()) for path in paths)

    @cached_property
    def writable_paths(self) -> tuple[str, ...]:
        for given in self.writable:
            if not given or not Path(given).exists():
                raise StreamdoctorError(f"--writable {given}: it does not exist; name its folder")
            if Path(given).resolve() == Path("/"):
                raise StreamdoctorError("--writable / would hold nothing back; use --no-sandbox")
        return tuple(str(Path(given).resolve()) for given in self.writable)

    @cached_property
    def sockets_in_writable(self) -> tuple[str, ...]:
        """The kernel's list lacks those of containers, and those bound by a relative path."""
        trees = (os.walk(path) for path in self.writable_paths)
        files = (
            Path(folder, name) for tree in trees for folder, _, names in tree for name in names
        )
        return tuple(str(file) for file in files if _is_socket(file))

    def addresses(self) -> list[str]:
        """Return every way to write an address that may be reached."""
        written = [*self.unix_sockets]
        for server in self.servers:
            hosts = {server.host, *server.ips}
            if hosts & {"127.0.0.1", "::1"}:
                hosts |= {"127.0.0.1", "::1", "localhost"}
            written += (f"{host}:{server.port}" for host in sorted(hosts))
        return written

    def words(self) -> list[str]:
        """Return the options that say all this."""
        words = [word for address in self.reach for word in ("--reach", address)]
        words += (word for path in self.writable for word in ("--writable", path))
        if self.allow_network:
            words.append("--allow-network")
        if self.no_sandbox:
            words.append("--no-sandbox")
        return words


def _is_socket(path: Path) -> bool:
    try:
        return path.is_socket()
    except OSError:
        return False


def _server(given: str) -> Server:
    parts = _HOST_AND_PORT.fullmatch(given.lower())
    if not parts or not 0 < int(parts[3]) < 1 << 16:
        raise StreamdoctorError(f"give --reach as HOST:PORT, such as localhost:5432, not `{given}`")
    host, port = parts[1] or parts[2], int(parts[3])
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise StreamdoctorError(f"--reach {given}: {reason(error)}") from None
    return Server(host, port, tuple(dict.fromkeys(str(each[4][0]) for each in found)))
