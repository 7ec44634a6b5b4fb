"""Asking the probe whether a stall can be ended early. Its side is probes/python/asleep.py."""

import time
from pathlib import Path

from streamdoctor.probes.python import ASLEEP_SUFFIX, STALL_SUFFIX

# Time for the program to take in what was sent before the stall.
_SETTLING_SECONDS = 0.1


class WentOn(Exception):
    """The program called again after a stall that was ended early, so its clock may matter."""


class StallSkipper:
    def __init__(self, log: Path, stall_seconds: float) -> None:
        self._log = log
        self._stall_seconds = stall_seconds
        self.was_woken = False

    def expect_stall(self, port: int) -> None:
        Path(f"{self._log}{STALL_SUFFIX}").write_text(f"{port} {self._stall_seconds}")

    def sleeps_through(self, began: float) -> bool:
        """Whether the program would do nothing until the bound of the stall that began then."""
        try:
            reply = Path(f"{self._log}{ASLEEP_SUFFIX}").read_text()
            stated_at, wakes_at = map(float, reply.split())
        except (OSError, ValueError):
            return False
        is_current = reply.endswith("\n") and began + _SETTLING_SECONDS < stated_at
        if is_current and stated_at <= time.monotonic() and wakes_at > began + self._stall_seconds:
            self.was_woken = True
        return self.was_woken
