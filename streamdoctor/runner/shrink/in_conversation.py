"""Trying a stream as one turn of a conversation, whose other turns are made up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.model.exchanges import Exchange, Habits, Shaped
from streamdoctor.model.facts import Served
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding, Problem, Record
from streamdoctor.model.settings import Settings
from streamdoctor.net.server import Incoming
from streamdoctor.rules.witness.hearing import learn
from streamdoctor.runner.program_records import records_of
from streamdoctor.runner.uncalled import why_not_called
from streamdoctor.scenarios.faults.fault import Fault
from streamdoctor.scenarios.made_up.improviser import Plan
from streamdoctor.scenarios.made_up.tools import AllowedTools
from streamdoctor.scenarios.recorded import STOPS, Recorded
from streamdoctor.scenarios.scenario import Scenario, Turn
from streamdoctor.scenarios.shapes.catalogue import AND, checked_name, shapes_named
from streamdoctor.storage import facts
from streamdoctor.subjects.improvised import Improvised
from streamdoctor.subjects.program import Program

# Events cannot hold these faults, so they are put into each stream that is tried.
_BEYOND_EVENTS = ("cut", "stall", "runaway", "rechunk", "reframe", *STOPS)


@dataclass(frozen=True, kw_only=True)
class InConversation:
    """A judge for the shrinker."""

    program: Program
    settings: Settings
    tools: AllowedTools
    # The shape of a saved run. Its `turn` is the answer whose place the stream takes.
    shaped: Shaped | None = None
    # None: those of each run itself, as in a replay.
    habits: Habits | None = None
    fault: Fault | None = None
    is_damaged: bool = False

    def __call__(self, reading: Reading) -> list[Record]:
        try:
            turn = replace(Recorded(reading).turn(self.fault), is_damaged=self.is_damaged)
        except DoesNotApply as error:
            return [Problem(source=reading.trace.source, message=str(error))]
        seen = self.program.run(_Substituted(turn, self.shaped, self.tools))
        if not seen.all(Served):
            return [Problem(source=reading.trace.source, message=why_not_called(seen))]
        seen = Observation([*seen, self.habits or learn([seen])])
        return list(records_of(turn.reading, seen, self.settings))


def of_saved_run(
    saved: Reading, rule: str, program: Program, settings: Settings, tools: AllowedTools
) -> tuple[Reading, InConversation] | None:
    """The stream to shrink, and its judge. None if the run was in no shape."""
    seen = Observation(facts.parse(saved.end.facts))
    shaped = seen.first(Shaped)
    if shaped is None:
        return None
    # The run's own tools are called again, as far as they are allowed now.
    as_saved = {name: given for name, given in (shaped.tools or {}).items() if tools.allows(name)}
    judge = InConversation(
        tools=replace(tools, named=as_saved or tools.named),
        program=program,
        settings=settings,
        shaped=shaped,
        habits=seen.first(Habits),
        is_damaged=any(each.is_broken for each in seen.all(Exchange)),
    )
    stream = Reading(replace(saved.trace, is_run=False))
    if shaped.seed is None:
        return stream, judge
    given: list[str] = []
    for reading, attempt in _suspects(stream, shaped, judge):
        given += (each.rule for each in attempt(reading) if isinstance(each, Finding))
        if rule in given:
            return reading, attempt
    others = ", ".join(dict.fromkeys(given)) or "no finding"
    raise StreamdoctorError(f"no turn of it gives `{rule}` by itself; they give {others}")


def _suspects(
    stream: Reading, shaped: Shaped, judge: InConversation
) -> Iterator[tuple[Reading, InConversation]]:
    """A saved run holds the first turn that had its shape, and the cause may lie in a later one."""
    shapes = shapes_named(checked_name(shaped.name), stream.dialect) or []
    kind = next((shape.fault for shape in shapes if shape.fault in _BEYOND_EVENTS), None)
    name = shaped.name
    if kind:
        name = AND.join(shape.name for shape in shapes if shape.fault != kind) or "plain"
        judge = replace(judge, fault=Fault(kind))
    else:
        yield stream, judge
    again = Improvised(_plan(shaped, judge.tools, name))
    judge.program.run(again)
    answers = [turn for turn in again.scenario().turns if turn.script.trace.dialect]
    for number, turn in enumerate(answers):
        if turn.reading.is_stream and (kind or number != shaped.turn):
            yield turn.reading, replace(judge, shaped=shaped.replace(turn=number))


def _plan(shaped: Shaped | None, tools: AllowedTools, name: str = "plain") -> Plan:
    seed = shaped.seed if shaped else None
    return Plan(name=name, seed=seed or 0, tools=tools)


class _Substituted(Improvised):
    """Plain answers, but for one. With no shape, that is the first stream."""

    def __init__(self, turn: Turn, shaped: Shaped | None, tools: AllowedTools) -> None:
        super().__init__(_plan(shaped, tools))
        self._substitute = turn
        self._shaped = shaped
        # The request that got it, and gets it again if it is retried.
        self._request: bytes | None = None

    def _turn_for(self, request: Incoming) -> Turn:
        if request.body == self._request:
            return self._substitute
        turn = super()._turn_for(request)
        is_due = len(self.asks) > (self._shaped.turn if self._shaped else 0)
        if self._request is None and is_due and turn.script.trace.streamed:
            self._request = request.body
            return self._substitute
        return turn

    def scenario(self) -> Scenario:
        turns, turn = tuple(self._turns), self._substitute
        if turn not in turns:
            return super().scenario()
        struck = turns.index(turn)
        return Scenario(turn.reading, turn.fault, turn.event, turns, struck, self._shaped)
