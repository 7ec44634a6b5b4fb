"""`--through`: learning how a service answers, and then sending it each scenario."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.exchanges import Exchange, Shaped
from streamdoctor.model.facts import Unchecked
from streamdoctor.model.observation import Fact, Observation, Ran
from streamdoctor.model.records import Record
from streamdoctor.model.services import CONCURRENT, Relayed, Through
from streamdoctor.rules.service.downstream import Downstream
from streamdoctor.rules.service.layout import described, learn_layout
from streamdoctor.rules.witness.hearing import learn
from streamdoctor.runner.checking import (
    Check,
    Progress,
    Tried,
    is_breaking,
    observe,
    planner_for,
    with_tools_gap,
)
from streamdoctor.runner.pool import reported
from streamdoctor.scenarios.made_up.improviser import Plan
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.scenarios.shapes.catalogue import SHAPES, TWO_CLIENTS
from streamdoctor.subjects.improvised import Improvised
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.service.service import Service

# The second client's answers are made from a seed this far from the first one's.
_OTHER_SEED = 1_000_003


class Learnt:
    """A service whose layout and habits are known, from made-up answers of the ordinary kinds."""

    def __init__(self, service: Service, through: Through, plan: Plan) -> None:
        self._service = service
        first = Improvised(plan)
        self._taught = {"plain": observe(first, service.run)}
        planner = planner_for(first, self._taught["plain"].seen)
        self.planner = replace(planner, stops=("disconnect",))
        self._in_text = "plain"
        if not planner.first.reaches_text and planner.shapes("text-only"):
            self._in_text = "text-only"
            self._teach("text-only")
        self.layout = learn_layout([each.seen for each in self._taught.values()], through)
        service.layout = self.layout
        # A service that shows counts in any one shape means to show them, and so owes them in all.
        for shape in SHAPES:
            if shape.teaches or ("usage" in shape.needs and not shape.breaks):
                self._teach(shape.name)
        self._habits = learn(
            [Observation([*each.seen, self.layout]) for each in self._taught.values()]
        )

    def tried(self, name: str) -> Tried:
        """One scenario of `check`."""
        if name == CONCURRENT:
            return self._together()
        scenario, seen = self._taught.get(name) or self._observe(name)
        more: list[Fact] = []
        if name == "plain":
            held = self._service.held_back(Improvised(self.planner.plan(self._in_text)))
            more.append(held or Unchecked(why="buffering: none of the text came out"))
        return Tried(scenario, self._completed(seen, more))

    def run(self, scenario: Scenario | Improvised) -> Observation:
        """One run of `replay`."""
        seen = self._service.run(scenario)
        is_plain = seen.ran.fault in (None, "plain") and seen.ran.is_sound
        held = self._service.held_back(scenario) if is_plain else None
        return self._completed(seen, [held] if held else [])

    def _teach(self, name: str) -> None:
        if name not in self._taught and self.planner.shapes(name):
            self._taught[name] = self._observe(name)

    def _observe(self, name: str) -> Tried:
        return observe(Improvised(self.planner.plan(name)), self._service.run)

    def _together(self) -> Tried:
        plan = self.planner.plan(self._in_text)
        one, other = Improvised(plan), Improvised(replace(plan, seed=plan.seed + _OTHER_SEED))
        seen = self._service.run_together(one, other)
        shaped = Shaped(name=CONCURRENT, seed=plan.seed, sent_by=TWO_CLIENTS.ground.who)
        # Only the first: the service's own command comes later, and may hold the same words.
        rerun = (seen.ran.rerun or "").replace(
            f"--scenario {plan.name}", f"--scenario {CONCURRENT}", 1
        )
        facts = [fact for fact in seen if not isinstance(fact, Shaped | Ran)]
        seen = Observation([*facts, shaped, seen.ran.replace(fault=CONCURRENT, rerun=rerun)])
        return Tried(replace(one.scenario(), shaped=shaped), self._completed(seen, []))

    def _completed(self, seen: Observation, more: list[Fact]) -> Observation:
        facts = [fact for fact in seen if not isinstance(fact, Ran)]
        facts += [*more, self.layout, self._habits]
        is_whole = all(not each.is_broken or each.was_retried for each in seen.all(Exchange))
        ran = seen.ran.replace(output=Downstream(Observation(facts)).summary(is_whole=is_whole))
        relayed = seen.first(Relayed)
        if relayed and relayed.ending == "stalled" and self.layout.stays_open:
            ran = ran.replace(hung=None)
        return Observation([*facts, ran])


@contextmanager
def learnt(program: Program, plan: Plan, notify: Callable[[str], object]) -> Iterator[Learnt]:
    """The service runs for the length of the block. `notify` is told what was learnt."""
    if program.through is None:
        raise StreamdoctorError("give the service's path with --through")
    with Service(program, program.through) as service:
        known = Learnt(service, program.through, replace(plan, breaks_text=True))
        notify(described(known.layout))
        yield known


def check_service(check: Check, progress: Progress) -> Iterator[Record]:
    """Each scenario's result, followed by its findings."""
    with learnt(check.program, check.first_plan(), check.pace.notify) as service:
        names, problems = check.chosen(service.planner)
        yield from problems
        # Failures come last, since a gateway may shun its provider after one.
        for done, name in enumerate(sorted(names, key=is_breaking), 1):
            tried = service.tried(name)
            judged = check.judged(*(with_tools_gap(tried, service.planner) if done == 1 else tried))
            progress(done, len(names))
            yield from reported([judged])
