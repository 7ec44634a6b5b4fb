"""The data stream of Vercel's AI SDK 4, in which a one-character code says what each line is."""

from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.dialects.reader import Reader, as_text
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.excerpt import quote
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

_TEXT, _REASONING, _SIGNATURE, _ERROR = "0", "g", "j", "3"
_CALL_START, _CALL_DELTA, _CALL = "b", "c", "9"
_STEP_START, _STEP_FINISH, _FINISH = "f", "e", "d"
# Data, annotations, a tool's result, a source, redacted reasoning and a file.
_PASSED_OVER = ("2", "8", "a", "h", "i", "k")
# `AssistantResponse` writes these. Its protocol has the same framing, and no terminal event.
_ASSISTANT = ("4", "5", "6")
_CODES = (
    *(_TEXT, _REASONING, _SIGNATURE, _ERROR, _CALL_START, _CALL_DELTA, _CALL),
    *(_STEP_START, _STEP_FINISH, _FINISH, *_PASSED_OVER),
)


class VercelDataReader(Reader):
    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._calls: dict[str, StreamedPart] = {}
        # The usage of each message that has finished, and of each step since.
        self._messages: list[Json] = []
        self._steps: list[Json] = []

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return name in (*_CODES, *_ASSISTANT) and name in value

    def read(self, name: str, value: Json) -> None:
        if name == _TEXT:
            self.append_to_only("text", self.string(value, name))
        elif name == _REASONING:
            self.append_to_only("reasoning", self.string(value, name))
        elif name == _SIGNATURE:
            part = self._only.pop("reasoning", None) or self.out.open(StreamedPart("reasoning"))
            self.sign(part, self.object(value, name).get("signature"))
        elif name in (_CALL_START, _CALL_DELTA, _CALL):
            self._read_call(name, self.object(value, name))
        elif name == _STEP_START:
            self._start_step(self.object(value, name))
        elif name == _STEP_FINISH:
            self._steps.append(self.object(value, name, "usage"))
            self._count()
        elif name == _FINISH:
            self._finish(self.object(value, name))
        elif name == _ERROR:
            self.out.fail(value.get(name) or "an error with no message")
        elif name in _ASSISTANT:
            self.is_mistaken = True
        elif not name:
            self.read_error(name, value)

    def _start_step(self, step: Json) -> None:
        # A server may merge several messages into one stream.
        if self.out.ended or not self.out.started:
            self.out.start(self.string(step, "messageId"))
        self._only.clear()
        self._calls.clear()
        self.out.changed_state()

    def _read_call(self, code: str, call: Json) -> None:
        id = self.string(call, "toolCallId")
        if id not in self._calls:
            if code == _CALL_DELTA:
                detail = f"an event is for {quote(id)}, which is not open"
                self.out.note(Anomaly.PART_NOT_OPEN, detail)
            self._calls[id] = self.out.open(StreamedPart("call", id or None))
        part = self._calls[id]
        part.name = self.string(call, "toolName") or part.name
        part.awaits_close = code != _CALL
        if code == _CALL_DELTA:
            self.out.append(part, self.string(call, "argsTextDelta"))
        elif code == _CALL:
            self.out.snapshot(part, as_text(call.get("args")))

    def _finish(self, message: Json) -> None:
        if not self.out.ended:
            usage = self.object(message, "usage")
            self._messages += [usage] if usage else self._steps
            self._steps = []
            self._count()
        self.out.finish(self.string(message, "finishReason"))
        self.out.end()

    def _count(self) -> None:
        self.count_sum(self._messages + self._steps, "promptTokens", "completionTokens")


def _event(code: str, value: object) -> WireEvent:
    return code, {code: value}


def error_events(message: str) -> list[WireEvent]:
    return [_event(_ERROR, message)]


DIALECT = Dialect(
    name="vercel-data",
    terminal="a `d:` line",
    framing="coded-lines",
    error_events=error_events,
    reader=VercelDataReader,
)
