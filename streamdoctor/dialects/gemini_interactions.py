"""Gemini's Interactions API: numbered steps, each started, filled and stopped."""

from streamdoctor.dialects.api import Api
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.dialects.finish_reasons import CUT_SHORT, meaning_of
from streamdoctor.dialects.gemini.writer import error_body
from streamdoctor.dialects.reader import Reader, as_text, count_at, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.answer import Kind
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

_STEPS: dict[str, Kind] = {
    "model_output": "text",
    "thought": "reasoning",
    "code_execution_call": "code",
}


class GeminiInteractionsReader(Reader):
    unread = ("event_id",)

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._programs: dict[int | None, StreamedPart] = {}
        self._status = ""

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return type_of(value, "event_type").startswith(("interaction.", "step."))

    def read(self, name: str, value: Json) -> None:
        index = self.integer(value, "index")
        match type_of(value, "event_type") or name:
            case "step.delta" | "content.delta":
                self._read_delta(index, self.object(value, "delta"))
            case "step.start":
                self._read_step(index, self.object(value, "step"))
            case "step.stop":
                self.blocks.stop(index)
            case "interaction.created" | "interaction.start":
                self._read_start(self.object(value, "interaction"))
            case "interaction.status_update":
                self._status = self.string(value, "status")
                self._read_usage(self.object(value, "usage"))
            case "interaction.completed" | "interaction.complete":
                self._read_end(self.object(value, "interaction"))
            case kind:
                self.read_error(kind, value)

    def close(self) -> None:
        super().close()
        # A stream that a limit or a failure stops may say so in a status update alone.
        if not self.out.ended and meaning_of(self._status) in (*CUT_SHORT, "failure"):
            self.out.finish(self._status)
            self.out.end()

    def _read_start(self, interaction: Json) -> None:
        if self.out.started and self._status != "requires_continuation":
            self.restart()
        self._status = ""
        self._programs.clear()
        self.out.start(self.string(interaction, "id"), self.string(interaction, "model"))

    def _read_step(self, index: int | None, step: Json) -> None:
        if type_of(step) == "function_call":
            self._start_call(index, step)
            return
        kind = _STEPS.get(type_of(step))
        self.blocks.start(index, kind)
        self._programs.pop(index, None)
        if kind == "code":
            self._read_code(index, step)
        elif kind:
            self.read_error("", step)
            for content in self.objects(step, "content" if kind == "text" else "summary"):
                self.append_to_only(kind, self.string(content, "text"))

    def _start_call(self, index: int | None, step: Json) -> None:
        id, name = self.string(step, "id") or None, self.string(step, "name")
        call = StreamedPart("call", id, name, syntax="object", awaits_close=True)
        self.blocks.start_call(index, call, as_text(step.get("arguments") or None))

    def _read_delta(self, index: int | None, delta: Json) -> None:
        match type_of(delta):
            case "text":
                self.blocks.check_delta(index, "text")
                self.append_to_only("text", self.string(delta, "text"))
            case "thought_summary":
                self.blocks.check_delta(index, "reasoning")
                self.append_to_only("reasoning", self.string(self.object(delta, "content"), "text"))
            case "code_execution_call":
                self.blocks.check_delta(index, "code")
                self._read_code(index, delta)
            case "arguments_delta":
                if call := self.blocks.call_for_delta(index):
                    self.out.append(call, self.string(delta, "arguments"))
            case "function_call":
                self._start_call(index, delta)
                self.blocks.stop(index)
            case kind if not kind.startswith("thought"):
                self.out.has_other_output = True

    def _read_code(self, index: int | None, given: Json) -> None:
        if code := self.string(self.object(given, "arguments"), "code"):
            if index not in self._programs:
                self._programs[index] = self.out.open(StreamedPart("code"))
            self.out.append(self._programs[index], code)

    def _read_usage(self, usage: Json) -> None:
        if usage:
            self.out.cached_tokens = count_at(usage, "total_cached_tokens")
            thoughts = self.out.reasoning_tokens = count_at(usage, "total_thought_tokens")
            self.count(usage, "total_input_tokens", "total_output_tokens", reasoning=thoughts)

    def _read_end(self, interaction: Json) -> None:
        self._read_usage(self.object(interaction, "usage"))
        self._status = self.string(interaction, "status")
        self.out.finish(self._status)
        self.out.end()


def error_events(message: str) -> list[WireEvent]:
    return [("error", {"event_type": "error", "error": {"code": "api_error", "message": message}})]


DIALECT = Dialect(
    name="gemini-interactions",
    provider="gcp.gemini",
    operation="generate_content",
    terminal="interaction.completed",
    names_events_by="event_type",
    counts_reasoning_apart=True,
    closing_events={"step.start": "step.stop"},
    opening_events=("step.start",),
    error_events=error_events,
    reader=GeminiInteractionsReader,
    api=Api(
        name="interactions",
        path_ending="/interactions",
        usual_path="/v1beta/interactions",
        error_body=error_body,
    ),
)
