"""Stands still in the middle of the program, and forks it once for each run.

Each message from streamdoctor brings the run's channel, its job, its standard output and error,
and its sandbox if it has one. The channel works as a keeper's does: a byte is a signal to pass on,
closing it ends the run, and the reply is `exit CODE`.

A run adopts its own orphans. So an orphan comes to the server only when its run is over, and
every child of the server that is not a run can be ended.
"""

import contextlib
import dataclasses
import functools
import gc
import json
import os
import select
import signal
import socket
import sys
from typing import Any, NamedTuple

from . import FACTS_VARIABLE, guard, log, namespaces, orphans, session, stopping
from .survey import is_program


class _Run(NamedTuple):
    channel: int
    job: int
    output: int
    errors: int
    sandbox: int | None = None


def serve(address: str) -> None:
    """Returns only in a run, where the program then goes on."""
    options, log.options = log.options, None
    assert options
    try:
        facts = _facts_so_far()
        random = sys.modules.get("random")
        random_state = random.getstate() if random else None
        _shorten_teardown()
        # Or else each run's collector would touch, and so copy, every page of the heap.
        gc.freeze()
        run = _Server(address).fork_runs()
        if random:
            random.setstate(random_state)  # It seeds itself anew in a fork.
        _begin(run, options, facts)
    except BaseException:
        os._exit(1)  # The program must not take this for a failure of its import.


class _Server:
    def __init__(self, address: str) -> None:
        self._control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._control.settimeout(None)
        self._control.connect(address)
        # The channel of each run, by its process id.
        self._channels: dict[int, int] = {}
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        self._programs_handler = signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        orphans.adopt()

    def fork_runs(self) -> _Run:
        while True:
            watched = [self._woken, self._control.fileno(), *self._channels.values()]
            ready = select.select(watched, [], [])[0]
            for pid, channel in self._channels.items():
                if channel in ready:
                    _pass_on(channel, pid)
            if self._woken in ready:
                os.read(self._woken, 256)
                self._reap()
            if self._control.fileno() in ready and (run := self._fork()):
                return run

    def _fork(self) -> _Run | None:
        message, descriptors, _, _ = socket.recv_fds(self._control, 1, len(_Run._fields))
        if not message:
            os._exit(0)
        run = _Run(*descriptors)
        if run.sandbox is not None:
            namespaces.put_children_in(run.sandbox)
        if pid := os.fork():
            self._channels[pid] = run.channel
            for descriptor in descriptors[1:]:
                os.close(descriptor)
            return None
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, self._programs_handler or signal.SIG_DFL)
        self._control.close()
        for descriptor in (self._woken, self._wake, run.channel, *self._channels.values()):
            os.close(descriptor)
        return run

    def _reap(self) -> None:
        for pid in list(self._channels):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                channel = self._channels.pop(pid)
                orphans.end_children(but=self._channels)
                with contextlib.suppress(OSError):
                    os.write(channel, b"exit %d" % os.waitstatus_to_exitcode(status))
                os.close(channel)


def _pass_on(channel: int, pid: int) -> None:
    try:
        signals = os.read(channel, 256)
    except OSError:
        signals = b""
    for number in signals or [signal.SIGKILL]:
        os.kill(pid, number)


def _facts_so_far() -> list[log.Fact]:
    with open(os.environ[FACTS_VARIABLE], "rb") as file:
        return [json.loads(line) for line in file]


def _shorten_teardown() -> None:
    """Freeing the libraries at exit would cost more than the run. The program's modules are freed.

    Python empties each module that is in sys.modules and still alive at the end.
    """
    names = [name for name, module in sys.modules.items() if not is_program(module)]
    # A frozen cycle is never collected.
    kept: list[object] = [*sys.modules.values()]
    kept.append(kept)
    session.spared_modules.extend(set(names) - {"__main__", "sys", "builtins"})


def _begin(run: _Run, options: log.Options, facts: list[log.Fact]) -> None:
    if run.sandbox is not None:
        namespaces.enter(run.sandbox)
        os.close(run.sandbox)
    os.setsid()
    orphans.adopt()
    for descriptor, standard in ((run.output, 1), (run.errors, 2)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    with open(run.job, "rb") as file:
        job = json.load(file)
    old, new = job["ports"]
    if old != new:
        _redirect(old, new)
    os.environ.update(job["variables"])
    guard.note_stand_in()
    stopping.report_beside(os.environ[FACTS_VARIABLE])
    sink = log.file_sink(os.environ[FACTS_VARIABLE])
    for fact in facts:
        sink({**fact, "pid": os.getpid()})
    log.options = dataclasses.replace(options, sink=sink)


def _redirect(old: int, new: int) -> None:
    """With no sandbox each run has its own port, and the program may have read the first one."""
    for name, value in list(os.environ.items()):
        if f"127.0.0.1:{old}" in value:
            os.environ[name] = value.replace(f"127.0.0.1:{old}", f"127.0.0.1:{new}")

    def redirected(original: Any) -> Any:
        @functools.wraps(original)
        def connect(self: socket.socket, address: Any) -> Any:
            is_old = isinstance(address, tuple) and address[:2] == ("127.0.0.1", old)
            return original(self, ("127.0.0.1", new) if is_old else address)

        return connect

    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, redirected(getattr(socket.socket, name)))
