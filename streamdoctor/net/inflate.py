"""Undoing a Content-Encoding as the bytes arrive."""

import zlib
from collections.abc import Iterator

from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_PIECE_BYTES = limits.MIB


class Inflater:
    """Bytes in no encoding, or in one that is not known here, pass through."""

    def __init__(self, content_encoding: str) -> None:
        self.is_active = content_encoding.strip().lower() in ("gzip", "x-gzip", "deflate")
        self._decoder = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._compressed = 0
        self._inflated = 0

    @property
    def is_midway(self) -> bool:
        return self._compressed > 0 and not self._decoder.eof

    def feed(self, data: bytes) -> Iterator[bytes]:
        if not self.is_active:
            yield data
            return
        self._compressed += len(data)
        while True:
            if self._decoder.eof and data:
                self._decoder = zlib.decompressobj(_GZIP_OR_ZLIB)
            piece = self._inflate(data)
            if piece:
                yield piece
            data = self._decoder.unused_data or self._decoder.unconsumed_tail
            if not data and len(piece) < _PIECE_BYTES:
                return

    def _inflate(self, data: bytes) -> bytes:
        try:
            piece = self._decoder.decompress(data, _PIECE_BYTES)
        except zlib.error:
            raise StreamdoctorError("the body is not compressed as its header says") from None
        self._inflated += len(piece)
        limits.check_inflated_size(self._inflated, self._compressed)
        return piece
