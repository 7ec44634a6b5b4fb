"""Answering each request of a run as it comes, by a plan."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model.ask import Ask, Tool
from streamdoctor.model.errors import CannotHold, DoesNotApply
from streamdoctor.scenarios.made_up.answers import Maker
from streamdoctor.scenarios.made_up.tools import AllowedTools
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.scenarios.shapes.catalogue import shapes_named
from streamdoctor.scenarios.shapes.sending import streamed, unstreamed
from streamdoctor.scenarios.shapes.shape import Need, Shape

# An agent that must call a tool in every turn gets text in the end, so that it stops.
_MOST_ROUNDS = 8
_NEED_CALLS: set[Need] = {
    *("calls", "one-call", "two-calls", "no-arguments", "text-beside-calls", "second-round"),
}
_NEED_TEXT: set[Need] = {"text", "prose", "code"}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One scenario of `check`, as plain data that can be sent to another process."""

    name: str = "plain"
    seed: int = 0
    # The subject comes back for a turn of text after its calls.
    reaches_text: bool = True
    # Even if it does not, a failure strikes a turn of text, unless its shape is about calls.
    breaks_text: bool = False
    tools: AllowedTools = field(default_factory=AllowedTools)


class Progress(NamedTuple):
    """How far a conversation has come, so that another improviser can carry it on."""

    turn: int
    rounds: dict[tuple[str, ...], list[str]]


class Improviser:
    def __init__(self, plan: Plan, progress: Progress | None = None) -> None:
        self._plan = plan
        # The turns that were sent in the plan's shapes, and those shapes.
        self.shaped: list[Turn] = []
        self.shapes: list[Shape] = []
        self._turn = 0
        # The turn that was broken, by its request, so that a retry of it is known.
        self._broken: dict[bytes, tuple[Maker, list[Tool], Turn]] = {}
        # For each set of tools that was offered, the one that was called in each round.
        self._rounds: dict[tuple[str, ...], list[str]] = {}
        if progress:
            self._turn, self._rounds = deepcopy(progress)

    @property
    def progress(self) -> Progress:
        return Progress(self._turn, self._rounds)

    def reply(self, dialect: Dialect, ask: Ask, body: bytes = b"") -> Turn:
        """Raises CannotHold for a dialect that has no writer."""
        dialect = dialect.in_reply_to(ask)
        if dialect.writer is None:
            raise CannotHold(f"streamdoctor cannot write {dialect.name}")
        shapes = shapes_named(self._plan.name, dialect) or []
        needs = {need for shape in shapes for need in shape.needs}
        if body and body in self._broken:
            maker, tools, turn = self._broken[body]
            is_mended = any(shape.once for shape in shapes)
            return streamed(maker.answer(tools, ()), dialect) if is_mended else turn
        maker = Maker(self._plan.seed, self._turn, ask, dialect, self._plan.tools.named)
        self._turn += 1
        breaks_text = self._plan.breaks_text and any(shape.breaks for shape in shapes)
        wanted: set[Need] = {"text"} if breaks_text and not needs & _NEED_CALLS else set()
        tools = self._to_call(ask, needs | wanted if ask.stream else set())
        if not ask.stream:
            answer = dialect.writer.fit(maker.answer(tools, ()))
            return unstreamed(dialect.writer.document(answer), answer, dialect)
        if shapes and self._is_for(shapes, needs, ask, tools):
            with suppress(DoesNotApply):
                turn = streamed(maker.answer(tools, needs), dialect, shapes)
                self.shaped.append(turn)
                self.shapes = shapes
                if any(shape.breaks for shape in shapes):
                    self._broken[body] = maker, tools, turn
                return turn
        return streamed(maker.answer(tools, ()), dialect)

    def _is_for(
        self, shapes: Sequence[Shape], needs: set[Need], ask: Ask, tools: list[Tool]
    ) -> bool:
        """Whether to try the shapes on this turn."""
        if any(shape.only_if and not shape.only_if(ask) for shape in shapes):
            return False
        if "no-calls" in needs:
            return bool(ask.tools)
        if "second-round" in needs:
            return len(self._rounds.get(_names(ask), ())) > 1 and ask.choice != "required"
        if not any(shape.breaks for shape in shapes):
            return True
        # A failure is likeliest to be missed in the last turn, whose half passes for a whole.
        waits_for_text = bool(tools) and self._plan.reaches_text and not needs & _NEED_CALLS
        return not self._broken and not waits_for_text

    def _to_call(self, ask: Ask, needs: set[Need]) -> list[Tool]:
        """The tool of each call in this turn. None, if it is time for text."""
        allowed = [tool for tool in ask.tools if self._plan.tools.allows(tool.name)]
        if ask.choice == "none" or not allowed:
            return []
        called = self._rounds.setdefault(_names(ask), [])
        if len(called) >= self._rounds_wanted(ask, needs):
            return []
        bare = [tool for tool in allowed if not tool.schema.get("required")]
        if ask.choice == "required" and called:
            # The tool that ends such a run, like `final_answer`, is usually listed last.
            tools = [tool for tool in allowed if tool.name not in called][-1:] or allowed[-1:]
        elif "no-arguments" in needs and bare:
            tools = [min(bare, key=lambda tool: bool(tool.schema.get("properties")))]
        else:
            tool = next((tool for tool in allowed if tool.schema.get("properties")), allowed[0])
            tools = [tool] * (2 if ask.parallel and "one-call" not in needs else 1)
        called.append(tools[0].name)
        return tools

    def _rounds_wanted(self, ask: Ask, needs: set[Need]) -> int:
        if ask.choice == "required":
            return _MOST_ROUNDS
        never_reaches_text = needs & _NEED_TEXT and not self._plan.reaches_text
        if needs & {"no-calls", "refusal"} or never_reaches_text:
            return 0
        return 2 if "second-round" in needs else 1


def _names(ask: Ask) -> tuple[str, ...]:
    return tuple(tool.name for tool in ask.tools)
