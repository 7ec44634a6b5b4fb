"""The process that forks every sandbox, until its socket to streamdoctor closes.

streamdoctor cannot fork them itself, since it has threads. All sandboxes share the launcher's user
namespace, which lets a fork server in one put its forks in the others.
"""

import contextlib
import os
import signal
import socket
from pathlib import Path

from streamdoctor.probes.python import namespaces, orphans
from streamdoctor.sandbox import init
from streamdoctor.sandbox.layout import SandboxLayout, receive, send


def main(control_descriptor: int) -> None:
    control = socket.socket(fileno=control_descriptor)
    obstacle = _gain_privileges()
    orphans.adopt()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with contextlib.suppress(EOFError):
        while True:
            fields, (descriptor,) = receive(control)
            with socket.socket(fileno=descriptor) as channel, contextlib.suppress(OSError):
                if obstacle:
                    send(channel, ("failed", obstacle))
                elif os.fork() == 0:
                    try:
                        control.close()
                        init.main(channel, SandboxLayout(*fields))
                    finally:
                        os._exit(0)
    # A sandbox that outlived this process would be left a zombie where nothing reaps orphans.
    with contextlib.suppress(ChildProcessError):
        os.wait()  # With SIGCHLD ignored, it waits for them all.


def _gain_privileges() -> str | None:
    """Make a user namespace in which the user keeps their ids, if need be. Return why it failed."""
    if namespaces.has_capability(namespaces.CAP_SYS_ADMIN):
        return None
    user, group = os.geteuid(), os.getegid()
    try:
        namespaces.call("unshare", namespaces.NEW_USERS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    except OSError:
        return "user namespaces are forbidden"
    return None
