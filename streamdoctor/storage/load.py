"""From a file to its traces. The format is known by the content, never by the name."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

from streamdoctor.model.trace import Trace
from streamdoctor.storage.importers import bodies, cassettes, curl, event_logs, har, recordings
from streamdoctor.storage.sources import Source


class Importer(Protocol):
    def recognises(self, head: bytes) -> bool: ...
    def load(self, source: Source) -> Iterator[Trace]: ...


# The first that recognises a file reads it.
IMPORTERS: tuple[Importer, ...] = (recordings, event_logs, har, curl, cassettes, bodies)
_HEAD_BYTES = 1 << 15


def load(source: Source) -> Iterator[Trace]:
    head = source.head()[:_HEAD_BYTES]
    importer = next(importer for importer in IMPORTERS if importer.recognises(head))
    for index, trace in enumerate(importer.load(source)):
        yield replace(trace, source=source.path, name=source.name, index=index)
