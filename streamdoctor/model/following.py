"""What the probe states of a run in which it followed the answer's values. None of it is saved."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.facts import Place, Probed
from streamdoctor.model.observation import Observation


class Value(NamedTuple):
    """One value of an answer, as the pieces in which it was sent. An id or a count is one piece."""

    # A kind of part, or another word for what it is.
    kind: str
    pieces: tuple[str, ...]

    @property
    def whole(self) -> str:
        return "".join(self.pieces)


def values_in(facts: Observation) -> list[Value]:
    """Return those that the run was sent."""
    values: list[Value] = []
    for exchange in facts.all(Exchange):
        if not (answer := exchange.answer):
            continue
        wholes: list[tuple[str, object]] = [("id", answer.id)]
        wholes += (("citation", url) for url in exchange.citations)
        for part in answer.parts:
            values.append(Value(part.kind, tuple(part.deltas)))
            wholes += [("call id", part.id), ("name", part.name), ("signature", part.signature)]
        if usage := answer.usage:
            counts = usage.input, usage.input - usage.cached, usage.output, usage.reasoning
            wholes += (("count", each) for each in (*counts, usage.cache_read, usage.cache_written))
        values += (Value(kind, (str(whole),)) for kind, whole in wholes if whole)
    return [each for each in dict.fromkeys(values) if each.pieces]


@dataclass(frozen=True)
class Followed:
    """What the probe is to follow."""

    # The pieces of each.
    values: tuple[tuple[str, ...], ...]
    # Their lines are followed as well as the program's.
    libraries: tuple[str, ...]


class LineRan(Probed, what="line-ran"):
    place: Place
    # The line of its function that ran just before it, the first time.
    after: int | None = None
    # The pieces that it read, unless it is a condition or only names a value.
    reads: tuple[str, ...] = ()


class LineSkipped(Probed, what="line-skipped"):
    """The condition at `place` kept `line` from running, while that would have read some pieces."""

    place: Place
    line: int
    # How deep each piece lay in what it would have read. At 0, it was that value itself.
    depths: dict[str, int]


class LastGiven(Probed, what="last-given"):
    """The last few functions with a condition that got a piece, as an argument or a variable."""

    piece: str
    # A line of each, with the latest first.
    places: tuple[Place, ...]
    # If not, it never left an event's text.
    is_parsed: bool


class ValueChanged(Probed, what="value-changed"):
    """A line made something that has the first `kept` characters of `value`, and then differs."""

    place: Place
    # It `joins` a piece that does not come next, `replaces` the first piece with the second, or
    # `adds` a count to another number. In any other way, it `departs`.
    how: Literal["joins", "replaces", "adds", "departs"]
    value: str
    kept: int
    # The line that called its function, if the value is in an object that came from there.
    caller: Place | None = None


class FirstRaised(Probed, what="first-raised"):
    """The innermost line that the last exception of a type came from."""

    place: Place
    error: str
    # The cause lies earlier: a parser raised it, say, or an `assert` that had no event in hand.
    is_secondary: bool
    # The `__init__` of an object whose own method found that it lacks an attribute.
    made_in: Place | None = None
