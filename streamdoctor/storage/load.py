"""From a file to its traces. The format is known by the content, never by the name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

from streamdoctor.model import jsonio
from streamdoctor.model.errors import BodyElsewhere, NotAStream, UnreadableCall
from streamdoctor.model.trace import Trace
from streamdoctor.storage.importers import (
    bodies,
    containers,
    curl,
    dumps,
    event_logs,
    httprr,
    recordings,
)
from streamdoctor.storage.sources import Source


class Importer(Protocol):
    def recognises(self, head: bytes) -> bool: ...
    def load(self, source: Source) -> Iterator[Trace | UnreadableCall]: ...


# The first that recognises a file, and finds something in it, reads it.
IMPORTERS: tuple[Importer, ...] = (recordings, event_logs, httprr, curl, containers, bodies)
_HEAD_BYTES = 1 << 15
_MOST_NAMED = 5
_OPENING_FENCE = re.compile(rb"\s*```\w*(?=\s+\{)")


def load(source: Source) -> Iterator[Trace]:
    """Calls that cannot be read keep their index, and are reported after all the others."""
    unreadable: dict[int, UnreadableCall] = {}
    has_stream = False
    for index, found in enumerate(_imported(_unfenced(source))):
        if isinstance(found, UnreadableCall):
            unreadable[index] = found
        else:
            has_stream |= found.streamed
            yield replace(found, source=source.path, name=source.name, index=index)
    if unreadable:
        is_elsewhere = all(isinstance(each, BodyElsewhere) for each in unreadable.values())
        # In a folder, the files that hold the bodies are read in their turn.
        error = NotAStream if is_elsewhere and not has_stream else UnreadableCall
        raise error(_listed(unreadable))


def _unfenced(source: Source) -> Source:
    """A named file that is one JSON object in a Markdown fence stands for that object."""
    fence = _OPENING_FENCE.match(source.head()) if source.named else None
    if not fence:
        return source
    # The line ends stay, so that lines keep their numbers.
    blank_lines = b"\n" * fence[0].count(b"\n")
    inside = blank_lines + source.whole()[fence.end() :].rstrip().removesuffix(b"```")
    document = jsonio.loads_or(inside)
    if document is None:
        return source
    # A lone chunk is a dump, which is read as any other paste is.
    is_dump = dumps.is_chunk(document) and "error" not in document
    return source if is_dump else replace(source, piped=inside)


def _imported(source: Source) -> Iterator[Trace | UnreadableCall]:
    head = source.head()[:_HEAD_BYTES]
    for importer in IMPORTERS:
        if importer.recognises(head):
            found = importer.load(source)
            if first := next(found, None):
                yield first
                yield from found
                return


def _listed(unreadable: dict[int, UnreadableCall]) -> str:
    causes = [f"call {index} cannot be read: {cause}" for index, cause in unreadable.items()]
    if len(causes) > _MOST_NAMED:
        causes[_MOST_NAMED:] = [f"nor can {len(causes) - _MOST_NAMED} more"]
    return "; ".join(causes)
