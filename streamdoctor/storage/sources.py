"""From the paths that a user gives to files, and from a file to its plain bytes."""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import IO

from streamdoctor.framing.eventstream import starts_frame
from streamdoctor.model import limits
from streamdoctor.model.errors import LimitExceeded, StreamdoctorError, reason
from streamdoctor.model.names import plain_name
from streamdoctor.storage import compression, remote
from streamdoctor.storage.encoding import as_utf8

BLOCK_BYTES = 1 << 17
_SMALL_FILE_BYTES = limits.MIB
_URL = re.compile(r"[a-z][a-z0-9]+://")
_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\s")
# An empty `.sse` is not here, since that is an empty body, which has a finding of its own.
_RECORDING_SUFFIXES = (".jsonl", ".har", ".yaml", ".yml")


# Compared by identity, so that a file which is found again is read again.
@dataclass(frozen=True, eq=False)
class Source:
    """One file. It is small to pickle, so that a worker can read it for itself."""

    path: str
    # Its path within the folder that was given, or else its own name.
    name: str
    # The user named this file, and did not just name its folder.
    named: bool = True
    size: int = 0
    # The bytes of a pipe, which can be read only once.
    piped: bytes | None = None
    # Why it cannot be read, if that was clear when it was found.
    error: str | None = None
    # What a relative path is relative to, for a worker that was started somewhere else.
    folder: str = field(default_factory=os.getcwd)

    def blocks(self, *, is_body: bool = False) -> Iterator[bytes]:
        """The content, decompressed, and in UTF-8 unless it is a binary AWS event stream."""
        if self.error:
            raise StreamdoctorError(self.error)
        try:
            with self._open() as file:
                head, blocks = _peek(iter(lambda: file.read(BLOCK_BYTES), b""))
                if compression.is_compressed(head):
                    head, blocks = _peek(compression.inflate(blocks))
                self._check_has_content(head)
                if not starts_frame(head):
                    blocks = as_utf8(head, blocks, is_body=is_body)
                yield from blocks
        except OSError as error:
            raise StreamdoctorError(f"cannot read it: {reason(error)}") from None

    def head(self) -> bytes:
        """The first block, by which the format is told."""
        return next(self.blocks(), b"")

    def whole(self) -> bytes:
        return _joined(self.blocks(), "a file that is parsed whole")

    def _check_has_content(self, head: bytes) -> None:
        if _LFS_POINTER.match(head):
            raise StreamdoctorError("it is a Git LFS pointer and not the file; run `git lfs pull`")
        is_recording = plain_name(self.name).lower().endswith(_RECORDING_SUFFIXES)
        is_blank = len(head) < BLOCK_BYTES and not head.strip()
        if is_recording and is_blank and not self.named:
            raise StreamdoctorError("it is empty; record it again, or remove it")

    def _open(self) -> IO[bytes]:
        if self.piped is not None:
            return io.BytesIO(self.piped)
        if self.size <= _SMALL_FILE_BYTES:
            return io.BytesIO(_small_file(self))
        return _open_file(self)


@lru_cache(maxsize=32)
def _small_file(source: Source) -> bytes:
    """Kept, since a file is read to tell its format and then again for each use of its body."""
    with _open_file(source) as file:
        return file.read()


def _open_file(source: Source) -> IO[bytes]:
    if _URL.match(source.path):
        return remote.open_url(source.path)
    return Path(source.folder, source.path).open("rb")


def find(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Source]:
    """Every file under the paths, in a stable order. Hidden files in a folder are left out."""
    for given in paths:
        path = os.fspath(given)
        try:
            yield from _find(path)
        except (OSError, StreamdoctorError) as error:
            yield Source(path, path, error=_explained(path, error))


def _find(path: str) -> Iterator[Source]:
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise StreamdoctorError("nothing is piped to standard input")
        yield Source(path, path, piped=_drained(sys.stdin.buffer))
    elif _URL.match(path):
        yield from _find_remote(path)
    elif Path(path).is_dir():
        yield from _walk(path, "")
    elif Path(path).is_file():
        yield Source(path, Path(path).name, size=Path(path).stat().st_size)
    else:
        with open(path, "rb") as pipe:  # noqa: PTH123 - Path("") would mean "."
            yield Source(path, Path(path).name, piped=_drained(pipe))


def _find_remote(url: str) -> list[Source]:
    """The order and the hidden files are those of a local folder."""
    shown = [
        Source(file_url, name, named, size)
        for file_url, name, size, named in remote.files(url)
        if named or not any(map(_is_hidden, name.split("/")))
    ]
    return sorted(shown, key=lambda file: list(map(_natural, file.name.split("/"))))


def _walk(folder: str, prefix: str) -> Iterator[Source]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: _natural(entry.name))
    except OSError as error:
        yield Source(folder, prefix, error=f"cannot read it: {reason(error)}")
        return
    for entry in entries:
        if _is_hidden(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path, f"{prefix}{entry.name}/")
        elif entry.is_file() and not _is_own_output(entry):
            yield Source(entry.path, prefix + entry.name, False, entry.stat().st_size)


def _is_own_output(entry: os.DirEntry[str]) -> bool:
    """The shell has just made it, as in `replay . --json > out.jsonl`."""
    try:
        return entry.stat().st_size == 0 and os.path.samestat(entry.stat(), os.fstat(1))
    except OSError:
        return False


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("node_modules", "__pycache__")


def _natural(name: str) -> tuple[str, str]:
    """Call 1000 comes after call 999."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def _explained(path: str, error: Exception) -> str:
    if not isinstance(error, FileNotFoundError):
        return reason(error)
    import shutil
    from difflib import get_close_matches

    if shutil.which(path):
        return "no such file or folder; if it is the program to run, put -- before it"
    folder = Path(path).parent
    names = [file.name for file in folder.glob("*")] if not _URL.match(path) else []
    close = get_close_matches(Path(path).name, names, 1, 0.75)
    return "no such file or folder" + (f"; did you mean {folder / close[0]}?" if close else "")


def _drained(pipe: IO[bytes]) -> bytes:
    # Not spooled to a file, since `curl -v` output holds credentials.
    return _joined(iter(lambda: pipe.read(BLOCK_BYTES), b""), "piped input")


def _joined(blocks: Iterable[bytes], what: str) -> bytes:
    held = bytearray()
    for block in blocks:
        held += block
        if len(held) > limits.DOCUMENT_BYTES:
            limit = limits.DOCUMENT_BYTES // limits.MIB
            raise LimitExceeded(f"it is larger than the limit of {limit} MiB for {what}")
    return bytes(held)


def _peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first block, and all the blocks."""
    head = next(blocks, b"")
    return head, chain([head] if head else [], blocks)
