"""gzip and Zstandard: known by content when reading, and by the file's suffix when writing.

Brotli is only read, and only where a header names it.
"""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError

_GZIP_MAGIC, _ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_GZIP_WINDOW = 31
_GZIP_OR_ZLIB_WINDOW = 47
PIECE_BYTES = 1 << 18


class EndsEarly(StreamdoctorError):
    """Raised after everything that the data does hold was yielded."""


def _zstd() -> ModuleType:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def is_compressed(head: bytes) -> bool:
    return head.startswith((_GZIP_MAGIC, _ZSTD_MAGIC))


class Inflater:
    """Decompresses in bounded pieces as the bytes arrive, through any number of members.

    Bytes in no content encoding, or in one that is not known here, pass through.
    """

    def __init__(self, content_encoding: str = "gzip") -> None:
        self.is_active = content_encoding.strip().lower() in ("gzip", "x-gzip", "deflate")
        self._decoder: Any = None
        self._compressed = 0
        self._inflated = 0

    def feed(self, data: bytes) -> Iterator[bytes]:
        if not self.is_active:
            yield data
            return
        self._compressed += len(data)
        has_more = bool(data)
        while has_more:
            self._decoder = self._decoder or _decoder_for(data)
            if piece := self._next_piece(data):
                yield piece
            if self._decoder.eof:
                data, self._decoder = self._decoder.unused_data, None
                has_more = bool(data)
            else:
                # zlib hands back the input that it has not reached, and Zstandard keeps it.
                data = getattr(self._decoder, "unconsumed_tail", b"")
                has_more = bool(piece or data)

    def finish(self) -> None:
        if self._decoder:
            raise EndsEarly("the compressed data stops in the middle")

    def _next_piece(self, data: bytes) -> bytes:
        try:
            piece: bytes = self._decoder.decompress(data, PIECE_BYTES)
        except (zlib.error, _zstd().ZstdError) as error:
            raise EndsEarly(f"the compressed data is damaged ({error})") from None
        self._inflated += len(piece)
        limits.check_inflated_size(self._inflated, self._compressed)
        return piece


def _decoder_for(start: bytes) -> Any:
    if _ZSTD_MAGIC.startswith(start[:4]):
        return _zstd().ZstdDecompressor()
    return zlib.decompressobj(_GZIP_OR_ZLIB_WINDOW)


def inflate(blocks: Iterable[bytes]) -> Iterator[bytes]:
    inflater = Inflater()
    for block in blocks:
        yield from inflater.feed(block)
    inflater.finish()


def inflate_brotli(data: bytes) -> Iterator[bytes]:
    import brotli

    decoder, size = brotli.Decompressor(), 0
    try:
        piece = decoder.process(data, output_buffer_limit=PIECE_BYTES)
        while piece:
            size += len(piece)
            limits.check_inflated_size(size, len(data))
            yield piece
            piece = decoder.process(b"", output_buffer_limit=PIECE_BYTES)
    except brotli.error:
        raise EndsEarly("the compressed data is damaged") from None
    if not decoder.is_finished():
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
    level = 19 if len(data) < limits.MIB // 4 else 9
    return bytes(_zstd().compress(data, level))
