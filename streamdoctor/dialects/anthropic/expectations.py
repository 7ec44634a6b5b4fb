"""What the Anthropic SDKs expect of a stream. All go by an event's name, and then by its `type`."""

from streamdoctor.dialects.anthropic.helpers import NodeHelper, PythonHelper
from streamdoctor.dialects.helpers import Raises, flaw_in, not_json
from streamdoctor.dialects.iterators import IteratorExpectations
from streamdoctor.dialects.reader import type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.answer import Answer
from streamdoctor.model.clashes import Client, SdkCause
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Usage

PYTHON = Client(PythonHelper.client.sdk, "the iterator")
NODE = Client(NodeHelper.client.sdk, "the iterator")

_PASSED_OVER = {"": "an event has no `event:` line", "ping": "an event is wrongly named `ping`"}


class AnthropicExpectations(IteratorExpectations):
    iterators = (PYTHON, NODE)
    values = ("text",)

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._helpers: list[PythonHelper | NodeHelper] = [PythonHelper(out), NodeHelper(out)]

    def see(self, name: str, value: Json) -> None:
        kind = type_of(value)
        if name == "error":
            cause = SdkCause.NAME_WRONG if kind not in ("", "error") else SdkCause.FAILED
            self._raise_in_all(cause, "an event is named `error`", "APIStatusError", "APIError")
        elif name in _PASSED_OVER:
            if (kind or name) != "ping":
                self._skip(name or kind, value, SdkCause.NAME_WRONG, _PASSED_OVER[name])
        elif not kind:
            self._skip(name, value, *flaw_in(value, "type", "an event"))
        else:
            if kind == "content_block_start":
                self._see_first_text(value)
            for helper in self._helpers:
                try:
                    helper.see(value)
                except Raises as raised:
                    self._note(helper, raised)

    def see_text(self, name: str, text: str) -> None:
        if name == "error":
            self.see(name, {})
        elif text and name not in _PASSED_OVER:
            self._raise_in_all(*not_json(text), "JSONDecodeError", "")

    def compare(self, answer: Answer, usage: Usage) -> None:
        super().compare(answer, usage)
        for helper in self._helpers:
            try:
                helper.finish()
            except Raises as raised:
                self._note(helper, raised)
                continue
            if guess := helper.guess():
                self.clash(guess.cause, guess.detail, guess.effect, event=guess.event)
            has_other_size = helper.text_size != len(answer.joined("text"))
            helper.returned.loses_text = has_other_size or helper.reorders_text()
            self.hold(helper.client, helper.returned, answer, usage)

    def _see_first_text(self, start: Json) -> None:
        block = start.get("content_block")
        if isinstance(block, dict) and block.get("text"):
            for client in self.iterators:
                self.skip_in(client, SdkCause.FIELD_INVALID, "text comes in a block's start")

    def _skip(self, kind: str, value: Json, cause: SdkCause, detail: str) -> None:
        for client in self.iterators:
            self.skip_in(client, cause, detail)
        for helper in self._helpers:
            helper.miss(type_of(value) or kind, cause, detail)

    def _raise_in_all(self, cause: SdkCause, detail: str, in_python: str, in_node: str) -> None:
        self.raise_in(PYTHON, in_python, cause, detail)
        self.raise_in(NODE, in_node, cause, detail)
        for helper in self._helpers:
            error = in_python if isinstance(helper, PythonHelper) else in_node
            self._note(helper, Raises(cause, detail, error))

    def _note(self, helper: PythonHelper | NodeHelper, raised: Raises) -> None:
        first = helper.first_raised(raised)
        self.clash(first.cause, first.detail, first.effect, event=first.event)
        self._helpers = [other for other in self._helpers if other is not helper]
