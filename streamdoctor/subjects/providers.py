"""What answers the calls of one run: recordings, or answers that are made up by a plan."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol, Self

from streamdoctor.dialects.registry import dialect_at
from streamdoctor.dialects.side_calls import side_reply
from streamdoctor.model import jsonio
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.exchanges import CallKey, Shaped
from streamdoctor.model.settings import Match
from streamdoctor.net.matching import Choice, Matcher, Miss
from streamdoctor.net.server import Incoming
from streamdoctor.scenarios.made_up.keys import KeyedRequest, Keys, Question
from streamdoctor.scenarios.made_up.replies import Plan, Replier
from streamdoctor.scenarios.made_up.stored_responses import StoredResponses
from streamdoctor.scenarios.scenario import Scenario, Turn
from streamdoctor.scenarios.shapes.catalogue import shaped_as
from streamdoctor.scenarios.shapes.sending import unstreamed

_SPOKEN = (
    "answers are made up over HTTP for OpenAI's Chat Completions, Completions and Responses, "
    "Anthropic's Messages, Gemini's generateContent, Bedrock's Converse, Ollama and Cohere v2"
)


class Provider(Protocol):
    """It does no I/O, and serves one run."""

    @property
    def vendors(self) -> Collection[str | None]:
        """The providers that it stands for, if that is known before the requests come."""

    def choose(self, request: Incoming) -> Choice:
        """Return the reply, with the key of its call. Raises Miss."""

    def scenario(self) -> Scenario:
        """Return what has been sent, and what it means."""

    def again(self) -> Self:
        """Return a provider for another run of the same scenario."""

    def control(self, whole: Turn) -> Self:
        """Return a provider that sends this turn in place of the broken one."""

    def rerun_words(self, paths: Sequence[str]) -> list[str]:
        """Return the command and the options that send this again. `paths` are as given."""


class RecordedProvider:
    """A call's question is the number of its recording."""

    def __init__(self, scenario: Scenario, match: Match = "loose") -> None:
        self._scenario, self._match = scenario, match
        scripts = [turn.script for turn in scenario.turns]
        only_for_retries = {id(script.on_retry) for script in scripts}
        self._matcher = Matcher([s for s in scripts if id(s) not in only_for_retries], match)
        self._whole_answers = Counter[int]()

    @property
    def vendors(self) -> Collection[str | None]:
        return {turn.reading.dialect.provider for turn in self._scenario.turns}

    def choose(self, request: Incoming) -> Choice:
        choice, turns = self._matcher.choose(request), self._scenario.turns
        turn = next(each for each in turns if each.script is choice.script)
        places = [(each.script.trace.source, each.script.trace.index) for each in turns]
        number = places.index(places[turns.index(turn)])
        # One recording may answer several calls.
        key = CallKey(number + len(set(places)) * self._whole_answers[number])
        self._whole_answers[number] += not turn.is_broken
        return replace(choice, key=key)

    def scenario(self) -> Scenario:
        return self._scenario

    def again(self) -> Self:
        return type(self)(self._scenario, self._match)

    def control(self, whole: Turn) -> Self:
        turns = list(self._scenario.turns)
        turns[self._scenario.faulted] = whole
        return type(self)(replace(self._scenario, turns=tuple(turns)), self._match)

    def rerun_words(self, paths: Sequence[str]) -> list[str]:
        scenario = self._scenario
        words = ["replay", *(paths or [scenario.stream.trace.source])]
        if scenario.name:
            words += ["--scenario" if scenario.shaped else "--fault", scenario.name]
        return words


class Substitute(NamedTuple):
    """A turn to send in place of a made-up one, as `shrink` does."""

    turn: Turn
    # The shape that it stands for, whose `turn` is its place. With none, that is the first stream.
    shaped: Shaped | None


