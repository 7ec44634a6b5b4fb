"""Doing tasks side by side, and giving their results in order."""

import contextlib
import heapq
import itertools
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, wait

from streamdoctor.runner.subject import T, Task


def in_order(
    tasks: Sequence[Task[T]],
    submit: Callable[[Task[T]], Future[T]],
    end_early: Callable[[], object],
) -> Generator[T, None, None]:
    """Yield each task's result. `end_early` must make those that are under way return."""
    starting = sorted(range(len(tasks)), key=lambda number: tasks[number].urgency)
    started = {number: submit(tasks[number]) for number in starting}
    try:
        for number in range(len(tasks)):
            result = started[number].result()
            del started[number]
            yield result
    finally:
        if under_way := [future for future in started.values() if not future.cancel()]:
            end_early()
            wait(under_way)


class Cores:
    """A run holds one while it works, or all if it must be alone. They are given in turn."""

    def __init__(self, count: int) -> None:
        self.count = self._free = count
        self._changed = threading.Condition()
        self._queue: list[tuple[bool, int]] = []
        self._tickets = itertools.count()

    @contextlib.contextmanager
    def taken(self, wanted: int = 1, *, is_urgent: bool = False) -> Iterator[None]:
        with self._changed:
            ticket = (not is_urgent, next(self._tickets))
            heapq.heappush(self._queue, ticket)
            self._changed.wait_for(lambda: self._queue[0] == ticket and self._free >= wanted)
            heapq.heappop(self._queue)
            self._free -= wanted
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._free += wanted
                self._changed.notify_all()
