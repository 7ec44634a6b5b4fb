"""The service's process: starting it, waiting until it listens, and noticing that it has died."""

import contextlib
import random
import socket
import time
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from streamdoctor.model.blocked import reach_advice, why_blocked
from streamdoctor.model.errors import ServiceFailed, StreamdoctorError
from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.observation import Observation, Ran
from streamdoctor.net.ports import port_of
from streamdoctor.probes.python import masking
from streamdoctor.storage import scratch
from streamdoctor.storage.facts import read_log
from streamdoctor.subjects import children, process
from streamdoctor.subjects.workspace import Workspace

_OUTPUT_BYTES = 4096
_LAST_LINES = 8
_POLL_SECONDS = 0.02
# A process that asks for any port gets one from 32768 up on Linux, and 49152 up elsewhere.
_NEVER_HANDED_OUT = range(20000, 32768)
_PORTS_TRIED = 100


def free_port() -> int:
    """One that the system will not hand to another process while the service is starting."""
    for port in random.SystemRandom().sample(_NEVER_HANDED_OUT, _PORTS_TRIED):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise StreamdoctorError("no free port was found for the service")


class Host:
    """With no `command`, the service is running already, and is only waited for."""

    def __init__(
        self,
        command: Sequence[str],
        environ: Mapping[str, str],
        url: str,
        workspace: Workspace,
        running: process.Running,
    ) -> None:
        self._command, self._environ = command, environ
        self._workspace = workspace
        self.address = urlsplit(url).hostname or "", port_of(url)
        self._output = workspace.scratch / "output"
        self._output.touch()
        self._stack = contextlib.ExitStack()
        self._child: children.Child | None = None
        self._code: int | None = None
        self.seconds_to_start = 0.0
        self._running = running

    def start(self, seconds: float) -> None:
        """Or start it again. Raises StreamdoctorError unless it listens in time."""
        self.stop()
        began, where = time.monotonic(), "{}:{}".format(*self.address)
        if self._command:
            if self.is_listening():
                # It may be the user's own server, with real keys and real data.
                raise StreamdoctorError(f"another server listens at {where}; stop that one first")
            output = self._stack.enter_context(self._output.open("ab"))
            started = self._workspace.start(self._command, self._environ, (output, output))
            self._child = self._stack.enter_context(started)
            self._stack.enter_context(self._running.holding(self._child))
        while not self.is_listening():
            if (code := self.exit_code(_POLL_SECONDS)) is not None:
                raise self.error(f"the service exited with code {code} before it listened")
            if time.monotonic() - began > seconds:
                if not self._command:
                    raise StreamdoctorError(f"nothing listens at {where}; is the service running?")
                hint = "give it its port by $PORT or {port}, or more time by --timeout"
                raise self.error(f"the service did not listen at {where} in {seconds:g} s: {hint}")
        self.seconds_to_start = time.monotonic() - began

    def stop(self) -> None:
        self._stack.close()
        self._child = self._code = None

    def is_listening(self) -> bool:
        try:
            self._workspace.connect(self.address, 1).close()
        except (OSError, UnicodeError):
            return False
        return True

    def exit_code(self, wait: float) -> int | None:
        """None if it is still running after this many seconds."""
        if self._child is None:
            time.sleep(wait)
        elif self._code is None:
            self._code = self._child.wait(wait)
        self._workspace.check_not_stopped()
        return self._code

    @property
    def printed(self) -> int:
        """How many bytes it has printed."""
        return self._output.stat().st_size

    def output(self, since: int = 0) -> str:
        """The end of what it printed."""
        with self._output.open("rb") as file:
            start = file.seek(max(since, self.printed - _OUTPUT_BYTES))
            # The mark lets masking know the rest of a credential that was cut.
            return ("…" if start > since else "") + file.read().decode(errors="replace")

    def error(self, message: str) -> StreamdoctorError:
        """Add what the service lacked, if anything, and quote its last output."""
        scratch.check_room()
        contained = self._workspace.contained(read_log(self._workspace.log), self.output())
        seen = Observation([contained, Ran(errors=self.output())])
        if lack := why_blocked(seen) or reach_advice(seen):
            message += f"; {lack}"
        lines = [line for line in masking.masked_text(self.output()).splitlines() if line.strip()]
        last = [f"  | {printable(shorten(line, 200))}" for line in lines[-_LAST_LINES:]]
        said = printable(masking.masked_text(message))
        return ServiceFailed("\n".join([f"{said}. Its last output:", *last]) if last else said)
