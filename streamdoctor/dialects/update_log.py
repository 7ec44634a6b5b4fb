"""Where a dialect writes what each event means."""

from typing import Any

from streamdoctor.dialects.failures import inner_reason
from streamdoctor.dialects.finish_reasons import CUT_SHORT, meaning_of
from streamdoctor.model import jsonio
from streamdoctor.model.anomalies import Anomaly, Occurrence
from streamdoctor.model.excerpt import where_they_part
from streamdoctor.model.updates import (
    Counted,
    Deltas,
    Ended,
    Failed,
    Finished,
    PartDropped,
    PartOpened,
    Snapshot,
    Started,
    StreamedPart,
    Update,
)


class UpdateLog:
    """The updates of one stream so far. Those of one part are in order."""

    def __init__(self) -> None:
        self.updates: list[Update] = []
        self.parts: list[StreamedPart] = []
        self.anomalies: dict[Anomaly, Occurrence] = {}
        # Of the tokens counted, those read from a cache or written to one, and those of reasoning.
        self.cached_tokens = 0
        self.reasoning_tokens = 0
        # The stream's own total shows that the output's count lacks them.
        self.is_reasoning_apart = False
        self.unbilled_tokens = 0
        self.cache_written_tokens = 0
        self.event = 0
        self.started = False
        self.ended = False
        self.failed = False
        # There was output that no part holds, such as an image.
        self.has_other_output = False
        # How many things were written, and the last delta among them.
        self.writes = 0
        self.last_delta: tuple[StreamedPart, str] | None = None
        self._runs: dict[StreamedPart, tuple[Deltas, list[str], list[int]]] = {}
        self._counted: Counted | None = None
        self._attempt_start = 0

    def start(self, id: str = "", model: str = "") -> None:
        if self.ended:
            self._attempt_start = len(self.parts)
        self.started, self.ended = True, False
        self._write(Started(self.event, id or None, model or None))

    def restart(self) -> None:
        """An opening event came again. An attempt that it interrupts is void."""
        attempt, self._attempt_start = self.parts[self._attempt_start :], len(self.parts)
        if self.ended:
            detail = "a second response follows the terminal event"
            self.note(Anomaly.OPENS_AGAIN, detail)
            return
        if any(part.history for part in attempt):
            detail = "the stream starts again; what came before is discarded"
            self.note(Anomaly.OPENS_AGAIN_OVER_CONTENT, detail)
        else:
            self.note(Anomaly.OPENS_AGAIN, "the opening event comes twice")
        self.drop(attempt)

    def open(self, part: StreamedPart) -> StreamedPart:
        self.parts.append(part)
        self._write(PartOpened(self.event, part))
        return part

    def drop(self, parts: list[StreamedPart]) -> None:
        for part in parts:
            part.awaits_close = False
            self._write(PartDropped(self.event, part))

    def drop_repeated_calls(self) -> None:
        """A second response adds to the first, but a call that both make is still one call."""
        if Anomaly.OPENS_AGAIN in self.anomalies:
            calls = [part for part in self.parts if part.kind == "call" and part.id]
            last = {(call.id, call.name, self.value(call)): call for call in calls}
            kept = set(last.values())
            self.drop([call for call in calls if call not in kept])

    def append(self, part: StreamedPart, text: str) -> None:
        if text:
            if self.ended:
                self.note(Anomaly.CONTENT_AFTER_END, "content comes after the stream has finished")
            self.writes += 1
            self.last_delta = part, text
            pieces, events = self._run(part)
            pieces.append(text)
            events.append(self.event)

    def append_each(self, part: StreamedPart, texts: list[str]) -> None:
        """One delta from each of the next events."""
        self.event += 1
        pieces, events = self._run(part)
        pieces += texts
        events += range(self.event, self.event + len(texts))
        self.event = events[-1]

    def value(self, part: StreamedPart) -> str:
        self._seal(part)
        return part.value()

    def snapshot(self, part: StreamedPart, text: str, *, own: bool = False) -> None:
        """A snapshot wins over the deltas before it, unless it is empty."""
        if not text:
            if part.history:
                self.note(Anomaly.SNAPSHOT_DIFFERS, f"a snapshot of the {part.kind} is empty")
            return
        so_far = self.value(part)
        if so_far and not _same(part, so_far, text):
            streamed, final = where_they_part(so_far, text)
            detail = f"a snapshot of the {part.kind} differs from what was streamed"
            self.note(
                Anomaly.SNAPSHOT_DIFFERS, detail, (f"deltas    {streamed}", f"snapshot  {final}")
            )
        if own or text != so_far:
            snapshot = Snapshot(self.event, part, text, own)
            part.history.append(snapshot)
            self._write(snapshot)

    def count(
        self,
        input_tokens: int | None,
        output_tokens: int | None,
        cached: int = 0,
        reasoning: int = 0,
    ) -> None:
        """`cached` and `reasoning` are tokens that the provider leaves out of the two counts."""
        last = self._counted or Counted(0, None, None)
        counted = Counted(
            last.event,
            last.input_tokens if input_tokens is None else input_tokens,
            last.output_tokens if output_tokens is None else output_tokens,
            cached or last.cached_apart,
            reasoning or last.reasoning_apart,
        )
        if counted != last:
            # Some providers send a running total with every event; one is enough.
            if self.updates and self.updates[-1] is last:
                self.updates.pop()
            counted.event = self.event
            self._counted = counted
            self._write(counted)

    def finish(self, reason: str, *, cut_short: bool = False) -> None:
        meaning = meaning_of(reason)
        if meaning == "failure" and not self.failed:
            self.fail({"code": reason, "message": "the model stopped with this finish reason"})
        if reason:
            self._write(Finished(self.event, reason, cut_short or meaning in CUT_SHORT))

    def fail(self, error: Any) -> None:
        """`error` is a message, or an object in any provider's shape."""
        fields = error if isinstance(error, dict) else {"message": error}
        codes = (fields.get(key) for key in ("status", "code", "type"))
        code = min((c for c in codes if c and c != "error"), key=_is_vague, default=None)
        message = fields.get("message") or fields.get("detail") or error
        text = message if isinstance(message, str) else jsonio.dumps(message).decode()
        self.failed = True
        self._write(Failed(self.event, code and str(code)[:80], text, inner_reason(fields, text)))

    def end(self) -> None:
        """The terminal event came."""
        if self.ended:
            self.note(Anomaly.ENDS_AGAIN, "a second terminal event follows the first")
        self.ensure_ended()

    def ensure_ended(self) -> None:
        """For a sign of the end that may rightly follow another, as `[DONE]` does."""
        if not self.ended:
            self.ended = True
            self._write(Ended(self.event))

    def note(self, anomaly: Anomaly, detail: str, evidence: tuple[str, ...] = ()) -> None:
        self.writes += 1
        if anomaly in self.anomalies:
            self.anomalies[anomaly].count += 1
        else:
            self.anomalies[anomaly] = Occurrence(self.event, detail, evidence)

    def changed_state(self) -> None:
        """The event did something that it would do again, so the next one must be read in full."""
        self.writes += 1

    def seal(self) -> None:
        """Pack the deltas that are still loose."""
        for part in list(self._runs):
            self._seal(part)

    def _write(self, update: Update) -> None:
        self.writes += 1
        self.updates.append(update)

    def _run(self, part: StreamedPart) -> tuple[list[str], list[int]]:
        if part not in self._runs:
            deltas = Deltas(self.event, part)
            self._runs[part] = deltas, [], []
            self.updates.append(deltas)
            part.history.append(deltas)
        return self._runs[part][1:]

    def _seal(self, part: StreamedPart) -> None:
        if run := self._runs.pop(part, None):
            run[0].fill(run[1], run[2])


def _same(part: StreamedPart, streamed: str, final: str) -> bool:
    if streamed == final or jsonio.repaired(streamed) == final:
        return True
    is_json = part.kind.endswith("call") and part.syntax != "free"
    return is_json and jsonio.parsed(streamed) == jsonio.parsed(final)


def _is_vague(code: Any) -> bool:
    return not isinstance(code, str)
