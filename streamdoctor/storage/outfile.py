"""A private output file, compressed if its name says so, that loses nothing when killed."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.names import SUFFIXES
from streamdoctor.storage import compression
from streamdoctor.storage.replacement import Replacement

_REPACK_BYTES = 8 * limits.MIB


class OutFile:
    """Each `write` has reached the operating system when it returns.

    The file takes its place at `close`. One that `is_live` is in its place from the start, unless
    that would destroy an earlier file.
    """

    def __init__(
        self, path: Path, *, overwrite: bool = False, append: bool = False, is_live: bool = False
    ) -> None:
        self.path = path
        self._packer = compression.Packer(path.name)
        self._size = 0
        self._replacement: Replacement | None = None
        # The size to go back to if an append fails.
        self._size_before: int | None = None
        mode = "wb" if overwrite else "xb"
        try:
            if not path.parent.exists():
                path.parent.mkdir(0o700, parents=True, exist_ok=True)
            size = path.stat().st_size if path.is_file() else 0
            if append:
                mode, self._size_before = "ab", size
            elif path.exists() and not overwrite:
                raise FileExistsError
            elif size or not is_live:
                self._replacement = Replacement(path)
            written = self._replacement.spare if self._replacement else path
            self._file = open(written, mode, buffering=0, opener=_open_privately)  # noqa: SIM115
        except OSError as error:
            raise self._refusal(error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self.abandon()

    @property
    def is_in_place(self) -> bool:
        return self._replacement is None

    def abandon(self) -> None:
        """Leave the path as it was, unless the file is in its place already."""
        self._file.close()
        if self._replacement:
            self._replacement.abandon()
        elif self._size_before is not None:
            with suppress(OSError):
                os.truncate(self.path, self._size_before)

    def set_aside(self) -> Path:
        """Close it without replacing the earlier file, and say where it is."""
        with self._file:
            self._write(self._packer.finish())
        return self._replacement.spare if self._replacement else self.path

    def write(self, data: bytes) -> None:
        self._size += len(data)
        self._write(self._packer.pack(data))

    def close(self) -> None:
        if self._file.closed:
            return
        self.set_aside()
        if self._replacement:
            try:
                self._replacement.commit()
            except OSError as error:
                self.abandon()
                raise self._refusal(error) from None
        if self.path.name.endswith(SUFFIXES) and self._size < _REPACK_BYTES:
            self._repack()

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self.abandon()
            raise self._refusal(error) from None

    def _repack(self) -> None:
        """Flushing every line triples the size. If this fails, the looser file is still whole."""
        if self.path.is_symlink() or not self.path.is_file():
            return
        with suppress(OSError, StreamdoctorError), Replacement(self.path) as replacement:
            data = b"".join(compression.inflate([self.path.read_bytes()]))
            with open(replacement.spare, "xb", opener=_open_privately) as file:
                file.write(compression.pack_tightly(self.path.name, data))

    def _refusal(self, error: OSError) -> StreamdoctorError:
        if isinstance(error, FileExistsError) and not self.path.is_dir():
            return StreamdoctorError(f"{self.path} already exists; add --force to replace it")
        cause = "it is a folder" if self.path.is_dir() else reason(error)
        return StreamdoctorError(f"cannot write {self.path}: {cause}")


def _open_privately(path: str, flags: int) -> int:
    descriptor = os.open(path, flags, 0o600)
    if flags & os.O_TRUNC and Path(path).is_file():
        with suppress(OSError):
            Path(path).chmod(0o600)
    return descriptor
