"""An answer as a turn of the stand-in, in some shapes."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from hashlib import shake_128
from typing import TypeVar

from streamdoctor.dialects.dialect import UNKNOWN, Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.errors import CannotHold, DoesNotApply
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import CHECK
from streamdoctor.model.trace import End, Response, Script, Trace, held
from streamdoctor.scenarios.choices import with_other_choices
from streamdoctor.scenarios.limits import within_limits
from streamdoctor.scenarios.recorded import Recorded
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.scenarios.shapes.shape import Need, Shape
from streamdoctor.scenarios.shapes.steps import error_reply

T = TypeVar("T")

MADE_UP = Trace(body=held(End()), source=CHECK, name=CHECK)
_NO_LIMITS = ModelRequest()


def streamed(
    answer: Answer,
    dialect: Dialect,
    shapes: Sequence[Shape] = (),
    origin: Trace = MADE_UP,
    ask: ModelRequest = _NO_LIMITS,
) -> Turn:
    """Raises DoesNotApply if a shape changes nothing, or the stream no longer means the answer."""
    try:
        return _streamed(answer, dialect, shapes, origin, ask)
    except (AttributeError, LookupError, TypeError):
        if len(shapes) <= 1:
            raise
        raise DoesNotApply("one of its shapes takes away what another works on") from None


def _streamed(
    answer: Answer, dialect: Dialect, shapes: Sequence[Shape], origin: Trace, ask: ModelRequest
) -> Turn:
    if dialect.writer is None:
        raise CannotHold(f"streamdoctor cannot write {dialect.name or 'an unknown dialect'}")
    answer = dialect.writer.fit(answer)
    for need in (need for shape in shapes for need in shape.needs):
        if not holds(answer, need):
            raise DoesNotApply(f"the answer does not have what it needs: {need}")
    for shape in shapes:
        if shape.edit_answer:
            edited = dialect.writer.fit(shape.edit_answer(answer))
            answer = edited if shape.may_be_usual else _with_edits(answer, edited)
    answer = dialect.writer.fit(within_limits(answer, ask))
    events = dialect.encode(answer)
    for shape in shapes:
        if shape.edit_events and shape.may_be_usual:
            events = shape.edit_events(events)
        elif shape.edit_events:
            events, before = _changed(events, shape.edit_events(deepcopy(events))), events
            if dialect.rewrite:
                # A variant may have no place for what the shape has changed.
                _changed(dialect.frames(before), dialect.frames(events))
    events = with_other_choices(events, answer, dialect)
    script = Script(
        trace=replace(origin, dialect=dialect.name),
        response=_response(dialect, dialect.content_type, answer),
        chunks=[(None, piece) for piece in dialect.frames(dialect.numbered(events))],
    )
    for shape in shapes:
        if shape.edit_bytes:
            script = _changed(script, shape.edit_bytes(script, dialect))
    turn = Turn(script)
    for shape in shapes:
        if shape.edit_recorded or shape.stop:
            turn = Recorded(turn.reading).turn(shape)
    if any(shape.breaks for shape in shapes):
        return replace(turn, script=replace(turn.script, is_edited=True), effect="broken")
    if not means(turn.reading.answer, answer):
        raise DoesNotApply("the stream would no longer mean its answer")
    if answer.other_choices:
        return replace(
            turn, meaning=replace(turn.reading.answer, other_choices=answer.other_choices)
        )
    return turn


def refused(dialect: Dialect, status: int, message: str) -> Turn:
    """Return the provider's reply to a request that it will not answer."""
    assert dialect.api
    body = jsonio.dumps(dialect.api.error_body(status, message))
    return Turn(error_reply(unstreamed({}, None, dialect).script, dialect, status, body))


def _response(dialect: Dialect, content_type: str, answer: Answer | None) -> Response:
    headers = {"content-type": content_type}
    if dialect.api and dialect.api.request_id_header:
        seed = ascii(answer and (answer.id, answer.usage)).encode()
        headers[dialect.api.request_id_header] = f"req_{shake_128(seed).hexdigest(16)}"
    return Response(200, headers)


def unstreamed(document: Json, answer: Answer | None, dialect: Dialect = UNKNOWN) -> Turn:
    trace = replace(MADE_UP, dialect=dialect.name, streamed=False)
    response = _response(dialect, "application/json", answer)
    body = jsonio.dumps(dialect.rewritten(document))
    script = Script(trace=trace, response=response, chunks=[(None, body)])
    return Turn(script, meaning=answer)


def means(decoded: Answer, answer: Answer) -> bool:
    """A shape may leave out counts, the id and the model, reorder kinds, and add signatures."""
    kinds = {part.kind for part in (*decoded.parts, *answer.parts)} - {"call"}
    counts = [(each.usage.input, each.usage.output) for each in (decoded, answer) if each.usage]
    return (
        decoded.outcome == answer.outcome
        and all(decoded.joined(kind) == answer.joined(kind) for kind in kinds)
        and _calls(decoded) == _calls(answer)
        and _signatures(decoded) >= _signatures(answer)
        and counts[:1] == counts[-1:]
    )


def _calls(answer: Answer) -> list[tuple[str | None, str, str]]:
    return [(call.id, call.name, call.value or "{}") for call in answer.calls]


def _signatures(answer: Answer) -> set[str]:
    return {part.signature for part in answer.parts if part.signature}


def holds(answer: Answer, need: Need) -> bool:
    calls, text = answer.calls, answer.joined("text")
    match need:
        case "calls" | "second-round":
            return bool(calls)
        case "other-call":
            return any(call.form for call in calls)
        case "signature":
            return any(part.signature for part in answer.parts if part.kind != "reasoning")
        case "stop":
            return bool(text and answer.stopped_at) and not calls
        case "reasoning-tokens":
            return bool(answer.usage and answer.usage.reasoning)
        case "one-call":
            return len(calls) == 1
        case "two-calls":
            return len(calls) > 1
        case "no-arguments":
            return any(call.value in ("", "{}") for call in calls)
        case "text-beside-calls":
            return bool(calls and text)
        case "text" | "no-calls":
            return bool(text) and not calls
        case "prose":
            return bool(text) and not calls and jsonio.parsed(text) == text
        case "reasoning" | "code":
            return bool(answer.of_kind(need))
        case "refusal":
            return bool(answer.of_kind("refusal")) or answer.finish == "filter"
        case "usage":
            return answer.usage is not None
        case "cached":
            return bool(answer.usage and answer.usage.cached)
        case "failure":
            return answer.failure is not None


def _with_edits(old: Answer, new: Answer) -> Answer:
    """A part's cuts and form are left out of an answer's equality, but are a change here."""
    if [(p.cuts, p.form) for p in old.parts] != [(p.cuts, p.form) for p in new.parts]:
        return new
    return _changed(old, new)


def _changed(old: T, new: T) -> T:
    if new == old:
        raise DoesNotApply("it would change nothing in this answer")
    return new
