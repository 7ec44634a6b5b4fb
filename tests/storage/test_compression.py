import gzip
import zlib

import brotli
import pytest

from streamdoctor.model import limits
from streamdoctor.model.errors import LimitExceeded
from streamdoctor.model.trace import End
from streamdoctor.storage.compression import PIECE_BYTES, EndsEarly, Inflater
from streamdoctor.storage.importers.exchange import inflated


@pytest.mark.parametrize("step", [1, 7, 1000])
@pytest.mark.parametrize(
    ("coding", "packed"),
    [
        ("GZIP", gzip.compress(b"one ") + gzip.compress(b"two")),
        ("deflate", zlib.compress(b"one two")),
    ],
    ids=["two gzip members", "deflate"],
)
def test_the_body_is_the_same_however_it_is_cut(coding, packed, step):
    inflater = Inflater(coding)
    reads = [packed[start : start + step] for start in range(0, len(packed), step)]
    assert b"".join(piece for data in reads for piece in inflater.feed(data)) == b"one two"
    inflater.finish()
    list(inflater.feed(packed[:5]))
    with pytest.raises(EndsEarly, match="stops in the middle"):
        inflater.finish()


def test_a_dense_body_comes_in_bounded_pieces_up_to_the_limit(monkeypatch):
    packed = gzip.compress(bytes(3 * limits.MIB))
    assert list(map(len, Inflater("gzip").feed(packed))) == [PIECE_BYTES] * 12
    monkeypatch.setattr(limits, "INFLATED_BYTES", limits.MIB)
    with pytest.raises(LimitExceeded):
        list(Inflater("gzip").feed(packed))


def test_a_saved_brotli_body_may_be_whole_cut_or_already_decoded():
    text = b"".join(b"data: %d\n\n" % number**3 for number in range(500))
    packed = brotli.compress(text)
    assert inflated(packed, "br") == inflated(text, "br") == (text, End())
    start, end = inflated(packed[: len(packed) // 2], "br")
    assert start and text.startswith(start) and end.how == "cut"
