"""Reading its events."""

from streamdoctor.dialects.blocks import Blocks
from streamdoctor.dialects.helpers import an_object
from streamdoctor.dialects.reader import Reader, count_at, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.answer import Kind
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

# Each type of content, which is also the name of its field, and its kind.
_CONTENT: dict[str, Kind] = {"text": "text", "thinking": "reasoning"}

_OWN_EVENTS = ("message-start", "content-start", "content-delta", "message-end", "tool-call-end")


class CohereReader(Reader):
    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        # Content is numbered apart from the calls.
        self._content = Blocks(out)

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        kind = type_of(value) or name
        message = an_object(an_object(value.get("delta")).get("message"))
        return kind in _OWN_EVENTS or (not kind and "tool_plan" in message)

    def read(self, name: str, value: Json) -> None:
        kind, index = type_of(value) or _type_of_untyped(name, value), self.integer(value, "index")
        match kind:
            case "content-start" | "content-delta":
                content = self.object(value, "delta", "message", "content")
                if kind == "content-start":
                    self._content.start(index, _CONTENT.get(type_of(content)))
                self._read_content(index, content)
            case "tool-plan-delta":
                plan = self.string(self.object(value, "delta", "message"), "tool_plan")
                self.append_to_only("reasoning", plan)
            case "tool-call-start" | "tool-call-delta":
                self._read_call(kind, index, self.object(value, "delta", "message", "tool_calls"))
            case "tool-call-end":
                self.blocks.stop(index)
            case "message-start":
                if self.out.started:
                    self.restart()
                    self._content = Blocks(self.out)
                self.out.start(self.string(value, "id"))
            case "message-end":
                delta = self.object(value, "delta")
                self.read_error("", delta)
                self.count(self.object(delta, "usage", "tokens"), "input_tokens", "output_tokens")
                self.out.cached_tokens = count_at(delta, "usage", "cached_tokens")
                self.out.reasoning_tokens = count_at(delta, "usage", "tokens", "reasoning_tokens")
                read = count_at(delta, "usage", "tokens", "input_tokens")
                billed = count_at(delta, "usage", "billed_units", "input_tokens") or read
                self.out.unbilled_tokens = max(0, read - billed)
                self.out.finish(self.string(delta, "finish_reason"))
                self.out.end()
            case _:
                self.read_error(kind, value)

    def _read_content(self, index: int | None, content: Json) -> None:
        for key, kind in _CONTENT.items():
            if text := self.string(content, key):
                self._content.check_delta(index, kind)
                self.append_to_only(kind, text)

    def _read_call(self, kind: str, index: int | None, given: Json) -> None:
        function = self.object(given, "function")
        if kind == "tool-call-start":
            id, name = self.string(given, "id") or None, self.string(function, "name")
            self.blocks.start_call(index, StreamedPart("call", id, name, awaits_close=True))
        if call := self.blocks.call_for_delta(index):
            self.out.append(call, self.string(function, "arguments"))


def _type_of_untyped(name: str, value: Json) -> str:
    """By its name, or else by its fields, as the Python SDK does if the key is absent."""
    if "type" in value or name.startswith(("message-", "content-", "tool-", "citation-", "error")):
        return name
    message = an_object(an_object(value.get("delta")).get("message"))
    if call := an_object(message.get("tool_calls")):
        return "tool-call-start" if call.get("id") else "tool-call-delta"
    return "content-delta" if an_object(message.get("content")) else name


class CohereV1Reader(Reader):
    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return "is_finished" in value or type_of(value, "event_type") == "stream-start"

    def read(self, name: str, value: Json) -> None:
        kind = type_of(value, "event_type")
        if kind == "stream-start" and self.out.started:
            self.restart()
        if kind == "stream-start" or not self.out.started:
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
