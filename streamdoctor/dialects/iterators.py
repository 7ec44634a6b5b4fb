"""What SDKs' plain iterators expect. They put nothing together, but may skip an event or stop.

A program then gets what our reader does, less what those events brought. So no value is followed
here: the updates say afterwards what was lost.
"""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from streamdoctor.dialects.expectations import SdkModel
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.answer import Answer
from streamdoctor.model.clashes import Client, SdkCause
from streamdoctor.model.records import Usage
from streamdoctor.model.updates import Counted, Deltas, PartDropped, PartOpened, StreamedPart

_VALUES = {"text": "text", "call": "a tool call"}


class _Reason(NamedTuple):
    cause: SdkCause
    event: int
    detail: str


class IteratorExpectations(SdkModel):
    iterators: ClassVar[tuple[Client, ...]]
    # The values of which anything is claimed.
    values: ClassVar[tuple[str, ...]] = ("text", "a tool call", "the usage")
    # Otherwise they give a call in pieces, and what the pieces come to is the program's affair.
    gives_whole_calls: ClassVar[bool] = False

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._skipped: dict[Client, dict[int, _Reason]] = {each: {} for each in self.iterators}
        self._stopped: dict[Client, _Reason] = {}

    def raise_in(self, client: Client, error: str, cause: SdkCause, detail: str) -> None:
        if not self._stop_before(client, self.out.event):
            self.clash(cause, detail, client.raises(error))

    def skip_in(self, client: Client, cause: SdkCause, detail: str) -> None:
        """The client passes over this event."""
        self._skipped[client][self.out.event] = _Reason(cause, self.out.event, detail)

    def stop_in(self, client: Client, cause: SdkCause, detail: str, event: int = 0) -> None:
        """The client ends in silence, and yields neither this event nor any later one."""
        event = event or self.out.event
        if not self._stop_before(client, event):
            self._stopped[client] = _Reason(cause, event, detail)

    def compare(self, answer: Answer, usage: Usage) -> None:
        # Whether an iterator raises at an error can depend on how the bytes arrive.
        if self.out.failed:
            return
        for client in self.iterators:
            for reason, how in self._differences(client):
                self.clash(reason.cause, reason.detail, client.differs(how), event=reason.event)

    def _differences(self, client: Client) -> Iterator[tuple[_Reason, str]]:
        dropped = {
            each.part: each.event for each in self.out.updates if isinstance(each, PartDropped)
        }
        last_text = 0
        for value, event, part in self._sources(client):
            missed = self._stop_before(client, event) or self._skipped[client].get(event)
            is_blank = part is not None and not (part.name or part.history)
            if missed:
                if part not in dropped and not is_blank:
                    yield missed, f"loses {value}"
            elif value == "a tool call" and not self.gives_whole_calls:
                continue
            elif part in dropped:
                restart = _Reason(SdkCause.RESTARTED, dropped[part], "the stream starts again")
                yield restart, f"has already given {value} that is discarded"
            elif is_blank:
                blank = _Reason(
                    SdkCause.FIELD_MISSING, event, "a call has no name and no arguments"
                )
                yield blank, "gives an empty call"
            elif value == "text":
                if event < last_text:
                    late = _Reason(SdkCause.OUT_OF_ORDER, event, "the text of two blocks is mixed")
                    yield late, "gives the text in another order"
                last_text = event

    def _stop_before(self, client: Client, event: int) -> _Reason | None:
        stop = self._stopped.get(client)
        return stop if stop and stop.event <= event else None

    def _sources(self, client: Client) -> Iterator[tuple[str, int, StreamedPart | None]]:
        """The events that bring each value, in the answer's order."""
        for opened in self.out.updates:
            if (
                not isinstance(opened, PartOpened)
                or _VALUES.get(opened.part.kind) not in self.values
            ):
                continue
            part = opened.part
            events = [opened.event] if part.kind == "call" else []
            for update in part.history:
                if not isinstance(update, Deltas):
                    events.append(update.event)
                elif self._skipped[client] or self._stop_before(client, update.events[-1]):
                    events += update.events
                else:
                    # The client gets all of this run, so its two ends tell as much as the whole.
                    events += update.events[0], update.events[-1]
            yield from ((_VALUES[part.kind], event, part) for event in events)
        if "the usage" in self.values:
            counts = [each.event for each in self.out.updates if isinstance(each, Counted)]
            yield from (("the usage", event, None) for event in counts[-1:])


def first_holding(marks: tuple[bytes, ...], first: int, data: list[bytes]) -> int:
    """The number of the first JSON object in a batch that holds any of `marks`, or else 0."""
    whole = b"\n".join(data)
    # A search for one byte is many times as quick.
    if found := [mark for mark in marks if mark[0] in whole and mark in whole]:
        for event, each in enumerate(data, first):
            if each.startswith(b"{") and any(mark in each for mark in found):
                return event
    return 0
