"""Replaying recordings into the user's own program, once for each fault or shape."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.model.exchanges import Habits
from streamdoctor.model.facts import (
    Consumed,
    Opened,
    RequestChanged,
    Served,
)
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import UNUSED, Problem, Record, Skipped
from streamdoctor.model.settings import Settings
from streamdoctor.model.trace import Trace
from streamdoctor.rules.witness.hearing import learn
from streamdoctor.runner.clean_run import CleanRun, has_crashed
from streamdoctor.runner.pool import Judged, Pace, Pool, RunScenario, Task, reported
from streamdoctor.runner.program_records import records_of
from streamdoctor.runner.saving import save_run
from streamdoctor.runner.uncalled import last_words, why_not_called
from streamdoctor.scenarios import reshaped
from streamdoctor.scenarios.faults.fault import Fault
from streamdoctor.scenarios.recorded import STOPS, Recorded, faults_for, scenario_of, stops_for
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.subjects.improvised import Improvised
from streamdoctor.subjects.program import Program

# One fault in one recording, or one shape: given a way to run the program, it gives the records.
_Step = Callable[[RunScenario], Iterator[Record]]
# Fewer steps are quicker without the survey and the fork server.
_FEWEST_FOR_POOL = 4


def replay_into(
    traces: list[Trace],
    faults: list[str],
    program: Program,
    settings: Settings,
    shapes: Sequence[str] = (),
    pace: Pace | None = None,
    run: RunScenario | None = None,
) -> Iterator[Record]:
    """Each run's ProgramResult, followed by its findings.

    The recordings are served together, as an agent's turns, and a fault strikes one at a time.
    Unless the match is strict, those that the program leaves are served again by themselves.
    Those that even then answer no request of their own are listed as unused.
    With no `pace`, each run is a fresh process, and alone. A service is run by `run`.
    """
    runs = faults_for(faults, can_stop=bool(program.target))
    wanted = reshaped.wanted(shapes)
    if wanted and not faults:
        runs = []
    recordings = []
    for trace in traces:
        try:
            recordings.append(Recorded(Reading(trace)).checked())
        except StreamdoctorError as error:
            yield Problem(source=trace.source, message=str(error))
    streams = [each for each in recordings if each.trace.streamed] or recordings
    waiting, unused = streams, recordings
    while waiting:
        together = [each for each in recordings if each in waiting or each not in streams]
        conversation = _Conversation(together, waiting[0], program, settings, pace, run)
        used = waiting if len(streams) == 1 else conversation.used(waiting)
        if not used:
            if waiting is not streams:
                break
            why = why_not_called(conversation.clean.seen)
            yield Problem(source=waiting[0].trace.source, message=why)
            return
        yield from conversation.records(used, runs, wanted)
        if len(recordings) == 1:
            return
        needed = conversation.used(together) if waiting is streams else conversation.unchanged()
        unused = [each for each in unused if each not in needed]
        if program.match == "strict":
            break
        waiting = [each for each in waiting if each not in used]
    yield from (_unused(each.trace) for each in unused)


class _Conversation:
    """Recordings that are served together."""

    def __init__(
        self,
        recordings: list[Recorded],
        first: Recorded,
        program: Program,
        settings: Settings,
        pace: Pace | None,
        run: RunScenario | None,
    ) -> None:
        self._run: RunScenario = run or program.run
        self._pool = Pool(program, pace) if pace else None
        self._recordings = recordings
        self._program = program
        self._settings = settings
        first_run = self._pool.first if self._pool else self._run
        self.clean = CleanRun(scenario_of(recordings, first, None), program, first_run, self._run)
        self._has_failed = False
        # The runs in the shapes that teach, by name. None until a shape is tried.
        self._lessons: dict[str | None, Observation] | None = None

    def used(self, candidates: list[Recorded]) -> list[Recorded]:
        facts: list[Served | RequestChanged] = [*self.clean.seen.all(Served)]
        facts += self.clean.seen.all(RequestChanged)
        asked_for = {self._recordings[fact.recording] for fact in facts}
        return [each for each in candidates if each in asked_for]

    def unchanged(self) -> list[Recorded]:
        """Those that answered a request which does not differ from their own."""
        changed = {fact.call for fact in self.clean.seen.all(RequestChanged)}
        served = (fact for fact in self.clean.seen.all(Served) if fact.call not in changed)
        return [self._recordings[fact.recording] for fact in served]

    def records(
        self, used: list[Recorded], faults: list[Fault | None], shapes: list[reshaped.Wanted]
    ) -> Iterator[Record]:
        # Each with the file that it is about, and whether the program may spend it waiting.
        steps: list[tuple[_Step, str, bool]] = []
        for fault in faults:
            for struck in used if fault else used[:1]:
                waits = fault is not None and fault.kind == "stall"
                steps.append(
                    (partial(self._records_of_fault, struck, fault), struck.trace.source, waits)
                )
        for name, optional in shapes:
            step = partial(self._records_in_shape, used, name, optional=optional)
            steps.append((step, used[0].trace.source, name == "stall"))
        if self._pool and len(steps) >= _FEWEST_FOR_POOL and self._works():
            if shapes:
                self._lessons_in(used)
            tasks = [
                Task(partial(_collected, step, source), waits) for step, source, waits in steps
            ]
            yield from reported(self._pooled(self._pool, tasks))
        else:
            for each, source, _ in steps:
                try:
                    yield from each(self._run)
                except _NotCalled as error:
                    yield Problem(source=source, message=str(error))
                    return
        if self._has_failed and all(fault and fault.group != "legal" for fault in faults):
            yield from self._failure_with_no_fault(used[0])

    def _works(self) -> bool:
        """Otherwise the first run tells why not, and the others are spared."""
        is_consumed = not self._program.target or self.clean.seen.first(Consumed)
        return bool(self.clean.seen.all(Served) and is_consumed)

    def _pooled(self, pool: Pool, tasks: list[Task[Judged]]) -> list[Judged]:
        with pool:
            # A baseline holds the output itself, so a fork has to give just the same.
            pool.prepare(len(tasks), self.clean.seen, self.clean.scenario, same_output=True)
            while not pool.confirms(tasks, results := pool.each(tasks)):
                continue
        return results

    def _records_of_fault(
        self, struck: Recorded, fault: Fault | None, run: RunScenario
    ) -> Iterator[Record]:
        try:
            yield from self._records_of_run(struck, fault, run)
        except DoesNotApply as error:
            if not (fault and fault.optional):
                yield Problem(source=struck.trace.source, message=str(error))

    def _records_in_shape(
        self, used: list[Recorded], name: str, run: RunScenario, *, optional: bool
    ) -> Iterator[Record]:
        try:
            scenarios = list(reshaped.scenarios_in(name, self._recordings, used, self._stops()))
        except DoesNotApply as error:
            # If the plain shape does not apply then none does, and that must not pass unsaid.
            if not optional or name == "plain":
                yield Problem(source=used[0].trace.source, message=str(error))
            return
        for scenario in scenarios:
            seen = self._lessons_in(used).get(name) or run(scenario)
            yield from self._judged(scenario, seen)

    def _lessons_in(self, used: list[Recorded]) -> dict[str | None, Observation]:
        if self._lessons is None:
            lessons = reshaped.lessons(self._recordings, used)
            self._lessons = {each.name: self._run(each) for each in lessons}
        return self._lessons

    def _failure_with_no_fault(self, first: Recorded) -> list[Record]:
        """A crash is no answer to a fault if the program crashes without it too."""
        scenario = scenario_of(self._recordings, first, None)
        records = list(
            records_of(scenario.stream, self.clean.as_scenario(scenario), self._settings)
        )
        return records if self.clean.seen.ran.is_sound and has_crashed(self.clean.seen) else []

    def _records_of_run(
        self, struck: Recorded, fault: Fault | None, run: RunScenario
    ) -> Iterator[Record]:
        if fault and fault.kind in ("cancel", "timeout") and fault.kind not in self._stops():
            raise DoesNotApply(f"`{fault}` does not apply: the target's iterator is not async")
        scenario = scenario_of(self._recordings, struck, fault)
        seen = run(scenario) if fault else self.clean.as_scenario(scenario)
        yield from self._judged(scenario, seen)

    def _judged(self, scenario: Scenario, seen: Observation) -> Iterator[Record]:
        if not seen.all(Served) and not seen.all(RequestChanged):
            raise _NotCalled(why_not_called(seen))
        if self._program.target and seen.ran.exit_code and not seen.first(Consumed):
            raise _NotCalled(f"the target could not be consumed: {last_words(seen)}")
        if compared := self.clean.compared(scenario, seen):
            seen = Observation([*seen, compared])
        if scenario.shaped:
            seen = Observation([*seen, self._taught_habits])
        elif _owes_an_answer(seen):
            seen = Observation([*seen, self.clean.habits])
        self._has_failed |= has_crashed(seen)
        if self._program.save_to:
            save_run(scenario, seen, self._program.save_to)
        yield from records_of(scenario.stream, seen, self._settings)

    @cached_property
    def _taught_habits(self) -> Habits:
        return learn([self.clean.seen, *(self._lessons or {}).values()])

    def _stops(self) -> tuple[str, ...]:
        """The ways in which this subject can be stopped early."""
        if self._program.through:
            return ("disconnect",)
        if not self._program.target:
            return ()
        # A target that could not be consumed is reported when it is run.
        return stops_for(self.clean.seen.first(Consumed)) or STOPS


class _NotCalled(StreamdoctorError):
    """Further runs of the program would tell nothing."""


def _collected(step: _Step, source: str, run: RunScenario) -> Judged:
    observations = [Observation()]
    records: list[Record] = []

    def noted(scenario: Scenario | Improvised) -> Observation:
        observations.append(run(scenario))
        return observations[-1]

    try:
        records.extend(step(noted))
    except _NotCalled as error:
        records.append(Problem(source=source, message=str(error)))
    return Judged.of(records, observations[-1])


def _owes_an_answer(seen: Observation) -> bool:
    """Where a probe watched a broken stream, the clean run would add nothing."""
    return seen.ran.is_sound or (seen.ran.exit_code == 0 and not seen.all(Opened))


def _unused(trace: Trace) -> Skipped:
    which = "it" if trace.alone else f"its call {trace.index}"
    message = f"{UNUSED}: the program makes no call that {which} answers"
    return Skipped(source=trace.source, message=message)
