"""Numbered blocks: which tool call an event is for, when its index is absent or wrong."""

from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.answer import Kind
from streamdoctor.model.updates import StreamedPart

Index = int | None


class Blocks:
    """The blocks of one attempt. It holds the calls, and knows only the kind of the others."""

    def __init__(self, out: UpdateLog) -> None:
        self._out = out
        self._calls: dict[Index, StreamedPart] = {}
        # None stands for a block with no value of interest, such as a tool's result.
        self._others: dict[Index, Kind | None] = {}
        self._latest_call: StreamedPart | None = None
        self._given: dict[StreamedPart, str] = {}

    def start(self, index: Index, kind: Kind | None) -> None:
        """A block that is no call."""
        self._calls.pop(index, None)
        self._others[index] = kind

    def start_call(self, index: Index, call: StreamedPart, given: str = "") -> StreamedPart:
        """The arguments `given` in the start stand only if no delta brings others."""
        held = self._calls.get(index)
        if index is None:
            self._out.note(Anomaly.INDEX_MISSING, "a tool call starts with no index")
        if held and held.awaits_close and not (held.id or held.name):
            # Its first deltas came before its start.
            held.kind, held.id, held.name = call.kind, call.id, call.name
            return held
        if held and is_same_call(held, call.id, call.name):
            discard_repeated(self._out, held)
        self._others.pop(index, None)
        self._calls.pop(None, None)
        self._calls[index] = self._latest_call = self._out.open(call)
        self._given[call] = given
        return call

    def stop(self, index: Index) -> StreamedPart | None:
        """Returns the block's call, if it has one."""
        call = self._call_at(index)
        if call:
            call.awaits_close = False
            self._keep_given(call)
        return call

    def close(self) -> None:
        """The attempt is over, whether or not its calls were stopped."""
        for call in list(self._given):
            self._keep_given(call)

    def call_for_delta(self, index: Index) -> StreamedPart | None:
        """Where a delta of arguments goes. None if it belongs to no call."""
        if call := self._call_at(index):
            return call
        if index in self._others:
            kind = self._others[index]
            if kind is None:
                return None
            note_misplaced(self._out, "call", kind)
            return self._open_call()
        self._out.note(Anomaly.PART_NOT_OPEN, f"a delta is for block {index}, never started")
        nameless = StreamedPart("call", syntax="object", awaits_close=True)
        return self._open_call() or self.start_call(index, nameless)

    def check_delta(self, index: Index, kind: Kind) -> bool:
        """False, with a note, if this text or reasoning is for a block of another kind."""
        call = self._calls.get(index)
        block_kind = "call" if call and call.awaits_close else self._others.get(index)
        if block_kind and block_kind != kind:
            note_misplaced(self._out, kind, block_kind)
            return False
        return True

    def _call_at(self, index: Index) -> StreamedPart | None:
        if index in self._calls or index in self._others:
            return self._calls.get(index)
        if index is None and self._open_call():
            self._out.note(Anomaly.INDEX_MISSING, "an event of a tool call has no index")
            return self._latest_call
        # A call that started with no index has the next that is new.
        if None in self._calls and self._calls[None].awaits_close:
            self._calls[index] = self._calls.pop(None)
        return self._calls.get(index)

    def _keep_given(self, call: StreamedPart) -> None:
        given = self._given.pop(call, "")
        if not call.history:
            self._out.snapshot(call, given)

    def _open_call(self) -> StreamedPart | None:
        call = self._latest_call
        return call if call and call.awaits_close else None


def is_same_call(call: StreamedPart, id: str | None, name: str) -> bool:
    return bool(id) and (call.id, call.name) == (id, name)


def discard_repeated(out: UpdateLog, call: StreamedPart) -> None:
    out.note(Anomaly.OPENS_AGAIN, "a tool call starts twice, under one id")
    out.drop([call])


def note_misplaced(out: UpdateLog, delta_kind: str, block_kind: str) -> None:
    what = "arguments" if delta_kind.endswith("call") else delta_kind
    out.note(Anomaly.DELTA_MISPLACED, f"a delta of {what} is addressed to a {block_kind} block")
