"""Where the stand-in pauses in an answer, so that the user can act while the upstream is open."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from streamdoctor.model.observation import Fact
from streamdoctor.model.services import LeftOpen
from streamdoctor.model.trace import Script
from streamdoctor.model.updates import Deltas
from streamdoctor.net.matching import Choice
from streamdoctor.net.standin import Call
from streamdoctor.probes.python import STOP_HEADER
from streamdoctor.scenarios.deltas import plain_deltas, renumbered
from streamdoctor.scenarios.pieces import Pieces
from streamdoctor.scenarios.scenario import Turn

# How long a subject has to do what it should do at once: pass on a delta, or close a call.
PATIENCE_SECONDS = 3.0
# After a disconnect the provider says a word at this interval, for longer than the subject has.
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


PauseIn = Callable[[Choice], Pause | None]


class Pausing:
    """Pauses the first reply of a run in which `pause_in` finds a place."""

    def __init__(self, pause_in: PauseIn | None) -> None:
        self._pause_in = pause_in
        self.pause: Pause | None = None
        self._unpaused: Script | None = None

    @property
    def is_paused(self) -> bool:
        return bool(self.pause and self.pause.is_reached)

    def applied_to(self, choice: Choice) -> Choice:
        if self.pause is None and self._pause_in and (pause := self._pause_in(choice)):
            self.pause, self._unpaused = pause, choice.script
            return replace(choice, script=pause.script)
        return choice

    def holds(self, call: Call, chunk: int) -> bool:
        return bool(self.pause and self.pause.script is call.script and self.pause.holds(chunk))

    def resume(self) -> None:
        self._pause_in = None
        if self.pause:
            self.pause.is_over = True

    def restore(self, calls: Sequence[Call]) -> None:
        """Give the paused call its scenario's own script again, by which it is judged."""
        for call in calls:
            if self.pause and call.script is self.pause.script:
                call.script = self._unpaused


def left_open(calls: Sequence[Call], waited_for: Sequence[Call]) -> list[Fact]:
    """State which of those waited for have not ended. A runaway read to its bound counts too."""
    return [
        LeftOpen(call=number, seconds=PATIENCE_SECONDS)
        for number, call in enumerate(calls, 1)
        if any(call is each for each in waited_for) and (not call.has_ended or call.reached_bound)
    ]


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


def for_cut(choice: Choice) -> Pause | None:
    """The script of `page-cut` is whole, and is marked as the one to break."""
    return in_text(choice.script) if choice.script.is_edited else None


def for_disconnect(choice: Choice) -> Pause | None:
    """The script of `disconnect` stops half way. This one has more to say after that."""
    script = choice.script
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
