"""Run a program with the probe attached, and collect what it printed and what the probe saw."""

import contextlib
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from streamdoctor.model import limits
from streamdoctor.probes import python
from streamdoctor.storage import scratch
from streamdoctor.subjects import children, printed

BOOT = Path(python.__file__).parent / "boot"

OUTPUT_BYTES = 64 * limits.MIB
_ERROR_BYTES = 64 * 1024
# About 23 days. A socket cannot wait for longer than 2**31 milliseconds.
_LONGEST_WAIT_SECONDS = 2_000_000
_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)


@dataclass(frozen=True)
class Exit:
    """`code` is None for a program that ran out of time. `errors` is the end of standard error."""

    code: int | None
    output: str
    errors: str
    # The output was past the size limit, and `output` is only its end.
    was_cut: bool = False


Start = Callable[[children.Files], contextlib.AbstractContextManager[children.Child]]


class Running:
    """The programs that several threads wait for, so that one thread can end them all."""

    def __init__(self) -> None:
        self._children: set[children.Child] = set()
        self.is_over = False

    @contextlib.contextmanager
    def holding(self, child: children.Child) -> Iterator[None]:
        self._children.add(child)
        try:
            if self.is_over:
                child.send_signal(_KILL)
            yield
        finally:
            self._children.discard(child)

    def end_all(self) -> None:
        """Those that start later end too."""
        self.is_over = True
        for child in list(self._children):
            child.send_signal(_KILL)


def probe_environment(
    facts_path: str | Path,
    *,
    allow_network: bool,
    content: bool,
    environ: Mapping[str, str] = os.environ,
) -> dict[str, str]:
    """The variables to add to `environ` so that every Python process under it is probed."""
    search = [str(BOOT), *filter(None, [environ.get("PYTHONPATH")])]
    return {
        "PYTHONPATH": os.pathsep.join(search),
        python.FACTS_VARIABLE: str(Path(facts_path).absolute()),
        python.NETWORK_VARIABLE: "1" if allow_network else "",
        python.REDIRECT_VARIABLE: "",
        python.CONTENT_VARIABLE: "1" if content else "",
    }


def run(start: Start, seconds: float, *groups: Running, thins: bool = False) -> Exit:
    """Run to the end or for `seconds`. Nothing that the program started outlives the call.

    With `thins`, a long output loses its repeated lines. Many threads may call this at once.
    """
    if any(group.is_over for group in groups):
        return Exit(-_KILL, "", "")
    # Files and not pipes, which would each need a reader.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        with started(start, (output, errors), groups) as child:
            code = child.wait(min(seconds, _LONGEST_WAIT_SECONDS))
        scratch.check_room()
        with printed.thinned(output) if thins else contextlib.nullcontext(output) as kept:
            was_cut = kept.seek(0, os.SEEK_END) > OUTPUT_BYTES
            texts = printed.tail(kept, OUTPUT_BYTES), printed.tail(errors, _ERROR_BYTES)
        return Exit(code, *texts, was_cut)


@contextlib.contextmanager
def started(
    start: Start, files: children.Files, groups: Sequence[Running]
) -> Iterator[children.Child]:
    """Yield the running program, which any of the groups may end."""
    with exiting_on_signals(), start(files) as child, contextlib.ExitStack() as held:
        for group in groups:
            held.enter_context(group.holding(child))
        yield child


@contextlib.contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Unwind, so that the program has ended and scratch files are gone before this process is."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
                number = getattr(signal, name, None)
                if number and signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, lambda number, _: sys.exit(128 + number))
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        yield
