"""Doing tasks side by side, and giving their results in order."""

import contextlib
import heapq
import itertools
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from streamdoctor.runner.subject import T, Task


def in_order(
    tasks: Sequence[Task[T]],
    do: Callable[[Task[T]], T],
    threads: int,
    end_early: Callable[[], object],
) -> Generator[T, None, None]:
    """Yield each task's result. `end_early` must make those that are under way return."""
    if threads == 1 or len(tasks) < 2:
        yield from map(do, tasks)
        return
    with ThreadPoolExecutor(threads) as executor:
        starting = sorted(range(len(tasks)), key=lambda number: tasks[number].urgency)
        started = {number: executor.submit(do, tasks[number]) for number in starting}
        try:
            for number in range(len(tasks)):
                yield started[number].result()
                del started[number]
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            if started:
                end_early()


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
