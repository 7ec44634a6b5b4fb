"""A pseudo-terminal, and what its state says of the program at its other end."""

import contextlib
import fcntl
import os
import select
import sys
import termios
from typing import Self

from streamdoctor.subjects.terminal.screen import COLUMNS, ROWS, Screen

_READ_BYTES = 64 * 1024
_LOCAL_MODES = 3


class Terminal:
    """Use it in a `with` block. `file` is the program's end."""

    def __enter__(self) -> Self:
        self._ours, theirs = os.openpty()
        os.set_blocking(self._ours, False)
        termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
        self.file = os.fdopen(theirs, "r+b", buffering=0)
        # The program's end again, since a copy of a descriptor would share its blocking mode.
        self._watcher = os.open(os.ttyname(theirs), os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        self.screen = Screen(self.type)
        return self

    def __exit__(self, *exception: object) -> None:
        self.file.close()
        os.close(self._watcher)
        os.close(self._ours)

    def type(self, keys: str) -> None:
        with contextlib.suppress(OSError):
            os.write(self._ours, os.fsencode(keys))

    def show_output(self, seconds: float) -> bool:
        """Put on the screen what the program writes within this time. Return whether it did."""
        data = b""
        if select.select([self._ours], [], [], seconds)[0]:
            with contextlib.suppress(OSError):
                data = os.read(self._ours, _READ_BYTES)
        self.screen.feed(data)
        return bool(data)

    @property
    def takes_keys(self) -> bool:
        """The program has asked for each key as it is pressed, as a line editor does."""
        return not termios.tcgetattr(self._ours)[_LOCAL_MODES] & termios.ICANON

    @property
    def is_being_read(self) -> bool:
        """False for a program that polls for whole lines, since nothing shows that."""
        try:
            # On Linux this fails only while another reader is blocked.
            os.read(self._watcher, 0)
        except BlockingIOError:
            return True
        except OSError:
            return False
        return self.takes_keys

    @property
    def has_unread_input(self) -> bool:
        try:
            count = fcntl.ioctl(self._watcher, termios.FIONREAD, bytes(4))
        except OSError:
            return False
        return int.from_bytes(count, sys.byteorder) > 0
