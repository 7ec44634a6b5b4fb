"""Running a Python program many times for one import of its libraries.

The other side is in probes/python/. In the first run, survey.py notes the libraries. forkserver.py
loads them, and in each later run handover.py has it fork.
"""

import contextlib
import json
import os
import select
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.jsonio import Json
from streamdoctor.probes.python import FORK_VARIABLE, HANDOVER_VARIABLE, SURVEY_VARIABLE
from streamdoctor.probes.python.handover import CONTROL_SOCKET, at_socket
from streamdoctor.storage import scratch
from streamdoctor.subjects import children
from streamdoctor.subjects.workspace import Workspace

# A start that finds unfit modules is followed by one without them, which may find more.
_MOST_STARTS = 3
_POLL_SECONDS = 0.05


class CannotFork(Exception):
    """Its message says why."""


@dataclass(frozen=True)
class Survey:
    # What the probe stated of the Python process that imported most.
    process: Json
    # The run's own folder, which that process's variables name, and the stand-in's port.
    scratch: Path
    port: int
    seconds: float


class Surveyor:
    """Give it to a run. It then has a `survey`, unless no Python with the probe ran to its end."""

    def __init__(self) -> None:
        self.survey: Survey | None = None

    @contextlib.contextmanager
    def listening(self, workspace: Workspace, port: int) -> Iterator[dict[str, str]]:
        """Yield the variables to add for the run."""
        if sys.platform != "linux":
            yield {}
            return
        path, began = workspace.scratch / "survey", time.monotonic()
        os.mkfifo(path)
        # While this end is open, the reader sees no end between one process and the next.
        held = os.open(path, os.O_RDWR)
        with path.open("rb") as pipe, ThreadPoolExecutor(1) as reader:
            lines = reader.submit(lambda: list(iter(pipe.readline, b"\n")))
            try:
                yield {SURVEY_VARIABLE: str(path)}
            finally:
                os.write(held, b"\n\n")
                os.close(held)
        stated = [each for each in map(jsonio.loads_or, lines.result()) if isinstance(each, dict)]
        if process := max(stated, key=lambda each: len(each["steps"]), default=None):
            self.survey = Survey(process, workspace.scratch, port, time.monotonic() - began)


class ForkServer:
    """Any number of runs may use it at once. Raises CannotFork."""

    def __init__(self, survey: Survey, new_workspace: Callable[[], Workspace]) -> None:
        self._survey = survey
        # A run in a sandbox has its stand-in here, since a library may have noted the URL.
        self.port = survey.port
        left_out: set[str] = set()
        for _ in range(_MOST_STARTS):
            with contextlib.ExitStack() as stack:
                # Every sandbox has the lasting folder.
                made = tempfile.TemporaryDirectory(dir=scratch.lasting_folder())
                folder = stack.enter_context(made)
                workspace = stack.enter_context(new_workspace())
                control = self._start(workspace, folder, left_out, stack)
                if not (unfit := self._unfit_modules(control)):
                    self._stack = stack.pop_all()
                    # What to add to the environment of a run.
                    self.variables = {HANDOVER_VARIABLE: f"{survey.process['identity']} {folder}"}
                    return
            left_out.update(unfit)
        raise CannotFork(f"{min(unfit)} cannot be imported ahead of the program")

    def close(self) -> None:
        self._stack.close()

    def _start(
        self, workspace: Workspace, folder: str, left_out: set[str], stack: contextlib.ExitStack
    ) -> socket.socket:
        """Start the Python alone, so that no other part of the command runs with its privileges."""
        process = self._survey.process
        environ = {
            name: value.replace(str(self._survey.scratch), str(workspace.scratch))
            for name, value in process["environ"].items()
            if name != SURVEY_VARIABLE
        }
        environ |= workspace.variables() | {FORK_VARIABLE: folder}
        output, errors = (workspace.scratch / name for name in ("output", "errors"))
        files = stack.enter_context(output.open("w+b")), stack.enter_context(errors.open("wb"))
        job = process | {"left_out": sorted(left_out), "is_sandboxed": bool(workspace.sandbox)}
        try:
            with socket.socket(socket.AF_UNIX) as listener:
                at_socket(listener.bind, folder, CONTROL_SOCKET)
                listener.listen()
                child = stack.enter_context(workspace.start(process["command"], environ, files))
                self._wait_for(listener, child)
                control = stack.enter_context(listener.accept()[0])
            control.sendall(json.dumps(job).encode() + b"\n")
            self._wait_for(control, child)
        except OSError as error:
            raise CannotFork(f"cannot use a socket in {folder}: {reason(error)}") from None
        except StreamdoctorError as error:
            raise CannotFork(f"streamdoctor {error}") from None
        return control

    def _wait_for(self, readable: socket.socket, child: children.Child) -> None:
        deadline = time.monotonic() + 3 * self._survey.seconds + 5
        while not select.select([readable], [], [], _POLL_SECONDS)[0]:
            if child.wait(0.001) is not None or time.monotonic() > deadline:
                raise _cannot_preload()

    def _unfit_modules(self, control: socket.socket) -> list[str]:
        with control.makefile("rb") as file, contextlib.suppress(OSError, ValueError):
            return list(json.loads(file.readline()))
        raise _cannot_preload()


def _cannot_preload() -> CannotFork:
    return CannotFork("its libraries cannot be imported ahead of the program")
