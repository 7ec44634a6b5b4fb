"""Which scenarios apply to a subject, given the requests of its first run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

from streamdoctor.scenarios.made_up.keys import KeyedRequest, Question
from streamdoctor.scenarios.made_up.replies import Plan, Replier
from streamdoctor.scenarios.made_up.tools import AllowedTools
from streamdoctor.scenarios.shapes.catalogue import AND, NAMES, is_breaking, shapes_named
from streamdoctor.scenarios.shapes.shape import Shape

# Each kind of call costs a run for every failure.
MOST_KINDS_BROKEN = 8

_QUESTIONS_TRIED = 4
_COMBINATIONS = 4
_MOST_DRAWS = 60


@dataclass(frozen=True)
class Planner:
    # The plan of the first run, with what that run showed.
    first: Plan
    requests: Sequence[KeyedRequest]
    # The restricted shapes that it can be sent, and the question in which to stop it.
    stops: tuple[str, ...] = ()
    stopped: int | None = None
    # The kinds of value that the user expects it to show.
    demands: tuple[str, ...] = ()

    @property
    def tools_left_out(self) -> list[str]:
        return self.first.tools.left_out(request.ask for request in self.requests)

    @cached_property
    def streamed_kinds(self) -> list[Question]:
        """The first question of each kind that asks for a stream."""
        first_of_kind: dict[object, Question] = {}
        for question in self.first.questions:
            if question.form.is_stream:
                first_of_kind.setdefault(question.kind, question)
        return list(first_of_kind.values())

    def plan(self, name: str) -> Plan:
        is_selective = any(
            shape.evidence.only_with and shape.evidence.fits(request.ask)
            for request in self._streamed_requests
            for shape in shapes_named(name, request.dialect) or ()
        )
        return replace(self.first, name=name, is_selective=is_selective)

    @cached_property
    def _streamed_requests(self) -> list[KeyedRequest]:
        return [request for request in self._requests_for(self.first) if request.ask.stream]

    def in_text(self, name: str) -> Plan:
        """Return a plan of ordinary answers under this name, which end in text."""
        plan = self.plan(name)
        return plan if plan.reaches_text else replace(plan, tools=AllowedTools())

    def plans(self, name: str) -> list[Plan]:
        """Return one plan for a shape that leaves answers whole, since a run can send it in all.

        A failure may end the run, so it has a plan for each kind of call to which it applies.
        """
        plan = self.plan(name)
        if not is_breaking(name):
            return [plan] if self._shapes_sent(plan) else []
        if name in self.stops:
            targets = [each for each in self.first.questions if each.number == self.stopped]
            plans = [replace(plan, target=next(iter(targets), None))]
        else:
            targets = self.streamed_kinds[:MOST_KINDS_BROKEN]
            plans = [replace(plan, target=each, index=n) for n, each in enumerate(targets)]
        return [each for each in plans if self._shapes_sent(each)]

    def every_name(self, *, only_official: bool = False) -> list[str]:
        """Return each shape that applies, and some pairs of them, which the seed chooses.

        Those likeliest to give an error come first, and those that make a program wait come last.
        """
        planned = (plan for name in NAMES for plan in self.plans(name)[:1])
        shapes = [self._shapes_sent(plan)[0] for plan in planned]
        shapes = [shape for shape in shapes if not self._is_ruled_out(shape)]
        pairs = self._combinations([shape for shape in shapes if not shape.breaks])
        if only_official:
            shapes, pairs = list(filter(self._is_official, shapes)), iter(())
        shapes.sort(key=lambda shape: (not self._is_official(shape), shape.breaks))
        quick = (shape.name for shape in shapes if not shape.waits)
        return [*quick, *pairs, *(shape.name for shape in shapes if shape.waits)]

    def _is_official(self, shape: Shape) -> bool:
        requests = self._streamed_requests
        return any(shape.evidence.is_official(each.dialect.name, each.ask) for each in requests)

    def _is_ruled_out(self, shape: Shape) -> bool:
        if shape.evidence.only_with == "sources" and "citations" in self.demands:
            return False
        return all(shape.evidence.is_ruled_out(each.ask) for each in self._streamed_requests)

    def _shapes_sent(self, plan: Plan) -> list[Shape]:
        """Return those that the subject would be sent, found by answering its requests again."""
        key = plan.name, plan.target
        if key not in self._sent:
            self._sent[key] = self._answer_again(plan)
        return self._sent[key]

    @cached_property
    def _sent(self) -> dict[tuple[str, Question | None], list[Shape]]:
        return {}

    def _answer_again(self, plan: Plan) -> list[Shape]:
        replier = Replier(plan)
        for request in self._requests_for(plan):
            replier.reply(request)
            if replier.shaped:
                break
        is_restricted = any(shape.is_restricted for shape in replier.shapes)
        return [] if is_restricted and plan.name not in self.stops else replier.shapes

    def _requests_for(self, plan: Plan) -> list[KeyedRequest]:
        numbers = {plan.target.number} if plan.target else self._first_of_each_kind
        return [request for request in self.requests if request.key.question in numbers]

    @cached_property
    def _first_of_each_kind(self) -> set[int]:
        """A shape that fits none of these questions fits no later one of their kinds."""
        numbers: dict[object, list[int]] = {}
        for question in self.first.questions:
            numbers.setdefault((question.kind, question.gets_calls), []).append(question.number)
        return {number for of_kind in numbers.values() for number in of_kind[:_QUESTIONS_TRIED]}

    def _combinations(self, shapes: list[Shape]) -> Iterator[str]:
        short = [shape for shape in shapes if not shape.is_long]
        of_events = [shape for shape in short if shape.edit_events and not shape.edit_answer]
        random, found = Random(self.first.seed), set[frozenset[str]]()
        for _ in range(_MOST_DRAWS if of_events else 0):
            first, second = random.choice(of_events), random.choice(short)
            name, pair = first.name + AND + second.name, frozenset((first.name, second.name))
            if len(pair - {"plain"}) == 2 and pair not in found and self.plans(name):
                found.add(pair)
                yield name
            if len(found) == _COMBINATIONS:
                return
