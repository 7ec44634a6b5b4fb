"""Made-up answers for any number of conversations, in a row or at once, in flat memory."""

import hashlib
from collections.abc import Hashable
from dataclasses import replace
from typing import TypeVar

from streamdoctor.dialects.asking import prompt_in
from streamdoctor.dialects.registry import dialect_at
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.excerpt import listed
from streamdoctor.model.exchanges import CallKey
from streamdoctor.net.matching import Choice, Miss
from streamdoctor.net.server import Incoming
from streamdoctor.scenarios.made_up.keys import KeyedRequest
from streamdoctor.scenarios.made_up.replies import Plan, Replier
from streamdoctor.scenarios.made_up.stored_responses import StoredResponses
from streamdoctor.scenarios.recorded import Recorded
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.scenarios.shapes.sending import refused
from streamdoctor.scenarios.shapes.shape import Shape
from streamdoctor.subjects.providers import ask_of, side_turn

Value = TypeVar("Value")

_MOST_REMEMBERED = 4096


class Conversations:
    """An answer depends on its request, and not on other clients. Its source describes it."""

    def __init__(self, plan: Plan, fault: Shape | None = None) -> None:
        self._plan = plan
        self._fault = fault
        self._stored = StoredResponses()
        # The key of a conversation's next request, by what that request will hold.
        self._next_keys: dict[Hashable, CallKey] = {}
        # The requests whose first attempt was broken, and whose retry will not be.
        self._attempted: dict[Hashable, bool] = {}

    def choose(self, request: Incoming) -> Choice:
        """Raises Miss."""
        dialect, ask = dialect_at(request.path), ask_of(request)
        if not dialect or not ask:
            return _described(side_turn(request, self._stored)[0], "a made-up reply")
        for violation in dialect.violations(ask, request.json):
            if violation.status:
                why = f"{violation.field}: {violation.reason}"
                return _described(
                    refused(dialect, violation.status, why), f"request-invalid: {why}"
                )
        keyed = KeyedRequest(dialect, ask, self._key_of(ask), prompt=prompt_in(request.json))
        try:
            turn, source = self._reply(keyed, request)
        except DoesNotApply as cause:
            raise Miss(str(cause)) from None
        turn = self._stored.keep(keyed, turn)
        if self._fault and ask.stream:
            try:
                turn = Recorded(turn.reading).turn(self._fault)
            except DoesNotApply as cause:
                source += f" ({cause})"
        return _described(turn, source)

    def _reply(self, keyed: KeyedRequest, request: Incoming) -> tuple[Turn, str]:
        name, ask, replier = self._plan.name, keyed.ask, Replier(self._plan)
        turn, source = replier.reply(keyed), f"a made-up answer as `{name}`"
        if not replier.shaped:
            why = f" (`{name}` does not apply to this request)" if name != "plain" else ""
            source = f"a plain made-up answer{why}"
        elif any(shape.once for shape in replier.shapes) and self._is_retry(request):
            turn, source = replier.reply(keyed), "a made-up answer to a retry"
        if left_out := self._plan.tools.left_out([ask]):
            source += f", with no call of {listed(left_out)} (name the tools to call with --tool)"
        if calls := turn.answer.calls if turn.answer else ():
            source += f", which calls {listed(dict.fromkeys(call.name for call in calls))}"
            next_key = replace(keyed.key, round=keyed.key.round + 1)
            for sign in (len(ask.results) + len(calls), *(call.id for call in calls if call.id)):
                _remember(self._next_keys, (_tools(ask), sign), next_key)
        return turn, source

    def _key_of(self, ask: ModelRequest) -> CallKey:
        """A result is known by its call's id, or else by how many results there are."""
        # So that a later question of one chat does not get the ids of an earlier one.
        question = len(ask.history)
        if not ask.ends_with_result or not ask.results:
            return CallKey(question)
        for sign in (ask.results[-1].call_id, len(ask.results)):
            if key := self._next_keys.get((_tools(ask), sign)):
                return key
        return CallKey(question, round=len(ask.results))

    def _is_retry(self, request: Incoming) -> bool:
        digest = hashlib.sha256(request.target.encode() + request.body).digest()
        if self._attempted.pop(digest, False) or request.is_marked_as_retry:
            return True
        _remember(self._attempted, digest, True)
        return False


def _tools(ask: ModelRequest) -> tuple[str, ...]:
    return tuple(tool.name for tool in ask.tools)


def _remember(table: dict[Hashable, Value], key: Hashable, value: Value) -> None:
    """The oldest entry makes room."""
    table.pop(key, None)
    table[key] = value
    if len(table) > _MOST_REMEMBERED:
        del table[next(iter(table))]


def _described(turn: Turn, source: str) -> Choice:
    return Choice(replace(turn.script, trace=replace(turn.script.trace, source=source)))
