"""What the openai SDKs do alike in chat and in Responses."""

from typing import Any

from streamdoctor.dialects.expectations import SdkModel
from streamdoctor.dialects.helpers import Helper, Raises, not_json
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.answer import Answer
from streamdoctor.model.clashes import Client, SdkCause
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Usage

PYTHON = Client("openai for Python", "the stream helper")
NODE = Client("openai for Node", "the stream helper")
PYTHON_ITERATOR = Client(PYTHON.sdk, "the iterator")
NODE_ITERATOR = Client(NODE.sdk, "the iterator")


class OpenAiExpectations(SdkModel):
    helpers: tuple[type[Helper], ...]

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._reading = [helper(out) for helper in self.helpers]
        self._is_done = False

    def see(self, name: str, value: Json) -> None:
        if self._is_done:
            self.see_after_done(value)
            return
        if name == "error":
            self._give_up()
        elif value.get("error") or value.get("error") == {}:
            # An empty object is true in JavaScript alone.
            python = (PYTHON, PYTHON_ITERATOR) if value["error"] else ()
            clients = *python, NODE, NODE_ITERATOR
            effects = (client.raises("APIError") for client in clients)
            self.clash(SdkCause.FAILED, "an event reports an error", *effects)
        for helper in self._reading:
            try:
                helper.see(value)
            except Raises as raised:
                self._note(helper, raised)

    def see_after_done(self, value: Json) -> None:
        for helper in self._reading:
            for field in ("text", "calls", "usage"):
                helper.suspect(field, SdkCause.AFTER_FINISH, "an event comes after [DONE]")

    def see_other(self, name: str, value: Any) -> None:
        if name == "error":
            self._give_up()
        elif not self._is_done:
            detail = "an event is not a JSON object"
            self.clash(SdkCause.FIELD_INVALID, detail, PYTHON.raises(), NODE.raises())

    def see_text(self, name: str, text: str) -> None:
        if text.startswith("[DONE]"):
            self._is_done = True
        elif name == "error":
            self._give_up()
        elif text and not self._is_done:
            python = (client.raises("JSONDecodeError") for client in (PYTHON, PYTHON_ITERATOR))
            node = (client.raises("SyntaxError") for client in (NODE, NODE_ITERATOR))
            self.clash(*not_json(text), *python, *node)

    def compare(self, answer: Answer, usage: Usage) -> None:
        for helper in self._reading:
            try:
                helper.finish()
            except Raises as raised:
                self._note(helper, raised)
            else:
                self.hold(helper.client, helper.returned, answer, usage)

    def _give_up(self) -> None:
        """The framing also gives this name to an `error:` line, which the SDKs never see."""
        self._reading = []

    def _note(self, helper: Helper, raised: Raises) -> None:
        self.clash(raised.cause, raised.detail, helper.client.raises(raised.error))
        self._reading = [other for other in self._reading if other is not helper]


def is_index(value: Any) -> bool:
    return type(value) is int and value >= 0
