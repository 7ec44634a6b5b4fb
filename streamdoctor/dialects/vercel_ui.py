"""The UI message stream of Vercel's AI SDK."""

from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.dialects.reader import Reader, as_text, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.framing.sse import DONE
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.answer import Kind
from streamdoctor.model.excerpt import quote
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

# For each stem: its kind, and the fields that hold its id and its delta.
_STEMS: dict[str, tuple[Kind, str, str]] = {
    "text": ("text", "id", "delta"),
    "reasoning": ("reasoning", "id", "delta"),
    "tool-input": ("call", "toolCallId", "inputTextDelta"),
}
_PART_EVENTS = (
    *("text-start", "text-delta", "text-end", "reasoning-start", "reasoning-delta"),
    *("reasoning-end", "tool-input-start", "tool-input-delta", "tool-input-end"),
    *("tool-input-available", "tool-input-error"),
)
# Many a protocol has events of these names, so they do not prove that a stream is this one.
_COMMON_EVENTS = ("start", "finish", "abort", "error", "")
_OWN_PREFIXES = ("start-step", "finish-step", "data-", "source-", "tool-", "file", "message-meta")


class VercelUiReader(Reader):
    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._open: dict[tuple[Kind, str], StreamedPart] = {}
        # The calls of this step whose input has ended. It may be stated again.
        self._ended_calls: dict[str, StreamedPart] = {}
        self._step_start = 0
        self._is_proven = False

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        kind = type_of(value)
        is_start = kind == "start" and value.keys() <= {"type", "messageId", "messageMetadata"}
        return is_start or kind in (*_PART_EVENTS, "start-step") or "errorText" in value

    def read(self, name: str, value: Json) -> None:
        kind = type_of(value)
        if not self._is_proven and kind not in _COMMON_EVENTS:
            self._is_proven = kind in _PART_EVENTS or kind.startswith(_OWN_PREFIXES)
            self.is_mistaken = not self._is_proven
        if kind in _PART_EVENTS:
            stem, _, step = kind.rpartition("-")
            self._read_part(stem, step, value)
        elif kind == "start":
            self.out.start(self.string(value, "messageId"))
        elif kind == "start-step":
            self._ended_calls.clear()
            self._step_start = len(self.out.parts)
        elif kind == "reset-step":
            self.out.drop(self.out.parts[self._step_start :])
            self._step_start = len(self.out.parts)
            self._open.clear()
            self._ended_calls.clear()
        elif kind == "error":
            self.out.fail(value.get("errorText") or value.get("error") or value)
        elif kind in ("finish", "abort"):
            reason = kind if kind == "abort" else self.string(value, "finishReason")
            self.out.finish(reason)
            self.out.end()
        elif not kind:
            self.read_error(name, value)

    def read_done(self) -> None:
        self.out.ensure_ended()

    def _read_part(self, stem: str, step: str, value: Json) -> None:
        kind, id_key, delta_key = _STEMS[stem]
        id = self.string(value, id_key)
        part = self._open.get((kind, id))
        if part is None and step in ("available", "error"):
            part = self._ended_calls.get(id)
        if part is None:
            if step in ("delta", "end"):
                self.out.note(
                    Anomaly.PART_NOT_OPEN, f"an event is for {quote(id)}, which is not open"
                )
            part = StreamedPart(kind, id or None, self.string(value, "toolName"), awaits_close=True)
            part.syntax = "free" if value.get("inputEncoding") == "text" else "json"
            self._open[kind, id] = self.out.open(part)
        if kind == "call" and value.get("providerExecuted"):
            part.kind = "server-call"
        if step == "delta":
            if delta_key not in value:
                self.out.note(Anomaly.WRONG_TYPE, f"`{stem}-delta` has no `{delta_key}`")
            self.out.append(part, self.string(value, delta_key))
        elif step != "start":
            if step == "available" or not part.history:
                self.out.snapshot(part, as_text(value.get("input")))
            self._open.pop((kind, id), None)
            part.awaits_close = False
            if kind == "call" and id:
                self._ended_calls[id] = part


def error_events(message: str) -> list[WireEvent]:
    return [("", {"type": "error", "errorText": message}), ("", DONE)]


DIALECT = Dialect(
    name="vercel-ui",
    terminal="finish or [DONE]",
    has_sentinel=True,
    error_events=error_events,
    reader=VercelUiReader,
)
