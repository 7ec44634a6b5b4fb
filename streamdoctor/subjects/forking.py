"""Running a Python program many times for one start, by forking it after its imports.

The other side is in probes/python/: survey.py finds the marks, and forkserver.py forks.
"""

import contextlib
import json
import select
import shutil
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from streamdoctor.model.errors import reason
from streamdoctor.model.jsonio import Json
from streamdoctor.probes.python import FACTS_VARIABLE, FORK_VARIABLE
from streamdoctor.subjects import attaching, children
from streamdoctor.subjects.workspace import Workspace

# Their names have to fit in a variable.
_MOST_MODELS = 500
# A mark is of use if this share of the modules that the first call needs is loaded by then.
_USEFUL_SHARE = 0.25
_POLL_SECONDS = 0.05


class CannotFork(Exception):
    """Its message says why."""


@dataclass(frozen=True)
class Survey:
    """What one fresh run showed of how the program can be run."""

    # The module after whose import it can be forked, or else why it cannot.
    mark: str | None = None
    obstacle: str = "the command does not start Python itself"
    # The pydantic models that its libraries built on first use.
    models: tuple[str, ...] = ()


def read_survey(lines: list[Json], first_call: float) -> Survey:
    if sys.platform != "linux":
        return Survey(obstacle="forking is only safe on Linux")
    marks = [line for line in lines if "module" in line and line["t"] < first_call]
    if not marks:
        return Survey()
    useful = [mark for mark in marks if mark["loaded"] >= marks[-1]["loaded"] * _USEFUL_SHARE]
    if safe := [mark for mark in useful if not mark["obstacle"]]:
        models: list[str] = next((line["models"] for line in lines if "models" in line), [])
        return Survey(mark=safe[-1]["module"], models=tuple(models[:_MOST_MODELS]))
    obstacle = f"the program {useful[0]['obstacle']} before it has imported {useful[0]['module']}"
    return Survey(obstacle=obstacle)


class ForkServer:
    """The program, stopped at a mark. Any number of threads may start runs at once."""

    def __init__(self, workspace: Workspace, port: int) -> None:
        """It enters the workspace, which is for it alone. Port 0 is any."""
        self._stack = contextlib.ExitStack()
        self.workspace = self._stack.enter_context(workspace)
        self._scratch = workspace.scratch
        # Why its runs can no longer be trusted.
        self.failure: str | None = None
        # The port that the program is told of before the fork. A run in a sandbox has its stand-in
        # there. Elsewhere each has a port of its own, to which the probe leads its connections.
        self.port = port or self._watch_for_strays()

    def open(
        self, command: Sequence[str], environ: Mapping[str, str], survey: Survey, seconds: float
    ) -> None:
        """Run the program up to the mark. Raises CannotFork."""
        address = str(self._scratch / "socket")
        command, environ = attaching.attached(command, environ, self._scratch)
        environ[FORK_VARIABLE] = json.dumps([survey.mark, str(address), survey.models])
        self._printed = self._scratch / "output", self._scratch / "errors"
        with (
            socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
            self._printed[0].open("wb") as output,
            self._printed[1].open("wb") as errors,
        ):
            try:
                listener.bind(address)
            except OSError as error:
                raise CannotFork(f"cannot listen on {address}: {reason(error)}") from None
            listener.listen()
            server = self._stack.enter_context(
                self.workspace.start(command, environ, (output, errors))
            )
            deadline = time.monotonic() + seconds
            while not select.select([listener], [], [], _POLL_SECONDS)[0]:
                if server.wait(0.001) is not None or time.monotonic() > deadline or self.failure:
                    raise CannotFork("the program does not start in the same way each time")
            self._control = self._stack.enter_context(listener.accept()[0])

    def close(self) -> None:
        self._stack.close()

    @contextlib.contextmanager
    def start(
        self, workspace: Workspace, port: int, files: children.Files
    ) -> Iterator[children.Child]:
        """One run, in this workspace, which calls the stand-in at `port`."""
        for path, file in zip(self._printed, files, strict=True):
            _copy(path, file)
        variables = {FACTS_VARIABLE: str(workspace.log)}
        channel, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as job:
            job.write(json.dumps({"ports": [self.port, port], "variables": variables}).encode())
            job.seek(0)
            descriptors = [each.fileno() for each in (theirs, job, *files)]
            if workspace.sandbox:
                descriptors.append(workspace.sandbox.pidfd)
            # If the server is gone, the channel closes, and `wait` tells of it.
            with contextlib.suppress(OSError):
                socket.send_fds(self._control, [b"r"], descriptors)
        child = _Forked(channel, self)
        try:
            yield child
        finally:
            child.end()

    def _watch_for_strays(self) -> int:
        """Native code goes round the probe, and calls the port that it read before the fork."""
        listener = self._stack.enter_context(self.workspace.listen("127.0.0.1", 0))

        def turn_away() -> None:
            with contextlib.suppress(OSError):
                while True:
                    with listener.accept()[0]:
                        self.failure = "the program connects in a way that the probe cannot follow"

        thread = threading.Thread(target=turn_away, name="streamdoctor", daemon=True)
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(listener.shutdown, socket.SHUT_RDWR)
        return int(listener.getsockname()[1])


class _Forked:
    def __init__(self, channel: socket.socket, server: ForkServer) -> None:
        self._channel = channel
        self._server = server

    def wait(self, seconds: float | None) -> int | None:
        self._channel.settimeout(seconds)
        try:
            reply = self._channel.recv(64)
        except TimeoutError:
            return None
        except ConnectionError:
            reply = b""
        if not reply:
            self._server.failure = "the process from which it was forked has ended"
            return 1
        return int(reply.split()[1])

    def send_signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            self._channel.send(bytes([number]))

    def end(self) -> None:
        children.end_run(self._channel)


def _copy(path: Path, file: IO[bytes]) -> None:
    if path.stat().st_size:
        with path.open("rb") as printed:
            shutil.copyfileobj(printed, file)
        file.flush()
