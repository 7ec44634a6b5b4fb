"""Reading back what a run printed, within a limit."""

import collections
import contextlib
import os
import tempfile
from collections.abc import Iterator
from typing import IO

from streamdoctor.model import limits

# So much of the start of an output, and of its end, is never thinned.
_KEPT_BYTES = limits.MIB // 4
_MOST_REPEATS = 100
# A shorter line may be a part of an answer's layout, such as a blank one.
_SHORTEST_LOG_LINE = 16
_DIGITS = b"0123456789"


def tail(file: IO[bytes], size: int) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    # The mark lets masking know the rest of a credential that was cut.
    mark = "…" if file.tell() else ""
    return mark + file.read().decode("utf-8", "replace").replace(os.linesep, "\n")


@contextlib.contextmanager
def thinned(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield a copy of a long output without its repeats, or a short output itself."""
    if file.seek(0, os.SEEK_END) <= 2 * _KEPT_BYTES:
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        copy.writelines(without_repeats(file))
        yield copy


def without_repeats(file: IO[bytes]) -> Iterator[bytes]:
    """Yield a long log without the lines that it has had many times, with only other numbers."""
    end = file.seek(0, os.SEEK_END) - _KEPT_BYTES
    file.seek(0)
    yield file.read(_KEPT_BYTES) + file.readline()
    times = collections.Counter[int]()
    while file.tell() < end:
        kept = []
        for line in file.readlines(min(limits.MIB, end - file.tell())):
            words = line.translate(None, _DIGITS)
            if len(words) >= _SHORTEST_LOG_LINE:
                if times[key := hash(words)] == _MOST_REPEATS:
                    continue
                times[key] += 1
            kept.append(line)
        yield b"".join(kept)
    yield file.read()
