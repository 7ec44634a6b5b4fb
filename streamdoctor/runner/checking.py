"""`check`: sending a program every shape that applies to it, with no recording."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import StreamdoctorError, unknown
from streamdoctor.model.excerpt import listed
from streamdoctor.model.exchanges import Exchange, Habits
from streamdoctor.model.facts import Consumed, Deviation, Served, Unchecked
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.records import Problem, Record
from streamdoctor.model.services import CONCURRENT
from streamdoctor.model.settings import Settings
from streamdoctor.probes.python import masking
from streamdoctor.rules.blocked import why_unjudged
from streamdoctor.rules.output import UNSEEN_VARIATIONS, deviation_of, split_character_in
from streamdoctor.rules.witness.hearing import learn, shows_whole_text
from streamdoctor.runner.pool import Judged, Pace, Pool, RunScenario, Task, reported
from streamdoctor.runner.program_records import records_of
from streamdoctor.runner.saving import as_saved, save_run
from streamdoctor.runner.shards import WHOLE, Shard
from streamdoctor.runner.uncalled import why_not_called, why_not_called_again
from streamdoctor.scenarios.made_up.improviser import Plan
from streamdoctor.scenarios.made_up.planning import Planner
from streamdoctor.scenarios.made_up.tools import EVERY_TOOL
from streamdoctor.scenarios.recorded import stops_for
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.scenarios.shapes.catalogue import SHAPES, checked_name
from streamdoctor.scenarios.shapes.sending import MADE_UP
from streamdoctor.subjects.improvised import Improvised
from streamdoctor.subjects.program import Program

# Told how many scenarios are done, and of how many.
Progress = Callable[[int, int], object]


class Tried(NamedTuple):
    scenario: Scenario
    seen: Observation


@dataclass(frozen=True, kw_only=True)
class Check:
    program: Program
    # Empty, or with `all` among them, for all that apply.
    scenarios: tuple[str, ...] = ()
    seed: int = 0
    # What `--tool` gave: each name, with its arguments if it has any.
    tools: dict[str, Json | None] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    pace: Pace = field(default_factory=Pace)
    shard: Shard = WHOLE
    # If given, it gets the run of every scenario that is reported.
    kept: dict[str | None, Reading] | None = None

    def __post_init__(self) -> None:
        for name in self.scenarios:
            if name != "all" and name not in self._beyond_shapes:
                checked_name(name)

    @property
    def _beyond_shapes(self) -> tuple[str, ...]:
        """The scenarios that no shape makes, and that apply whatever the requests are."""
        return (CONCURRENT,) if self.program.through else ()

    def first_plan(self) -> Plan:
        return Plan(seed=self.seed, tools=self.program.allowed_tools(self.tools))

    def chosen(self, planner: Planner) -> tuple[list[str], list[Problem]]:
        """This shard's scenarios, and a problem for each that was named and does not apply."""
        if not self.scenarios or "all" in self.scenarios:
            return self.shard.of([*planner.every_name(), *self._beyond_shapes]), []
        names, problems = [], []
        for name in dict.fromkeys(self.scenarios):
            if name in self._beyond_shapes or planner.shapes(name):
                names.append(name)
            else:
                why = f"`{name}` does not apply to its requests"
                if planner.tools_left_out:
                    why += f", since {_why_no_calls(planner.tools_left_out)}"
                problems.append(Problem(source=MADE_UP.source, message=why))
        return self.shard.of(names), problems

    def judged(self, scenario: Scenario, seen: Observation) -> Judged:
        """The run is saved when it is reported, if it has a finding."""
        if not seen.all(Served):
            why = f"under `{seen.ran.fault}` {why_not_called_again(seen)}"
            return Judged([Problem(source=MADE_UP.source, message=why)])
        judged = Judged.of(list(records_of(scenario.stream, seen, self.settings)), seen)

        def save() -> None:
            if self.program.save_to and judged.findings():
                save_run(scenario, seen, self.program.save_to)
            if self.kept is not None:
                self.kept[seen.ran.fault] = Reading(as_saved(scenario, seen))

        is_wanted = self.program.save_to or self.kept is not None
        return replace(judged, save=save) if is_wanted else judged

    def records(self, progress: Progress = lambda done, total: None) -> Iterator[Record]:
        """Each scenario's result, followed by its findings."""
        with Pool(self.program, self.pace) as pool:
            first = Improvised(self.first_plan())
            plain = observe(first, pool.first)
            planner = planner_for(first, plain.seen)
            names, problems = self.chosen(planner)
            yield from problems
            if not names:
                return
            pool.prepare(len({*names, *_lessons(planner)}) - 1, plain.seen, Improvised(first.plan))
            results = None
            while results is None:
                results = self._attempt(pool, planner, plain, names, progress)
        yield from reported(results)

    def _attempt(
        self, pool: Pool, planner: Planner, plain: Tried, names: list[str], progress: Progress
    ) -> list[Judged] | None:
        """None if a finding came of how the program was run, which the pool has now changed."""
        lessons = _lessons(planner)
        others = [name for name in names if name != "plain" and name not in lessons]
        total, finished = 1 + len(lessons + others), itertools.count(2)

        def done() -> None:
            progress(next(finished), total)

        def attempt(name: str, run: RunScenario) -> Tried:
            return observe(Improvised(planner.plan(name)), run)

        def compare(name: str, tried: Tried) -> Judged:
            tried = _compared(tried, plain, habits)
            return self.judged(*(with_tools_gap(tried, planner) if name == names[0] else tried))

        def judge(name: str, run: RunScenario) -> Judged:
            return compare(name, attempt(name, run))

        taught = pool.each([Task(partial(attempt, name)) for name in lessons], done)
        habits = learn([each.seen for each in (plain, *taught)])
        results = {
            name: compare(name, tried)
            for name, tried in zip(["plain", *lessons], [plain, *taught], strict=True)
        }
        # A program may wait out a stall, and wait before it tries again after any failure.
        tasks = {name: Task(partial(judge, name), waits=is_breaking(name)) for name in names}
        results.update(zip(others, pool.each([tasks[name] for name in others], done), strict=True))
        # The first run was fresh and alone.
        doubted = [name for name in names if name != "plain"]
        if pool.confirms([tasks[name] for name in doubted], [results[name] for name in doubted]):
            return [results[name] for name in names]
        return None


