"""`--through`: a service as a subject, once the format of its responses has been learnt."""

import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

from streamdoctor.model.exchanges import Exchange, FollowUp, NextQuestion, Shaped
from streamdoctor.model.facts import Unchecked
from streamdoctor.model.following import Followed
from streamdoctor.model.observation import Fact, Observation, Ran
from streamdoctor.model.services import (
    CONCURRENT,
    Layout,
    LeftOpen,
    ServiceOptions,
    ServiceResponse,
)
from streamdoctor.rules.probed.resources import is_all_closed
from streamdoctor.rules.service.downstream import Downstream
from streamdoctor.rules.service.layout import described, learn_layout
from streamdoctor.runner.checking import first_plan, planner_for
from streamdoctor.runner.overlapping import in_order
from streamdoctor.runner.pool import Pace, jobs_for
from streamdoctor.runner.subject import Judged, T, Task, Tried, Waits
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.scenarios.reshaped import CALIBRATING
from streamdoctor.scenarios.shapes.catalogue import SHAPES, TWO_CLIENTS
from streamdoctor.subjects import process
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import MadeUpProvider, Provider
from streamdoctor.subjects.service.requests import ServiceRequest
from streamdoctor.subjects.service.service import Service
from streamdoctor.subjects.service.users import Readers

# The second client's answers are made from a seed this far from the first one's.
_OTHER_SEED = 1_000_003
# With fewer, the start of another instance would not be won back.
_FEWEST_RUNS_TO_SHARE = 30
_MOST_NEW_LANES = 4


class _Lane(NamedTuple):
    """An instance, and the one thread that sends it scenarios."""

    thread: ThreadPoolExecutor
    service: Future[Service]


