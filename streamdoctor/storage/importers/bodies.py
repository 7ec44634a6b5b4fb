"""A response body on its own, which is what a file is when it is nothing else."""

import re
from collections.abc import Iterator

from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.errors import NotAStream
from streamdoctor.model.trace import Chunks, End, Trace
from streamdoctor.storage.compression import EndsEarly
from streamdoctor.storage.sources import Source

_OTHER_FILES = {
    rb'\{"type": ?"(?:result|finding|summary|difference|problem|skipped)", ?"(?:source|streams)"': (
        "it is saved `--json` output, which only `streamdoctor diff` reads"
    ),
    rb'\[?\s*\{\s*"(?:kind": ?"recording|event_type": ?"call)"': (
        "it is a recording or an event log that was reformatted; keep one JSON object to a line"
    ),
    rb"PK\x03\x04|.{257}ustar|7z\xbc\xaf": "it is an archive; unpack it and give the folder",
    rb"BZh\d1AY|\xfd7zXZ": "it is compressed with bzip2 or xz; use gzip or Zstandard",
    rb"\x89PNG|\xff\xd8\xff|GIF8|%PDF-": "it is an image or a PDF",
    rb"\xd4\xc3\xb2\xa1|\n\r\r\n.{4}M<": "it is a packet capture; export the response body",
    rb"\{\\rtf": "it is rich text; save it as plain text",
}


def recognises(head: bytes) -> bool:
    for pattern, cause in _OTHER_FILES.items():
        if re.match(pattern, head, re.DOTALL):
            raise NotAStream(cause)
    return True


def load(source: Source) -> Iterator[Trace]:
    def body() -> Iterator[Chunks | End]:
        try:
            yield from (Chunks([block]) for block in source.blocks(is_body=True))
        except EndsEarly as error:
            anomaly = Anomaly.FILE_ENDS_EARLY, f"the file is not whole: {error}"
            yield End("torn", anomalies=(anomaly,))
        else:
            yield End()

    yield Trace(body=body, line_offset=0)
