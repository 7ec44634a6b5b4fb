"""The loop that runs any subject over any scenarios: profile, plan, run, confirm and report.

`check`, `replay`, `diff`, `shrink` and the Python functions differ only in their `Source`.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from streamdoctor.model.exchanges import Profile
from streamdoctor.model.records import Problem
from streamdoctor.rules.witness.comparing import profile_of
from streamdoctor.runner.controls import Controls
from streamdoctor.runner.pool import Pace, Pool
from streamdoctor.runner.subject import Judged, RunScenario, Subject, Task, Tried, Waits
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import Provider

# Told how many runs are done, and of how many.
OnProgress = Callable[[int, int], object]


@dataclass(frozen=True, eq=False)
class Trial:
    """A run that is to be made. It may be made more than once, each time with a new provider."""

    provider: Callable[[], Provider]
    waits: Waits = Waits.NO


@dataclass(frozen=True, kw_only=True)
class Schedule:
    # The runs, besides the first, from which the profile is made.
    calibration: Sequence[Trial] = ()
    # The runs that are reported, in order. The first run and those above may be among them.
    trials: Sequence[Trial] = ()
    # What was asked for and cannot be run.
    problems: Sequence[Problem] = field(default_factory=tuple)
    # As in `Profile`.
    demands: dict[str, tuple[str, ...]] | None = None
    # A baseline will hold the output itself, so a fork has to give just the same.
    needs_same_output: bool = False


class ScenarioSource(Protocol):
    """Where the scenarios come from."""

    @property
    def first(self) -> Trial:
        """The run on ordinary answers, which shows what the subject does."""

    def schedule(self, first: Tried, subject: Subject) -> Schedule: ...

    def judge(self, trial: Trial, tried: Tried, profile: Profile, run: RunScenario) -> Judged:
        """`run` makes a further run, if a comparison needs one."""


def subject_of(program: Program, pace: Pace) -> AbstractContextManager[Subject]:
    if program.through:
        from streamdoctor.runner.services import ProfiledService

        return ProfiledService(program, program.through, pace)
    return Pool(program, pace)


def run_scenarios(
    subject: Subject, source: ScenarioSource, progress: OnProgress = lambda done, total: None
) -> Generator[Judged, None, None]:
    """Yield each run in the schedule's order, as soon as its findings are confirmed."""
    first = subject.first(source.first.provider())
    schedule = source.schedule(first, subject)
    if schedule.problems:
        yield Judged(schedule.problems)
    if not schedule.trials:
        return
    others = {*schedule.calibration, *schedule.trials} - {source.first}
    subject.prepare(len(others), first, same_output=schedule.needs_same_output)
    done = 0
    # It goes round again if a finding came of how the subject was run, which has then changed.
    while done < len(schedule.trials):
        tasks = [Task(partial(_run, trial)) for trial in schedule.calibration]
        made = dict(zip(schedule.calibration, subject.each(tasks), strict=True))
        profile = profile_of([first.seen, *(tried.seen for tried in made.values())])
        profile = profile.replace(demands=schedule.demands)
        made[source.first], controls = first, Controls(profile)
        judging = [
            Task(
                partial(_judge, source, trial, made, profile, controls),
                waits=trial.waits,
                is_confirmed=trial is source.first,
                is_made=trial in made,
            )
            for trial in schedule.trials[done:]
        ]
        with closing(subject.confirmed(judging)) as results:
            for judged in results:
                done += 1
                progress(done, len(schedule.trials))
                yield judged


def _run(trial: Trial, run: RunScenario) -> Tried:
    provider = trial.provider()
    return Tried(provider, run(provider))


def _judge(
    source: ScenarioSource,
    trial: Trial,
    made: dict[Trial, Tried],
    profile: Profile,
    controls: Controls,
    run: RunScenario,
) -> Judged:
    """A run that is made already is used once, so that confirming it makes a new one."""
    tried = made.pop(trial) if trial in made else _run(trial, run)
    return source.judge(trial, controls.added_to(tried, run), profile, run)
