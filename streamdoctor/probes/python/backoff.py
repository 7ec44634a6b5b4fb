"""Skipping a program's pauses between one attempt at a call and the next.

A pause is taken for a back-off if its task paused at the same line before, has made a call since,
and no other is reading. The clocks of `time` move on by as much, so deadlines still come.
"""

import functools
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from . import HURRY_VARIABLE, tasks

# A program that would try for ever is then left to its time limit.
_MOST_SKIPS = 50
_SHORTEST_SECONDS = 0.1
_CLOCKS = ("time", "monotonic", "perf_counter")

# For each task, the lines at which it has paused since its latest call, and before that.
_paused_since: dict[int, set[object]] = {}
_paused_before: dict[int, set[object]] = {}
_skipped: list[float] = []


def note_call(is_reading: Callable[[], bool]) -> None:
    if os.environ.get(HURRY_VARIABLE):
        _install(is_reading)
        task = tasks.identity()
        _paused_before.setdefault(task, set()).update(_paused_since.get(task, ()))
        _paused_since[task] = set()


@functools.cache
def _install(is_reading: Callable[[], bool]) -> None:
    def shortened(seconds: Any) -> Any:
        task, caller = tasks.identity(), sys._getframe(2)
        if task not in _paused_since or not isinstance(seconds, int | float):
            return seconds
        line = caller.f_code, caller.f_lineno
        is_backoff = line in _paused_before[task] and line not in _paused_since[task]
        _paused_since[task].add(line)
        is_worth_it = seconds >= _SHORTEST_SECONDS and len(_skipped) < _MOST_SKIPS
        if not (is_backoff and is_worth_it) or is_reading():
            return seconds
        _move_clocks()
        _skipped.append(seconds)
        return 0

    sleep = time.sleep
    vars(time)["sleep"] = functools.wraps(sleep)(lambda seconds: sleep(shortened(seconds)))
    if asyncio := sys.modules.get("asyncio"):
        sleep_in_loop = asyncio.sleep

        @functools.wraps(sleep_in_loop)
        async def pause(delay: Any, result: Any = None) -> Any:
            return await sleep_in_loop(shortened(delay), result)

        vars(asyncio)["sleep"] = pause


@functools.cache
def _move_clocks() -> None:
    def moved(clock: Callable[[], float]) -> Callable[[], float]:
        return lambda: clock() + sum(_skipped)

    vars(time).update({name: moved(getattr(time, name)) for name in _CLOCKS})
