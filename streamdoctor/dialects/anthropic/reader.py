"""Reading its events."""

from streamdoctor.dialects.helpers import an_object
from streamdoctor.dialects.reader import Reader, as_text, count_at, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.answer import Kind
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

_BLOCKS: dict[str, Kind] = {
    "text": "text",
    "thinking": "reasoning",
    "tool_use": "call",
    "server_tool_use": "server-call",
    "mcp_tool_use": "server-call",
}
# For each delta of words: its kind and its field.
_WORDS: dict[str, tuple[Kind, str]] = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("reasoning", "thinking"),
}
_OWN_EVENTS = ("message_start", "message_delta", "content_block_")
_CODE_FIELDS = {"code_execution": "code", "bash_code_execution": "command"}


class AnthropicReader(Reader):
    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._words: dict[tuple[int | None, Kind], StreamedPart] = {}
        # The latest of each count of cached tokens.
        self._cached: dict[str, int] = {}

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        kind, error = type_of(value) or name, value.get("error")
        is_error = kind == "error" and isinstance(error, dict) and "type" in error
        has_message = type_of(an_object(value.get("message"))) == "message"
        is_mistyped_start = has_message and (not kind or name == "message_start")
        return is_error or is_mistyped_start or kind.startswith(_OWN_EVENTS)

    def read(self, name: str, value: Json) -> None:
        match type_of(value) or name:
            case "content_block_delta":
                self._read_delta(self.integer(value, "index"), self.object(value, "delta"))
            case "content_block_start":
                self._start(self.integer(value, "index"), self.object(value, "content_block"))
            case "content_block_stop":
                stopped = self._stop(self.integer(value, "index"))
                self.out.drop(stopped if value.get("incomplete") is True else [])
            case "message_start":
                self._read_start(self.object(value, "message"))
            case "message_delta":
                self.out.finish(self.string(self.object(value, "delta"), "stop_reason"))
                self._read_usage(self.object(value, "usage"))
            case "message_stop":
                self.out.end()
            case kind:
                self.read_error(kind, value)

    def _read_start(self, message: Json) -> None:
        if self.out.started:
            self.restart()
            self._words.clear()
        self.out.start(self.string(message, "id"), self.string(message, "model"))
        self._read_usage(self.object(message, "usage"))
        for index, block in enumerate(self.objects(message, "content")):
            self._start(index, block)
            self._stop(index)
        self.out.finish(self.string(message, "stop_reason"))

    def _read_usage(self, usage: Json) -> None:
        keys = ("cache_read_input_tokens", "cache_creation_input_tokens")
        cached = sum(self.integer(usage, key) or 0 for key in keys)
        self.out.count(
            self.integer(usage, "input_tokens"), self.integer(usage, "output_tokens"), cached
        )
        self._cached |= {key: count_at(usage, key) for key in keys if usage.get(key) is not None}
        self.out.cached_tokens = sum(self._cached.values())
        self.out.cache_written_tokens = self._cached.get("cache_creation_input_tokens", 0)
        if thinking := count_at(usage, "output_tokens_details", "thinking_tokens"):
            self.out.reasoning_tokens = thinking

    def _start(self, index: int | None, block: Json) -> None:
        kind = _BLOCKS.get(type_of(block))
        for earlier_kind, _ in _WORDS.values():
            self._words.pop((index, earlier_kind), None)
            self._words.pop((None, earlier_kind), None)
        if kind in ("call", "server-call"):
            self._start_call(index, kind, block)
            return
        self.blocks.start(index, kind)
        if type_of(block) == "redacted_thinking":
            self.add_redacted(block.get("data"))
            return
        if kind is None:
            self.out.has_other_output = True
            return
        part = self._words[index, kind] = self.out.open(StreamedPart(kind, awaits_close=True))
        self.out.append(part, self.string(block, type_of(block)))
        self.sign(part, block.get("signature"))

    def _start_call(self, index: int | None, kind: Kind, block: Json) -> None:
        id, name = self.string(block, "id") or None, self.string(block, "name")
        call = StreamedPart(kind, id, name, syntax="object", awaits_close=True)
        call = self.blocks.start_call(index, call, as_text(block.get("input") or None))
        if type_of(block) == "server_tool_use":
            call.code_field = _CODE_FIELDS.get(name)

    def _read_delta(self, index: int | None, delta: Json) -> None:
        delta_type = type_of(delta)
        if delta_type in _WORDS:
            kind, key = _WORDS[delta_type]
            part = self._words.get((index, kind)) or self._find_words(index, kind)
            self.out.append(part, self.string(delta, key))
        elif delta_type == "input_json_delta":
            if call := self.blocks.call_for_delta(index):
                self.out.append(call, self.string(delta, "partial_json"))
        elif delta_type == "signature_delta":
            self.blocks.check_delta(index, "reasoning")
            if thinking := self._words.get((index, "reasoning")):
                self.sign(thinking, delta.get("signature"))

    def _find_words(self, index: int | None, kind: Kind) -> StreamedPart:
        """For a delta whose index names no block of its kind."""
        latest_index, latest_kind = next(reversed(self._words), (None, None))
        if latest_kind == kind and None in (index, latest_index):
            latest = self._words[latest_index, kind]
            if latest.awaits_close:
                self.out.note(Anomaly.INDEX_MISSING, f"an event of a {kind} block has no index")
                return latest
        if self.blocks.check_delta(index, kind):
            self.out.note(Anomaly.PART_NOT_OPEN, f"a delta is for block {index}, never started")
        self._words[index, kind] = self.out.open(StreamedPart(kind, awaits_close=True))
        return self._words[index, kind]

    def _stop(self, index: int | None) -> list[StreamedPart]:
        """Returns the parts that it closes."""
        words = (self._words.get((index, kind)) for kind, _ in _WORDS.values())
        stopped = [part for part in words if part and part.awaits_close]
        for part in stopped:
            part.awaits_close = False
        if call := self.blocks.stop(index):
            stopped.append(call)
        return stopped
