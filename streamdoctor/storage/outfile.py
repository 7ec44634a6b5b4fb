"""A private output file, compressed if its name says so, that loses nothing when killed."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.names import SUFFIXES
from streamdoctor.storage import compression

_REPACK_BYTES = 8 * limits.MIB


class OutFile:
    """Each `write` has reached the operating system when it returns."""

    def __init__(self, path: Path, *, overwrite: bool = False, append: bool = False) -> None:
        self.path = path
        self._packer = compression.Packer(path.name)
        self._size = 0
        mode = "wb" if overwrite else "xb"
        if append:
            mode = "ab"
        try:
            if not path.parent.exists():
                path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._file = open(path, mode, buffering=0, opener=_open_privately)  # noqa: SIM115
        except OSError as error:
            raise self._refusal(error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, data: bytes) -> None:
        self._size += len(data)
        self._write(self._packer.pack(data))

    def close(self) -> None:
        if self._file.closed:
            return
        with self._file:
            self._write(self._packer.finish())
        if self.path.name.endswith(SUFFIXES) and self._size < _REPACK_BYTES:
            self._repack()

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._file.close()
            raise self._refusal(error) from None

    def _repack(self) -> None:
        """Flushing every line triples the size. If this fails, the looser file is still whole."""
        if self.path.is_symlink() or not self.path.is_file():
            return
        spare = self.path.with_name(f".{self.path.name}.{os.getpid()}")
        with suppress(OSError, StreamdoctorError):
            try:
                data = b"".join(compression.inflate([self.path.read_bytes()]))
                with open(spare, "xb", opener=_open_privately) as file:
                    file.write(compression.pack_tightly(self.path.name, data))
                spare.replace(self.path)
            finally:
                spare.unlink(missing_ok=True)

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
