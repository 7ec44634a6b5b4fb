"""Reading its events."""

from streamdoctor.dialects.reader import Reader, count_at, type_of
from streamdoctor.dialects.transcript import Transcript
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart


class CohereReader(Reader):
    def __init__(self, out: Transcript) -> None:
        super().__init__(out)
        self._calls: dict[int | None, StreamedPart] = {}

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return type_of(value) in ("message-start", "content-start", "content-delta", "message-end")

    def read(self, name: str, value: Json) -> None:
        kind, index = type_of(value) or name, self.integer(value, "index")
        match kind:
            case "content-start" | "content-delta":
                content = self.object(value, "delta", "message", "content")
                self.append_to_only("text", self.string(content, "text"))
                self.append_to_only("reasoning", self.string(content, "thinking"))
            case "tool-plan-delta":
                plan = self.string(self.object(value, "delta", "message"), "tool_plan")
                self.append_to_only("reasoning", plan)
            case "tool-call-start" | "tool-call-delta":
                self._read_call(kind, index, self.object(value, "delta", "message", "tool_calls"))
            case "tool-call-end" if index in self._calls:
                self._calls[index].awaits_close = False
            case "message-start":
                if self.out.started:
                    self.out.restart()
                    self._only.clear()
                self.out.start(self.string(value, "id"))
            case "message-end":
                delta = self.object(value, "delta")
                self.read_error("", delta)
                self.count(self.object(delta, "usage", "tokens"), "input_tokens", "output_tokens")
                self.out.cached_tokens = count_at(delta, "usage", "cached_tokens")
                self.out.reasoning_tokens = count_at(delta, "usage", "tokens", "reasoning_tokens")
                self.out.finish(self.string(delta, "finish_reason"))
                self.out.end()
            case _:
                self.read_error(kind, value)

    def _read_call(self, kind: str, index: int | None, call: Json) -> None:
        function = self.object(call, "function")
        if kind == "tool-call-start" or index not in self._calls:
            if kind != "tool-call-start":
                self.out.note(Anomaly.PART_NOT_OPEN, f"a delta is for call {index}, never started")
            id, name = self.string(call, "id") or None, self.string(function, "name")
            self._calls[index] = self.out.open(StreamedPart("call", id, name, awaits_close=True))
        self.out.append(self._calls[index], self.string(function, "arguments"))


class CohereV1Reader(Reader):
    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return "is_finished" in value or type_of(value, "event_type") == "stream-start"

    def read(self, name: str, value: Json) -> None:
        kind = type_of(value, "event_type")
        if not self.out.started:
            self.out.start(self.string(value, "generation_id"))
        if kind == "stream-end" or value.get("is_finished") is True:
            self.read_error(name, value)
            tokens = self.object(value, "response", "meta", "tokens")
            self.count(tokens, "input_tokens", "output_tokens")
            self.out.finish(self.string(value, "finish_reason"))
            self.out.end()
        elif kind == "tool-calls-generation":
            for call in self.objects(value, "tool_calls"):
                self.add_whole(
                    StreamedPart("call", name=self.string(call, "name"), needs_id=False),
                    call.get("parameters"),
                )
        elif kind in ("text-generation", "") and not self.read_error(name, value):
            self.append_to_only("text", self.string(value, "text"))
