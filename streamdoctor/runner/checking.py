"""`check`: sending a subject every shape that applies to it, with no recording."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from streamdoctor.model.blocked import why_unjudged
from streamdoctor.model.errors import StreamdoctorError, unknown
from streamdoctor.model.excerpt import listed, plural, quote
from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.facts import Served, Unchecked
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Fact
from streamdoctor.model.records import CHECK, Problem, Record
from streamdoctor.model.services import CONCURRENT
from streamdoctor.model.settings import Settings
from streamdoctor.probes.python import masking
from streamdoctor.rules.made_up_words import ADVICE
from streamdoctor.rules.output import split_character_in
from streamdoctor.rules.witness.comparison import Comparison
from streamdoctor.rules.witness.coverage import EXPECTABLE, shown_by_place
from streamdoctor.runner.loop import OnProgress, Schedule, Trial, run_scenarios, subject_of
from streamdoctor.runner.pool import Pace
from streamdoctor.runner.program_records import judged
from streamdoctor.runner.saving import save_run
from streamdoctor.runner.shards import WHOLE, Shard
from streamdoctor.runner.subject import Judged, RunScenario, Subject, Tried, Waits
from streamdoctor.runner.suspects import Suspects
from streamdoctor.runner.uncalled import last_words, why_not_called, why_not_called_again
from streamdoctor.scenarios.made_up.given import GivenAnswer, answer_to
from streamdoctor.scenarios.made_up.planning import MOST_KINDS_BROKEN, Planner
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.scenarios.made_up.tools import EVERY_TOOL
from streamdoctor.scenarios.shapes.catalogue import SHAPES, checked_name, is_breaking, makes_wait
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import MadeUpProvider

_FEW = 5
_BRIEF = "a browser is slow, so other vendors' shapes are left out; --scenario all has them"
# A program that runs out of time after more calls than this is in a loop.
_MOST_CALLS_OF_A_HANG = 12


@dataclass(frozen=True, kw_only=True)
class Check:
    """What the user asked for, as plain data that can be sent to another machine."""

    program: Program
    # Empty, or with `all` among them, for all that apply.
    scenarios: tuple[str, ...] = ()
    # If any of those are among these, only they are run.
    narrowed_to: frozenset[str] = frozenset()
    seed: int = 0
    # What `--tool` gave: each name, with its arguments if it has any.
    tools: dict[str, Json | None] = field(default_factory=dict)
    answers: tuple[GivenAnswer, ...] = ()
    settings: Settings = field(default_factory=Settings)
    pace: Pace = field(default_factory=Pace)
    shard: Shard = WHOLE
    # Each is given each run, before that run's records come.
    on_run: tuple[Callable[[Tried], object], ...] = ()
    # It is asked after each run's records have been taken.
    should_stop: Callable[[], bool] | None = None

    def __post_init__(self) -> None:
        for name in self.scenarios:
            if name != "all" and name not in self.beyond_shapes:
                checked_name(name)
        for kind in self.program.demands:
            if kind not in EXPECTABLE:
                raise unknown("kind of value", kind, EXPECTABLE)
        if self.program.unstreamed and self.program.through:
            raise StreamdoctorError("--unstreamed is for a command or a target, and not a service")

    @property
    def beyond_shapes(self) -> tuple[str, ...]:
        """The scenarios that no shape makes, and that apply whatever the requests are."""
        return (CONCURRENT,) if self.program.through else ()

    @property
    def is_long(self) -> bool:
        """It is more than a few quick scenarios."""
        named = self.scenarios
        return not 0 < len(named) <= _FEW or "all" in named or any(map(makes_wait, named))

    def records(self, progress: OnProgress = lambda done, total: None) -> Iterator[Record]:
        """Yield each run's result, followed by its findings."""
        source = _MadeUp(self)
        with (
            subject_of(self.program, self.pace) as subject,
            closing(run_scenarios(subject, source, progress)) as results,
        ):
            suspects = Suspects(subject, source.first.provider)
            for result in results:
                if result.tried and self.program.save_to and result.findings():
                    save_run(result.tried, self.program.save_to)
                if result.tried:
                    for notify in self.on_run:
                        notify(result.tried)
                yield from suspects.added_to(result)
                if self.should_stop and self.should_stop():
                    return


