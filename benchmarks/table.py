"""The rows that every benchmark prints, and how two things are timed side by side."""

import time
from collections.abc import Callable


def row(measure: str, measured: str, target: str, is_met: bool) -> None:
    print(f"| {measure} | {measured} | {target} | {'yes' if is_met else 'no'} |", flush=True)


def best_seconds(*jobs: Callable[[], object], rounds: int) -> list[float]:
    """The jobs take turns, so that a busy moment costs none of them its best time."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for at, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[at] = min(best[at], time.perf_counter() - start)
    return best
