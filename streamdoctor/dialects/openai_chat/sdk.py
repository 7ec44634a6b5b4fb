"""What the openai SDKs do alike in chat and in Responses."""

from typing import Any

from streamdoctor.dialects.expectations import Expectations
from streamdoctor.dialects.transcript import Transcript
from streamdoctor.model.answer import Answer
from streamdoctor.model.clashes import Cause, Client, Returned
from streamdoctor.model.excerpt import shorten
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Usage

PYTHON = Client("openai for Python", "the stream helper")
NODE = Client("openai for Node", "the stream helper")
PYTHON_ITERATOR = Client(PYTHON.sdk, "the iterator")
NODE_ITERATOR = Client(NODE.sdk, "the iterator")


class Raises(Exception):
    """Ends a helper's reading, as the SDK's own exception does."""

    def __init__(self, cause: Cause, detail: str, error: str = "") -> None:
        self.cause, self.detail, self.error = cause, detail, error


class Helper:
    """The demands of one SDK's stream helper. Its methods raise `Raises` at the first unmet."""

    client: Client

    def __init__(self, out: Transcript) -> None:
        self.out = out
        self.returned = Returned()

    def see(self, value: Json) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Fill in `returned`."""
        raise NotImplementedError

    def suspect(self, field: str, cause: Cause, detail: str) -> None:
        """Keep the first reason why this field of `returned` may differ from the answer."""
        self.returned.reasons.setdefault(field, (cause, self.out.event, detail))


class OpenAiExpectations(Expectations):
    helpers: tuple[type[Helper], ...]

    def __init__(self, out: Transcript) -> None:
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
            self.clash(Cause.FAILED, "an event reports an error", *effects)
        for helper in self._reading:
            try:
                helper.see(value)
            except Raises as raised:
                self._note(helper, raised)

    def see_after_done(self, value: Json) -> None:
        for helper in self._reading:
            for field in ("text", "calls", "usage"):
                helper.suspect(field, Cause.AFTER_FINISH, "an event comes after [DONE]")

    def see_other(self, name: str, value: Any) -> None:
        if name == "error":
            self._give_up()
        elif not self._is_done:
            detail = "an event is not a JSON object"
            self.clash(Cause.FIELD_INVALID, detail, PYTHON.raises(), NODE.raises())

    def see_text(self, name: str, text: str) -> None:
        if text.startswith("[DONE]"):
            self._is_done = True
        elif name == "error":
            self._give_up()
        elif text and not self._is_done:
            python = (client.raises("JSONDecodeError") for client in (PYTHON, PYTHON_ITERATOR))
            node = (client.raises("SyntaxError") for client in (NODE, NODE_ITERATOR))
            cause = Cause.PREFIX_DOUBLED if text.startswith("data:") else Cause.NOT_JSON
            self.clash(cause, "an event is not JSON", *python, *node)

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


def unmet(holder: Json, key: str, where: str, error: str = "") -> Raises:
    """A field is absent, or has a value that the SDK does not take."""
    return Raises(*fault_in(holder, key, where), error)


def fault_in(holder: Json, key: str, where: str) -> tuple[Cause, str]:
    if key == "output_index" and holder.get(key) is None:
        return Cause.INDEX_MISSING, f"{where} has no `{key}`"
    if holder.get(key) is None:
        return Cause.FIELD_MISSING, f"{where} has no `{key}`"
    return Cause.FIELD_INVALID, f"{where} has `{key}` {shorten(repr(holder[key]), 40)}"


def no_ending(out: Transcript, detail: str, error: str) -> Raises:
    """The event that a helper waits for never came, in a stream that failed, stopped or ended."""
    if out.failed:
        return Raises(Cause.FAILED, detail, error)
    return Raises(Cause.HALF_AN_ENDING if out.ended else Cause.TRUNCATED, detail, error)


def an_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [an_object(each) for each in value] if isinstance(value, list) else []


def is_index(value: Any) -> bool:
    return type(value) is int and value >= 0
