"""Answering each request of a run as it comes, by a plan."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from streamdoctor.model.ask import ModelRequest, Tool
from streamdoctor.model.errors import CannotHold, DoesNotApply
from streamdoctor.model.exchanges import CallKey
from streamdoctor.scenarios.choices import document_of
from streamdoctor.scenarios.limits import within_limits
from streamdoctor.scenarios.made_up.answers import FEWEST_TOKENS, AnswerBuilder
from streamdoctor.scenarios.made_up.given import GivenAnswer, answer_to
from streamdoctor.scenarios.made_up.keys import KeyedRequest, Question
from streamdoctor.scenarios.made_up.tools import AllowedTools
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.scenarios.shapes.catalogue import shapes_named
from streamdoctor.scenarios.shapes.sending import streamed, unstreamed
from streamdoctor.scenarios.shapes.shape import Need, Shape

# An agent that must call a tool in every turn gets text in the end, so that it stops.
_MOST_ROUNDS = 8
_TURNS_IN_A_QUESTION = 100
_NEED_CALLS: set[Need] = {
    *("calls", "one-call", "two-calls", "no-arguments", "text-beside-calls", "second-round"),
    "other-call",
}
_NEED_TEXT: set[Need] = {"text", "prose", "code", "stop"}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One scenario of `check`, as plain data that can be sent to another process."""

    name: str = "plain"
    seed: int = 0
    tools: AllowedTools = field(default_factory=AllowedTools)
    answers: tuple[GivenAnswer, ...] = ()
    # Some request has what the shape's provider needs to send it, so the others do not get it.
    is_selective: bool = False
    # Those that the subject asked in its first run.
    questions: tuple[Question, ...] = ()
    # The question that gets a failure. None is the first to which it applies.
    target: Question | None = None
    # Which of the runs of this failure it is, from 0. There is one for each kind of call.
    index: int = 0
    # The subject comes back for a turn of text after its calls.
    reaches_text: bool = True
    # Even if it does not, a failure goes into a turn of text, unless its shape is about calls.
    breaks_text: bool = False


class Replier:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # The turns that were sent in the plan's shapes, and those shapes.
        self.shaped: list[Turn] = []
        self.shapes: list[Shape] = []
        # The request that got the first of those turns.
        self.first_shaped: ModelRequest | None = None
        # A run has one failure.
        self._broken_key: CallKey | None = None

    def reply(self, request: KeyedRequest) -> Turn:
        """Raises CannotHold for a dialect that has no writer."""
        ask, dialect = request.ask, request.dialect.in_reply_to(request.ask)
        if dialect.writer is None:
            raise CannotHold(f"streamdoctor cannot write {dialect.name}")
        turn_number = request.key.question * _TURNS_IN_A_QUESTION + request.key.round
        given = answer_to(request.prompt, self._plan.answers)
        builder = AnswerBuilder(
            self._plan.seed, turn_number, ask, dialect, self._plan.tools.named, given and given.text
        )
        shapes = self._shapes_for(request) if ask.stream else []
        needs = {need for shape in shapes for need in shape.needs}
        is_failure = any(shape.breaks for shape in shapes)
        wants_text = is_failure and self._plan.breaks_text and not needs & _NEED_CALLS
        tools = self._to_call(request, needs | {"text"} if wants_text else needs)
        if given and ask.choice != "required":
            tools = []
        builder = builder.unlike_history(tools)
        if "prose" in needs and not builder.writes_prose:
            shapes = []
        if not ask.stream:
            answer = dialect.writer.fit(within_limits(builder.answer(tools, ()), ask))
            return unstreamed(document_of(answer, dialect), answer, dialect)
        if request.key == self._broken_key:
            if not any(shape.once for shape in shapes):
                return self.shaped[0]
        elif shapes and self._is_turn_for(shapes, needs, request, tools):
            with suppress(DoesNotApply):
                turn = streamed(builder.answer(tools, needs), dialect, shapes, ask=ask)
                self.shaped.append(turn)
                self.shapes, self.first_shaped = shapes, self.first_shaped or ask
                if is_failure:
                    self._broken_key = request.key
                return turn
        return streamed(builder.answer(tools, ()), dialect, ask=ask)

    def _shapes_for(self, request: KeyedRequest) -> list[Shape]:
        """Return the plan's shapes, unless they are a failure that is meant for another call."""
        shapes = shapes_named(self._plan.name, request.dialect.in_reply_to(request.ask)) or []
        target, ask = self._plan.target, request.ask
        if target and target.number != request.key.question:
            return []
        if self._plan.is_selective and not all(shape.evidence.fits(ask) for shape in shapes):
            return []
        return [
            each.under_limit(ask) if each.under_limit and ask.max_tokens else each
            for each in shapes
        ]

    def _is_turn_for(
        self, shapes: Sequence[Shape], needs: set[Need], request: KeyedRequest, tools: list[Tool]
    ) -> bool:
        ask = request.ask
        if "no-calls" in needs:
            return bool(ask.tools)
        if "second-round" in needs:
            return request.key.round > 0 and ask.choice != "required"
        if not any(shape.breaks for shape in shapes):
            return True
        # A failure is likeliest to be missed in the last turn, whose half passes for a whole.
        reaches_text = (self._plan.target or self._plan).reaches_text
        waits_for_text = bool(tools) and reaches_text and not needs & _NEED_CALLS
        return self._broken_key is None and not waits_for_text

    def _to_call(self, request: KeyedRequest, needs: set[Need]) -> list[Tool]:
        """Return the tool of each call in this turn, or none if it is time for text."""
        ask, round = request.ask, request.key.round
        allowed = [tool for tool in ask.tools if self._plan.tools.allows(tool.name)]
        if not allowed or round >= self._rounds_wanted(request, needs):
            return []
        functions = [tool for tool in allowed if not tool.form]
        if "other-call" in needs and functions != allowed:
            others = [tool for tool in reversed(allowed) if tool.form]
            of_each_form = list({tool.form: tool for tool in others}.values())
            return of_each_form if ask.parallel else of_each_form[:1]
        usual = functions or allowed
        first = next((tool for tool in usual if tool.schema.get("properties")), usual[0])
        bare = [tool for tool in allowed if not tool.schema.get("required")]
        if "no-arguments" in needs and bare:
            first = min(bare, key=lambda tool: bool(tool.schema.get("properties")))
        if ask.choice == "required" and round:
            # The tool that ends such a run, like `final_answer`, is usually listed last.
            others = [tool for tool in reversed(allowed) if tool is not first]
            return others[round - 1 : round] or allowed[-1:]
        is_alone = not ask.parallel or "one-call" in needs or ("no-arguments" in needs and bare)
        return [first] if is_alone else [first, first]

    def _rounds_wanted(self, request: KeyedRequest, needs: set[Need]) -> int:
        if request.ask.choice == "required":
            return _MOST_ROUNDS
        if request.ask.choice == "none" or not request.gets_calls:
            return 0
        if (request.ask.max_tokens or FEWEST_TOKENS) < FEWEST_TOKENS or request.ask.prefill:
            return 0
        never_reaches_text = needs & _NEED_TEXT and not self._plan.reaches_text
        if needs & {"no-calls", "refusal"} or never_reaches_text:
            return 0
        return 2 if "second-round" in needs else 1
