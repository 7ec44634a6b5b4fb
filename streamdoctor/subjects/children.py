"""Starting a program so that it and all its descendants can be ended."""

import contextlib
import marshal
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import IO, TYPE_CHECKING, Any, Protocol

from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.sandbox import command_for

if TYPE_CHECKING:
    from streamdoctor.sandbox.handle import Sandbox

# Where standard output and standard error go. A terminal is standard input too.
Files = tuple[IO[bytes], IO[bytes]]


class Child(Protocol):
    def wait(self, seconds: float | None) -> int | None:
        """The exit code, which is negative after a signal. None if the time ran out."""

    def send_signal(self, number: int) -> None: ...

    def end(self) -> None: ...


@contextlib.contextmanager
def start(
    command: Sequence[str],
    environ: Mapping[str, str],
    files: Files | None = None,
    sandbox: "Sandbox | None" = None,
) -> Iterator[Child]:
    """With no `files`, the program is attached: it shares this process's streams and terminal."""
    child: Child
    try:
        if sys.platform == "linux":
            child = _Kept(command, environ, files, sandbox)
        else:
            child = _Direct(command, environ, files)
    except OSError as error:
        raise _cannot_run(command[0], reason(error)) from None
    try:
        yield child
    finally:
        child.end()


class _Kept:
    """Under `keeper.py`, which ends every descendant even if this process is killed."""

    def __init__(
        self,
        command: Sequence[str],
        environ: Mapping[str, str],
        files: Files | None,
        sandbox: "Sandbox | None",
    ) -> None:
        self._name = command[0]
        job = marshal.dumps((list(map(os.fspath, command)), dict(environ), files is None))
        self._channel, theirs = socket.socketpair()
        # In a sandbox, the keeper is the child of its init.
        self._keeper: subprocess.Popen[bytes] | None = None
        with theirs:
            try:
                if sandbox and files:
                    sandbox.start_keeper(theirs.fileno(), len(job), [f.fileno() for f in files])
                else:
                    self._keeper = _start_keeper(theirs, len(job), environ, files)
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
        return self._keeper.wait() if self._keeper else -signal.SIGKILL

    def send_signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            self._channel.send(bytes([number]))

    def end(self) -> None:
        """Wait until the keeper has ended every process of the run."""
        with self._channel, contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
            self._channel.settimeout(None)
            while self._channel.recv(64):
                pass
        if self._keeper:
            self._keeper.wait()


def _start_keeper(
    channel: socket.socket, job_size: int, environ: Mapping[str, str], files: Files | None
) -> "subprocess.Popen[bytes]":
    options = _options(files)
    if files:
        options["pass_fds"] = [channel.fileno()]
    else:
        channel.set_inheritable(True)
    keeper = command_for("keeper", channel.fileno(), job_size)
    return subprocess.Popen(keeper, env=environ, **options)


class _Direct:
    """Beyond Linux, a daemon whose parent has exited cannot be found."""

    def __init__(
        self, command: Sequence[str], environ: Mapping[str, str], files: Files | None
    ) -> None:
        # The system gives a start time to within a second or two.
        self._began = time.time() - 2
        options = _options(files)
        if files and files[0].isatty():
            options["preexec_fn"] = partial(os.login_tty, 1)
        self._process = subprocess.Popen(command, env=environ, **options)

    def wait(self, seconds: float | None) -> int | None:
        try:
            return self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def end(self) -> None:
        import psutil

        # On Windows a child keeps its parent's id after that has exited. The id may have been
        # another process's before, but not since: the open handle holds it.
        descendants = []
        for each in psutil.process_iter() if self._may_have_children() else ():
            with contextlib.suppress(psutil.Error):
                if each.ppid() == self._process.pid and each.create_time() >= self._began:
                    descendants += [each, *each.children(recursive=True)]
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

    def _may_have_children(self) -> bool:
        return sys.platform == "win32" or self._process.poll() is None


def _options(files: Files | None) -> dict[str, Any]:
    if files is None:
        return {"close_fds": False}
    streams = {"stdin": subprocess.DEVNULL, "stdout": files[0], "stderr": files[1]}
    return {**streams, "start_new_session": True}


def _cannot_run(name: str, cause: str) -> StreamdoctorError:
    return StreamdoctorError(f"cannot run {name}: {cause}")
