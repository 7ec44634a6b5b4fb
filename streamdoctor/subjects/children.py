"""Starting a program so that it and all its descendants can be ended."""

import contextlib
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Protocol

from streamdoctor.model.errors import StreamdoctorError, reason

_KEEPER = str(Path(__file__).with_name("keeper.py"))

# Where standard output and standard error go.
Files = tuple[IO[bytes], IO[bytes]]


class Child(Protocol):
    def wait(self, seconds: float | None) -> int | None:
        """The exit code, which is negative after a signal. None if the time ran out."""

    def send_signal(self, number: int) -> None: ...

    def end(self) -> None: ...


@contextlib.contextmanager
def start(
    command: Sequence[str], environ: Mapping[str, str], files: Files | None = None
) -> Iterator[Child]:
    """With no `files`, the program is attached: it shares this process's streams and terminal."""
    kind = _Kept if sys.platform == "linux" else _Direct
    try:
        child: Child = kind(command, environ, files)
    except OSError as error:
        raise _cannot_run(command[0], reason(error)) from None
    try:
        yield child
    finally:
        child.end()


class _Kept:
    """Under `keeper.py`, which ends every descendant even if this process is killed."""

    def __init__(
        self, command: Sequence[str], environ: Mapping[str, str], files: Files | None
    ) -> None:
        self._name = command[0]
        job = marshal.dumps((list(map(os.fspath, command)), dict(environ), files is None))
        self._channel, theirs = socket.socketpair()
        with theirs:
            options = _options(files)
            if files:
                options["pass_fds"] = [theirs.fileno()]
            else:
                theirs.set_inheritable(True)
            keeper = [sys.executable, "-I", "-S", _KEEPER, str(theirs.fileno()), str(len(job))]
            try:
                self._keeper = subprocess.Popen(keeper, env=environ, **options)
                self._channel.sendall(job)
            except BaseException:
                self._channel.close()
                raise

    def wait(self, seconds: float | None) -> int | None:
        self._channel.settimeout(seconds)
        try:
            word, _, number = self._channel.recv(64).partition(b" ")
        except TimeoutError:
            return None
        except ConnectionError:
            word = b""
        if word == b"errno":
            raise _cannot_run(self._name, os.strerror(int(number)))
        if word == b"exit":
            return int(number)
        return self._keeper.wait()

    def send_signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            self._channel.send(bytes([number]))

    def end(self) -> None:
        with self._channel, contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
        self._keeper.wait()


class _Direct:
    """Beyond Linux, a daemon whose parent has exited cannot be found."""

    def __init__(
        self, command: Sequence[str], environ: Mapping[str, str], files: Files | None
    ) -> None:
        self._process = subprocess.Popen(command, env=environ, **_options(files))

    def wait(self, seconds: float | None) -> int | None:
        try:
            return self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def end(self) -> None:
        import psutil

        descendants = []
        if self._process.poll() is None:
            with contextlib.suppress(psutil.Error):
                descendants = psutil.Process(self._process.pid).children(recursive=True)
        if sys.platform != "win32":
            # Any of them may lead a process group, which outlives its leader.
            for pid in (self._process.pid, *(each.pid for each in descendants)):
                with contextlib.suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)
        for each in descendants:
            with contextlib.suppress(psutil.Error):
                each.kill()
        self._process.kill()
        self._process.wait()


def _options(files: Files | None) -> dict[str, Any]:
    if files is None:
        return {"close_fds": False}
    streams = {"stdin": subprocess.DEVNULL, "stdout": files[0], "stderr": files[1]}
    return {**streams, "start_new_session": True}


def _cannot_run(name: str, cause: str) -> StreamdoctorError:
    return StreamdoctorError(f"cannot run {name}: {cause}")