class MadeUpProvider:
    vendors: Collection[str | None] = ()

    def __init__(self, plan: Plan, substitute: Substitute | None = None) -> None:
        self.plan = plan
        self.requests: list[KeyedRequest] = []
        self._substitute = substitute
        self._substituted_key: CallKey | None = None
        self._control: Turn | None = None
        self._keys = Keys(plan.questions)
        self._replier = Replier(plan)
        self._stored = StoredResponses()
        self._turns: list[Turn] = []

    @property
    def questions(self) -> tuple[Question, ...]:
        return tuple(self._keys.questions.values())

    @property
    def was_shaped(self) -> bool:
        return bool(self._replier.shaped)

    @property
    def tools_left_out(self) -> list[str]:
        return self.plan.tools.left_out(request.ask for request in self.requests)

    def choose(self, request: Incoming) -> Choice:
        dialect, ask = dialect_at(request.path), ask_of(request)
        if not dialect or not ask:
            turn, key = side_turn(request, self._stored)
            self._turns.append(turn)
            return Choice(turn.script, key=key)
        keyed = self._keys.keyed(dialect, ask, request.body, request.json)
        self.requests.append(keyed)
        turn = self._turn_for(keyed)
        if self._control and turn.is_broken:
            turn = self._control
        self._keys.note_answer(keyed, request.body, turn.answer, is_broken=turn.is_broken)
        turn = self._stored.keep(keyed, turn)
        if turn not in self._turns:
            self._turns.append(turn)
        return Choice(turn.script, key=keyed.key)

    def scenario(self) -> Scenario:
        """It is reported under the first turn that had the plan's shape."""
        turns = tuple(self._turns) or (unstreamed({}, None),)
        if self._substitute and self._substitute.turn in turns:
            turn, shaped = self._substitute
            return Scenario(turn.reading, turn.fault, turn.event, turns, turns.index(turn), shaped)
        streams = [turn for turn in turns if turn.script.trace.streamed]
        shaped_turns = [turn for turn in self._replier.shaped if turn in turns]
        faulted = (shaped_turns or streams or turns)[0]
        shaped = Shaped(name=self.plan.name)
        if self.was_shaped:
            replier = self._replier
            shaped = shaped_as(replier.shapes, faulted.script.trace.dialect, replier.first_shaped)
        answers = [turn for turn in turns if turn.script.trace.dialect]
        shaped = shaped.replace(
            seed=self.plan.seed,
            tools=self.plan.tools.named,
            answers=tuple(map(str, self.plan.answers)),
            turn=(*answers, faulted).index(faulted),
            index=self.plan.index,
        )
        return Scenario(
            faulted.reading, faulted.fault, faulted.event, turns, turns.index(faulted), shaped
        )

    def again(self) -> Self:
        plan = replace(self.plan, questions=self.plan.questions or self.questions)
        return type(self)(plan, self._substitute)

    def control(self, whole: Turn) -> Self:
        control = self.again()
        control._control = whole
        return control

    def rerun_words(self, paths: Sequence[str]) -> list[str]:
        words = ["check"]
        for name, given in self.plan.tools.named.items():
            words += ["--tool", f"{name}={jsonio.dumps(given).decode()}" if given else name]
        words += (word for answer in self.plan.answers for word in ("--answer", str(answer)))
        words += ["--scenario", self.plan.name]
        if self.plan.seed:
            words += ["--seed", str(self.plan.seed)]
        return words

    def _turn_for(self, request: KeyedRequest) -> Turn:
        if self._substitute:
            turn, shaped = self._substitute
            is_due = request.ask.stream and len(self.requests) > (shaped.turn if shaped else 0)
            if is_due and self._substituted_key in (None, request.key):
                self._substituted_key = request.key
                return turn
        try:
            return self._replier.reply(request)
        except DoesNotApply as cause:
            raise Miss(str(cause)) from None


def ask_of(request: Incoming) -> ModelRequest | None:
    """Return what a request asks of a model's API, or None if it is not to one."""
    dialect = dialect_at(request.path)
    if request.method != "POST" or not dialect or not dialect.requests:
        return None
    if side_reply(request.method, request.path, request.json) is not None:
        return None
    return dialect.requests.read(request.target, request.json)


def side_turn(request: Incoming, stored: StoredResponses) -> tuple[Turn, CallKey | None]:
    """Return the reply to a call that asks for no new answer, and its key if any. Raises Miss."""
    if (reply := side_reply(request.method, request.path, request.json)) is not None:
        return unstreamed(reply, None), None
    if again := stored.reply(request.method, request.target):
        return again
    how = "a WebSocket at" if request.header("upgrade") else request.method
    raise Miss(f"{how} {request.path} is of an API that is not spoken here: {_SPOKEN}")
