"""Chat Completions as a request has it spelt: with log probabilities, or in a legacy form."""

from dataclasses import replace
from functools import partial

from streamdoctor.dialects import logprobs
from streamdoctor.dialects.asking import object_at, objects_at, string_at
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.openai_chat.writer import document, events, fit
from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

FUNCTIONS = "functions"


def variant_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    if ask.variant == FUNCTIONS:
        return replace(dialect, writer=_FunctionsWriter(), rewrite=_with_function_call)
    if ask.logprobs is not None:
        return replace(dialect, rewrite=partial(_with_logprobs, ask.logprobs))
    return dialect


def completions_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    return replace(
        dialect, writer=_CompletionsWriter(), rewrite=partial(_as_completion, ask.logprobs)
    )


class _FunctionsWriter:
    events = staticmethod(events)
    document = staticmethod(document)

    def fit(self, answer: Answer) -> Answer:
        """There is at most one call, and it has no id."""
        answer = fit(answer)
        others = [part for part in answer.parts if part.kind != "call"]
        calls = [replace(call, id=None, signature=None) for call in answer.calls[:1]]
        return replace(answer, parts=(*others, *calls))


class _CompletionsWriter:
    events = staticmethod(events)
    document = staticmethod(document)

    def fit(self, answer: Answer) -> Answer:
        """There is only text."""
        return fit(replace(answer, parts=tuple(answer.of_kind("text"))))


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


def _as_completion(count: int | None, reply: Json) -> Json:
    if "choices" not in reply:
        return reply
    choices = []
    for choice in objects_at(reply, "choices"):
        message = object_at(choice, "delta") or object_at(choice, "message")
        rest = {key: value for key, value in choice.items() if key not in ("delta", "message")}
        text = string_at(message, "content") or ""
        if count is not None:
            rest["logprobs"] = _legacy_logprobs(text, count)
        choices.append({"text": text, **rest})
    return reply | {"object": "text_completion", "choices": choices}


def _with_logprobs(count: int, reply: Json) -> Json:
    choices = [dict(choice) for choice in objects_at(reply, "choices")]
    for choice in choices:
        message = object_at(choice, "delta") or object_at(choice, "message")
        texts = {key: string_at(message, key) for key in ("content", "refusal")}
        if any(text is not None for text in texts.values()):
            choice["logprobs"] = {
                key: None if text is None else logprobs.as_openai(text, count)
                for key, text in texts.items()
            }
    return reply | {"choices": choices} if choices else reply


def _legacy_logprobs(text: str, count: int) -> Json:
    tokens = logprobs.tokens_in(text)
    return {
        "tokens": [token.text for token in tokens],
        "token_logprobs": [token.logprob for token in tokens],
        "top_logprobs": [dict(logprobs.likeliest(token, count or 1)) for token in tokens],
        "text_offset": [text.find(token.text) for token in tokens],
    }