class _MadeUp:
    """The source of a check's scenarios."""

    def __init__(self, check: Check) -> None:
        self._check = check
        plan = first_plan(check.program, check.seed, check.tools, check.answers)
        self.first = Trial(partial(MadeUpProvider, plan))
        self._trials = {"plain": [self.first]}

    def schedule(self, first: Tried, subject: Subject) -> Schedule:
        self._plain = first.seen
        stops, stopped = subject.stops(first.seen)
        self._planner = replace(
            planner_for(first), stops=stops, stopped=stopped, demands=self._check.program.demands
        )
        names, problems = self._chosen_names()
        names = [name for name in names if name in self._check.narrowed_to] or names
        if self._check.program.through:
            # A gateway may shun its provider after a failure.
            names.sort(key=is_breaking)
        trials = [trial for name in names for trial in self._trials_of(name)]
        self._first_reported = next(iter(trials), None)
        calibration = [trial for name in self._calibrating() for trial in self._trials_of(name)]
        return Schedule(
            calibration=calibration, trials=trials, problems=problems, demands=self._demands()
        )

    def judge(self, trial: Trial, tried: Tried, profile: Profile, run: RunScenario) -> Judged:
        provider, seen = tried
        assert isinstance(provider, MadeUpProvider)
        if not seen.all(Served):
            why = f"under `{seen.ran.fault}` {why_not_called_again(seen)}"
            return Judged([Problem(source=CHECK, message=why)])
        kinds = {question.kind for question in self._planner.first.questions}
        more: list[Fact] = [profile.replace(kinds_of_call=len(kinds))]
        fault = provider.scenario().fault
        is_rechunked = fault and fault.varies == "reads"
        if is_rechunked and (split := split_character_in(seen.ran, self._plain.ran, profile)):
            more.append(split)
        if not provider.was_shaped and provider.plan.name != CONCURRENT:
            more.append(Unchecked(why=_why_not_shaped(provider.plan, profile)))
        if trial is self._first_reported:
            more += (Unchecked(why=why) for why in self._left_out())
        return judged(tried, more, self._check.settings)

    def _demands(self) -> dict[str, tuple[str, ...]] | None:
        """Return what `--expect` asks for, and what the program shows when it does not stream."""
        program = self._check.program
        demands = {"output": program.demands}
        if program.unstreamed:
            twin = replace(program, command=program.unstreamed, target=None)
            seen = twin.run(self.first.provider())
            if not seen.all(Served):
                raise StreamdoctorError(f"--unstreamed: {why_not_called(seen)}")
            if not seen.ran.has_succeeded:
                raise StreamdoctorError(f"--unstreamed: the program failed: {last_words(seen)}")
            for place, kinds in shown_by_place(Comparison(seen)).items():
                demands[place] = tuple(dict.fromkeys([*demands.get(place, ()), *kinds]))
        return demands if any(demands.values()) else None

    def _trials_of(self, name: str) -> list[Trial]:
        if name not in self._trials:
            plans = (
                [self._planner.in_text(name)] if name == CONCURRENT else self._planner.plans(name)
            )
            waits = Waits.AFTER_FAILURE if is_breaking(name) else Waits.NO
            waits = Waits.SURELY if makes_wait(name) else waits
            self._trials[name] = [Trial(partial(MadeUpProvider, plan), waits) for plan in plans]
        return self._trials[name]

    def _chosen_names(self) -> tuple[list[str], list[Problem]]:
        """Return this shard's scenarios, and a problem for each that was named in vain."""
        check = self._check
        if not check.scenarios or "all" in check.scenarios:
            through = check.program.through
            is_brief = bool(through and through.is_page and not check.scenarios)
            if is_brief:
                check.pace.notify(_BRIEF)
            every = self._planner.every_name(only_official=is_brief)
            return check.shard.of([*every, *check.beyond_shapes]), []
        names, problems = [], []
        for name in dict.fromkeys(check.scenarios):
            if self._trials_of(name):
                names.append(name)
            else:
                why = f"`{name}` does not apply to its requests"
                if self._planner.tools_left_out:
                    why += f", since {_why_no_calls(self._planner.tools_left_out)}"
                problems.append(Problem(source=CHECK, message=why))
        return check.shard.of(names), problems

    def _calibrating(self) -> list[str]:
        """The profile comes from the same runs whichever were chosen, so that a rerun agrees."""
        shapes = [shape for shape in SHAPES if shape.calibrates]
        through = self._check.program.through
        if through and not through.is_page:
            # A service that shows counts in any one shape means to show them in all.
            shapes += (shape for shape in SHAPES if "usage" in shape.needs and not shape.breaks)
        return [name for name in dict.fromkeys(shape.name for shape in shapes) if name != "plain"]

    def _left_out(self) -> Iterator[str]:
        """Yield what the whole check does not try. One of its runs says so."""
        if tools := self._planner.tools_left_out:
            yield f"tool scenarios were left out, since {_why_no_calls(tools)}"
        if others := self._planner.streamed_kinds[MOST_KINDS_BROKEN:]:
            yield (
                f"failures: they are tried on {MOST_KINDS_BROKEN} kinds of call, and the program "
                f"makes {plural(len(others), 'other')}"
            )


