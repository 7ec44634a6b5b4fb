"""The comparison of one run: the answers that were delivered, and the mismatches."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from streamdoctor.model.answer import Answer, Kind, Part, Tokens
from streamdoctor.model.excerpt import where_they_part
from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Severity
from streamdoctor.model.showing import Fidelity

Topic = Literal["answer", "code", "call", "usage"]
Count = Literal["input", "output", "total"]


class Delivered(NamedTuple):
    """An answer that the subject was sent whole."""

    exchange: Exchange
    answer: Answer

    @property
    def question(self) -> int | None:
        return self.exchange.key.question if self.exchange.key else None

    def own(self, kind: str) -> str:
        """Return the name under which a profile has this kind of value for this question."""
        return f"{kind} in question {self.question}" if self.question else kind


@dataclass(frozen=True)
class Mismatch:
    topic: Topic
    message: str
    sent: str
    got: str
    # The call whose answer it is.
    call: int
    severity: Severity | None = None
    # It was seen in a request, and not in the output.
    was_sent_back: bool = False
    # What to do, where the rule's own advice would not fit.
    help: str | None = None
    # Nothing of the value is there, so `got` is only where it was looked for.
    is_loss: bool = False

    @property
    def evidence(self) -> tuple[str, ...]:
        sent, got = where_they_part(self.sent, self.got, 64)
        return f"sent  {sent}", f"got   {got or '(nothing)'}"


@dataclass
class Comparison:
    facts: Observation
    mismatches: list[Mismatch] = field(default_factory=list)
    # How faithfully each kind of value was shown, which is what a profile is made from.
    shown: dict[str, int] = field(default_factory=dict)
    # Kinds that this run shows less faithfully on purpose, so that no more is expected.
    at_most: dict[str, int] = field(default_factory=dict)
    # Some value was compared with what was sent.
    has_compared: bool = False

    @cached_property
    def profile(self) -> dict[str, int]:
        profile = self.facts.first(Profile)
        return profile.shown if profile else {}

    @cached_property
    def delivered(self) -> list[Delivered]:
        exchanges = (each for each in self.facts.all(Exchange) if not each.is_broken)
        answered = (Delivered(each, each.answer) for each in exchanges if each.answer)
        return [each for each in answered if each.answer.finish]

    def first_with_calls(self) -> list[Delivered]:
        """Return each question's first streamed answer that has calls."""
        firsts: dict[int | None, Delivered] = {}
        for turn in self.delivered:
            if turn.exchange.is_stream and turn.answer.calls:
                firsts.setdefault(turn.question, turn)
        return list(firsts.values())

    def lacks_expected(self, kind: str, is_shown: bool) -> bool:
        """Note whether a kind of value was shown, and say whether it is missing."""
        self.shown[kind] = min(self.shown.get(kind, 1), int(is_shown))
        self.has_compared |= bool(self.profile.get(kind))
        return bool(self.profile.get(kind)) and not is_shown

    def counts(self, which: Count) -> list[int]:
        """Each count that is right: of one turn or of all, with or without cached tokens."""
        whole = [each.answer.usage for each in self.delivered if each.answer.usage]
        attempts = [each.answer.usage for each in self.facts.all(Exchange) if each.answer]
        streamed = [each.answer.usage for each in self.delivered if each.exchange.is_stream]
        groups: list[Sequence[Tokens | None]] = [whole, attempts, streamed]
        groups += ([usage] for usage in whole[::-1])
        right = (
            count for group in groups for count in right_counts(list(filter(None, group)), which)
        )
        return list(dict.fromkeys(right)) if whole else []


def whole_part(answer: Answer, kind: Kind) -> Part:
    return Part(kind, "").with_deltas(d for part in answer.of_kind(kind) for d in part.deltas)


def most_expected(answer: Answer, kind: Kind) -> Fidelity:
    """A program may put what it likes between two parts of a kind."""
    return Fidelity.DELTAS if len(answer.of_kind(kind)) > 1 else Fidelity.EXACT


def call_text(call: Part) -> str:
    return f"{call.name}({call.value})"


def right_counts(usages: list[Tokens], which: Count) -> list[int]:
    if not usages:
        return []
    read, cached = sum(each.input for each in usages), sum(each.cached for each in usages)
    written, thought = sum(each.output for each in usages), sum(each.reasoning for each in usages)
    # Some programs count cached tokens by their price: to write one costs a quarter more.
    priced = read + sum(each.cached // 4 for each in usages)
    inputs, outputs = [read, read - cached, priced], [written, written - thought]
    totals = [one + other for one in inputs for other in outputs]
    return {"input": inputs, "output": outputs, "total": totals}[which]
