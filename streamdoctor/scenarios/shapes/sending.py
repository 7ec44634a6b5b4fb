"""An answer as a turn of the stand-in, in some shapes."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TypeVar

from streamdoctor.dialects.dialect import UNKNOWN, Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer
from streamdoctor.model.errors import CannotHold, DoesNotApply
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import CHECK
from streamdoctor.model.trace import End, Response, Script, Trace, held
from streamdoctor.scenarios.recorded import Recorded
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.scenarios.shapes.shape import Need, Shape

T = TypeVar("T")

MADE_UP = Trace(body=held(End()), source=CHECK, name=CHECK)


def streamed(
    answer: Answer, dialect: Dialect, shapes: Sequence[Shape] = (), origin: Trace = MADE_UP
) -> Turn:
    """Raises DoesNotApply if a shape changes nothing, or the stream no longer means the answer."""
    try:
        return _streamed(answer, dialect, shapes, origin)
    except (AttributeError, LookupError, TypeError):
        if len(shapes) <= 1:
            raise
        raise DoesNotApply("one of its shapes takes away what another works on") from None


def _streamed(answer: Answer, dialect: Dialect, shapes: Sequence[Shape], origin: Trace) -> Turn:
    if dialect.writer is None:
        raise CannotHold(f"streamdoctor cannot write {dialect.name or 'an unknown dialect'}")
    answer = dialect.writer.fit(answer)
    for need in (need for shape in shapes for need in shape.needs):
        if not holds(answer, need):
            raise DoesNotApply(f"the answer does not have what it needs: {need}")
    for shape in shapes:
        if shape.edit_answer:
            answer = _with_edits(answer, dialect.writer.fit(shape.edit_answer(answer)))
    events = dialect.encode(answer)
    for shape in shapes:
        if shape.edit_events:
            events, before = _changed(events, shape.edit_events(deepcopy(events))), events
            if dialect.rewrite:
                # A variant may have no place for what the shape has changed.
                _changed(dialect.frames(before), dialect.frames(events))
    script = Script(
        trace=replace(origin, dialect=dialect.name),
        response=Response(200, {"content-type": dialect.content_type}),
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
    return turn


def unstreamed(document: Json, answer: Answer | None, dialect: Dialect = UNKNOWN) -> Turn:
    trace = replace(MADE_UP, dialect=dialect.name, streamed=False)
    response = Response(200, {"content-type": "application/json"})
    body = jsonio.dumps(dialect.rewritten(document))
    script = Script(trace=trace, response=response, chunks=[(None, body)])
    return Turn(script, unstreamed=answer)


def means(decoded: Answer, answer: Answer) -> bool:
    """A shape may leave out counts, the reply's id and the model, and may reorder kinds of part."""
    kinds = {part.kind for part in (*decoded.parts, *answer.parts)} - {"call"}
    counts = [(each.usage.input, each.usage.output) for each in (decoded, answer) if each.usage]
    return (
        decoded.outcome == answer.outcome
        and all(decoded.joined(kind) == answer.joined(kind) for kind in kinds)
        and _calls(decoded) == _calls(answer)
        and _signatures(decoded) == _signatures(answer)
        and counts[:1] == counts[-1:]
    )


def _calls(answer: Answer) -> list[tuple[str | None, str, str]]:
    return [(call.id, call.name, call.value or "{}") for call in answer.calls]


def _signatures(answer: Answer) -> list[str]:
    return [part.signature for part in answer.parts if part.signature]


def holds(answer: Answer, need: Need) -> bool:
    calls, text = answer.calls, answer.joined("text")
    match need:
        case "calls" | "second-round":
            return bool(calls)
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
    """Where the deltas are cut is no part of an answer's equality, but it is a change here."""
    if [part.cuts for part in old.parts] != [part.cuts for part in new.parts]:
        return new
    return _changed(old, new)


def _changed(old: T, new: T) -> T:
    if new == old:
        raise DoesNotApply("it would change nothing in this answer")
    return new
