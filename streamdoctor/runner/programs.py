"""Replaying recordings into the user's own program, once for each fault or shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.model.exchanges import Profile
from streamdoctor.model.facts import Consumed, Deviation, RequestChanged, Served, Unchecked
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.records import Problem, Record, Skipped
from streamdoctor.model.settings import Settings
from streamdoctor.model.trace import Trace
from streamdoctor.rules.output import has_crashed, is_same_result, output_against_recording
from streamdoctor.runner.loop import OnProgress, Schedule, Trial, run_scenarios, subject_of
from streamdoctor.runner.pool import Pace
from streamdoctor.runner.program_records import judged
from streamdoctor.runner.saving import save_run
from streamdoctor.runner.subject import Judged, RunScenario, Subject, Tried, Waits
from streamdoctor.runner.uncalled import last_words, why_not_called
from streamdoctor.scenarios import reshaped
from streamdoctor.scenarios.faults import for_programs
from streamdoctor.scenarios.recorded import Recorded, scenario_of
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.scenarios.shapes.shape import Shape
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import RecordedProvider

# Fewer faults and shapes are quicker one at a time, with no survey and no fork server.
_FEWEST_FOR_POOL = 4
_ONE_AT_A_TIME = Pace(jobs=1, fresh=True)


@dataclass(frozen=True, kw_only=True)
class ProgramReplay:
    """What the user asked for."""

    program: Program
    faults: Sequence[Shape | None]
    shapes: Sequence[reshaped.Wanted]
    settings: Settings

    @classmethod
    def of(
        cls, program: Program, faults: list[str], shapes: Sequence[str], settings: Settings
    ) -> "ProgramReplay":
        """From the options as they were given. Raises StreamdoctorError for a wrong name."""
        runs = for_programs(faults, can_stop=bool(program.target)) if faults or not shapes else []
        wanted = reshaped.wanted(shapes, besides=runs)
        return cls(program=program, faults=runs, shapes=wanted, settings=settings)

    def records(
        self, traces: list[Trace], subject: Subject, progress: OnProgress = lambda done, total: None
    ) -> Iterator[Record]:
        """Yield each run's result, followed by its findings.

        The recordings are served together, as an agent's turns, with a fault in one at a time.
        Unless the match is strict, those that the program leaves are served again by themselves.
        A recording that the program never requests is listed as unused.
        """
        recordings = []
        for trace in traces:
            try:
                recordings.append(Recorded(Reading(trace)).checked())
            except StreamdoctorError as error:
                yield Problem(source=trace.source, message=str(error))
        streams = [each for each in recordings if each.trace.streamed] or recordings
        waiting, unused = streams, recordings
        while waiting:
            is_first_pass = waiting is streams
            together = [each for each in recordings if each in waiting or each not in streams]
            source = _Recordings(self, together, waiting, is_first_pass=is_first_pass)
            for result in run_scenarios(subject, source, progress):
                if result.tried and self.program.save_to:
                    save_run(result.tried, self.program.save_to)
                yield from result.records
            if len(recordings) == 1 or (is_first_pass and not source.used):
                return
            needed = source.requested() if is_first_pass else source.unchanged()
            unused = [each for each in unused if each not in needed]
            if self.program.match == "strict" or not source.used:
                break
            waiting = [each for each in waiting if each not in source.used]
        yield from (_unused(each.trace) for each in unused)


def replay_into(
    traces: list[Trace],
    faults: list[str],
    program: Program,
    settings: Settings,
    shapes: Sequence[str] = (),
    pace: Pace = _ONE_AT_A_TIME,
    progress: OnProgress = lambda done, total: None,
) -> Iterator[Record]:
    replay = ProgramReplay.of(program, faults, shapes, settings)
    if len(replay.faults) * len(traces) + len(replay.shapes) < _FEWEST_FOR_POOL:
        pace = replace(_ONE_AT_A_TIME, notify=pace.notify)
    with subject_of(program, pace) as subject:
        yield from replay.records(traces, subject, progress)


class _Recordings:
    """The source of a replay's scenarios: recordings that are served together."""

    def __init__(
        self,
        replay: ProgramReplay,
        recordings: list[Recorded],
        streams: list[Recorded],
        *,
        is_first_pass: bool,
    ) -> None:
        self._replay = replay
        self._recordings = recordings
        self._streams = streams
        self._is_first_pass = is_first_pass
        self.first = self._trial(scenario_of(recordings, streams[0], None))
        # The streams that the first run asked for, each of which gets the faults.
        self.used: list[Recorded] = []

    def requested(self) -> list[Recorded]:
        """Return those that answered a request of the first run, or came nearest to one."""
        facts: list[Served | RequestChanged] = [*self._clean.seen.all(Served)]
        facts += self._clean.seen.all(RequestChanged)
        return [self._recordings[fact.recording] for fact in facts]

    def unchanged(self) -> list[Recorded]:
        """Return those that answered a request which does not differ from their own."""
        changed = {fact.call for fact in self._clean.seen.all(RequestChanged)}
        served = (fact for fact in self._clean.seen.all(Served) if fact.call not in changed)
        return [self._recordings[fact.recording] for fact in served]

    def schedule(self, first: Tried, subject: Subject) -> Schedule:
        self._clean = first
        self._stops, _ = subject.stops(first.seen)
        self._problems: list[Problem] = []
        used = [each for each in self._streams if each in self.requested()]
        if not used and len(self._streams) == 1 and self._is_first_pass and self.requested():
            used = self._streams
        if why := self._why_not_run(first.seen) or (not used and why_not_called(first.seen)):
            problems = [Problem(source=self._streams[0].trace.source, message=why)]
            return Schedule(problems=problems if self._is_first_pass else ())
        self.used = used
        ordinary = reshaped.calibrating(self._recordings, used) if self._replay.shapes else []
        calibration = {each.name: self._trial(each) for each in ordinary}
        trials = [*self._trials_of_faults(), *self._trials_of_shapes(calibration)]
        only_breaks = all(fault and fault.breaks for fault in self._replay.faults)
        if only_breaks and first.seen.ran.is_whole and has_crashed(first.seen):
            # A crash is no answer to a fault if the program crashes without it too.
            trials.append(self._clean_trial())
        return Schedule(
            calibration=list(calibration.values()),
            trials=trials,
            problems=self._problems,
            needs_same_output=True,
        )

    def judge(self, trial: Trial, tried: Tried, profile: Profile, run: RunScenario) -> Judged:
        scenario = tried.provider.scenario()
        if why := self._why_not_run(tried.seen):
            return Judged([Problem(source=scenario.stream.trace.source, message=why)])
        more: list[Fact] = [profile]
        expect = self._replay.program.expect
        compared = output_against_recording(scenario, tried.seen, self._clean.seen, expect)
        if isinstance(compared, Deviation) and not self._is_repeatable(tried, run):
            # The profile holds it to the answer even so, if it shows any.
            if not any(profile.shown.values()):
                more.append(Unchecked(why="output: it differs between two runs on the same bytes"))
        elif compared:
            more.append(compared)
        return judged(tried, more, self._replay.settings)

    def _why_not_run(self, seen: Observation) -> str | None:
        if not seen.all(Served) and not seen.all(RequestChanged):
            return why_not_called(seen)
        if self._replay.program.target and seen.ran.exit_code and not seen.first(Consumed):
            return f"the target could not be consumed: {last_words(seen)}"
        return None

    def _is_repeatable(self, varied: Tried, run: RunScenario) -> bool:
        """Whether both runs give the same again, as those that print a time or an id do not."""
        return all(
            is_same_result(run(tried.provider.again()).ran, tried.seen.ran)
            for tried in (self._clean, varied)
        )

    def _trials_of_faults(self) -> Iterator[Trial]:
        for fault in self._replay.faults:
            if fault is None:
                yield self._clean_trial()
                continue
            for faulted in self.used:
                try:
                    if fault.stop and fault.stop not in self._stops:
                        why = "the target's iterator is not async"
                        raise DoesNotApply(f"`{fault}` does not apply: {why}")
                    yield self._trial(scenario_of(self._recordings, faulted, fault))
                except DoesNotApply as error:
                    if not fault.is_optional:
                        self._note_problem(faulted, error)

    def _trials_of_shapes(self, calibration: dict[str | None, Trial]) -> Iterator[Trial]:
        for name, optional in self._replay.shapes:
            try:
                for each in reshaped.scenarios_in(name, self._recordings, self.used, self._stops):
                    yield calibration.get(name) or self._trial(each)
            except DoesNotApply as error:
                # If the plain shape does not apply then none does, and that must not pass unsaid.
                if not optional or name == "plain":
                    self._note_problem(self.used[0], error)

    def _clean_trial(self) -> Trial:
        """The clean run is reported under the first recording that it used."""
        if self.used[0] is self._streams[0]:
            return self.first
        return self._trial(scenario_of(self._recordings, self.used[0], None))

    def _trial(self, scenario: Scenario) -> Trial:
        provider = partial(RecordedProvider, scenario, self._replay.program.match)
        is_stall = scenario.turn.script.then == "stall"
        return Trial(provider, Waits.SURELY if is_stall else Waits.NO)

    def _note_problem(self, recording: Recorded, error: DoesNotApply) -> None:
        self._problems.append(Problem(source=recording.trace.source, message=str(error)))


def _unused(trace: Trace) -> Skipped:
    which = "it" if trace.alone else f"its call {trace.index}"
    message = f"unused: the program makes no call that {which} answers"
    return Skipped(source=trace.source, message=message, is_unused=True)
