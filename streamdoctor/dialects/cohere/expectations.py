"""What cohere and cohere-ai expect of a version 2 stream. Both go by `type`, and not by name."""

from typing import Any

from streamdoctor.dialects.helpers import an_object, flaw_in, not_json
from streamdoctor.dialects.iterators import IteratorExpectations, first_holding
from streamdoctor.dialects.reader import type_of
from streamdoctor.framing.sse import DONE
from streamdoctor.model.clashes import Client, SdkCause
from streamdoctor.model.jsonio import Json

PYTHON = Client("cohere for Python", "the iterator")
NODE = Client("cohere-ai for Node", "the iterator")


class CohereExpectations(IteratorExpectations):
    iterators = (PYTHON, NODE)

    def see(self, name: str, value: Json) -> None:
        kind = type_of(value)
        if not kind:
            flaw = flaw_in(value, "type", "an event")
            self.skip_in(NODE, *flaw)
            if value.get("type") is None:
                self.raise_in(NODE, "Missing discriminant", *flaw)
            # Where the key is absent, the Python SDK tells the type from the other fields.
            if "type" in value:
                self.skip_in(PYTHON, *flaw)
        if (kind or name) == "tool-call-end":
            self._see_call_end(value)
        if (kind or name) == "tool-call-start":
            message = an_object(an_object(value.get("delta")).get("message"))
            self._see_call(message.get("tool_calls"))

    def _see_call_end(self, value: Json) -> None:
        """It has no field that other events lack, so the Python SDK cannot tell it by those."""
        effect = PYTHON.differs("does not give the end of a tool call")
        if stop := self._stop_before(PYTHON, self.out.event):
            self.clash(stop.cause, stop.detail, effect, event=stop.event)
        elif not type_of(value):
            self.clash(*flaw_in(value, "type", "an event"), effect)

    def _see_call(self, call: Any) -> None:
        """The Python SDK logs and skips an event that does not fit its types."""
        if not call or not isinstance(call, dict):
            return
        if not isinstance(call.get("id"), str):
            self.skip_in(PYTHON, *flaw_in(call, "id", "a tool call"))
        elif call.get("type", "function") != "function":
            self.skip_in(PYTHON, *flaw_in(call, "type", "a tool call"))

    def see_batch(self, first: int, data: list[bytes]) -> None:
        before_sentinel = data[:-1] if data[-1:] == [DONE] else data
        if event := first_holding((DONE,), first, before_sentinel):
            detail = "an event's content holds `[DONE]`, which is taken for the end of the stream"
            self.stop_in(NODE, SdkCause.FIELD_INVALID, detail, event)

    def see_text(self, name: str, text: str) -> None:
        if text == "[DONE]":
            for client in self.iterators:
                self.stop_in(client, SdkCause.AFTER_FINISH, "[DONE] comes before the last event")
        elif text and "[DONE]" not in text:
            self.raise_in(NODE, "SyntaxError", *not_json(text))
