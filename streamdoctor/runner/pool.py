"""Many runs of one program: forked and side by side, for as long as that changes no finding."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

from streamdoctor.model.facts import Opened, Served
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding, Record
from streamdoctor.runner.fan_out import cores
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.subjects import process
from streamdoctor.subjects.forking import CannotFork, ForkServer, Survey
from streamdoctor.subjects.improvised import Improvised
from streamdoctor.subjects.program import Launch, Program
from streamdoctor.subjects.stalls import WentOn

T = TypeVar("T")
RunScenario = Callable[[Scenario | Improvised], Observation]

# Runs that only wait take no core, but they do take memory.
_WAITING_FOR_EACH_JOB = 4
# With fewer runs to come, the fork server's own start would not be won back.
_FEWEST_FORKS = 3


def keep_quiet(note: str) -> None:
    """Unlike a lambda, it can be pickled for a cluster."""


@dataclass(frozen=True, kw_only=True)
class Pace:
    """How the user wants a program to be run. None of it changes a result."""

    # None: one for each core.
    jobs: int | None = None
    fresh: bool = False
    # Told why runs will be slower than they could be.
    notify: Callable[[str], object] = keep_quiet


@dataclass(frozen=True)
class Task(Generic[T]):
    """One run, and what is made of it. It may be done more than once."""

    do: Callable[[RunScenario], T]
    # It is likely to spend its time waiting, so it starts first.
    waits: bool = False


@dataclass(frozen=True)
class Judged:
    records: Sequence[Record]
    # The last line of standard error, which tells one crash from another in any language.
    last_error: str = ""
    reached_bound: bool = False
    exit_code: int | None = None
    # To be called if this run is the one that is reported.
    save: Callable[[], object] | None = None

    @classmethod
    def of(cls, records: Sequence[Record], seen: Observation) -> Self:
        reached_bound = any(each.bound for each in seen.all(Served))
        return cls(records, seen.ran.last_error, reached_bound, seen.ran.exit_code)

    def findings(self) -> list[Finding]:
        return [each for each in self.records if isinstance(each, Finding) and not each.is_gap]


class Pool:
    """Use it in a `with` block, and begin with `first`."""

    def __init__(self, program: Program, pace: Pace) -> None:
        self._program = program
        self._pace = pace
        self._jobs = _jobs_for(program, pace)
        self._running = process.Running()
        self._stack = contextlib.ExitStack()
        self._survey = Survey()
        self._server: ForkServer | None = None
        self._has_forked = False
        self._may_fork = not pace.fresh
        self._has_overlapped = False
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._stack.enter_context(process.exiting_on_signals())
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def first(self, scenario: Scenario | Improvised) -> Observation:
        """A fresh run, alone, that shows how the others can be run."""
        surveys: list[Survey] = []
        seen = self._program.run(scenario, Launch(on_survey=surveys.append))
        self._survey = surveys[0]
        return seen

    def prepare(
        self,
        runs: int,
        first: Observation,
        again: Scenario | Improvised,
        *,
        same_output: bool = False,
    ) -> None:
        """Get ready for this many more runs. `again` is the scenario that gave `first`."""
        if not self._may_fork or self._server or runs < _FEWEST_FORKS:
            return
        if any(opened.client for opened in first.all(Opened)):
            # Node is never forked, so its user has nothing to be told.
            self._may_fork = False
            return
        if not self._survey.mark:
            self._stop_forking(self._survey.obstacle)
            return
        workspace = self._program.workspace(is_for_fork_server=True)
        server = self._server = ForkServer(workspace, self._program.port)
        self._stack.callback(server.close)
        try:
            self._program.open(server, self._survey, again)
        except CannotFork as cause:
            self._stop_forking(str(cause))
            return
        forked = self._program.run(again, Launch(server=server))
        is_changed = same_output and forked.ran.output != first.ran.output
        if server.failure or is_changed or _outline(forked) != _outline(first):
            self._stop_forking(server.failure or "the program acts differently when it is forked")

    def each(self, tasks: Sequence[Task[T]], done: Callable[[], object] = lambda: None) -> list[T]:
        """The results, in the order of the tasks. `done` is called as each one ends."""
        if self._jobs == 1 or len(tasks) < 2:
            results = []
            for task in tasks:
                results.append(self._do(task))
                done()
            return results
        self._has_overlapped = True
        free_cores = threading.Semaphore(self._jobs)
        order = sorted(range(len(tasks)), key=lambda number: not tasks[number].waits)
        with ThreadPoolExecutor(self._jobs * (1 + _WAITING_FOR_EACH_JOB)) as threads:
            try:
                futures = {n: threads.submit(self._do_on, free_cores, tasks[n]) for n in order}
                for future in as_completed(futures.values()):
                    future.result()
                    done()
            except BaseException:
                threads.shutdown(wait=False, cancel_futures=True)
                self._running.end_all()
                raise
        return [futures[number].result() for number in range(len(tasks))]

    def confirms(self, tasks: Sequence[Task[Judged]], results: Sequence[Judged]) -> bool:
        """Whether each cause of a finding shows again in a run that is alone, and for an error
        fresh. If not, later runs are made in a safer way, and all of these must be made again.
        """
        confirmed: set[tuple[object, ...]] = set()
        for task, result in zip(tasks, results, strict=True):
            for finding in result.findings():
                is_fresh = finding.severity == "error"
                is_in_doubt = self._has_overlapped or (is_fresh and self._has_forked)
                # Neither a fork nor another run makes a program read on to the bound.
                is_certain = finding.rule == "consumer-unbounded" and result.reached_bound
                if is_certain or not is_in_doubt or _cause(finding, result) in confirmed:
                    continue
                again = task.do(self._run_fresh) if is_fresh else self._do(task)
                if not _repeats(again, result, finding):
                    self._retreat(task, result, finding)
                    return False
                confirmed.update(
                    _cause(each, result)
                    for each in result.findings()
                    if _repeats(again, result, each) and (is_fresh or each.severity != "error")
                )
        return True

    def _retreat(self, task: Task[Judged], result: Judged, finding: Finding) -> None:
        """Give up whichever it was that made the finding: the fork, or the other runs."""
        what = f"{finding.rule} under {finding.fault}"
        if self._has_forked and (
            not self._has_overlapped or _repeats(self._do(task), result, finding)
        ):
            self._stop_forking(f"{what} shows only when the program is forked")
        else:
            self._stop_overlapping(f"{what} does not show in a run that is alone")
        self._has_forked = self._has_overlapped = False

    def _do_on(self, free_cores: threading.Semaphore, task: Task[T]) -> T:
        with contextlib.ExitStack() as core:
            core.enter_context(free_cores)
            return self._do(task, on_wait=core.close)

    def _do(self, task: Task[T], on_wait: Callable[[], object] = lambda: None) -> T:
        launch = Launch(running=self._running, on_wait=on_wait)
        try:
            return self._launch(task, replace(launch, hurries=True))
        except WentOn:
            return self._launch(task, launch)

    def _launch(self, task: Task[T], launch: Launch) -> T:
        if self._may_fork and (server := self._server):
            forked = replace(launch, server=server)
            result = task.do(lambda scenario: self._program.run(scenario, forked))
            if not server.failure:
                self._has_forked = True
                return result
            self._stop_forking(server.failure)
        return task.do(lambda scenario: self._program.run(scenario, launch))

    def _run_fresh(self, scenario: Scenario | Improvised) -> Observation:
        return self._program.run(scenario)

    def _stop_forking(self, why: str) -> None:
        with self._lock:
            if self._may_fork:
                self._pace.notify(f"each run starts a fresh process, since {why}")
            self._may_fork = False

    def _stop_overlapping(self, why: str) -> None:
        self._jobs = 1
        self._pace.notify(f"runs go one at a time, since {why}")


def _jobs_for(program: Program, pace: Pace) -> int:
    """Runs that could disturb each other go one at a time, unless the user says otherwise."""
    if program.port and not program.has_own_network:
        return 1
    return pace.jobs or (1 if program.access.shares_state else cores())


def reported(results: Iterable[Judged]) -> Iterator[Record]:
    for result in results:
        if result.save:
            result.save()
        yield from result.records


def _outline(seen: Observation) -> tuple[object, ...]:
    """What two runs of one scenario share, even if the program prints the time."""
    return seen.ran.exit_code, seen.ran.error, bool(seen.ran.output), len(seen.all(Served))


def _cause(finding: Finding, result: Judged) -> tuple[object, ...]:
    # Without a place, the kind of error is all that there is to go by.
    error = "" if finding.location else re.sub(r"\d+", "", result.last_error.partition(":")[0])
    return finding.rule, finding.severity, finding.location, finding.blame, result.exit_code, error


def _repeats(again: Judged, result: Judged, finding: Finding) -> bool:
    """The exit code counts too, since one finding may stand for a crash that followed it."""
    sought = finding.rule, finding.location
    is_found = any((each.rule, each.location) == sought for each in again.findings())
    return is_found and again.exit_code == result.exit_code
