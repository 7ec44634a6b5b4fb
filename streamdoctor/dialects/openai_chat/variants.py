"""The two legacy spellings of a reply: `function_call`, and Completions."""

from dataclasses import replace

from streamdoctor.dialects.asking import object_at, objects_at
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.openai_chat import writer
from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

FUNCTIONS = "functions"


def variant_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    if ask.variant == FUNCTIONS:
        return replace(dialect, writer=_FunctionsWriter(), rewrite=_with_function_call)
    return dialect


def completions_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    return replace(dialect, writer=_CompletionsWriter(), rewrite=_as_completion)


class _FunctionsWriter:
    events = staticmethod(writer.events)
    document = staticmethod(writer.document)

    def fit(self, answer: Answer) -> Answer:
        """There is at most one call, and it has no id."""
        answer = writer.fit(answer)
        others = [part for part in answer.parts if part.kind != "call"]
        calls = [replace(call, id=None) for call in answer.calls[:1]]
        return replace(answer, parts=(*others, *calls))


class _CompletionsWriter:
    events = staticmethod(writer.events)
    document = staticmethod(writer.document)

    def fit(self, answer: Answer) -> Answer:
        """There is only text."""
        return writer.fit(replace(answer, parts=tuple(answer.of_kind("text"))))


def _with_function_call(reply: Json) -> Json:
    choices = [dict(choice) for choice in objects_at(reply, "choices")]
    for choice in choices:
        key = "delta" if "delta" in choice else "message"
        if calls := objects_at(choice, key, "tool_calls"):
            choice[key] = {**choice[key], "function_call": calls[0].get("function")}
            del choice[key]["tool_calls"]
        if choice.get("finish_reason") == "tool_calls":
            choice["finish_reason"] = "function_call"
    return reply | {"choices": choices} if choices else reply


def _as_completion(reply: Json) -> Json:
    if "choices" not in reply:
        return reply
    choices = []
    for choice in objects_at(reply, "choices"):
        message = object_at(choice, "delta") or object_at(choice, "message")
        rest = {key: value for key, value in choice.items() if key not in ("delta", "message")}
        choices.append({"text": message.get("content") or "", **rest})
    return reply | {"object": "text_completion", "choices": choices}
