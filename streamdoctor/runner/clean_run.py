"""The run on the recordings as they are, to which a program's other runs are compared."""

from functools import cached_property

from streamdoctor.model.exchanges import Habits
from streamdoctor.model.facts import (
    Consumed,
    Deviation,
    Served,
    Uncaught,
    Unchecked,
)
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.rules.output import UNSEEN_VARIATIONS, corruption_in, deviation_of, is_same_result
from streamdoctor.rules.witness.hearing import learn
from streamdoctor.runner.pool import RunScenario
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.subjects.program import Program


class CleanRun:
    """It is made when it is first needed, since some faults are judged without it."""

    def __init__(
        self, scenario: Scenario, program: Program, first_run: RunScenario, run: RunScenario
    ) -> None:
        self.scenario = scenario
        self._program = program
        self._first_run = first_run
        self._run = run

    @cached_property
    def seen(self) -> Observation:
        return self._first_run(self.scenario)

    @cached_property
    def habits(self) -> Habits:
        return learn([self.seen])

    def as_scenario(self, scenario: Scenario) -> Observation:
        """The clean run is reported under the first recording that it used."""
        if scenario.turn is self.scenario.turn:
            return self.seen
        return self._run(scenario)

    def compared(self, scenario: Scenario, seen: Observation) -> Fact | None:
        """How the output departs from the right one, or why that cannot be told."""
        answered = dict.fromkeys(scenario.turns[fact.recording] for fact in seen.all(Served))
        turns = [turn for turn in answered if turn.reading.is_stream]
        fault = scenario.fault
        expect, streams = self._program.expect, [turn.reading for turn in turns]
        if (fault and fault.group != "legal") or seen.ran.hung:
            return None
        if scenario.shaped and scenario.turn.is_broken:
            return None
        is_cut_short = any(turn.outcome == "truncated" for turn in turns)
        if is_cut_short and not (fault or scenario.shaped or expect) and has_crashed(seen):
            return Unchecked(why="exit: the program failed, but the recording itself ends early")
        if not turns or not all(turn.is_healthy for turn in turns):
            return Unchecked(why="--expect: the recorded stream is not whole") if expect else None
        if expect:
            return corruption_in(seen.ran.output or "", streams, expect)
        if _has_yielded_nothing(seen) and any(each.right.joined("text") for each in streams):
            return Unchecked(why="answer: the stream has text, and the target yielded none")
        if self._program.through:
            return None
        if not fault or scenario.shaped or fault.kind not in UNSEEN_VARIATIONS:
            return None
        deviation = deviation_of(seen.ran, self.seen.ran, fault.kind, streams)
        if isinstance(deviation, Deviation) and not self._is_repeatable(scenario, seen):
            is_witnessed = any(self.habits.shown.values())
            why = "output: it differs between two runs on the same bytes"
            return None if is_witnessed else Unchecked(why=why)
        return deviation

    def _is_repeatable(self, scenario: Scenario, varied: Observation) -> bool:
        """A program that prints a time or a random id differs from itself."""
        pairs = ((self.scenario, self.seen), (scenario, varied))
        return all(is_same_result(self._run(each).ran, seen.ran) for each, seen in pairs)


def _has_yielded_nothing(seen: Observation) -> bool:
    consumed = seen.first(Consumed)
    return consumed is not None and consumed.text == "" and not consumed.error


def has_crashed(seen: Observation) -> bool:
    return seen.ran.has_failed or bool(seen.all(Uncaught))
