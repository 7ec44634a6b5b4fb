"""The files and the network of one run: those of a sandbox, or else the machine's."""

import contextlib
import json
import os
import socket
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.facts import Contained, Stored
from streamdoctor.model.following import Followed
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Containment
from streamdoctor.net.forwarding import forwarding
from streamdoctor.net.ports import is_own_port
from streamdoctor.net.server import bind
from streamdoctor.probes import python
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.storage import scratch
from streamdoctor.subjects import blocked, children, stored
from streamdoctor.subjects.access import Access, Server
from streamdoctor.subjects.containment import refusal

if TYPE_CHECKING:
    from streamdoctor.sandbox.handle import FileChange, Sandbox

Address = tuple[str, int]

_NODE_CACHE = "NODE_COMPILE_CACHE"
_MOST_LISTED = 200
_CONNECT_SECONDS = 10.0


class Workspace:
    """Use it in a `with` block. At its end, a sandbox's processes and writes are gone."""

    def __init__(
        self, access: Access, containment: Containment, *, is_for_fork_server: bool = False
    ) -> None:
        self._access = access
        self._containment = containment
        self._is_for_fork_server = is_for_fork_server
        self.sandbox: Sandbox | None = None
        self.has_own_network = containment == "sandbox" and not access.allow_network
        # A client may try one address of a name and then another, so a refusal here means nothing.
        self._served_ports: set[int] = set()
        self._refusals: list[Address] = []

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            # A real folder, which the program can write too.
            self.scratch = stack.enter_context(scratch.folder())
            self.log = self.scratch / "facts.jsonl"
            if self._containment == "sandbox":
                self.sandbox = stack.enter_context(contextlib.closing(self._new_sandbox()))
            if self.has_own_network:
                for server in self._access.servers:
                    self._open_way_to(server, stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def variables(self) -> dict[str, str]:
        """Return what to add to the program's environment."""
        added = {python.REACH_VARIABLE: json.dumps(self._access.addresses())}
        if self._containment != "none":
            added[python.BYTECODE_VARIABLE] = str(scratch.lasting_folder())
            # Node 22 and later then compile each file once, and start a fifth sooner.
            added[_NODE_CACHE] = os.environ.get(_NODE_CACHE, str(scratch.lasting_folder() / "node"))
        if self._containment == "probe":
            temporary = self.scratch / "tmp"
            temporary.mkdir(exist_ok=True)
            own = [str(self.scratch), str(scratch.lasting_folder())]
            added[python.WRITABLE_VARIABLE] = json.dumps([*own, *self._access.writable_paths])
            added["TMPDIR"] = str(temporary)
        return added

    def variables_to_follow(self, followed: Followed | None) -> dict[str, str]:
        """Return those that have the probe follow these values."""
        if followed is None:
            return {}
        path = self.scratch / "followed.json"
        path.write_bytes(jsonio.dumps(followed))
        return {python.FOLLOW_VARIABLE: str(path)}

    def start(
        self, command: Sequence[str], environ: Mapping[str, str], files: children.Files
    ) -> contextlib.AbstractContextManager[children.Child]:
        return children.start(command, environ, files, self.sandbox)

    def listen(self, host: str, port: int) -> socket.socket:
        """Return a listener that the program can reach at this address. Port 0 is any."""
        if not (self.sandbox and self.has_own_network):
            listener = bind(host, port)
        else:
            try:
                listener = self.sandbox.listen(host, port)
            except OSError as error:
                cause = f"cannot listen on {host}:{port} in the sandbox: {reason(error)}"
                raise StreamdoctorError(cause) from None
        self._served_ports.add(listener.getsockname()[1])
        return listener

    def connect(self, address: Address, seconds: float = _CONNECT_SECONDS) -> socket.socket:
        """Connect to a server of the program's. Raises OSError."""
        self._served_ports.add(address[1])
        if self.sandbox and self.has_own_network:
            return self.sandbox.connect(address, seconds)
        return socket.create_connection(address, seconds)

    def way_in(self, address: Address) -> int:
        """Return a port on the machine's loopback that leads to this address in the sandbox."""
        listener = bind("127.0.0.1", 0)
        self._stack.enter_context(forwarding(listener, lambda _: self.connect(address)))
        return int(listener.getsockname()[1])

    def is_programs_port(self, port: int) -> bool:
        """Whether the program itself listens there."""
        if not (self.sandbox and self.has_own_network):
            return is_own_port(port)
        listening = {each.port for each in self.sandbox.tcp_sockets() if each.is_listening}
        return port in listening - {server.port for server in self._access.servers}

    def is_running(self, pid: int) -> bool:
        """The id is the one that the process itself knows."""
        import psutil

        return (self.sandbox.proc / str(pid)).exists() if self.sandbox else psutil.pid_exists(pid)

    def is_busy(self) -> bool:
        """Whether the program is at work. With no sandbox, that of any other run counts too."""
        if self.sandbox:
            return self.sandbox.is_busy()
        import psutil

        for each in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if each.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
                    return True
        return False

    def refused(self) -> list[Address]:
        """Return the addresses at which the program found no server in its sandbox."""
        self._refusals += self.sandbox.refusals() if self.sandbox else ()
        return [each for each in dict.fromkeys(self._refusals) if each[1] not in self._served_ports]

    def forget_refusals(self) -> None:
        """A service's next scenario begins."""
        self.refused()
        self._refusals.clear()

    def check_not_stopped(self) -> None:
        """Raise CannotContain if the probe had to stop the program."""
        report = Path(f"{self.log}{python.STOPPED_SUFFIX}")
        if report.exists():
            about_to = report.read_text("utf-8", "replace")
            raise refusal(
                f"the program was stopped as it was about to {about_to}", has_started=True
            )

    def contained(self, stated: Iterable[Json], printed: str) -> Contained:
        """State what the program wrote and was refused. `stated` are the probe's facts."""
        unreached = blocked.hosts(stated)
        if not self.sandbox:
            return Contained(by=self._containment, unreached=tuple(dict.fromkeys(unreached)))
        unreached += map(blocked.address_name, self.refused())
        sockets = blocked.unix_sockets(stated, printed)
        unreached += (path for path in sockets if path not in self._access.unix_sockets)
        changes = self._changes()
        written = [blocked.path_name(each.path) for each in changes if not each.was_removed]
        removed = [blocked.path_name(each.path) for each in changes if each.was_removed]
        return Contained(
            by="sandbox",
            written=tuple(written[:_MOST_LISTED]),
            removed=tuple(removed[:_MOST_LISTED]),
            unreached=tuple(dict.fromkeys(unreached))[:_MOST_LISTED],
        )

    def stored(self, scenario: Scenario) -> list[Stored]:
        """Return what the files that the program wrote hold of the scenario's made-up answers."""
        markers = stored.markers_in(scenario) if scenario.shaped else None
        if not markers:
            return []
        files = sorted((blocked.path_name(each.path), each.copy) for each in self._changes())
        return list(stored.stored_in(files, markers))

    def _changes(self) -> list["FileChange"]:
        changes = self.sandbox.changes() if self.sandbox else ()
        return sorted(each for each in changes if "__pycache__" not in each.path)

    def _new_sandbox(self) -> "Sandbox":
        from streamdoctor.sandbox.handle import CannotSandbox, Sandbox
        from streamdoctor.sandbox.layout import SandboxLayout
        from streamdoctor.sandbox.ownership import foreign_folders

        access = self._access
        named = [server for server in access.servers if server.host not in server.ips]
        layout = SandboxLayout(
            working_folder=str(Path.cwd()),
            scratch=str(self.scratch),
            shared=(str(scratch.lasting_folder()), *access.writable_paths, *access.unix_sockets),
            sockets=access.sockets_in_writable,
            foreign_folders=foreign_folders(),
            hosts="".join(f"{ip} {server.host}\n" for server in named for ip in server.ips),
            has_own_network=self.has_own_network,
            is_for_fork_server=self._is_for_fork_server,
        )
        try:
            return Sandbox(layout)
        except CannotSandbox as cause:
            scratch.check_room()
            raise StreamdoctorError(f"cannot make a sandbox: {cause}") from None

    def _open_way_to(self, server: Server, stack: contextlib.ExitStack) -> None:
        connect = partial(socket.create_connection, (server.host, server.port), _CONNECT_SECONDS)
        for ip in server.ips:
            # Two names may stand for one address, and the machine may have no IPv6.
            with contextlib.suppress(StreamdoctorError):
                stack.enter_context(forwarding(self.listen(ip, server.port), lambda _: connect()))
