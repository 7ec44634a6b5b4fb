"""Langflow's Responses endpoint: `response.chunk` objects with a top-level delta."""

from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.dialects.reader import Reader
from streamdoctor.framing.sse import DONE
from streamdoctor.model.jsonio import Json


class LangflowReader(Reader):
    unread = ("created",)

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return value.get("object") == "response.chunk"

    def read(self, name: str, value: Json) -> None:
        if not self.out.started:
            self.out.start(self.string(value, "id"), self.string(value, "model"))
        if self.read_error(name, value) or value.get("object") != "response.chunk":
            return
        content = self.string(self.object(value, "delta"), "content")
        reason, status = self.string(value, "finish_reason"), self.string(value, "status")
        self.count(self.object(value, "usage"), "input_tokens", "output_tokens")
        if reason == "error" or status == "failed":
            # The failure's message is sent as content.
            self.out.fail(content or "the flow failed")
        else:
            self.append_to_only("text", content)
        if reason or status in ("completed", "failed"):
            self.out.finish(reason or status)
            self.out.ensure_ended()

    def read_done(self) -> None:
        self.out.ensure_ended()


def error_events(message: str) -> list[WireEvent]:
    chunk = {"id": "0", "object": "response.chunk", "delta": {"content": message}}
    return [("", {**chunk, "status": "failed", "finish_reason": "error"}), ("", DONE)]


DIALECT = Dialect(
    name="langflow",
    terminal="a finish reason or [DONE]",
    has_sentinel=True,
    error_events=error_events,
    reader=LangflowReader,
)
