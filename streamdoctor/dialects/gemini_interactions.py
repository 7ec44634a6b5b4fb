"""Gemini's Interactions API: numbered steps, each started, filled and stopped."""

from collections.abc import Sequence

from streamdoctor.dialects.api import Api
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.dialects.gemini.errors import error_body
from streamdoctor.dialects.reader import Reader, as_text, type_of
from streamdoctor.dialects.transcript import Transcript
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart


class GeminiInteractionsReader(Reader):
    unread = ("event_id",)

    def __init__(self, out: Transcript) -> None:
        super().__init__(out)
        self._calls: dict[int | None, tuple[StreamedPart, str]] = {}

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
                self._stop(index)
            case "interaction.created" | "interaction.start":
                given = self.object(value, "interaction")
                self.out.start(self.string(given, "id"), self.string(given, "model"))
            case "interaction.completed" | "interaction.complete":
                self._read_end(self.object(value, "interaction"))
            case kind:
                self.read_error(kind, value)

    def _read_step(self, index: int | None, step: Json) -> None:
        if type_of(step) == "function_call":
            self._stop(index)
            id, name = self.string(step, "id") or None, self.string(step, "name")
            part = self.out.open(StreamedPart("call", id, name, syntax="object", awaits_close=True))
            self._calls[index] = part, as_text(step.get("arguments") or None)
        elif type_of(step) == "model_output":
            for content in self.objects(step, "content"):
                self.append_to_only("text", self.string(content, "text"))

    def _read_delta(self, index: int | None, delta: Json) -> None:
        match type_of(delta):
            case "text":
                self.append_to_only("text", self.string(delta, "text"))
            case "thought_summary":
                self.append_to_only("reasoning", self.string(self.object(delta, "content"), "text"))
            case "arguments_delta" if index in self._calls:
                self.out.append(self._calls[index][0], self.string(delta, "arguments"))
            case "function_call":
                self._read_step(index, delta)
                self._stop(index)
            case kind if not kind.startswith("thought"):
                self.out.has_other_output = True

    def _stop(self, index: int | None) -> None:
        if index in self._calls:
            part, whole = self._calls.pop(index)
            part.awaits_close = False
            if not part.history:
                self.out.snapshot(part, whole)

    def _read_end(self, interaction: Json) -> None:
        self.count(self.object(interaction, "usage"), "total_input_tokens", "total_output_tokens")
        status = self.string(interaction, "status")
        self.out.finish(status, cut_short=status == "budget_exceeded")
        self.out.end()


def text_events(deltas: Sequence[str]) -> list[WireEvent]:
    events: list[Json] = [
        {"event_type": "interaction.created", "interaction": {"id": "interaction_1"}},
        *({"event_type": "step.delta", "delta": {"type": "text", "text": d}} for d in deltas),
        {"event_type": "interaction.completed", "interaction": {"status": "completed"}},
    ]
    return [(event["event_type"], event) for event in events]


def error_events(message: str) -> list[WireEvent]:
    return [("error", {"event_type": "error", "error": {"code": "api_error", "message": message}})]


DIALECT = Dialect(
    name="gemini-interactions",
    provider="gcp.gemini",
    operation="generate_content",
    terminal="interaction.completed",
    names_events_by="event_type",
    closing_events={"step.start": "step.stop"},
    opening_events=("step.start",),
    text_events=text_events,
    error_events=error_events,
    reader=GeminiInteractionsReader,
    api=Api(
        name="interactions",
        path_ending="/interactions",
        usual_path="/v1beta/interactions",
        error_body=error_body,
    ),
)
