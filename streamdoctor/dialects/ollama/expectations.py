"""What Ollama's SDKs expect of a stream."""

from collections.abc import Iterator
from typing import Any

from streamdoctor.dialects.helpers import an_object, flaw_in, objects
from streamdoctor.dialects.iterators import IteratorExpectations, first_holding
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.clashes import Client, SdkCause
from streamdoctor.model.jsonio import Json

PYTHON = Client("ollama for Python", "the iterator")
NODE = Client("ollama for Node", "the iterator")

# Python's `splitlines` ends a line at each of these, though JSON allows them in a string.
_LINE_ENDS = tuple(character.encode() for character in "\x85\u2028\u2029")


class OllamaExpectations(IteratorExpectations):
    framings = ("ndjson", "json")
    iterators = (PYTHON, NODE)
    values = ("text", "a tool call")
    gives_whole_calls = True

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._is_generate = False
        self._split_line = 0

    def see_batch(self, first: int, data: list[bytes]) -> None:
        self._split_line = self._split_line or first_holding(_LINE_ENDS, first, data)

    def see(self, name: str, value: Json) -> None:
        if 0 < self._split_line <= self.out.event:
            detail = "a line holds U+0085, U+2028 or U+2029 unescaped"
            effect = PYTHON.raises("JSONDecodeError")
            self.clash(SdkCause.FIELD_INVALID, detail, effect, event=self._split_line)
        if "error" in value:
            cause = SdkCause.FAILED if value["error"] else SdkCause.FIELD_INVALID
            self.raise_in(NODE, "Error", cause, "a line has an `error`")
        if value.get("error"):
            self.raise_in(PYTHON, "ResponseError", SdkCause.FAILED, "a line has an `error`")
        self._is_generate |= "response" in value
        if not self._is_generate:
            for holder, key, kind, where in _required(value):
                if not isinstance(holder.get(key), kind):
                    self.raise_in(PYTHON, "ValidationError", *flaw_in(holder, key, where))
        if value.get("done"):
            detail = 'a line comes after `"done": true`'
            self.stop_in(NODE, SdkCause.AFTER_FINISH, detail, self.out.event + 1)

    def see_text(self, name: str, text: str) -> None:
        self.raise_in(PYTHON, "JSONDecodeError", SdkCause.NOT_JSON, "a line is not JSON")

    def close(self) -> None:
        if not (self.out.failed or self.out.ended):
            self.raise_in(NODE, "Did not receive done", SdkCause.TRUNCATED, "no line is `done`")


def _required(line: Json) -> Iterator[tuple[Json, str, type[Any], str]]:
    """The fields that the Python SDK's type of a chat line cannot do without."""
    message = an_object(line.get("message"))
    yield line, "message", dict, "a line"
    yield message, "role", str, "a message"
    for call in objects(message.get("tool_calls")):
        function = an_object(call.get("function"))
        yield call, "function", dict, "a tool call"
        yield function, "name", str, "a tool call"
        yield function, "arguments", dict, "a tool call"
