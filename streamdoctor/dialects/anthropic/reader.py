"""Reading its events."""

from streamdoctor.dialects.reader import Reader, as_text, count_at, type_of
from streamdoctor.dialects.transcript import Transcript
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
# For each delta: the block that it belongs to, and its field.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "input_json_delta": ("tool_use", "partial_json"),
}
_CODE_FIELDS = {"code_execution": "code", "bash_code_execution": "command"}


class AnthropicReader(Reader):
    def __init__(self, out: Transcript) -> None:
        super().__init__(out)
        # None stands for a block with no value of interest, such as a tool's result.
        self._blocks: dict[int | None, StreamedPart | None] = {}
        self._inputs: dict[StreamedPart, str] = {}
        # The latest of each count of cached tokens.
        self._cached: dict[str, int] = {}

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        kind, error = type_of(value), value.get("error")
        is_error = kind == "error" and isinstance(error, dict) and "type" in error
        return is_error or kind.startswith(("message_start", "message_delta", "content_block_"))

    def read(self, name: str, value: Json) -> None:
        match type_of(value) or name:
            case "content_block_delta":
                self._read_delta(self.integer(value, "index"), self.object(value, "delta"))
            case "content_block_start":
                block = self._open(self.object(value, "content_block"))
                self._blocks[self.integer(value, "index")] = block
            case "content_block_stop":
                if part := self._blocks.get(self.integer(value, "index")):
                    self._stop(part)
                    self.out.drop([part] if value.get("incomplete") is True else [])
            case "message_start":
                self._read_start(self.object(value, "message"))
            case "message_delta":
                self.out.finish(self.string(self.object(value, "delta"), "stop_reason"))
                self._read_usage(self.object(value, "usage"))
            case "message_stop":
                self.out.end()
            case kind:
                self.read_error(kind, value)

    def close(self) -> None:
        for part in list(self._inputs):
            self._keep_input(part)

    def _read_start(self, message: Json) -> None:
        if self.out.started:
            self.out.restart()
            self._blocks.clear()
        self.out.start(self.string(message, "id"), self.string(message, "model"))
        self._read_usage(self.object(message, "usage"))
        for index, block in enumerate(self.objects(message, "content")):
            self._blocks[index] = part = self._open(block)
            if part:
                self._stop(part)
        self.out.finish(self.string(message, "stop_reason"))

    def _read_usage(self, usage: Json) -> None:
        keys = ("cache_read_input_tokens", "cache_creation_input_tokens")
        cached = sum(self.integer(usage, key) or 0 for key in keys)
        self.out.count(
            self.integer(usage, "input_tokens"), self.integer(usage, "output_tokens"), cached
        )
        self._cached |= {key: count_at(usage, key) for key in keys if usage.get(key) is not None}
        self.out.cached_tokens = sum(self._cached.values())
        if thinking := count_at(usage, "output_tokens_details", "thinking_tokens"):
            self.out.reasoning_tokens = thinking

    def _open(self, block: Json) -> StreamedPart | None:
        kind = _BLOCKS.get(type_of(block))
        if kind is None:
            self.out.has_other_output |= type_of(block) != "redacted_thinking"
            return None
        id, name = self.string(block, "id") or None, self.string(block, "name")
        part = self.out.open(StreamedPart(kind, id, name, syntax="object", awaits_close=True))
        if kind in ("text", "reasoning"):
            self.out.append(part, self.string(block, type_of(block)))
            self.sign(part, block.get("signature"))
        elif block.get("input"):
            self._inputs[part] = as_text(block["input"])
        if type_of(block) == "server_tool_use":
            part.code_field = _CODE_FIELDS.get(name)
        return part

    def _read_delta(self, index: int | None, delta: Json) -> None:
        if type_of(delta) in _DELTAS:
            block_type, key = _DELTAS[type_of(delta)]
            if index not in self._blocks:
                self.out.note(Anomaly.PART_NOT_OPEN, f"a delta is for block {index}, never started")
                self._blocks[index] = self._open({"type": block_type})
            if part := self._blocks[index]:
                self.out.append(part, self.string(delta, key))
        elif type_of(delta) == "signature_delta" and (part := self._blocks.get(index)):
            self.sign(part, delta.get("signature"))

    def _stop(self, part: StreamedPart) -> None:
        part.awaits_close = False
        self._keep_input(part)

    def _keep_input(self, part: StreamedPart) -> None:
        """The input in a block's start stands only if no delta brings another."""
        given = self._inputs.pop(part, "")
        if not part.history:
            self.out.snapshot(part, given)
