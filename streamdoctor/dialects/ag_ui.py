"""AG-UI: runs whose messages and tool calls are opened, filled and ended by id."""

from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.dialects.reader import Reader, count_at, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.answer import Kind
from streamdoctor.model.excerpt import quote
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

_STEMS: dict[str, tuple[Kind, str]] = {
    "TEXT_MESSAGE": ("text", "messageId"),
    "REASONING_MESSAGE": ("reasoning", "messageId"),
    "THINKING_TEXT_MESSAGE": ("reasoning", "messageId"),
    "TOOL_CALL": ("call", "toolCallId"),
}
_OTHER_ROLES = ("user", "system", "developer", "tool")


class AgUiReader(Reader):
    unread = ("timestamp", "rawEvent")

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._open: dict[tuple[Kind, str], StreamedPart] = {}
        self._last: dict[Kind, str] = {}
        self._by_id: dict[str, StreamedPart] = {}
        # The ids of the text messages that are not the assistant's.
        self._of_others: set[str] = set()
        # The entries of each run, by the event that started it.
        self._usage: dict[int, list[Json]] = {}
        self._run_start = 0
        self._has_text = False
        # The last message of the run's last `MESSAGES_SNAPSHOT`.
        self._last_stated: Json = {}

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return type_of(value).startswith(("RUN_STARTED", "RUN_ERROR", *_STEMS))

    def read(self, name: str, value: Json) -> None:
        stem, _, step = type_of(value).rpartition("_")
        if stem in _STEMS:
            self._read_part(*_STEMS[stem], step, value)
        elif stem == "RUN":
            self._read_run(step, value)
        elif stem == "MESSAGES":
            self._last_stated = next(reversed(self.objects(value, "messages")), {})
        elif stem == "REASONING_ENCRYPTED":
            if part := self._by_id.get(self.string(value, "entityId")):
                self.sign(part, value.get("encryptedValue"))
        elif not stem and step not in ("RAW", "CUSTOM"):
            self.read_error(name, value)

    def _read_run(self, step: str, value: Json) -> None:
        if step == "STARTED":
            # Another run may follow one that has ended.
            if self.out.started and not self.out.ended:
                self.out.restart()
            self._open.clear()
            self._of_others.clear()
            self._run_start = self.out.event
            self._has_text, self._last_stated = False, {}
            self.out.start(self.string(value, "runId"), type_of(value, "model"))
        elif step == "ERROR":
            self._read_usage(value.get("usage"))
            self.out.fail({key: value.get(key) for key in ("code", "message")})
            self.out.end()
        elif step == "FINISHED":
            self._read_stated_answer()
            self._read_usage(value.get("usage"))
            outcome = value.get("outcome")
            self.out.finish(type_of(outcome) if isinstance(outcome, dict) else "")
            self.out.end()

    def _read_stated_answer(self) -> None:
        """An agent that streams no text may give its answer in a snapshot of the conversation."""
        message, id = self._last_stated, type_of(self._last_stated, "id")
        is_new = not self._has_text and id not in self._by_id
        if is_new and message.get("role") == "assistant" and type_of(message, "content"):
            self._by_id[id] = StreamedPart("text", id or None)
            self.add_whole(self._by_id[id], message["content"])

    def _read_usage(self, usage: object) -> None:
        """A run has an entry for each model that it called, and counts no other run's calls."""
        given = usage if isinstance(usage, list) else [usage]
        if of_run := [entry for entry in given if isinstance(entry, dict)]:
            self._usage[self._run_start] = of_run
            entries = [entry for run in self._usage.values() for entry in run]
            self.count_sum(entries, "inputTokens", "outputTokens")
            self.out.cached_tokens = sum(
                count_at(entry, "cachedInputTokens") + count_at(entry, "cacheWriteInputTokens")
                for entry in entries
            )
            self.out.reasoning_tokens = sum(count_at(each, "reasoningTokens") for each in entries)

    def _is_of_another(self, id: str, role: str) -> bool:
        """Only the event that opens a message states its role."""
        if role in _OTHER_ROLES:
            self._of_others.add(id)
        elif role:
            self._of_others.discard(id)
        return id in self._of_others

    def _read_part(self, kind: Kind, id_key: str, step: str, value: Json) -> None:
        if step not in ("START", "CONTENT", "ARGS", "CHUNK", "END"):
            return
        id = self._last[kind] = self.string(value, id_key) or self._last.get(kind, "")
        if kind == "text" and self._is_of_another(id, self.string(value, "role")):
            return
        self._has_text |= kind == "text"
        part = self._open.get((kind, id))
        if part is None and step not in ("START", "CHUNK"):
            self.out.note(Anomaly.PART_NOT_OPEN, f"an event is for {quote(id)}, which is not open")
        if step == "END":
            if part := self._open.pop((kind, id), None):
                part.awaits_close = False
            return
        if part is None:
            name = self.string(value, "toolCallName")
            part = self.out.open(StreamedPart(kind, id or None, name, awaits_close=step == "START"))
            self._open[kind, id] = self._by_id[id] = part
        self.out.append(part, self.string(value, "delta"))


def error_events(message: str) -> list[WireEvent]:
    return [("", {"type": "RUN_ERROR", "message": message, "code": "server_error"})]


DIALECT = Dialect(
    name="ag-ui",
    operation="invoke_agent",
    closing_events={"STEP_STARTED": "STEP_FINISHED"},
    terminal="RUN_FINISHED",
    opening_events=tuple(f"{stem}_START" for stem in _STEMS),
    error_events=error_events,
    reader=AgUiReader,
)
