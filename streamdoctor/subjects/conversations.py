"""Made-up answers for any number of conversations, in a row or at once, in flat memory."""

import hashlib
from collections.abc import Hashable
from dataclasses import replace
from typing import TypeVar

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.registry import dialect_at
from streamdoctor.model.ask import Ask
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.excerpt import listed
from streamdoctor.net.matching import Choice, Miss
from streamdoctor.net.server import Incoming
from streamdoctor.scenarios.faults.fault import Fault
from streamdoctor.scenarios.made_up.improviser import Improviser, Plan, Progress
from streamdoctor.scenarios.recorded import Recorded
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.subjects.exchanges import ask_of
from streamdoctor.subjects.improvised import side_turn

Value = TypeVar("Value")

_MOST_REMEMBERED = 4096


class Conversations:
    """An answer depends on its request, and not on other clients. Its source describes it."""

    def __init__(self, plan: Plan, fault: Fault | None = None) -> None:
        self._plan = plan
        self._fault = fault
        # How far a conversation had come, by what the request with its results will hold.
        self._waiting: dict[Hashable, Progress] = {}
        # The requests whose first attempt was broken, and whose retry will not be.
        self._attempted: dict[Hashable, bool] = {}

    def choose(self, request: Incoming) -> Choice:
        """Raises Miss."""
        dialect, ask = dialect_at(request.path), ask_of(request)
        if not dialect or not ask:
            return _described(side_turn(request), "a made-up reply")
        try:
            turn, source = self._reply(dialect, ask, request)
        except DoesNotApply as cause:
            raise Miss(str(cause)) from None
        if self._fault and ask.stream:
            try:
                turn = Recorded(turn.reading).turn(self._fault)
            except DoesNotApply as cause:
                source += f" ({cause})"
        return _described(turn, source)

    def _reply(self, dialect: Dialect, ask: Ask, request: Incoming) -> tuple[Turn, str]:
        name, improviser = self._plan.name, Improviser(self._plan, self._progress(ask))
        digest = hashlib.sha256(request.target.encode() + request.body).digest()
        turn, source = improviser.reply(dialect, ask, digest), f"a made-up answer as `{name}`"
        if not improviser.shaped:
            why = f" (`{name}` does not apply to this request)" if name != "plain" else ""
            source = f"a plain made-up answer{why}"
        elif any(shape.once for shape in improviser.shapes) and self._is_retry(request, digest):
            turn, source = improviser.reply(dialect, ask, digest), "a made-up answer to a retry"
        if left_out := self._plan.tools.left_out([ask]):
            source += f", with no call of {listed(left_out)} (name the tools to call with --tool)"
        if calls := turn.answer.calls if turn.answer else ():
            source += f", which calls {listed(dict.fromkeys(call.name or '' for call in calls))}"
            for key in (len(ask.results) + len(calls), *(call.id for call in calls if call.id)):
                _remember(self._waiting, (_tools(ask), key), improviser.progress)
        return turn, source

    def _progress(self, ask: Ask) -> Progress:
        """A result is known by its call's id, or else by how many results there are."""
        if not ask.ends_with_result or not ask.results:
            # So that a later question of one chat does not get the ids of an earlier one.
            return Progress(len(ask.history), {})
        for key in (ask.results[-1].call_id, len(ask.results)):
            if progress := self._waiting.get((_tools(ask), key)):
                return progress
        called = [result.name or "" for result in ask.results]
        return Progress(len(ask.history) + 1, {_tools(ask): called})

    def _is_retry(self, request: Incoming, digest: bytes) -> bool:
        if self._attempted.pop(digest, False) or request.is_marked_as_retry:
            return True
        _remember(self._attempted, digest, True)
        return False


def _tools(ask: Ask) -> tuple[str, ...]:
    return tuple(tool.name for tool in ask.tools)


def _remember(table: dict[Hashable, Value], key: Hashable, value: Value) -> None:
    """The oldest entry makes room."""
    table.pop(key, None)
    table[key] = value
    if len(table) > _MOST_REMEMBERED:
        del table[next(iter(table))]


def _described(turn: Turn, source: str) -> Choice:
    return Choice(replace(turn.script, trace=replace(turn.script.trace, source=source)))
