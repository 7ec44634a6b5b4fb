"""One job over many files, in their order: here, on all cores, or on a cluster."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.names import SUFFIXES
from streamdoctor.model.records import Problem, Skipped
from streamdoctor.runner.streams import refusal
from streamdoctor.storage.sources import Source

T = TypeVar("T")
Job = Callable[[Source], Iterable[T]]

# Opening a file costs as much as this many of its bytes.
_FILE_COST = 32 * 1024
_BATCH_COST = 2 * limits.MIB
# Below this, starting the workers takes longer than they save.
_PARALLEL_COST = 32 * limits.MIB
_BATCHES_AHEAD = 4


def fan_out(
    job: Job[T],
    sources: list[Source],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    done: Callable[[int], object] = lambda files: None,
) -> Iterator[T | Problem | Skipped]:
    """`done` is told of each number of files that is finished."""
    batches = list(_batches(sources))
    workers = min(jobs or cores(), len(batches))
    if scheduler:
        from streamdoctor.runner.cluster import connected

        with connected(scheduler) as (submit, workers):
            yield from _in_order(submit, job, batches, workers, done)
    elif workers > 1 and (jobs or sum(map(_cost, sources)) >= _PARALLEL_COST):
        yield from _in_processes(job, batches, workers, done)
    else:
        for source in sources:
            yield from guarded(job, source)
            done(1)


def guarded(job: Job[T], source: Source) -> Iterator[T | Problem | Skipped]:
    """One bad file never stops the rest."""
    try:
        yield from job(source)
    except StreamdoctorError as error:
        yield refusal(source, error)
    except Exception as error:
        message = (
            f"a bug in streamdoctor stopped this file ({type(error).__name__}: {reason(error)})"
        )
        yield Problem(source=source.path, message=message)


def run_batch(job: Job[T], batch: list[Source]) -> list[T | Problem | Skipped]:
    return [record for source in batch for record in guarded(job, source)]


def _in_processes(
    job: Job[T], batches: list[list[Source]], workers: int, done: Callable[[int], object]
) -> Iterator[T | Problem | Skipped]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    # Forking is not safe once the progress bar or fsspec has started a thread.
    pool = ProcessPoolExecutor(
        workers, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield from _in_order(pool.submit, job, batches, workers, done)
    except BrokenProcessPool:
        raise StreamdoctorError("a worker was killed, perhaps for memory; try --jobs 1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _in_order(
    submit: Callable[..., Any],
    job: Job[T],
    batches: list[list[Source]],
    workers: int,
    done: Callable[[int], object],
) -> Iterator[T | Problem | Skipped]:
    """Only a few batches run ahead of the output, so memory does not grow with the input."""
    waiting, running = deque(batches), deque[tuple[Any, int]]()
    while waiting or running:
        while waiting and len(running) < workers * _BATCHES_AHEAD:
            batch = waiting.popleft()
            running.append((submit(run_batch, job, batch), len(batch)))
        future, files = running.popleft()
        yield from future.result()
        done(files)


def _batches(sources: list[Source]) -> Iterator[list[Source]]:
    batch, cost = [], 0
    for source in sources:
        batch.append(source)
        cost += _cost(source)
        if cost >= _BATCH_COST:
            yield batch
            batch, cost = [], 0
    if batch:
        yield batch


def _cost(source: Source) -> int:
    # Recordings compress to about a twentieth.
    return _FILE_COST + source.size * (20 if source.path.endswith(SUFFIXES) else 1)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
