"""Legal variations: the same stream said in another way, so the result must not change."""

import re
from dataclasses import replace
from itertools import pairwise

from streamdoctor.framing.detect import encode
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.trace import Script, TimedChunk
from streamdoctor.scenarios.deltas import Delta, plain_deltas, renumbered
from streamdoctor.scenarios.pieces import Pieces
from streamdoctor.scenarios.shapes.evidence import ANY_MODEL, ANY_NETWORK, ANY_SSE_SERVER
from streamdoctor.scenarios.shapes.shape import shape

_NOT_ASCII = re.compile(rb"[\x80-\xff]")


@shape(ANY_NETWORK, stage="edit_recorded", varies="reads", is_beyond_events=True)
def rechunk(clean: Script, pieces: Pieces, event: int) -> Script:
    """Reads end inside a field's name, a value and a blank line, and never after an event."""
    chunks: list[TimedChunk] = []
    carried = b""
    for time, raw in pieces.timed(pieces.events, rest=True):
        wide = _NOT_ASCII.search(raw)
        cuts = {3, len(raw) // 2, wide.end() if wide else 0, len(raw) - 1}
        for start, end in pairwise([0, *sorted(at for at in cuts if 0 < at < len(raw))]):
            chunks.append((time, carried + raw[start:end]))
            carried = b""
        carried += raw[-1:]
    return replace(clean, chunks=[*chunks, (chunks[-1][0] if chunks else None, carried)])


@shape(ANY_SSE_SERVER, stage="edit_recorded", varies="framing", is_beyond_events=True)
def reframe(clean: Script, pieces: Pieces, event: int) -> Script:
    """Line endings are swapped between LF and CRLF, and comments come between events."""
    if pieces.framing == "coded-lines":
        raise DoesNotApply("this framing has one line ending, and no comments")
    if pieces.framing not in ("sse", "ndjson"):
        raise DoesNotApply("the body has no lines to reframe")
    newline = b"\n" if b"\r\n" in pieces.reading.head else b"\r\n"
    has_comments = pieces.framing == "sse" and pieces.reading.dialect.allows_comments
    events = []
    for piece in pieces.events:
        raw = encode(pieces.framing, piece.name, piece.data)
        raw = b": keep-alive\n\n" * has_comments + raw
        events.append(piece._replace(raw=raw.replace(b"\n", newline)))
    return replace(clean, chunks=pieces.timed(events, rest=True))


@shape(ANY_MODEL, stage="edit_recorded")
def split_deltas(clean: Script, pieces: Pieces, event: int) -> Script:
    """Wherever a value's first character comes again, it is a delta of its own."""
    deltas = plain_deltas(pieces)
    splits: dict[int, tuple[Delta, list[str]]] = {}
    for delta in deltas:
        start = delta.part.history[0]
        kept = delta.text[0] if delta.event == start.event else ""
        texts = re.split(f"({re.escape(start.text[0])})", delta.text[len(kept) :], maxsplit=4)
        if len(texts) > 1:
            splits[delta.event] = delta, list(filter(None, [kept + texts[0], *texts[1:]]))
    if not splits:
        # The empty string is a prefix of any text.
        delta = min(deltas, key=lambda delta: abs(delta.event - event))
        half = (len(delta.text) + 1) // 2
        splits[delta.event] = delta, [delta.text[:half], "", *filter(None, [delta.text[half:]])]
    events = []
    for number, piece in enumerate(pieces.events, 1):
        if number in splits:
            events += [splits[number][0].saying(text, pieces) for text in splits[number][1]]
        else:
            events.append(piece)
    return replace(clean, chunks=pieces.timed(renumbered(events, pieces), rest=True))
