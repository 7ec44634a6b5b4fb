"""A bar on the terminal's last line, which gives way to whatever else is printed."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FEWEST_FILES = 20
_RENDER_SECONDS = 0.1


def clear_line() -> None:
    if _has_terminal():
        sys.stderr.write("\r\x1b[K")
        sys.stderr.flush()


@contextmanager
def progress(files: int) -> Iterator[Callable[[int], object]]:
    """A function to tell of finished files."""
    if files < _FEWEST_FILES or not _has_terminal():
        yield lambda finished: None
        return
    try:
        yield _Bar(files).advance
    finally:
        clear_line()


@contextmanager
def scenario_progress() -> Iterator[Callable[[int, int], object]]:
    """A function to tell how many scenarios are done, and of how many."""
    if not _has_terminal():
        yield lambda done, total: None
        return
    bar = _Bar(None, "checking")
    bar.advance(0)
    try:
        yield bar.reach
    finally:
        clear_line()


def _has_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


class _Bar:
    """rich's live display would redraw from its own thread, in the middle of a result."""

    def __init__(self, total: int | None, doing: str = "replaying") -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        self._console = Console(stderr=True)
        self._progress = Progress(*Progress.get_default_columns(), MofNCompleteColumn())
        self._task = self._progress.add_task(doing, total=total)
        self._line, self._rendered_at = "", -_RENDER_SECONDS

    def reach(self, done: int, total: int) -> None:
        self._progress.update(self._task, completed=done, total=total)
        self.advance(0)

    def advance(self, finished: int) -> None:
        self._progress.advance(self._task, finished)
        if time.monotonic() - self._rendered_at >= _RENDER_SECONDS:
            with self._console.capture() as captured:
                self._console.print(self._progress, width=self._console.width - 1)
            self._line, self._rendered_at = captured.get().rstrip("\n"), time.monotonic()
        clear_line()
        sys.stderr.write(self._line)
        sys.stderr.flush()
