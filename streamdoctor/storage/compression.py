"""gzip and Zstandard: known by content when reading, and by the file's suffix when writing."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError

_GZIP_MAGIC, _ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_GZIP_WINDOW = 31
_STEP = 1 << 18


class EndsEarly(StreamdoctorError):
    """Raised after everything that the file does hold was yielded."""


def _zstd() -> ModuleType:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def is_compressed(head: bytes) -> bool:
    return head.startswith((_GZIP_MAGIC, _ZSTD_MAGIC))


def inflate(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Decompress in bounded steps, through any number of members or frames."""
    decoder: Any = None
    read = written = 0
    for data in blocks:
        read += len(data)
        pending = True
        while pending:
            if decoder is None:
                is_gzip = data.startswith(_GZIP_MAGIC[:1])
                decoder = (
                    zlib.decompressobj(_GZIP_WINDOW) if is_gzip else _zstd().ZstdDecompressor()
                )
            try:
                piece = decoder.decompress(data, _STEP)
            except (zlib.error, _zstd().ZstdError) as error:
                raise EndsEarly(f"the compressed data is damaged ({error})") from None
            written += len(piece)
            limits.check_inflated_size(written, read)
            if piece:
                yield piece
            if decoder.eof:
                data, decoder = decoder.unused_data, None
                pending = bool(data)
            else:
                data = getattr(decoder, "unconsumed_tail", b"")
                pending = bool(piece or data)
    if decoder is not None:
        raise EndsEarly("the compressed data stops in the middle")


class Packer:
    """Compresses for a file name. What `pack` has returned can be read back even with no end."""

    def __init__(self, name: str) -> None:
        self.pack: Callable[[bytes], bytes] = bytes
        self.finish: Callable[[], bytes] = bytes
        if name.endswith(".gz"):
            gzip = zlib.compressobj(6, wbits=_GZIP_WINDOW)
            self.pack = lambda data: gzip.compress(data) + gzip.flush(zlib.Z_SYNC_FLUSH)
            self.finish = gzip.flush
        elif name.endswith(".zst"):
            zstd = _zstd()
            # A small window, since a proxy holds one of these for every open stream.
            frame = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 17})
            self.pack = lambda data: frame.compress(data, frame.FLUSH_BLOCK)
            self.finish = frame.flush


def pack_tightly(name: str, data: bytes) -> bytes:
    if name.endswith(".gz"):
        return zlib.compress(data, 9, wbits=_GZIP_WINDOW)
    return bytes(_zstd().compress(data, 19 if len(data) < limits.MIB // 4 else 9))
