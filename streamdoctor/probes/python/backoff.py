"""Skipping a program's pauses between one attempt at a call and the next.

A pause is taken for a back-off if its task's latest call repeated an earlier one, and the task
paused at the same line between earlier attempts. The clocks of `time` move on by as much as is
skipped, so deadlines still come.
"""

import functools
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from . import HURRY_VARIABLE, tasks

# A program that would try for ever is then left to its time limit.
_MOST_RETRIES = 50
_MOST_SKIPS = 100_000
_CLOCKS = ("time", "monotonic", "perf_counter")


class _Pauses:
    def __init__(self) -> None:
        # For each task, the lines at which it has paused since its latest call that was no retry.
        self._lines: dict[int, set[object]] = {}
        self._backoff_lines: dict[int, set[object]] = {}
        self._retries = self._skips = 0
        self.skipped_seconds = 0.0

    def note_call(self, *, is_retry: bool) -> None:
        task = tasks.identity()
        self._retries += is_retry
        is_skipped = is_retry and self._retries <= _MOST_RETRIES
        # An SDK's own retries may come between two of the program's.
        self._lines[task] = self._lines.get(task, set()) if is_skipped else set()
        self._backoff_lines[task] = set(self._lines[task])

    def shortened(self, seconds: Any) -> Any:
        task, caller = tasks.identity(), sys._getframe(2)
        if task not in self._lines or not isinstance(seconds, int | float):
            return seconds
        line = caller.f_code, caller.f_lineno
        self._lines[task].add(line)
        if line not in self._backoff_lines[task] or seconds <= 0 or self._skips == _MOST_SKIPS:
            return seconds
        if not self._skips:
            vars(time).update({name: self._moved(getattr(time, name)) for name in _CLOCKS})
        self._skips += 1
        self.skipped_seconds += seconds
        return 0

    def _moved(self, clock: Callable[[], float]) -> Callable[[], float]:
        return lambda: clock() + self.skipped_seconds


def note_call(*, is_retry: bool) -> None:
    if os.environ.get(HURRY_VARIABLE):
        _watched_pauses().note_call(is_retry=is_retry)


@functools.cache
def _watched_pauses() -> _Pauses:
    pauses, sleep = _Pauses(), time.sleep
    vars(time)["sleep"] = functools.wraps(sleep)(lambda seconds: sleep(pauses.shortened(seconds)))
    if asyncio := sys.modules.get("asyncio"):
        sleep_in_loop = asyncio.sleep

        @functools.wraps(sleep_in_loop)
        async def pause(delay: Any, result: Any = None) -> Any:
            return await sleep_in_loop(pauses.shortened(delay), result)

        vars(asyncio)["sleep"] = pause
    return pauses
