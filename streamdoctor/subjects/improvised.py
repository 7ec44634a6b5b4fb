"""The stand-in's side of a run that has no recording."""

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.registry import DIALECTS, dialect_at
from streamdoctor.dialects.side_calls import side_reply
from streamdoctor.model.ask import Ask
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.exchanges import Shaped
from streamdoctor.net.matching import Choice, Miss
from streamdoctor.net.server import Incoming
from streamdoctor.scenarios.made_up.improviser import Improviser, Plan
from streamdoctor.scenarios.scenario import Scenario, Turn
from streamdoctor.scenarios.shapes.catalogue import shaped_as
from streamdoctor.scenarios.shapes.sending import unstreamed
from streamdoctor.subjects.exchanges import ask_of


class Improvised:
    """Answers each request by the plan. Afterwards it tells what the scenario turned out to be."""

    # Not known until the requests come.
    providers: frozenset[str] = frozenset()

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.asks: list[tuple[Dialect, Ask]] = []
        self._improviser = Improviser(plan)
        self._turns: list[Turn] = []

    def choose(self, request: Incoming) -> Choice:
        """Raises Miss."""
        turn = self._turn_for(request)
        if turn not in self._turns:
            self._turns.append(turn)
        return Choice(turn.script)

    @property
    def was_shaped(self) -> bool:
        return bool(self._improviser.shaped)

    @property
    def tools_left_out(self) -> list[str]:
        return self.plan.tools.left_out(ask for _, ask in self.asks)

    def scenario(self) -> Scenario:
        """It is reported under the first turn that had the plan's shape."""
        turns = tuple(self._turns) or (unstreamed({}, None),)
        streams = [turn for turn in turns if turn.script.trace.streamed]
        struck = (self._improviser.shaped or streams or turns)[0]
        shaped = Shaped(name=self.plan.name)
        if self.was_shaped:
            dialect = struck.script.trace.dialect
            shaped = shaped_as(self._improviser.shapes, dialect)
        answers = [turn for turn in turns if turn.script.trace.dialect]
        shaped = shaped.replace(
            seed=self.plan.seed, tools=self.plan.tools.named, turn=(*answers, struck).index(struck)
        )
        return Scenario(
            struck.reading, struck.fault, struck.event, turns, turns.index(struck), shaped
        )

    def _turn_for(self, request: Incoming) -> Turn:
        dialect, ask = dialect_at(request.path), ask_of(request)
        if dialect and ask:
            self.asks.append((dialect, ask))
            try:
                return self._improviser.reply(dialect, ask, request.body)
            except DoesNotApply as cause:
                raise Miss(str(cause)) from None
        return side_turn(request)


def side_turn(request: Incoming) -> Turn:
    """The reply to a call that asks for no answer. Raises Miss."""
    if (reply := side_reply(request.method, request.path, request.json)) is not None:
        return unstreamed(reply, None)
    paths = (each.api.usual_path for each in DIALECTS if each.api and each.requests)
    raise Miss(f"no answer can be made up for {request.path}, only for {', '.join(paths)}")
