"""Many runs of one program: forked and side by side, for as long as that changes no finding."""

import collections
import contextlib
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from streamdoctor.model.facts import Consumed, Opened, Served, Typed
from streamdoctor.model.following import Followed
from streamdoctor.model.identity import FindingKey, key_of
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding
from streamdoctor.runner.fan_out import cores
from streamdoctor.runner.overlapping import Cores, in_order
from streamdoctor.runner.subject import Judged, T, Task, Tried
from streamdoctor.scenarios.recorded import stops_for
from streamdoctor.subjects import process
from streamdoctor.subjects.forking import CannotFork, ForkServer, Survey, Surveyor
from streamdoctor.subjects.program import Launch, Program
from streamdoctor.subjects.providers import MadeUpProvider, Provider
from streamdoctor.subjects.stalls import WentOn

QUESTIONS = ("When is high tide?", "And when is the next low one?")
# How a request to a terminal starts, such as one to hide its cursor.
_PRIVATE_MODE = "\x1b[?"
# Runs that only wait take no core, but they do take memory.
_WAITING_FOR_EACH_JOB = 6
# With fewer runs to come, the fork server's own start would not be won back.
_FEWEST_FORKS = 3

# A finding, its severity, and the exit code of its run.
_Cause = tuple[FindingKey, str, int | None]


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
        self._cores = Cores(jobs_for(program, pace))
        self._stack = contextlib.ExitStack()
        self._running = process.Running()
        self._survey: Survey | None = None
        self._server: ForkServer | None = None
        self._may_fork = not pace.fresh
        # Those that a second run has shown too. One thread at a time tries each.
        self._confirmed: set[_Cause] = set()
        self._confirming: dict[_Cause, threading.Lock] = collections.defaultdict(threading.Lock)

    def __enter__(self) -> Self:
        self._stack.enter_context(process.exiting_on_signals())
        self._stack.callback(self._close_server)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(self, provider: Provider) -> Observation:
        return self._program.run(provider)

    def first(self, provider: Provider) -> Tried:
        """A command that gets nowhere without input is tried at a terminal, with two questions."""
        self._close_server()
        tried, self._survey = self._surveyed(self._program, provider)
        if not isinstance(provider, MadeUpProvider) or not _may_want_input(self._program, tried):
            return tried
        asked = replace(self._program, typed=QUESTIONS)
        again, survey = self._surveyed(asked, MadeUpProvider(provider.plan))
        has_read = any(typed.lines_read for typed in again.seen.all(Typed))
        if not has_read or (tried.seen.all(Served) and not again.seen.all(Served)):
            return tried
        self._pace.notify("the program asks for input, so two questions are typed; see --type")
        self._program, self._survey = asked, survey
        return again

    def _surveyed(self, program: Program, provider: Provider) -> tuple[Tried, Survey | None]:
        """Make a run that also notes the libraries that the program imports."""
        surveyor = Surveyor()
        seen = program.run(provider, Launch(surveyor=surveyor if self._may_fork else None))
        return Tried(provider, seen), surveyor.survey

    def stops(self, first: Observation) -> tuple[tuple[str, ...], int | None]:
        return ("disconnect",) if self._program.typed else stops_for(first.first(Consumed)), None

    def prepare(self, runs: int, first: Tried, *, same_output: bool) -> None:
        """Start a fork server, if a fork of the program acts as its first run did."""
        is_node = any(opened.client for opened in first.seen.all(Opened))
        if not (self._may_fork and self._survey) or is_node or runs < _FEWEST_FORKS:
            return
        try:
            new_workspace = partial(self._program.workspace, is_for_fork_server=True)
            self._server = ForkServer(self._survey, new_workspace)
        except CannotFork as cause:
            self._stop_forking(str(cause))
            return
        forked = self._program.run(first.provider.again(), Launch(server=self._server))
        is_changed = same_output and forked.ran.output != first.seen.ran.output
        if is_changed or _outline(forked) != _outline(first.seen):
            self._stop_forking("the program acts differently when it is forked")

    def follow(self, provider: Provider, followed: Followed) -> Observation:
        return self._do(Task(lambda run: run(provider)), is_urgent=True, follows=followed)

    def each(self, tasks: Sequence[Task[T]]) -> Generator[T, None, None]:
        return self._in_order(tasks, self._do)

    def confirmed(self, tasks: Sequence[Task[Judged]]) -> Generator[Judged, None, None]:
        doubts: dict[int, Finding] = {}

        def do_and_confirm(task: Task[Judged]) -> Judged:
            result = self._do(task)
            if doubted := self._unconfirmed(task, result, was_alone=len(tasks) == 1):
                doubts[id(task)] = doubted
            return result

        with contextlib.closing(self._in_order(tasks, do_and_confirm)) as results:
            for task, result in zip(tasks, results, strict=True):
                if id(task) in doubts:
                    break
                yield result
            else:
                return
        self._retreat(task, result, doubts[id(task)])

    def _in_order(
        self, tasks: Sequence[Task[T]], do: Callable[[Task[T]], T]
    ) -> Generator[T, None, None]:
        running = self._running = process.Running()
        if self._cores.count == 1:
            yield from map(do, tasks)
            return
        with ThreadPoolExecutor(self._cores.count * (1 + _WAITING_FOR_EACH_JOB)) as threads:
            yield from in_order(tasks, lambda task: threads.submit(do, task), running.end_all)

    def _do(
        self,
        task: Task[T],
        *,
        fresh: bool = False,
        alone: bool = False,
        is_urgent: bool = False,
        follows: Followed | None = None,
    ) -> T:
        launch = Launch(
            server=None if fresh else self._server, running=self._running, follows=follows
        )

        def run(provider: Provider, *, skips_stall: bool) -> Observation:
            wanted = self._cores.count if alone else 1
            with contextlib.ExitStack() as core:
                core.enter_context(self._cores.taken(wanted, is_urgent=is_urgent))
                is_kept = alone and not self._program.is_isolated
                on_wait = launch.on_wait if is_kept else core.close
                how = replace(launch, on_wait=on_wait, skips_stall=skips_stall, skips_backoff=True)
                return self._program.run(provider, how)

        try:
            return task.do(partial(run, skips_stall=True))
        except WentOn:
            return task.do(partial(run, skips_stall=False))

    def _unconfirmed(
        self, task: Task[Judged], result: Judged, *, was_alone: bool
    ) -> Finding | None:
        """Return a finding that a second run lacks, if a fork or another run could have made it."""
        if task.is_confirmed or not result.tried:
            return None
        seen = result.tried.seen
        has_overlapped = self._cores.count > 1 and not was_alone
        # Runs in sandboxes of their own share nothing but the machine's time.
        alone = has_overlapped and (not self._program.is_isolated or bool(seen.ran.hung))
        for finding in result.findings():
            is_error = finding.severity == "error"
            is_in_doubt = alone or (is_error and (has_overlapped or self._server))
            # Neither a fork nor another run makes a program read on and on.
            if not is_in_doubt or finding.rule == "consumer-unbounded":
                continue
            cause = key_of(finding), finding.severity, seen.ran.exit_code
            with self._confirming[cause]:
                if cause in self._confirmed:
                    continue
                again = self._do(task, fresh=is_error, alone=alone, is_urgent=True)
                if not _repeats(again, result, finding):
                    return finding
                self._confirmed.update(
                    (key_of(each), each.severity, seen.ran.exit_code)
                    for each in result.findings()
                    if _repeats(again, result, each) and (is_error or each.severity != "error")
                )
        return None

    def _retreat(self, task: Task[Judged], result: Judged, finding: Finding) -> None:
        """Give up whichever it was that made the finding: the fork, or the other runs."""
        what = f"{finding.rule} under {finding.fault}"
        self._running = process.Running()
        if self._server and (self._cores.count == 1 or _repeats(self._do(task), result, finding)):
            self._stop_forking(f"{what} shows only when the program is forked")
        else:
            self._cores = Cores(1)
            self._pace.notify(
                f"runs go one at a time, since {what} does not show in a run that is alone"
            )

    def _stop_forking(self, why: str) -> None:
        self._pace.notify(f"each run starts a fresh process, since {why}")
        self._may_fork = False
        self._close_server()

    def _close_server(self) -> None:
        if self._server:
            self._server.close()
        self._server = None


