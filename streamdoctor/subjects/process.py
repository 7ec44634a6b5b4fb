"""Run a program with the probe attached, and collect what it printed and what the probe saw."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.probes import python

BOOT = Path(python.__file__).parent / "boot"

_OUTPUT_BYTES = 64 * limits.MIB
_ERROR_BYTES = 4096


@dataclass(frozen=True)
class Exit:
    """`code` is None for a program that ran out of time. `errors` is the end of standard error."""

    code: int | None
    output: str
    errors: str


def probe_environment(
    facts_path: str | Path,
    *,
    allow_network: bool,
    content: bool,
    environ: Mapping[str, str] = os.environ,
) -> dict[str, str]:
    """The variables to add to `environ` so that every Python process under it is probed."""
    search = [str(BOOT), *filter(None, [environ.get("PYTHONPATH")])]
    return {
        "PYTHONPATH": os.pathsep.join(search),
        python.FACTS_VARIABLE: str(Path(facts_path).absolute()),
        python.NETWORK_VARIABLE: "1" if allow_network else "",
        python.CONTENT_VARIABLE: "1" if content else "",
    }


def run(command: Sequence[str], environ: Mapping[str, str], seconds: float) -> Exit:
    """Run to the end or for `seconds`. Nothing that the program started outlives the call."""
    # Files and not pipes: a child that the program leaves behind would hold a pipe open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command,
                env=environ,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise StreamdoctorError(f"cannot run {command[0]}: {reason(error)}") from None
        try:
            with _exiting_on_sigterm():
                code = process.wait(seconds)
        except subprocess.TimeoutExpired:
            code = None
        finally:
            _end_with_children(process)
        return Exit(code, _tail(output, _OUTPUT_BYTES), _tail(errors, _ERROR_BYTES))


@contextlib.contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """The program has a session of its own, so a signal that ends this process misses it."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    descendants = _descendants(process.pid) if process.poll() is None else []
    for pid in (process.pid, *descendants):
        with contextlib.suppress(OSError):
            if sys.platform != "win32":
                # Any of them may lead a process group, which outlives its leader.
                os.killpg(pid, signal.SIGKILL)
            elif pid != process.pid:
                os.kill(pid, signal.SIGTERM)
    process.kill()
    process.wait()


def _descendants(pid: int) -> list[int]:
    import psutil

    try:
        return [child.pid for child in psutil.Process(pid).children(recursive=True)]
    except psutil.Error:
        return []


def _tail(file: IO[bytes], size: int) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    # The mark lets masking know the rest of a credential that was cut.
    mark = "…" if file.tell() else ""
    return mark + file.read().decode("utf-8", "replace").replace(os.linesep, "\n")