class ProfiledService:
    """The service runs for the length of a `with` block.

    In a long check, further instances run beside it, each in a sandbox of its own. Which one gets a
    scenario depends on the scenario alone, so a service that keeps state acts the same each time.
    """

    def __init__(self, program: Program, through: ServiceOptions, pace: Pace) -> None:
        self._program, self._through, self._pace = program, through, pace
        self._stack = contextlib.ExitStack()
        self._running = process.Running()
        # The plan of an ordinary answer in text. None until the format is learnt.
        self._in_text: Plan | None = None
        # None until its first run has shown it.
        self._keeps_history: bool | None = None

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(process.exiting_on_signals())
            self._service = stack.enter_context(self._new_service())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def request(self) -> ServiceRequest:
        """The one that its first run showed it to take."""
        return self._service.request

    def first(self, provider: Provider) -> Tried:
        if self._in_text is None and isinstance(provider, MadeUpProvider):
            seen = self._learn_layout(provider)
            return Tried(provider, self._completed(self._service, provider, seen))
        return Tried(provider, self.run(provider))

    def run(self, provider: Provider) -> Observation:
        if self._in_text is None:
            self._learn_layout(MadeUpProvider(first_plan(self._program, 0, {})))
        return self._run_in(self._service, provider)

    def stops(self, first: Observation) -> tuple[tuple[str, ...], int | None]:
        for_a_page = (shape.name for shape in SHAPES if shape.needs_page and self._through.is_page)
        return ("disconnect", *for_a_page), self._service.layout.question

    def prepare(self, runs: int, first: Tried, *, same_output: bool) -> None:
        """It is running already."""

    def follow(self, provider: Provider, followed: Followed) -> Observation:
        """It takes an instance of its own. A page would take a browser too, which is slow."""
        if not (self._program.command and self._program.is_isolated) or self._through.is_page:
            return Observation()
        with self._new_service(followed) as service:
            service.learn_from(self._service)
            return self._run_in(service, provider)

    def each(self, tasks: Sequence[Task[T]]) -> Generator[T, None, None]:
        jobs = jobs_for(self._program, self._pace)
        can_share = jobs > 1 and self._program.command and self._program.is_isolated
        if not can_share or len(tasks) < _FEWEST_RUNS_TO_SHARE:
            yield from (task.do(self.run) for task in tasks)
            return
        with contextlib.ExitStack() as stack:
            ready = _new_lane(stack, lambda _: self._service)
            # A page spends half its time waiting.
            count = min(jobs + self._through.is_page, _MOST_NEW_LANES)
            others = [_new_lane(stack, self._started_service) for _ in range(count)]
            yield from self._shared(tasks, ready, others)

    def _shared(
        self, tasks: Sequence[Task[T]], ready: _Lane, others: list[_Lane]
    ) -> Generator[T, None, None]:
        """The longest wait begins at once, and no sound scenario follows a failure."""
        for_failures, *sound = others
        in_turn: dict[Waits, Iterator[_Lane]] = {
            Waits.SURELY: itertools.cycle([ready, for_failures]),
            Waits.AFTER_FAILURE: itertools.repeat(for_failures),
            Waits.NO: itertools.cycle(sound),
        }

        def submit(task: Task[T]) -> Future[T]:
            lane = ready if task.is_made else next(in_turn[task.waits])
            return lane.thread.submit(lambda: task.do(partial(self._run_in, lane.service.result())))

        yield from in_order(tasks, submit, self._running.end_all)

    def confirmed(self, tasks: Sequence[Task[Judged]]) -> Generator[Judged, None, None]:
        """Each run has its instance to itself, so it needs no second one."""
        return self.each(tasks)

    def _new_service(self, follows: Followed | None = None) -> Service:
        readers = Readers(_text_in, _has_ended, is_all_closed)
        return Service(self._program, self._through, readers, self._running, follows)

    def _started_service(self, stack: contextlib.ExitStack) -> Service:
        assert self._in_text
        service = stack.enter_context(self._new_service())
        service.learn_from(self._service)
        # Its first request finds when it is ready, and where it expects its provider.
        service.run(MadeUpProvider(self._in_text))
        return service

    def _run_in(self, service: Service, provider: Provider) -> Observation:
        if isinstance(provider, MadeUpProvider) and provider.plan.name == CONCURRENT:
            return self._completed(service, provider, _run_together(service, provider))
        return self._completed(service, provider, service.run(provider))

    def _learn_layout(self, plain: MadeUpProvider) -> Observation:
        """Send ordinary answers until one has text, and return the run of the first."""
        runs = [self._service.run(plain)]
        planner = planner_for(Tried(plain, runs[0]))
        self._in_text = planner.plan("plain")
        if not planner.first.reaches_text and planner.plans("text-only"):
            self._in_text = planner.plan("text-only")
            runs.append(self._service.run(MadeUpProvider(self._in_text)))
        self._service.layout = learn_layout(runs, self._through)
        self._pace.notify(described(self._service.layout))
        return runs[0]

    def _completed(self, service: Service, provider: Provider, seen: Observation) -> Observation:
        """Add the layout, the output that it gives, and whether a plain text was held back."""
        layout = service.layout
        facts = [fact for fact in seen if not isinstance(fact, Ran)]
        if isinstance(provider, MadeUpProvider):
            facts += self._second_question(service, seen)
        if seen.ran.fault in (None, "plain") and seen.ran.is_whole:
            facts += self._buffering(service, provider)
        facts.append(layout)
        is_whole = not any(each.is_lost for each in seen.all(Exchange))
        ran = seen.ran.replace(output=Downstream(Observation(facts)).summary(is_whole=is_whole))
        if layout.stays_open and seen.ran.is_whole:
            ran = ran.replace(hung=None)
        return Observation([*facts, ran])

    def _second_question(self, service: Service, seen: Observation) -> list[Fact]:
        """A service that keeps a conversation shows there what it made of the last answer."""
        assert self._in_text
        follows_stop = seen.ran.fault == "disconnect" and not seen.all(LeftOpen)
        is_worth_it = seen.ran.is_whole and self._keeps_history is not False
        # It may store a call that broke off, which then spoils every later request.
        answers = [each.answer for each in seen.all(Exchange)]
        ends_in_call = bool(answers and answers[-1] and answers[-1].calls)
        is_worth_it |= ends_in_call and bool(self._keeps_history) and not seen.all(LeftOpen)
        if self._through.is_page:
            # A page takes a second or two over each question.
            is_worth_it &= seen.ran.fault in CALIBRATING
        if not (follows_stop or is_worth_it):
            return []
        other = replace(self._in_text, seed=self._in_text.seed + 2 * _OTHER_SEED)
        facts = Observation(service.ask_again(MadeUpProvider(other), follows_stop=follows_stop))
        if self._keeps_history is None:
            has_question = any(each.has_first_question for each in facts.all(FollowUp))
            self._keeps_history = has_question or bool(facts.all(NextQuestion))
        return list(facts)

    def _buffering(self, service: Service, provider: Provider) -> list[Fact]:
        assert self._in_text
        if not isinstance(provider, MadeUpProvider):
            held = service.held_back(provider.again())
            return [held] if held else []
        held = service.held_back(MadeUpProvider(self._in_text))
        return [held or Unchecked(why="buffering: none of the text came out")]


def _new_lane(
    stack: contextlib.ExitStack, start: Callable[[contextlib.ExitStack], Service]
) -> _Lane:
    """The instance outlives its thread, which may still be using it when the stack closes."""
    own = stack.enter_context(contextlib.ExitStack())
    thread = stack.enter_context(ThreadPoolExecutor(1))
    return _Lane(thread, thread.submit(start, own))


def _run_together(service: Service, provider: MadeUpProvider) -> Observation:
    """Serve two clients at once, each an ordinary answer, and return the first one's run."""
    other = MadeUpProvider(replace(provider.plan, seed=provider.plan.seed + _OTHER_SEED))
    seen, sent_by = service.run_together(provider, other), TWO_CLIENTS.evidence.who
    return Observation(
        each.replace(sent_by=sent_by) if isinstance(each, Shaped) else each for each in seen
    )


def _text_in(relayed: ServiceResponse, layout: Layout) -> str:
    return Downstream(Observation([relayed, layout])).text


def _has_ended(relayed: ServiceResponse, layout: Layout) -> bool:
    return Downstream(Observation([relayed, layout])).has_ended
