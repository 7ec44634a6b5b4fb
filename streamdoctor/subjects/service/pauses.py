"""Where the stand-in pauses in an answer, so that the client can act while the upstream is open."""

import itertools
import time
from dataclasses import dataclass, replace

from streamdoctor.model.trace import Script
from streamdoctor.model.updates import Deltas
from streamdoctor.probes.python import STOP_HEADER
from streamdoctor.scenarios.deltas import plain_deltas, renumbered
from streamdoctor.scenarios.pieces import Pieces
from streamdoctor.scenarios.scenario import Turn

# After a disconnect the provider says a word at this interval, for longer than the service has.
_DRIP_SECONDS = 0.05
_DRIPS = 200


@dataclass
class Pause:
    """The script has one event in each chunk, and waits before chunk `at`, counted from 0."""

    script: Script
    at: int
    # The text that has been sent by then.
    sent: str
    is_reached: bool = False
    is_over: bool = False
    _dripping_since: float | None = None

    def drip(self) -> None:
        self._dripping_since = time.monotonic()

    def holds(self, chunk: int) -> bool:
        if chunk < self.at or self.is_over:
            return False
        self.is_reached = True
        if self._dripping_since is None:
            return True
        return time.monotonic() < self._dripping_since + (chunk - self.at) * _DRIP_SECONDS


def in_text(script: Script) -> Pause | None:
    """After a third of the text. None if the text does not come in several deltas."""
    reading = Turn(script).reading
    deltas = (each for each in reading.updates if isinstance(each, Deltas))
    events = sorted({event for each in deltas if each.part.kind == "text" for event in each.events})
    if len(events) < 2:
        return None
    pieces, at = Pieces(reading), events[len(events) // 3 or 1] - 1
    script = replace(script, chunks=[(None, piece.raw) for piece in pieces.events])
    sent = Turn(replace(script, chunks=script.chunks[:at])).reading.answer.joined("text")
    return Pause(script, at, sent)


def for_disconnect(script: Script) -> Pause | None:
    """The script of `disconnect` stops half way. This one has more to say after that."""
    if STOP_HEADER not in script.response.headers:
        return None
    reading = Turn(script).reading
    pieces = Pieces(reading)
    events = list(pieces.events)
    at = len(events)
    if deltas := plain_deltas(pieces):
        events += itertools.repeat(deltas[-1].saying(" more", pieces), _DRIPS)
    chunks = [(None, piece.raw) for piece in renumbered(events, pieces, at)]
    headers = {key: value for key, value in script.response.headers.items() if key != STOP_HEADER}
    response = replace(script.response, headers=headers)
    longer = replace(script, response=response, chunks=[*chunks, (None, b"")])
    return Pause(longer, at, reading.answer.joined("text"))
