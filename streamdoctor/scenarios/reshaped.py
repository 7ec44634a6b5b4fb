"""A recording's own answer, written afresh in a shape of the catalogue."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlsplit

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.errors import CannotHold, DoesNotApply
from streamdoctor.scenarios.recorded import Recorded
from streamdoctor.scenarios.scenario import Scenario, Turn
from streamdoctor.scenarios.shapes.catalogue import (
    AND,
    NAMES,
    SHAPES,
    checked_name,
    shaped_as,
    shapes_named,
)
from streamdoctor.scenarios.shapes.sending import streamed
from streamdoctor.scenarios.shapes.shape import STOPS, Shape
from streamdoctor.scenarios.shapes.steps import failed_half_way

CALIBRATING = tuple(dict.fromkeys(shape.name for shape in SHAPES if shape.calibrates))


class Wanted(NamedTuple):
    name: str
    # It came from `all`, so it is no mistake if it does not apply.
    optional: bool = False


def wanted(specs: Iterable[str], besides: Iterable[Shape | None] = ()) -> list[Wanted]:
    """Return the scenarios that `--scenario` asks for, each once.

    One that has the name of a fault in `besides` is left out, so that each run has its own name.
    """
    specs, taken = list(specs), {str(fault) for fault in besides}
    names = [name for spec in specs for name in (NAMES if spec == "all" else [checked_name(spec)])]
    return [Wanted(name, name not in specs) for name in dict.fromkeys(names) if name not in taken]


def stop_in(name: str) -> str | None:
    """The fault of the consumer that this scenario has, if it has one."""
    named = (shape for shape in SHAPES if shape.name in name.split(AND))
    return next((shape.stop for shape in named if shape.stop), None)


def turn_in(recorded: Recorded, name: str) -> tuple[Turn, list[Shape]]:
    """Raises DoesNotApply, with the cause."""
    try:
        return _turn_in(recorded, name)
    except DoesNotApply as cause:
        raise DoesNotApply(f"`{name}` does not apply: {cause}") from None


def scenarios_in(
    name: str, recordings: Sequence[Recorded], used: Sequence[Recorded], stops: Collection[str] = ()
) -> Iterator[Scenario]:
    """One run with the shape in each used turn that it fits, or a run for each turn if it breaks.

    `stops` are the faults of the consumer that the subject can be given. Raises DoesNotApply.
    """
    restricted = [each for each in SHAPES if each.name in name.split(AND) and each.is_restricted]
    if restricted and name not in stops:
        if stop_in(name):
            why = "streamdoctor cannot stop this consumer so"
        else:
            why = "it is for a page, under --browser"
        raise DoesNotApply(f"`{name}` does not apply: {why}")
    turns, causes = {}, []
    for recorded in used:
        try:
            turns[recorded], shapes = turn_in(recorded, name)
        except DoesNotApply as cause:
            causes.append(cause)
    if not turns:
        raise causes[-1]
    if any(shape.breaks for shape in shapes):
        for recorded, turn in turns.items():
            yield _scenario(name, recordings, {recorded: turn})
    else:
        yield _scenario(name, recordings, turns)


def for_engines(recorded: Recorded, name: str) -> Scenario:
    """An engine stops by itself, so it is given the whole stream. Raises DoesNotApply."""
    (scenario,) = scenarios_in(name, [recorded], [recorded], STOPS)
    if stop_in(name):
        whole, _ = turn_in(recorded, "plain")
        stopped = Recorded(whole.reading).for_engines(scenario.fault)
        return replace(stopped, shaped=scenario.shaped)
    return scenario


def as_whole(broken: Turn, ask: ModelRequest) -> Turn | None:
    """Return the text that a broken turn got to as a finished answer, if that could be one."""
    answer, dialect = broken.answer, broken.reading.dialect.in_reply_to(ask)
    if not (answer and dialect.writer and answer.joined("text")) or answer.calls:
        return None
    if ask.text_schema is not None:
        return None
    try:
        whole = replace(answer, finish="stop", failure=None)
        turn = streamed(whole, dialect, origin=broken.script.trace)
    except (DoesNotApply, CannotHold):
        return None
    return replace(turn, script=replace(turn.script, is_edited=True))


def calibrating(recordings: Sequence[Recorded], used: Sequence[Recorded]) -> list[Scenario]:
    """Return the calibrating scenarios that apply, but none that sends another's bytes."""
    found: dict[tuple[bytes, ...], Scenario] = {}
    for name in CALIBRATING:
        with suppress(DoesNotApply):
            for scenario in scenarios_in(name, recordings, used):
                sent = tuple(data for turn in scenario.turns for _, data in turn.script.chunks)
                found.setdefault(sent, scenario)
    return list(found.values())


def _scenario(name: str, recordings: Sequence[Recorded], shaped: dict[Recorded, Turn]) -> Scenario:
    first, turn = next(iter(shaped.items()))
    shapes = shapes_named(name, first.reading.dialect) or []
    turns = [shaped.get(each) or each.clean for each in recordings]
    if turn.script.on_retry:
        turns.append(first.clean)
    faulted = recordings.index(first)
    fact = shaped_as(shapes, first.reading.dialect.name, _ask_of(first)).replace(turn=faulted)
    return Scenario(turn.reading, turn.fault, turn.event, tuple(turns), faulted, fact)


def _turn_in(recorded: Recorded, name: str) -> tuple[Turn, list[Shape]]:
    reading = recorded.reading
    if not reading.is_stream:
        raise DoesNotApply("the reply is no stream")
    dialect = _dialect_of(recorded)
    if dialect.writer is None:
        raise DoesNotApply(f"streamdoctor cannot write {dialect.name or 'an unknown dialect'}")
    if reading.outcome not in ("completed", "incomplete"):
        raise DoesNotApply(f"the recorded answer is not whole; its outcome is {reading.outcome}")
    shapes = shapes_named(name, dialect)
    if shapes is None:
        raise DoesNotApply(f"it is no shape of {dialect.name}")
    if not reading.answer.parts:
        raise DoesNotApply("the recorded answer is empty")
    answer = reading.answer
    if any("failure" in shape.needs for shape in shapes):
        answer = failed_half_way(answer, "The server had an error.")
    turn = streamed(answer, dialect, shapes, origin=recorded.trace)
    # The shape may be why the next request is not the recorded one.
    script = replace(turn.script, is_edited=True)
    if any(shape.once for shape in shapes):
        script = replace(script, on_retry=recorded.clean.script)
    return replace(turn, script=script), shapes


def _dialect_of(recorded: Recorded) -> Dialect:
    """As the recorded request has it spelt."""
    dialect, ask = recorded.reading.dialect, _ask_of(recorded)
    return dialect.in_reply_to(ask) if ask else dialect


def _ask_of(recorded: Recorded) -> ModelRequest | None:
    dialect, request = recorded.reading.dialect, recorded.trace.request
    if request is None or dialect.requests is None:
        return None
    body, url = jsonio.loads_or(request.body or ""), urlsplit(request.url)
    target = f"{url.path}?{url.query}".removesuffix("?")
    return dialect.requests.read(target, body if isinstance(body, dict) else {})
