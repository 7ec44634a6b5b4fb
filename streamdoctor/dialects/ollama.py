"""Ollama's /api/chat and /api/generate, in JSON lines."""

from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import Part


class Ollama(Dialect):
    name = "ollama"
    provider = "ollama"
    terminal = '"done": true'
    framing = "ndjson"
    unread = ("created_at",)

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return isinstance(value.get("done"), bool) and "model" in value

    def read(self, name: str, value: Json) -> None:
        if not self.out.started:
            self.out.start(model=self.string(value, "model"))
        self.read_error(name, value)
        message = self.object(value, "message")
        self.append_to_only("reasoning", self.string(message or value, "thinking"))
        self.append_to_only(
            "text", self.string(message, "content") or self.string(value, "response")
        )
        for call in self.objects(message, "tool_calls"):
            function = self.object(call, "function")
            part = Part("call", self.string(call, "id") or None, self.string(function, "name"))
            self.add_whole(part, function.get("arguments"))
        if value.get("done") is True:
            self.count(value, "prompt_eval_count", "eval_count")
            self.out.finish(self.string(value, "done_reason"))
            self.out.end()

    @staticmethod
    def error_events(message: str) -> list[WireEvent]:
        return [("", {"error": message})]