def jobs_for(program: Program, pace: Pace) -> int:
    """Runs that could disturb each other go one at a time, unless the user says otherwise."""
    if program.port and not program.has_own_network:
        return 1
    return pace.jobs or (1 if program.access.shares_state else cores())


def _may_want_input(program: Program, tried: Tried) -> bool:
    if program.typed or program.target or sys.platform == "win32":
        return False
    ran, has_called = tried.seen.ran, bool(tried.seen.all(Served))
    if ran.hung:
        # A full-screen program may draw itself, and then wait for keys that cannot come.
        return not has_called and _PRIVATE_MODE in f"{ran.output}{ran.errors}"
    return ran.has_failed or not has_called


def _outline(seen: Observation) -> tuple[object, ...]:
    """Return what two runs of one scenario share, even if the program prints the time."""
    return seen.ran.exit_code, seen.ran.error, bool(seen.ran.output), len(seen.all(Served))


def _repeats(again: Judged, result: Judged, finding: Finding) -> bool:
    """The exit code counts too, since one finding may stand for a crash that followed it."""
    sought = finding.rule, finding.location
    is_found = any((each.rule, each.location) == sought for each in again.findings())
    codes = {each.tried and each.tried.seen.ran.exit_code for each in (again, result)}
    return is_found and len(codes) == 1
