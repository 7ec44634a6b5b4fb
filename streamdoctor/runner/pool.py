"""Many runs of one program: forked and side by side, for as long as that changes no finding."""

import contextlib
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

from streamdoctor.model.facts import Consumed, Opened, Served
from streamdoctor.model.identity import FindingKey, key_of
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding
from streamdoctor.runner.fan_out import cores
from streamdoctor.runner.subject import Judged, T, Task, Tried
from streamdoctor.scenarios.recorded import stops_for
from streamdoctor.subjects import process
from streamdoctor.subjects.forking import CannotFork, ForkServer, Survey
from streamdoctor.subjects.program import Launch, Program
from streamdoctor.subjects.providers import Provider
from streamdoctor.subjects.stalls import WentOn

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


class Pool:
    """A command or a target as a subject. Use it in a `with` block, and begin with `first`."""

    def __init__(self, program: Program, pace: Pace) -> None:
        self._program = program
        self._pace = pace
        self._jobs = _jobs_for(program, pace)
        self._cores = _Cores(self._jobs)
        self._stack = contextlib.ExitStack()
        self._survey = Survey()
        self._server: ForkServer | None = None
        self._has_forked = False
        self._may_fork = not pace.fresh
        self._has_overlapped = False
        # The findings that a second run has shown too, each with its severity and the exit code.
        self._confirmed: set[tuple[FindingKey, str, int | None]] = set()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._stack.enter_context(process.exiting_on_signals())
        self._stack.callback(self._close_server)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(self, provider: Provider) -> Observation:
        return self._program.run(provider)

    def first(self, provider: Provider) -> Observation:
        """The run also finds where the program can be forked."""
        self._close_server()
        surveys = [Survey()]
        seen = self._program.run(
            provider, Launch(on_survey=surveys.append if self._may_fork else None)
        )
        self._survey = surveys[-1]
        return seen

    def stops(self, first: Observation) -> tuple[tuple[str, ...], int | None]:
        return stops_for(first.first(Consumed)), None

    def prepare(self, runs: int, first: Tried, *, same_output: bool) -> None:
        """Start a fork server, if a fork of the program acts as its first run did."""
        if not self._may_fork or runs < _FEWEST_FORKS:
            return
        if any(opened.client for opened in first.seen.all(Opened)):
            # Node is never forked, so its user has nothing to be told.
            self._may_fork = False
            return
        if not self._survey.mark:
            self._stop_forking(self._survey.obstacle)
            return
        workspace = self._program.workspace(is_for_fork_server=True)
        server = self._server = ForkServer(workspace, self._program.port)
        try:
            self._program.open(server, self._survey, first.provider)
        except CannotFork as cause:
            self._stop_forking(str(cause))
            return
        forked = self._program.run(first.provider.again(), Launch(server=server))
        is_changed = same_output and forked.ran.output != first.seen.ran.output
        if server.failure or is_changed or _outline(forked) != _outline(first.seen):
            self._stop_forking(server.failure or "the program acts differently when it is forked")

    def each(self, tasks: Sequence[Task[T]]) -> Generator[T, None, None]:
        running = process.Running()
        if self._jobs == 1 or len(tasks) < 2:
            yield from (self._do(task, Launch(running=running)) for task in tasks)
            return
        self._has_overlapped = True
        waiting_first = sorted(enumerate(tasks), key=lambda numbered: not numbered[1].waits)
        with ThreadPoolExecutor(self._jobs * (1 + _WAITING_FOR_EACH_JOB)) as threads:
            try:
                started = {
                    n: threads.submit(self._do_on_a_core, t, running) for n, t in waiting_first
                }
                for number in range(len(tasks)):
                    yield started.pop(number).result()
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
                running.end_all()

    def confirmed(self, tasks: Sequence[Task[Judged]]) -> Iterator[Judged]:
        with contextlib.closing(self.each(tasks)) as results:
            for task, result in zip(tasks, results, strict=True):
                if doubted := self._unconfirmed(task, result):
                    break
                yield result
            else:
                return
        self._retreat(task, result, doubted)

    def _unconfirmed(self, task: Task[Judged], result: Judged) -> Finding | None:
        """Return a finding that a second run lacks. That run is alone, and for an error fresh."""
        if task.is_confirmed or not result.tried:
            return None
        seen = result.tried.seen
        for finding in result.findings():
            needs_fresh = finding.severity == "error"
            is_in_doubt = self._has_overlapped or (needs_fresh and self._has_forked)
            # Neither a fork nor another run makes a program read on to the bound.
            has_reached_bound = any(served.bound for served in seen.all(Served))
            is_certain = finding.rule == "consumer-unbounded" and has_reached_bound
            cause = key_of(finding), finding.severity, seen.ran.exit_code
            if is_certain or not is_in_doubt or cause in self._confirmed:
                continue
            with self._cores.all():
                again = task.do(self.run) if needs_fresh else self._do(task, Launch())
            if not _repeats(again, result, finding):
                return finding
            self._confirmed.update(
                (key_of(each), each.severity, seen.ran.exit_code)
                for each in result.findings()
                if _repeats(again, result, each) and (needs_fresh or each.severity != "error")
            )
        return None

    def _retreat(self, task: Task[Judged], result: Judged, finding: Finding) -> None:
        """Give up whichever it was that made the finding: the fork, or the other runs."""
        what = f"{finding.rule} under {finding.fault}"
        if self._has_forked and (
            not self._has_overlapped or _repeats(self._do(task, Launch()), result, finding)
        ):
            self._stop_forking(f"{what} shows only when the program is forked")
        else:
            self._jobs = 1
            self._pace.notify(
                f"runs go one at a time, since {what} does not show in a run that is alone"
            )
        self._has_forked = self._has_overlapped = False

    def _do_on_a_core(self, task: Task[T], running: process.Running) -> T:
        with contextlib.ExitStack() as core:
            core.enter_context(self._cores.one())
            return self._do(task, Launch(running=running, on_wait=core.close))

    def _do(self, task: Task[T], launch: Launch) -> T:
        try:
            return self._launch(task, replace(launch, hurries=True))
        except WentOn:
            return self._launch(task, launch)

    def _launch(self, task: Task[T], launch: Launch) -> T:
        if self._may_fork and (server := self._server):
            forked = replace(launch, server=server)
            result = task.do(lambda provider: self._program.run(provider, forked))
            if not server.failure:
                self._has_forked = True
                return result
            self._stop_forking(server.failure)
        return task.do(lambda provider: self._program.run(provider, launch))

    def _stop_forking(self, why: str) -> None:
        with self._lock:
            if self._may_fork:
                self._pace.notify(f"each run starts a fresh process, since {why}")
            self._may_fork = False

    def _close_server(self) -> None:
        if self._server:
            self._server.close()
        self._server = None


