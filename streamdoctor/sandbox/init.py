"""The first process of a sandbox.

Its first message is `("ready", pid, layers)` or `("failed", why)`. It then takes two requests:
`("socket", family)`, which it answers with a socket of its network, and `("keep", job_size)`,
which brings a keeper's channel, standard output and standard error.
"""

import contextlib
import os
import signal
import socket

from streamdoctor.probes.python import namespaces
from streamdoctor.sandbox import files, keeper, network
from streamdoctor.sandbox.layout import SandboxLayout, receive, send


def main(channel: socket.socket, layout: SandboxLayout) -> None:
    try:
        sockets = files.real_sockets()
        _unshare(layout)
        if not layout.is_for_fork_server and os.fork():
            return  # Only a child is in the new namespace of processes.
        _build(channel, layout, sockets)
    except OSError as error:
        send(
            channel, ("failed", ": ".join(map(str, filter(None, [error.filename, error.strerror]))))
        )
        return
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            _answer(channel, layout)
    _end_every_process()
    channel.close()


def _unshare(layout: SandboxLayout) -> None:
    wanted = namespaces.NEW_MOUNTS | namespaces.NEW_IPC
    if layout.has_own_network:
        wanted |= namespaces.NEW_NETWORK
    if not layout.is_for_fork_server:
        wanted |= namespaces.NEW_PIDS
    try:
        namespaces.call("unshare", wanted)
    except OSError as error:
        raise OSError(error.errno, "namespaces are forbidden") from None


def _build(channel: socket.socket, layout: SandboxLayout, sockets: set[str]) -> None:
    pid_outside = int(os.readlink("/proc/self"))
    view = files.FileView(layout)
    view.build(sockets)
    descriptors = [os.open(view.store, os.O_RDONLY)]
    view.enter()
    if layout.has_own_network:
        descriptors += (watcher.detach() for watcher in network.bring_up())
    send(channel, ("ready", pid_outside, view.layers), descriptors)
    for descriptor in descriptors:
        os.close(descriptor)


def _answer(channel: socket.socket, layout: SandboxLayout) -> None:
    (request, argument), descriptors = receive(channel)
    if request == "socket":
        try:
            with socket.socket(argument) as made:
                send(channel, 0, [made.fileno()])
        except OSError as error:
            send(channel, error.errno)
    elif os.fork() == 0:
        try:
            channel.close()
            _become_keeper(descriptors, argument, layout)
        finally:
            os._exit(0)
    for descriptor in descriptors:
        os.close(descriptor)


def _become_keeper(descriptors: list[int], job_size: int, layout: SandboxLayout) -> None:
    channel, *streams = descriptors
    for standard, descriptor in enumerate(streams, 1):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    namespaces.drop_privileges(may_enter_sandboxes=layout.is_for_fork_server)
    keeper.main(channel, job_size)


def _end_every_process() -> None:
    """The kernel would end them too, but only after streamdoctor had gone on."""
    # Anywhere but in a namespace of its own, -1 would mean all the user's processes.
    if os.getpid() == 1:
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(-1, signal.SIGKILL)
            os.wait()  # With SIGCHLD ignored, it waits for them all.
