"""Reading its events."""

from streamdoctor.dialects.anthropic.reader import AnthropicReader
from streamdoctor.dialects.reader import Reader, count_at
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.answer import Kind
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

_EVENTS = (
    "messageStart",
    "contentBlockStart",
    "contentBlockDelta",
    "contentBlockStop",
    "messageStop",
)
# InvokeModel, and dumps of an SDK's chunks, give each event as {name: fields}.
_WRAPPERS = ("", "chunk")
_WORDS: tuple[Kind, ...] = ("text", "reasoning")
CODE_TOOL = "nova_code_interpreter"
CODE_ARGUMENT = "snippet"


class BedrockAnthropicReader(AnthropicReader):
    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return name == "chunk" and AnthropicReader.recognises(name, value)


class BedrockConverseReader(Reader):
    unread = ("p",)

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._words: dict[tuple[int | None, Kind], StreamedPart] = {}

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return (name if name not in _WRAPPERS else next(iter(value), "")) in _EVENTS

    def read(self, name: str, value: Json) -> None:
        if name in _WRAPPERS and value and "error" not in value:
            name = next(iter(value))
            value = self.object(value, name)
        index = self.integer(value, "contentBlockIndex")
        match name:
            case "contentBlockDelta":
                self._read_delta(index, self.object(value, "delta"))
            case "contentBlockStart":
                if tool := self.object(value, "start", "toolUse"):
                    self._open_tool(index, tool)
            case "contentBlockStop":
                self.blocks.stop(index)
                for kind in _WORDS:
                    if part := self._words.get((index, kind)):
                        part.awaits_close = False
            case "messageStart":
                if self.out.started:
                    self.restart()
                    self._words.clear()
                self.out.start()
            case "messageStop":
                self.out.finish(self.string(value, "stopReason"))
                self.out.end()
            case "metadata":
                self._read_usage(self.object(value, "usage"))
            case _:
                self.read_error("error" if name.endswith("Exception") else name, value)

    def _read_usage(self, usage: Json) -> None:
        keys = ("cacheReadInputTokens", "cacheWriteInputTokens")
        self.out.cached_tokens = sum(count_at(usage, key) for key in keys)
        self.out.cache_written_tokens = count_at(usage, "cacheWriteInputTokens")
        self.count(usage, "inputTokens", "outputTokens", cached=self.out.cached_tokens)

    def _read_delta(self, index: int | None, delta: Json) -> None:
        self._append(index, "text", self.string(delta, "text"))
        self.out.has_other_output |= "image" in delta
        reasoning = self.object(delta, "reasoningContent")
        self._append(index, "reasoning", self.string(reasoning, "text"))
        if signature := reasoning.get("signature"):
            self.sign(self._block(index, "reasoning"), signature)
        if redacted := reasoning.get("redactedContent"):
            self.add_redacted(redacted)
        tool = self.object(delta, "toolUse")
        if tool and (call := self.blocks.call_for_delta(index)):
            self.out.append(call, self.string(tool, "input"))

    def _append(self, index: int | None, kind: Kind, text: str) -> None:
        if text:
            self.out.append(self._block(index, kind), text)

    def _block(self, index: int | None, kind: Kind) -> StreamedPart:
        if (index, kind) not in self._words:
            # Words have no start, so their first delta says what the block is.
            if self.blocks.check_delta(index, kind):
                self.blocks.start(index, kind)
            self._words[index, kind] = self.out.open(StreamedPart(kind, awaits_close=True))
        return self._words[index, kind]

    def _open_tool(self, index: int | None, tool: Json) -> None:
        id, name = self.string(tool, "toolUseId") or None, self.string(tool, "name")
        is_server = tool.get("type") == "server_tool_use" or name == CODE_TOOL
        part = StreamedPart("server-call" if is_server else "call", id, name, awaits_close=True)
        part.code_field = CODE_ARGUMENT if name == CODE_TOOL else None
        self.blocks.start_call(index, part)
