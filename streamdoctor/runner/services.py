"""`--through`: a service as a subject, once the format of its responses has been learnt."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Self

from streamdoctor.model.exchanges import Exchange, Shaped
from streamdoctor.model.facts import Unchecked
from streamdoctor.model.observation import Fact, Observation, Ran
from streamdoctor.model.services import CONCURRENT, Layout, ServiceOptions, ServiceResponse
from streamdoctor.rules.probed.resources import is_all_closed
from streamdoctor.rules.service.downstream import Downstream
from streamdoctor.rules.service.layout import described, learn_layout
from streamdoctor.runner.checking import first_plan, planner_for
from streamdoctor.runner.subject import Judged, T, Task, Tried
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.scenarios.shapes.catalogue import TWO_CLIENTS
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import MadeUpProvider, Provider
from streamdoctor.subjects.service.service import Service

# The second client's answers are made from a seed this far from the first one's.
_OTHER_SEED = 1_000_003


class ProfiledService:
    """The service runs for the length of a `with` block. `notify` is told what was learnt."""

    def __init__(
        self, program: Program, through: ServiceOptions, notify: Callable[[str], object]
    ) -> None:
        self._program, self._through, self._notify = program, through, notify
        self._service = Service(program, through, _text_in, is_all_closed)
        # The plan of an ordinary answer in text. None until the format is learnt.
        self._in_text: Plan | None = None

    def __enter__(self) -> Self:
        self._service.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._service.__exit__(*exception)

    def first(self, provider: Provider) -> Observation:
        if self._in_text is None and isinstance(provider, MadeUpProvider):
            return self._completed(provider, self._learn_layout(provider))
        return self.run(provider)

    def run(self, provider: Provider) -> Observation:
        if self._in_text is None:
            self._learn_layout(MadeUpProvider(first_plan(self._program, 0, {})))
        if isinstance(provider, MadeUpProvider) and provider.plan.name == CONCURRENT:
            return self._run_together(provider)
        return self._completed(provider, self._service.run(provider))

    def stops(self, first: Observation) -> tuple[tuple[str, ...], int | None]:
        return ("disconnect",), self._service.layout.question

    def prepare(self, runs: int, first: Tried, *, same_output: bool) -> None:
        """It is running already."""

    def each(self, tasks: Sequence[Task[T]]) -> Iterator[T]:
        return (task.do(self.run) for task in tasks)

    def confirmed(self, tasks: Sequence[Task[Judged]]) -> Iterator[Judged]:
        """Each run is alone, so it needs no second one."""
        return self.each(tasks)

    def _learn_layout(self, plain: MadeUpProvider) -> Observation:
        """Send ordinary answers until one has text, and return the run of the first."""
        runs = [self._service.run(plain)]
        planner = planner_for(Tried(plain, runs[0]))
        self._in_text = planner.plan("plain")
        if not planner.first.reaches_text and planner.plans("text-only"):
            self._in_text = planner.plan("text-only")
            runs.append(self._service.run(MadeUpProvider(self._in_text)))
        self._service.layout = learn_layout(runs, self._through)
        self._notify(described(self._service.layout))
        return runs[0]

    def _run_together(self, provider: MadeUpProvider) -> Observation:
        """Serve two clients at once, each an ordinary answer, and return the first one's run."""
        other = MadeUpProvider(replace(provider.plan, seed=provider.plan.seed + _OTHER_SEED))
        seen = self._service.run_together(provider, other)
        sent_by = TWO_CLIENTS.evidence.who
        facts = (
            each.replace(sent_by=sent_by) if isinstance(each, Shaped) else each for each in seen
        )
        return self._completed(provider, Observation(facts))

    def _completed(self, provider: Provider, seen: Observation) -> Observation:
        """Add the layout, the output that it gives, and whether a plain text was held back."""
        layout = self._service.layout
        facts = [fact for fact in seen if not isinstance(fact, Ran)]
        if seen.ran.fault in (None, "plain") and seen.ran.is_whole:
            facts += self._buffering(provider)
        facts.append(layout)
        is_whole = not any(each.is_lost for each in seen.all(Exchange))
        ran = seen.ran.replace(output=Downstream(Observation(facts)).summary(is_whole=is_whole))
        if layout.stays_open:
            ran = ran.replace(hung=None)
        return Observation([*facts, ran])

    def _buffering(self, provider: Provider) -> list[Fact]:
        assert self._in_text
        if not isinstance(provider, MadeUpProvider):
            held = self._service.held_back(provider.again())
            return [held] if held else []
        held = self._service.held_back(MadeUpProvider(self._in_text))
        return [held or Unchecked(why="buffering: none of the text came out")]


def _text_in(relayed: ServiceResponse, layout: Layout) -> str:
    return Downstream(Observation([relayed, layout])).text
