"""A process that runs one program on Linux, and ends all its descendants before it exits.

The kernel hands it every orphan among them, so a daemon cannot slip away, and no other run's
process is ever its child. Its arguments are a socket to streamdoctor and the size of the job that
comes over it. After the job, each byte is a signal to pass on. When the socket closes, for whatever
reason, the program ends. The reply is `exit CODE`, or `errno NUMBER` if it could not start.
If its standard output is a terminal made for the run, that is the program's input too.

Outside a sandbox it starts once for every run, so it imports only what is quick to import.
"""

import contextlib
import marshal
import os
import select
import signal

from streamdoctor.probes.python import orphans


def main(channel: int, job_size: int) -> None:
    # If streamdoctor is gone, there is nobody to tell.
    with contextlib.suppress(ConnectionError, EOFError):
        _keep(channel, job_size)


def _keep(channel: int, job_size: int) -> None:
    os.set_inheritable(channel, False)
    command, environ, is_attached = marshal.loads(_read(channel, job_size))
    os.environ["PATH"] = environ.get("PATH", os.defpath)  # The command is looked for on this one.
    orphans.adopt()
    has_own_terminal = not is_attached and os.isatty(1)
    if has_own_terminal:
        os.login_tty(1)
        # A shell starts a background job with Ctrl-C ignored, which this terminal is not to be.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    woken = _wake_on_signals()
    try:
        program = _start(command, environ, has_own_session=not (is_attached or has_own_terminal))
    except OSError as error:
        os.write(channel, b"errno %d" % (error.errno or 0))
        return
    try:
        if is_attached:
            # Out of the way of a SIGKILL to the whole process group.
            os.setpgid(0, 0)
        code = _wait(program, channel, woken)
    finally:
        orphans.end_children()
    if code is not None:
        os.write(channel, b"exit %d" % code)


def _start(command: list[str], environ: dict[str, str], *, has_own_session: bool) -> int:
    restored = (signal.SIGPIPE, signal.SIGXFSZ)
    try:
        return os.posix_spawnp(
            command[0], command, environ, setsid=has_own_session, setsigdef=restored
        )
    except NotImplementedError:
        # A Python that was built for an old C library, as conda-forge's is, has no `setsid` there.
        import subprocess

        process = subprocess.Popen(command, env=environ, close_fds=False, start_new_session=True)
        process.returncode = 0  # Else its finalizer may take the exit code that `_wait` needs.
        return process.pid


def _read(channel: int, size: int) -> bytes:
    data = b""
    while len(data) < size and (more := os.read(channel, size - len(data))):
        data += more
    return data


def _wake_on_signals() -> int:
    """A pipe that becomes readable when a child ends. No signal ends this process early."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        # One that is ignored, as under nohup, stays so for the program.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    return woken


def _wait(program: int, channel: int, woken: int) -> int | None:
    """The program's exit code, or None if the socket closed first."""
    events = select.poll()
    events.register(channel, select.POLLIN)
    events.register(woken, select.POLLIN)
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == program:
            return os.waitstatus_to_exitcode(status)
        if pid:
            continue
        for ready, _ in events.poll():
            data = os.read(ready, 256)
            if ready == channel and not data:
                return None
            if ready == channel:
                for number in data:
                    # Under sudo, it is another user's.
                    with contextlib.suppress(PermissionError):
                        os.kill(program, number)
