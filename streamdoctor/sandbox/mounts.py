"""The system calls that change mounts, and the table of those that there are."""

import ctypes
import os
import re
from pathlib import Path

from streamdoctor.probes.python.namespaces import call

NO_SETUID, NO_DEVICES, _BIND, _RECURSIVE = 0x2, 0x4, 0x1000, 0x4000
UNBINDABLE, PRIVATE = 0x20000, 0x40000 | _RECURSIVE

_DETACH = 2
# The C library has no function for it before 2.36. The number is the same on every processor.
_MOUNT_SETATTR = 442
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
_READ_ONLY = 0x1


def table() -> dict[str, str]:
    """Return the type of the file system at each mount point."""
    types = {}
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        mount, _, file_system = line.partition(b" - ")
        point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), mount.split()[4])
        types[os.fsdecode(point)] = file_system.split()[0].decode()
    return types


def mount(kind: str, target: str, flags: int = 0, options: str = "") -> None:
    call("mount", kind.encode(), os.fsencode(target), kind.encode(), flags, options.encode())


def set_propagation(target: str, flags: int) -> None:
    call("mount", None, os.fsencode(target), None, flags, None)


def bind(source: str, target: str) -> None:
    call("mount", os.fsencode(source), os.fsencode(target), None, _BIND | _RECURSIVE, None)


def make_read_only(target: str) -> None:
    """With every mount under it."""
    change = (ctypes.c_uint64 * 4)(_READ_ONLY | NO_SETUID | NO_DEVICES)
    path, size = os.fsencode(target), ctypes.sizeof(change)
    call("syscall", _MOUNT_SETATTR, _AT_FDCWD, path, _AT_RECURSIVE, change, size)


def overlay(lower: str, upper: str, work: str, target: str, options: str) -> None:
    # By descriptor, since a comma or a colon in a path would be read as part of the options.
    folders = {"lowerdir": lower, "upperdir": upper, "workdir": work}
    opened = {name: os.open(path, os.O_PATH) for name, path in folders.items()}
    try:
        named = [f"{name}=/proc/self/fd/{descriptor}" for name, descriptor in opened.items()]
        mount("overlay", target, NO_SETUID | NO_DEVICES, ",".join([*named, options]))
    finally:
        for descriptor in opened.values():
            os.close(descriptor)


def unmount(target: str) -> None:
    call("umount2", os.fsencode(target), _DETACH)


def change_root(root: str) -> None:
    """Make this mount `/`, and leave no way back to the old one."""
    os.chdir(root)
    call("pivot_root", b".", b".")
    unmount(".")
