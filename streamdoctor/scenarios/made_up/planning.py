"""Which scenarios apply to a subject, given the requests of its first run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model.ask import Ask
from streamdoctor.scenarios.made_up.improviser import Improviser, Plan
from streamdoctor.scenarios.recorded import STOPS
from streamdoctor.scenarios.shapes.catalogue import AND, NAMES
from streamdoctor.scenarios.shapes.shape import Shape

_COMBINATIONS = 8
_MOST_DRAWS = 60


@dataclass(frozen=True)
class Planner:
    # The plan of the first run, with what that run showed.
    first: Plan
    asks: Sequence[tuple[Dialect, Ask]]
    # The faults of the consumer that it can be given: those of a target's iterator.
    stops: tuple[str, ...] = ()

    @property
    def tools_left_out(self) -> list[str]:
        return self.first.tools.left_out(ask for _, ask in self.asks)

    def plan(self, name: str) -> Plan:
        return replace(self.first, name=name)

    def shapes(self, name: str) -> list[Shape]:
        """Those that the subject would be sent, found by answering its requests again."""
        improviser = Improviser(self.plan(name))
        for dialect, ask in self.asks:
            improviser.reply(dialect, ask)
            if improviser.shaped:
                break
        is_stop = (shape.fault in STOPS for shape in improviser.shapes)
        return [] if any(is_stop) and name not in self.stops else improviser.shapes

    def every_name(self) -> list[str]:
        """Each shape that applies, and then some pairs of them, which the seed chooses."""
        applying = [shapes[0] for shapes in map(self.shapes, NAMES) if shapes]
        return [*(shape.name for shape in applying), *self._combinations(applying)]

    def _combinations(self, shapes: list[Shape]) -> Iterator[str]:
        sound = [shape for shape in shapes if not shape.breaks and "long" not in shape.name]
        respelt = [shape for shape in sound if shape.respell and not shape.reword]
        random, found = Random(self.first.seed), set[frozenset[str]]()
        for _ in range(_MOST_DRAWS if respelt else 0):
            first, second = random.choice(respelt), random.choice(sound)
            name, pair = first.name + AND + second.name, frozenset((first.name, second.name))
            if len(pair - {"plain"}) == 2 and pair not in found and self.shapes(name):
                found.add(pair)
                yield name
            if len(found) == _COMBINATIONS:
                return
