"""The scenarios that failed when a check was last run, for `--last-failed`.

They are kept in the user's cache, a name on each line, in a file for each folder and command.
"""

import contextlib
import hashlib
import os
from collections.abc import Collection
from pathlib import Path


class LastFailed:
    def __init__(self, checked: str) -> None:
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        key = hashlib.sha256(ascii([Path.cwd(), checked]).encode()).hexdigest()[:16]
        self._path = Path(cache, "streamdoctor", "last-failed", key)

    def read(self) -> frozenset[str]:
        try:
            return frozenset(self._path.read_text("utf-8-sig", "replace").split())
        except OSError:
            return frozenset()

    def update(self, ran: Collection[str], failed: Collection[str]) -> None:
        """A scenario that was not run stays as it was. A cache need not be writable."""
        before = self.read()
        names = before.difference(ran).union(failed)
        if names != before:
            with contextlib.suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.write_text("".join(f"{name}\n" for name in sorted(names)), "utf-8")