def _compared(tried: Tried, plain: Tried, habits: Habits) -> Tried:
    """With the facts that other runs give about it."""
    seen = Observation([*tried.seen, habits, *_deviation(tried, plain, habits)])
    return Tried(tried.scenario, seen)


def with_tools_gap(tried: Tried, planner: Planner) -> Tried:
    """Add that scenarios of tool calls were left out, if they were. One run of a check says so."""
    if not planner.tools_left_out:
        return tried
    why = f"tool scenarios were left out, since {_why_no_calls(planner.tools_left_out)}"
    return Tried(tried.scenario, Observation([*tried.seen, Unchecked(why=why)]))


def _why_no_calls(tools: list[str]) -> str:
    return (
        f"no sandbox holds what {listed(tools)} would do; "
        "name each harmless tool with --tool, or give --tool '*'"
    )


def planner_for(first: Improvised, seen: Observation) -> Planner:
    if not seen.all(Served) or not first.asks:
        raise StreamdoctorError(why_not_called(seen))
    if not any(ask.stream for _, ask in first.asks):
        raise StreamdoctorError("the program called the server, but never asked for a stream")
    if any(ask.choice == "required" and first.plan.tools.left_out([ask]) for _, ask in first.asks):
        why = _why_no_calls(first.tools_left_out)
        raise StreamdoctorError(f"the program demands a tool call, and {why}")
    if why_failed := why_unjudged(seen):
        raise StreamdoctorError(masking.masked_text(why_failed))
    offered = dict.fromkeys(tool.name for _, ask in first.asks for tool in ask.tools)
    for name in first.plan.tools.named:
        if name not in offered and name != EVERY_TOOL:
            raise unknown("tool", name, offered or ["none, since the program offers none"])
    answers = [each.answer for each in seen.all(Exchange) if each.answer and each.is_stream]
    reaches_text = any(not answer.calls for answer in answers)
    stops = stops_for(seen.first(Consumed))
    return Planner(replace(first.plan, reaches_text=reaches_text), first.asks, stops)


def observe(improvised: Improvised, run: RunScenario) -> Tried:
    seen = run(improvised)
    if not improvised.was_shaped:
        why = "answer: the program made no request to which this scenario applies"
        seen = Observation([*seen, Unchecked(why=why)])
    return Tried(improvised.scenario(), seen)


def _lessons(planner: Planner) -> list[str]:
    """Habits come from the same runs whichever scenarios were chosen, so that a rerun agrees."""
    teaching = dict.fromkeys(shape.name for shape in SHAPES if shape.teaches)
    return [name for name in teaching if name != "plain" and planner.shapes(name)]


def is_breaking(name: str) -> bool:
    return any(shape.breaks for shape in SHAPES if shape.name == name)


def _deviation(tried: Tried, plain: Tried, habits: Habits) -> list[Fact]:
    """A crash on the plain answer in other reads or lines. The witnesses judge the output."""
    fault, ran = tried.scenario.fault, tried.seen.ran
    # No witness judges a text of which the program prints only a part.
    is_unjudged = fault and fault.kind == "rechunk" and not shows_whole_text(habits)
    if is_unjudged and (split := split_character_in(ran, plain.seen.ran)):
        return [split]
    if not fault or fault.kind not in UNSEEN_VARIATIONS or tried.scenario.name != fault.kind:
        return []
    deviation = deviation_of(
        ran.replace(output=plain.seen.ran.output), plain.seen.ran, fault.kind, []
    )
    return [deviation] if isinstance(deviation, Deviation) and ran.has_failed else []
