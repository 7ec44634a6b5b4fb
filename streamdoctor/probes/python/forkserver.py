"""A Python that loads a program's libraries once, and then forks for each run of that program.

It stands still in `sitecustomize`, so each fork goes on to run the program from its top.
streamdoctor connects first, sends the survey, and is told of the unfit modules. Each later
connection is from handover.py: a byte on it is a signal to pass on, closing it ends the run, and
the reply is the exit code.

A run adopts its own orphans. So an orphan comes to the server only when its run is over, and
every child of the server that is not a run can be ended.
"""

import contextlib
import gc
import io
import json
import marshal
import os
import select
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import FACTS_VARIABLE, asleep, log, namespaces, orphans, session, warming
from .handover import CONTROL_SOCKET, NAMESPACES, RUNS_SOCKET, at_socket
from .patching import set_variables
from .preloading import Preloader

_STANDARD_STREAMS = 3


class _Run(NamedTuple):
    """The descriptors that handover.py sends."""

    streams: list[int]
    job: int
    # Empty if there is no sandbox to enter.
    namespaces: list[int]


def serve(folder: str) -> None:
    """Return only in a run, where the program then starts."""
    try:
        with _unwatched():
            server = _Server(folder)
            survey = server.read_survey()
        preloader = Preloader(survey["own_modules"], survey["left_out"])
        unfit = _preload(preloader, survey)
        log.options = None
        facts, printed = _facts_so_far(), _printed_so_far()
        server.control.sendall(json.dumps(sorted(unfit)).encode() + b"\n")
        _shorten_teardown()
        # Or else each run's collector would touch, and so copy, every page of the heap.
        gc.freeze()
        _enter(server.fork_runs(is_sandboxed=survey["is_sandboxed"]))
        _begin(preloader, facts, printed)
    except BaseException:
        os._exit(1)  # The program must not start in the server.


@contextlib.contextmanager
def _unwatched() -> Iterator[None]:
    options, log.options = log.options, None
    yield
    log.options = options


def _preload(preloader: Preloader, survey: dict[str, Any]) -> set[str]:
    # Some libraries take a `__main__` with no file for an interactive session.
    main = vars(sys.modules["__main__"])
    main.update({"__file__": survey["script"]} if survey["script"] else {})
    unfit = preloader.load(survey["steps"])
    main.pop("__file__", None)
    warming.repeat(survey["deferred"])
    return unfit


class _Server:
    def __init__(self, folder: str) -> None:
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        at_socket(self._listener.bind, folder, RUNS_SOCKET)
        self._listener.listen(socket.SOMAXCONN)
        self.control = socket.socket(socket.AF_UNIX)
        at_socket(self.control.connect, folder, CONTROL_SOCKET)
        # The channel of each run, by its process id.
        self._channels: dict[int, socket.socket] = {}

    def read_survey(self) -> Any:
        with self.control.makefile("rb") as file:
            return json.loads(file.readline())

    def fork_runs(self, *, is_sandboxed: bool) -> _Run:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        libraries_handler = signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        orphans.adopt()
        while True:
            watched: list[Any] = [woken, self.control, self._listener, *self._channels.values()]
            ready = select.select(watched, [], [])[0]
            for pid, channel in self._channels.items():
                if channel in ready:
                    _pass_on(channel, pid)
            if woken in ready:
                os.read(woken, 256)
                self._reap()
            if self.control in ready:
                os._exit(0)
            if self._listener in ready and (run := self._fork(is_sandboxed)):
                break
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, libraries_handler or signal.SIG_DFL)
        _close([woken, wake])
        for each in (self.control, self._listener, *self._channels.values()):
            each.close()
        return run

    def _fork(self, is_sandboxed: bool) -> _Run | None:
        channel = self._listener.accept()[0]
        expected = _STANDARD_STREAMS + 1 + len(NAMESPACES)
        descriptors: list[int] = []
        # The run may have been ended meanwhile, and its sandbox with it.
        with contextlib.suppress(OSError, ValueError):
            descriptors = socket.recv_fds(channel, 1, expected)[1]
            job, *spaces = descriptors[_STANDARD_STREAMS:]
            if is_sandboxed:
                namespaces.put_children_in(spaces[0])
            if pid := os.fork():
                self._channels[pid] = channel
                _close(descriptors)
                return None
            channel.close()
            _close(spaces[:1] if is_sandboxed else spaces)
            return _Run(descriptors[:_STANDARD_STREAMS], job, spaces[1:] if is_sandboxed else [])
        channel.close()
        _close(descriptors)
        return None

    def _reap(self) -> None:
        for pid in list(self._channels):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                with self._channels.pop(pid) as channel, contextlib.suppress(OSError):
                    orphans.end_children(but=self._channels)
                    channel.send(b"%d" % os.waitstatus_to_exitcode(status))


def _pass_on(channel: socket.socket, pid: int) -> None:
    try:
        signals = channel.recv(256)
    except OSError:
        signals = b""
    for number in signals or [signal.SIGKILL]:
        os.kill(pid, number)


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _facts_so_far() -> list[log.Fact]:
    with open(os.environ[FACTS_VARIABLE], "rb") as file:
        return [fact for fact in map(json.loads, file) if fact["what"] != "hello"]


def _printed_so_far() -> bytes:
    """Return what the libraries wrote to standard output, which is a file.

    Their warnings are left out, since the program may have meant to hide them.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    return os.pread(1, os.fstat(1).st_size, 0)


def _shorten_teardown() -> None:
    """Freeing the libraries at exit would cost more than the run. The program's modules are freed.

    Python empties each module that is in sys.modules and still alive at the end.
    """
    # A frozen cycle is never collected.
    kept: list[object] = [*sys.modules.values()]
    kept.append(kept)
    session.spared_modules.extend(set(sys.modules) - {"__main__", "sys", "builtins"})


def _enter(run: _Run) -> None:
    """Take the place of the process that handed over."""
    if run.namespaces:
        namespaces.enter(run.namespaces)
    os.setsid()
    orphans.adopt()
    for standard, descriptor in enumerate(run.streams):
        os.dup2(descriptor, standard)
    _close([*run.streams, *run.namespaces])
    if os.isatty(1) and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    with open(run.job, "rb") as job:
        environ, folder, asleep.handed_over_by = marshal.loads(job.read())
    os.environ.clear()
    os.environ.update(environ)
    os.chdir(folder)


def _begin(preloader: Preloader, facts: list[log.Fact], printed: bytes) -> None:
    session.begin_run()
    for fact in facts:
        assert log.options
        log.options.sink({**fact, "pid": os.getpid()})
    sys.stdout.buffer.write(printed)
    set_variables(preloader.variables)
    # It has remembered the server's temporary folder.
    tempfile.tempdir = None
    for thread in preloader.threads:
        # Up to Python 3.12, a fork marks every other thread as stopped, started or not.
        vars(thread).update(_is_stopped=False)
        thread.start()
