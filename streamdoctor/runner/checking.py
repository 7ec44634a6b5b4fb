"""`check`: sending a program every shape that applies to it, with no recording."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from streamdoctor.model.errors import StreamdoctorError, unknown
from streamdoctor.model.exchanges import Exchange, Habits
from streamdoctor.model.facts import Consumed, Deviation, Served, Unchecked
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.records import Finding, Problem, Record
from streamdoctor.model.settings import Settings
from streamdoctor.rules.output import UNSEEN_VARIATIONS, deviation_of
from streamdoctor.rules.witness.hearing import learn
from streamdoctor.runner.program_records import records_of
from streamdoctor.runner.programs import save_run, why_not_called
from streamdoctor.scenarios.made_up.improviser import Plan
from streamdoctor.scenarios.made_up.planning import Planner
from streamdoctor.scenarios.recorded import STOPS
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.scenarios.shapes.catalogue import SHAPES, checked_name
from streamdoctor.scenarios.shapes.sending import MADE_UP
from streamdoctor.subjects.improvised import Improvised
from streamdoctor.subjects.program import Program


class Tried(NamedTuple):
    scenario: Scenario
    seen: Observation


@dataclass(frozen=True, kw_only=True)
class Check:
    program: Program
    # Empty for all that apply.
    scenarios: tuple[str, ...] = ()
    seed: int = 0
    # The tools that may be called, each with its arguments if they are given. Empty: any.
    tools: dict[str, Json | None] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    jobs: int | None = None

    def __post_init__(self) -> None:
        for name in self.scenarios:
            checked_name(name)

    def records(
        self, progress: Callable[[int, int], object] = lambda done, total: None
    ) -> Iterator[Record]:
        """Each scenario's result, followed by its findings."""
        first = Improvised(Plan(seed=self.seed, tools=self.tools))
        plain = self._observe(first)
        planner = self._planner(first, plain.seen)
        names = list(dict.fromkeys(self.scenarios)) or planner.every_name()
        for name in [name for name in self.scenarios if not planner.shapes(name)]:
            names.remove(name)
            yield Problem(source=MADE_UP.source, message=f"`{name}` does not apply to its requests")
        if not names:
            return
        # Habits come from the same runs whichever scenarios were chosen, so that a rerun agrees.
        teaching = dict.fromkeys(shape.name for shape in SHAPES if shape.teaches)
        lessons = [name for name in teaching if name != "plain" and planner.shapes(name)]
        others = [name for name in names if name != "plain" and name not in lessons]
        runs = self._tried(map(planner.plan, lessons + others))
        taught, total = {"plain": plain}, 1 + len(lessons + others)
        for name in lessons:
            progress(len(taught), total)
            taught[name] = next(runs)
        habits = learn([each.seen for each in taught.values()])
        done = len(taught)
        for name in names:
            progress(done, total)
            done += name not in taught
            yield from self._judged(taught.get(name) or next(runs), plain, habits)

    def _planner(self, first: Improvised, seen: Observation) -> Planner:
        if not seen.all(Served) or not first.asks:
            raise StreamdoctorError(why_not_called(seen))
        if not any(ask.stream for _, ask in first.asks):
            raise StreamdoctorError("the program called the server, but never asked for a stream")
        offered = dict.fromkeys(tool.name for _, ask in first.asks for tool in ask.tools)
        for name in self.tools:
            if name not in offered:
                raise unknown("tool", name, offered or ["none, since the program offers none"])
        answers = [each.answer for each in seen.all(Exchange) if each.answer and each.is_stream]
        reaches_text = any(not answer.calls for answer in answers)
        stops: tuple[str, ...] = ()
        if consumed := seen.first(Consumed):
            stops = STOPS if consumed.is_async else ("close",)
        return Planner(replace(first.plan, reaches_text=reaches_text), first.asks, stops)

    def _tried(self, plans: Iterable[Plan]) -> Iterator[Tried]:
        pool = ThreadPoolExecutor(self.jobs or 1)
        try:
            yield from pool.map(self._observe, map(Improvised, plans))
        finally:
            pool.shutdown(cancel_futures=True)

    def _observe(self, improvised: Improvised) -> Tried:
        seen = self.program.run(improvised)
        if not improvised.was_shaped:
            why = "answer: the program made no request to which this scenario applies"
            seen = Observation([*seen, Unchecked(why=why)])
        return Tried(improvised.scenario(), seen)

    def _judged(self, tried: Tried, plain: Tried, habits: Habits) -> list[Record]:
        scenario = tried.scenario
        seen = Observation([*tried.seen, habits, *_deviation(tried, plain)])
        records = list(records_of(scenario.stream, seen, self.settings))
        has_failed = any(
            isinstance(each, Finding) and each.rule != "not-checked" for each in records
        )
        if has_failed and self.program.save_to:
            save_run(scenario, seen, self.program.save_to)
        return records


def _deviation(tried: Tried, plain: Tried) -> list[Fact]:
    """A crash on the plain answer in other reads or lines. The witnesses judge the output."""
    fault, ran = tried.scenario.fault, tried.seen.ran
    if not fault or fault.kind not in UNSEEN_VARIATIONS or tried.scenario.name != fault.kind:
        return []
    deviation = deviation_of(
        ran.replace(output=plain.seen.ran.output), plain.seen.ran, fault.kind, []
    )
    return [deviation] if isinstance(deviation, Deviation) and (ran.exit_code or ran.error) else []
