"""Putting a file in its place only once it is whole."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Self


class Replacement:
    """A hidden `spare` beside the file, to be written. Its methods raise OSError.

    A device or a pipe cannot be replaced, so it is its own spare. A link stays a link. As a `with`
    block, it commits unless an exception passes.
    """

    def __init__(self, path: Path) -> None:
        is_stream = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
        if is_stream or (path.exists() and not path.is_file()):
            self._target = self.spare = path
        else:
            self._target = Path(os.path.realpath(path))
            name = f".{self._target.name[:50]}.{os.urandom(4).hex()}.partial"
            self.spare = self._target.with_name(name)

    @property
    def is_direct(self) -> bool:
        """Whether it is a device or a pipe."""
        return self.spare == self._target

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self.commit(keep_mode=True)
        finally:
            self.abandon()

    def commit(self, *, keep_mode: bool = False) -> None:
        if self.is_direct:
            return
        if self._target.exists():
            # Some file systems tell of a full disk only now.
            with self.spare.open("ab") as file:
                os.fsync(file.fileno())
            if keep_mode:
                shutil.copymode(self._target, self.spare)
        self.spare.replace(self._target)

    def abandon(self) -> None:
        if not self.is_direct:
            with suppress(OSError):
                self.spare.unlink()
