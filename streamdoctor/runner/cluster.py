"""Running batches on a dask.distributed cluster. It retries those of a worker that dies."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from streamdoctor.model.errors import StreamdoctorError, missing_extra, reason

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


@contextmanager
def connected(address: str) -> Iterator[tuple[Callable[..., Any], int]]:
    """A function that submits a call and gives its future, and how many can run at once."""
    with _client(address) as client:
        yield partial(client.submit, pure=False), sum(client.nthreads().values())


@contextmanager
def hosts(address: str) -> Iterator[list[Callable[..., Any]]]:
    """For each machine of the cluster, a function that submits a call to it."""
    with _client(address) as client:
        workers = {urlsplit(worker).hostname: worker for worker in sorted(client.nthreads())}
        # If the worker dies, another takes the call over.
        submit = partial(client.submit, pure=False, allow_other_workers=True)
        yield [partial(submit, workers=[worker]) for worker in workers.values()]


@contextmanager
def _client(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StreamdoctorError(
            f"cannot reach the scheduler at {address}: {reason(error)}"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            yield client
        except (StreamdoctorError, BrokenPipeError):
            raise
        except Exception as error:  # dask has no one base class for what a cluster can do wrong.
            cause = reason(error).partition("\n")[0]
            hint = "each worker needs this version of streamdoctor"
            raise StreamdoctorError(f"the cluster at {address} failed: {cause} ({hint})") from None
