"""A new Python that has a fork server run its program, and stands for that fork until it ends.

So the command around it, be it a shell line or `uv run`, runs as it always does. This is the whole
of what the process does, so it imports only what is quick to import.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import binascii
import marshal
import os
import sys

from . import HANDOVER_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The server listens at one, and streamdoctor at the other.
RUNS_SOCKET, CONTROL_SOCKET = "runs", "control"
# Those of a sandbox, in the order in which their descriptors are sent.
NAMESPACES = ("pid", "mnt", "net", "ipc")
_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM")
_STANDARD_STREAMS = [0, 1, 2]


def identity() -> str:
    """Tell this Python from the others that one command starts."""
    return str(binascii.crc32(ascii([sys.executable, *sys.orig_argv[1:]]).encode()))


def at_socket(action: "Callable[[str], object]", folder: str, name: str) -> object:
    """Bind or connect by a short path, since that of a socket may have only 107 bytes."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        return action(f"/proc/self/fd/{descriptor}/{name}")
    finally:
        os.close(descriptor)


def hand_over_if_asked() -> None:
    """Return only if this process is to run the program itself."""
    wanted, _, folder = os.environ.get(HANDOVER_VARIABLE, "").partition(" ")
    if wanted != identity() or not os.path.isdir(folder):
        return
    del os.environ[HANDOVER_VARIABLE]
    # The listing has a descriptor of its own. A fork would lack any further one.
    if len(os.listdir("/proc/self/fd")) != len(_STANDARD_STREAMS) + 1:
        return
    channel = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    if at_socket(channel.connect_ex, folder, RUNS_SOCKET):
        channel.close()
        return
    _send_job(channel)
    for number in (getattr(_signal, name) for name in _PASSED_ON):
        _signal.signal(number, lambda number, _: channel.send(bytes([number])))
    _exit_like_fork(int(channel.recv(64) or 1))


def _send_job(channel: _socket.socket) -> None:
    reading, writing = os.pipe()
    spaces = [os.open(f"/proc/self/ns/{name}", os.O_RDONLY) for name in NAMESPACES]
    descriptors = [*_STANDARD_STREAMS, reading, *spaces]
    packed = b"".join(each.to_bytes(4, sys.byteorder) for each in descriptors)
    channel.sendmsg([b"r"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    os.close(reading)
    with open(writing, "wb") as job:
        marshal.dump((dict(os.environ), os.getcwd(), os.getpid()), job)


def _exit_like_fork(code: int) -> None:
    if code < 0:
        if -code != _signal.SIGKILL:
            _signal.signal(-code, _signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)
