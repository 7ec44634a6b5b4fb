"""Writing an answer as /api/chat does."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from streamdoctor.dialects import logprobs, nearest
from streamdoctor.dialects.asking import object_at, string_at
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Part, Tokens
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

_CREATED = "2026-01-01T00:00:00.000000Z"
_NANOSECONDS_PER_TOKEN = 1_000_000


def fit(answer: Answer) -> Answer:
    """A reply has no id, no filter, no error codes and only two counts, which come at its end."""
    answer = nearest.with_failure_code(answer, None)
    usage = None
    if answer.usage and answer.finish:
        usage = Tokens(answer.usage.input, answer.usage.output)
    return replace(
        answer,
        parts=(*nearest.one_part_each(answer, ("reasoning", "text")), *_whole_calls(answer)),
        finish="length" if answer.finish == "filter" else answer.finish,
        usage=usage,
        id=None,
        model=answer.model or nearest.MODEL,
    )


def events(answer: Answer) -> list[WireEvent]:
    messages = list(_messages(answer))
    if not messages and not answer.finish:
        # Without a line, nothing would name the model.
        messages.append({})
    stream: list[WireEvent] = [("", _line(answer, message)) for message in messages]
    if answer.failure:
        stream += error_events(answer.failure.message)
    elif answer.finish:
        stream.append(("", _line(answer, {}) | _ending(answer)))
    return stream


def document(answer: Answer) -> Json:
    message: Json = {"content": answer.joined("text")}
    if thinking := answer.joined("reasoning"):
        message["thinking"] = thinking
    if answer.calls:
        message["tool_calls"] = [_call(call, index) for index, call in enumerate(answer.calls)]
    return _line(answer, message) | _ending(answer)


def _whole_calls(answer: Answer) -> Iterator[Part]:
    """Arguments are sent as an object, so a call that has anything else cannot be."""
    for call in answer.calls:
        arguments = nearest.parsed_arguments(call)
        if arguments is not None:
            yield Part("call", jsonio.dumps(arguments).decode(), call.id, call.name)


def _messages(answer: Answer) -> Iterator[Json]:
    for part in answer.of_kind("reasoning"):
        yield from ({"thinking": delta} for delta in part.deltas)
    for part in answer.of_kind("text"):
        yield from ({"content": delta} for delta in part.deltas)
    for index, call in enumerate(answer.calls):
        yield {"tool_calls": [_call(call, index)]}


def _call(call: Part, index: int) -> Json:
    function = {"index": index, "name": call.name, "arguments": jsonio.loads(call.value)}
    if call.id is None:
        return {"function": function}
    return {"id": call.id, "function": function}


def _line(answer: Answer, fields: Json) -> Json:
    message = {"role": "assistant", "content": "", **fields}
    return {"model": answer.model, "created_at": _CREATED, "message": message, "done": False}


def _ending(answer: Answer) -> Json:
    ending: Json = {"done": True, "done_reason": answer.finish}
    if usage := answer.usage:
        ending |= {
            "total_duration": (usage.input + usage.output) * _NANOSECONDS_PER_TOKEN,
            "load_duration": 0,
            "prompt_eval_count": usage.input,
            "prompt_eval_duration": usage.input * _NANOSECONDS_PER_TOKEN,
            "eval_count": usage.output,
            "eval_duration": usage.output * _NANOSECONDS_PER_TOKEN,
        }
    return ending


def error_events(message: str) -> list[WireEvent]:
    return [("", {"error": message})]


def error_body(status: int, message: str) -> Json:
    return {"error": message}


def variant_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    return replace(dialect, rewrite=partial(_as_asked, ask))


def _as_asked(ask: ModelRequest, line: Json) -> Json:
    if ask.logprobs is not None and (text := string_at(line, "message", "content")):
        line = line | {"logprobs": logprobs.as_openai(text, ask.logprobs)}
    return _as_generation(line) if ask.path.endswith("/api/generate") else line


def _as_generation(line: Json) -> Json:
    """The lines of /api/generate have their text at the top, and no message."""
    if "message" not in line:
        return line
    message = object_at(line, "message")
    generation = {key: value for key, value in line.items() if key != "message"}
    generation["response"] = message.get("content", "")
    if "thinking" in message:
        generation["thinking"] = message["thinking"]
    if line.get("done"):
        # The tokens of the conversation, which a client may send back to go on with it.
        generation["context"] = [1, 2, 3]
    return generation
