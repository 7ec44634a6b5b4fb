"""Trying a stream as one turn of a conversation, whose other turns are made up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.model.excerpt import listed
from streamdoctor.model.exchanges import Exchange, Profile, Shaped
from streamdoctor.model.facts import Served
from streamdoctor.model.records import Finding, Problem, Record
from streamdoctor.model.settings import Settings
from streamdoctor.model.trace import Delivery
from streamdoctor.runner.checking import planner_for
from streamdoctor.runner.loop import Schedule, Trial, run_scenarios
from streamdoctor.runner.program_records import judged
from streamdoctor.runner.programs import ProgramReplay
from streamdoctor.runner.shrink.shrinker import WITNESSED, Judge
from streamdoctor.runner.subject import Judged, RunScenario, Subject, Tried
from streamdoctor.runner.uncalled import why_not_called
from streamdoctor.scenarios.made_up.given import given_answers
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.scenarios.recorded import Recorded
from streamdoctor.scenarios.shapes.catalogue import AND, checked_name, shapes_named
from streamdoctor.scenarios.shapes.shape import Shape
from streamdoctor.storage import facts
from streamdoctor.subjects.providers import MadeUpProvider, Substitute


@dataclass(frozen=True, kw_only=True)
class InConversation:
    """A judge for the shrinker."""

    subject: Subject
    settings: Settings
    # The plan of the other turns, which are plain.
    plan: Plan
    # The shape of a saved run. Its `turn` is the answer whose place the stream takes.
    shaped: Shaped | None = None
    # None: that of each run itself, as in a replay.
    profile: Profile | None = None
    fault: Shape | None = None
    effect: Delivery = "whole"

    def __call__(self, reading: Reading) -> list[Record]:
        return [record for run in self.runs(reading) for record in run.records]

    def runs(self, reading: Reading) -> list[Judged]:
        try:
            turn = replace(Recorded(reading).turn(self.fault), effect=self.effect)
        except DoesNotApply as error:
            return [Judged([Problem(source=reading.trace.source, message=str(error))])]
        return list(run_scenarios(self.subject, _OneRun(self, Substitute(turn, self.shaped))))


class _OneRun:
    """A source whose first run is its only one."""

    def __init__(self, judge: InConversation, substitute: Substitute) -> None:
        self._judge = judge
        self._source = substitute.turn.script.trace.source
        self.first = Trial(lambda: MadeUpProvider(judge.plan, substitute))

    def schedule(self, first: Tried, subject: Subject) -> Schedule:
        if not first.seen.all(Served):
            problem = Problem(source=self._source, message=why_not_called(first.seen))
            return Schedule(problems=[problem])
        return Schedule(trials=[self.first])

    def judge(self, trial: Trial, tried: Tried, profile: Profile, run: RunScenario) -> Judged:
        return judged(tried, [self._judge.profile or profile], self._judge.settings)


def judge_by_program(
    stream: Reading, rule: str, replay: ProgramReplay, subject: Subject, plan: Plan
) -> tuple[Reading, Judge]:
    """Return the stream to shrink, which may be another turn of a saved run, and its judge."""
    # Shrinking changes the arguments of a call, so even a recorded one is no longer the user's.
    called = dict.fromkeys(call.name for call in stream.answer.calls)
    if unnamed := [name for name in called if not plan.tools.allows(name)]:
        raise StreamdoctorError(f"it calls {listed(unnamed)}; to let that run, name it with --tool")
    if not any(replay.faults):
        judge = InConversation(subject=subject, settings=replay.settings, plan=plan)
        if stream.trace.is_run and (found := _of_saved_run(stream, rule, judge)):
            return found
        # An agent that got the same calls in every turn would never end.
        if rule in WITNESSED and called and stream.dialect.requests:
            return stream, judge
    return stream, lambda reading: replay.records([reading.trace], subject)


def _of_saved_run(
    saved: Reading, rule: str, judge: InConversation
) -> tuple[Reading, InConversation] | None:
    """Return the stream to shrink, and its judge. None if the run was in no shape."""
    seen = facts.load(saved.end.facts)
    shaped = seen.first(Shaped)
    if shaped is None:
        return None
    # The run's own tools are called again, as far as they are allowed now.
    tools = judge.plan.tools
    as_saved = {name: given for name, given in (shaped.tools or {}).items() if tools.allows(name)}
    plan = replace(
        judge.plan,
        seed=shaped.seed or 0,
        tools=replace(tools, named=as_saved or tools.named),
        answers=given_answers(shaped.answers),
    )
    plain = MadeUpProvider(plan)
    judge = replace(
        judge,
        plan=planner_for(judge.subject.first(plain)).first,
        shaped=shaped,
        profile=seen.first(Profile),
        effect="broken" if any(each.is_broken for each in seen.all(Exchange)) else "whole",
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
    fault = next((shape for shape in shapes if shape.is_beyond_events), None)
    name = shaped.name
    if fault:
        name = AND.join(shape.name for shape in shapes if shape is not fault) or "plain"
        judge = replace(judge, fault=replace(fault, needs=()))
    else:
        yield stream, judge
    again = MadeUpProvider(replace(judge.plan, name=name))
    judge.subject.run(again)
    answers = [turn for turn in again.scenario().turns if turn.script.trace.dialect]
    for number, turn in enumerate(answers):
        if turn.reading.is_stream and (fault or number != shaped.turn):
            yield turn.reading, replace(judge, shaped=shaped.replace(turn=number))
