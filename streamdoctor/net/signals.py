"""Stopping in good order when asked to."""

import asyncio
import contextlib
import signal
from collections.abc import Callable, Iterator

# What a shell adds to the number of the signal that ended a process.
KILLED_BY = 128


@contextlib.contextmanager
def on_stop(callback: Callable[[int], object]) -> Iterator[None]:
    """Call back in the running loop on SIGINT, SIGTERM, SIGHUP and SIGQUIT, with the number."""
    loop = asyncio.get_running_loop()
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup a hang-up stays ignored, for any child too.
    for name in ("SIGHUP", "SIGQUIT"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            numbers.append(getattr(signal, name))

    def handle(number: int, frame: object) -> None:
        loop.call_soon_threadsafe(callback, number)

    # Not `loop.add_signal_handler`, which Windows lacks.
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


async def stopped(announce: Callable[[], object]) -> None:
    """Wait to be asked to stop. `announce` is called once it is safe to ask."""
    asked = asyncio.Event()
    with on_stop(lambda number: asked.set()):
        announce()
        await asked.wait()
