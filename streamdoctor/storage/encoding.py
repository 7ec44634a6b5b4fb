"""The one place where a file's bytes become text."""

import codecs
import json
from collections.abc import Iterable, Iterator


def as_utf8(head: bytes, blocks: Iterable[bytes], *, is_body: bool = False) -> Iterator[bytes]:
    """A text file's blocks, of which `head` is the first, in UTF-8 with no byte order mark.

    A response's body keeps a UTF-8 mark, since servers send one and clients break on it.
    """
    encoding: str = json.detect_encoding(head)
    if is_body:
        encoding = encoding.removesuffix("-sig")
    # Bytes that are not valid UTF-8 are kept, since the server may have sent them.
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    for text in codecs.iterdecode(blocks, encoding, errors):
        yield text.encode("utf-8", errors)