def first_plan(
    program: Program,
    seed: int,
    tools: dict[str, Json | None],
    answers: tuple[GivenAnswer, ...] = (),
) -> Plan:
    # A service's client sees little but the text.
    return Plan(
        seed=seed,
        tools=program.allowed_tools(tools),
        answers=answers,
        breaks_text=bool(program.through),
    )


def planner_for(first: Tried) -> Planner:
    """Raises StreamdoctorError if the first run shows that the subject cannot be checked."""
    provider, seen = first
    assert isinstance(provider, MadeUpProvider)
    asks, allowed = [request.ask for request in provider.requests], provider.plan.tools
    if not seen.all(Served) or not asks:
        raise StreamdoctorError(why_not_called(seen))
    if not any(ask.stream for ask in asks):
        why = "the program called the server, but never asked for a stream"
        if seen.ran.has_failed:
            why += f": {last_words(seen)}; {ADVICE}"
        raise StreamdoctorError(why_unjudged(seen) or why)
    if any(ask.choice == "required" and allowed.left_out([ask]) for ask in asks):
        why = _why_no_calls(provider.tools_left_out)
        raise StreamdoctorError(f"the program demands a tool call, and {why}")
    if why_failed := why_unjudged(seen):
        raise StreamdoctorError(masking.masked_text(why_failed))
    if seen.ran.hung and len(asks) > _MOST_CALLS_OF_A_HANG:
        raise StreamdoctorError(
            f"the program was still asking after {len(asks)} made-up answers; {ADVICE}"
        )
    given = provider.plan.answers
    if given and not any(answer_to(request.prompt, given) for request in provider.requests):
        raise StreamdoctorError(f"--answer: no prompt matches {quote(given[0].pattern)}")
    offered = dict.fromkeys(tool.name for ask in asks for tool in ask.tools)
    for name in allowed.named:
        if name not in offered and name != EVERY_TOOL:
            raise unknown("tool", name, offered or ["none, since the program offers none"])
    answers = [each.answer for each in seen.all(Exchange) if each.answer and each.is_stream]
    reaches_text = any(not answer.calls for answer in answers)
    plan = replace(provider.plan, questions=provider.questions, reaches_text=reaches_text)
    return Planner(plan, provider.requests)


def _why_not_shaped(plan: Plan, profile: Profile) -> str:
    if plan.target and (call := profile.call_named(plan.target.number)):
        return f"call {call}: the program did not reach it in this run, as it had in its first"
    return "answer: the program made no request to which this scenario applies"


def _why_no_calls(tools: list[str]) -> str:
    return (
        f"no sandbox holds what {listed(tools)} would do; "
        "name each harmless tool with --tool, or give --tool '*'"
    )
