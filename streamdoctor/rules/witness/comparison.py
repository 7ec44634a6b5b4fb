"""The comparison of one run: the answers that were delivered, and the mismatches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from streamdoctor.model.answer import Answer, Tokens
from streamdoctor.model.exchanges import Exchange, Profile, Shaped
from streamdoctor.model.facts import Typed
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Severity
from streamdoctor.model.rendered import RenderedText
from streamdoctor.model.showing import OutputText
from streamdoctor.rules.witness.shown import Count, Mismatch, Topic, Witness
from streamdoctor.rules.witness.signs import output_of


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
    def output(self) -> OutputText:
        """For a service, its response takes this place."""
        text = output_of(self.facts) or ""
        return RenderedText(text) if self.facts.first(Typed) else OutputText(text)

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

    def add(
        self,
        mismatch: Mismatch | None,
        place: Witness,
        turn: Delivered,
        severity: Severity | None = None,
        help: str | None = None,
    ) -> None:
        if mismatch:
            call = turn.exchange.call
            found = replace(
                mismatch, place=place, call=call, severity=severity, help=help or mismatch.help
            )
            self.mismatches.append(found)

    def has_mismatch(self, topic: Topic) -> bool:
        return any(each.topic == topic for each in self.mismatches)

    def lacks_expected(self, kind: str, is_shown: bool) -> bool:
        """Note whether a kind of value was shown, and say whether it is missing."""
        self.shown[kind] = min(self.shown.get(kind, 1), int(is_shown))
        self.has_compared |= bool(self.profile.get(kind))
        return bool(self.profile.get(kind)) and not is_shown

    def needed(self, need: str) -> bool:
        """Whether the run's shape is about this, such as reasoning."""
        shaped = self.facts.first(Shaped)
        return shaped is not None and need in shaped.needs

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


def right_counts(usages: list[Tokens], which: Count) -> list[int]:
    if not usages:
        return []
    read, cached = sum(each.input for each in usages), sum(each.cached for each in usages)
    written, thought = sum(each.output for each in usages), sum(each.reasoning for each in usages)
    # Some programs count cached tokens by their price: to write one costs a quarter more.
    priced = read + sum(each.cached // 4 for each in usages)
    billed = read - sum(each.unbilled for each in usages)
    inputs, outputs = [read, read - cached, priced, billed], [written, written - thought]
    totals = [one + other for one in inputs for other in outputs]
    return {"input": inputs, "output": outputs, "total": totals}[which]
