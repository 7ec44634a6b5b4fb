"""Entering a sandbox, and giving up the privileges that could undo it.

A forked run does both from inside the program, so this lives in the probe. Linux only.
"""

import ctypes
import os
from collections.abc import Iterable
from typing import Any

NEW_MOUNTS, NEW_IPC, NEW_USERS = 0x20000, 0x8000000, 0x10000000
NEW_PIDS, NEW_NETWORK = 0x20000000, 0x40000000

CAP_SYS_CHROOT, CAP_SYS_PTRACE, CAP_SYS_ADMIN = 18, 19, 21
# What root keeps: CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID and NET_BIND_SERVICE.
_ROOT_KEEPS = (0, 1, 3, 4, 5, 6, 7, 10)
_NEEDED_TO_ENTER = (CAP_SYS_CHROOT, CAP_SYS_PTRACE, CAP_SYS_ADMIN)
_CAPABILITY_VERSION = 0x20080522
_PR_SET_NO_NEW_PRIVS, _PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE = 38, 47, 2

_libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: Any) -> int:
    """Call a function of the C library. Raises OSError, whose `filename` is the function."""
    widened = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_libc, name)(*widened)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), name)
    return result


def has_capability(number: int) -> bool:
    return bool(_effective_capabilities() & _mask([number]))


def drop_privileges(*, may_enter_sandboxes: bool = False) -> None:
    """Keep what the user's own programs need. Nothing that this process starts can gain more."""
    kept = _mask(_ROOT_KEEPS) if os.geteuid() == 0 else 0
    passed_on = _NEEDED_TO_ENTER if may_enter_sandboxes else ()
    kept = (kept | _mask(passed_on)) & _effective_capabilities()
    inheritable = kept & _mask(passed_on)
    call("capset", _capability_header(), (ctypes.c_uint32 * 6)(kept, kept, inheritable))
    for number in passed_on:
        if inheritable & _mask([number]):
            call("prctl", _PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE, number, 0, 0)
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def put_children_in(process_namespace: int) -> None:
    """Make the next fork a process of the sandbox that has this namespace."""
    call("setns", process_namespace, NEW_PIDS)


def enter(others: Iterable[int]) -> None:
    """Move that fork to the sandbox's other namespaces: its files and its network."""
    for namespace in others:
        call("setns", namespace, 0)
    drop_privileges()


def _effective_capabilities() -> int:
    """The first 32, which are all that matter here."""
    sets = (ctypes.c_uint32 * 6)()
    call("capget", _capability_header(), sets)
    return int(sets[0])


def _capability_header() -> object:
    return (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)


def _mask(numbers: Iterable[int]) -> int:
    return sum(1 << number for number in numbers)