class _Cores:
    """A run holds one while it works. A run that must be alone waits for them all."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._free = count
        self._changed = threading.Condition()
        self._are_all_wanted = False

    @contextlib.contextmanager
    def one(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._free and not self._are_all_wanted)
            self._free -= 1
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()

    @contextlib.contextmanager
    def all(self) -> Iterator[None]:
        try:
            with self._changed:
                self._are_all_wanted = True
                self._changed.wait_for(lambda: self._free == self._count)
            yield
        finally:
            with self._changed:
                self._are_all_wanted = False
                self._changed.notify_all()


def _jobs_for(program: Program, pace: Pace) -> int:
    """Runs that could disturb each other go one at a time, unless the user says otherwise."""
    if program.port and not program.has_own_network:
        return 1
    return pace.jobs or (1 if program.access.shares_state else cores())


def _outline(seen: Observation) -> tuple[object, ...]:
    """Return what two runs of one scenario share, even if the program prints the time."""
    return seen.ran.exit_code, seen.ran.error, bool(seen.ran.output), len(seen.all(Served))


def _repeats(again: Judged, result: Judged, finding: Finding) -> bool:
    """The exit code counts too, since one finding may stand for a crash that followed it."""
    sought = finding.rule, finding.location
    is_found = any((each.rule, each.location) == sought for each in again.findings())
    codes = {each.tried and each.tried.seen.ran.exit_code for each in (again, result)}
    return is_found and len(codes) == 1
