"""Reading its events."""

from streamdoctor.dialects.reader import Reader
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart


class OllamaReader(Reader):
    unread = ("created_at",)

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        has_done, has_model = isinstance(value.get("done"), bool), "model" in value
        if isinstance(value.get("message"), dict) and "created_at" in value:
            return has_done or has_model
        return has_done and has_model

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
            part = StreamedPart(
                "call", self.string(call, "id") or None, self.string(function, "name")
            )
            self.add_whole(part, function.get("arguments"))
        if value.get("done") is True:
            self.count(value, "prompt_eval_count", "eval_count")
            self.out.has_other_output |= bool(value.get("image"))
            self.out.finish(self.string(value, "done_reason"))
            self.out.end()
