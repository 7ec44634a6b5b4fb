"""Which of a program's spans stands for which call, and what became of that call."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from streamdoctor.model import spans
from streamdoctor.model.excerpt import printable
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import WatchedSpan
from streamdoctor.model.records import Span
from streamdoctor.model.spans import Linked
from streamdoctor.rules.probed.timeline import PROGRAM, Facts, WatchedResponse, evidence, location


@dataclass(frozen=True, eq=False)
class _Probed:
    start: Json
    end: Json | None
    # Its owner found that it was not being recorded, so what it holds says nothing.
    is_blind: bool

    @cached_property
    def span(self) -> Span:
        read = spans.from_agents if self.start["form"] == "agents" else spans.from_console
        return read((self.end or self.start)["data"])

    @property
    def ends_at(self) -> float:
        return self.end["at"] if self.end else math.inf

    def covers(self, fact: Json) -> bool:
        is_during: bool = self.start["at"] < fact["at"] < self.ends_at
        return is_during and fact["pid"] == self.start["pid"]


class ProgramSpans:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._probed = [
            _Probed(
                start,
                next(iter(facts.about(start, "span-end")), None),
                bool(facts.about(start, "span-blind")),
            )
            for start in facts.all("span-start")
        ]
        seen = {probed.start["id"] for probed in self._probed}
        self._exported = [
            Linked(fact["id"], fact.get("parent"), Span(**fact["span"]))
            for fact in facts.all("exported")
            if fact["id"] not in seen
        ]
        self._ended = self._exported + [
            Linked(probed.start["id"], probed.start.get("parent"), probed.span)
            for probed in self._probed
            if probed.end
        ]
        self.have_error = any(each.span.status == "error" for each in self._ended)
        # A retry replaces the attempt before it.
        self._calls: dict[_Probed, WatchedResponse] = {}
        for response in facts.responses:
            self._calls |= dict.fromkeys(self._standing_for(response), response)

    def trees(self) -> tuple[Span, ...]:
        return spans.trees(self._ended)

    def hide_something_unknown(self) -> bool:
        """A span that could not be judged stands for a call that went wrong."""
        return any(
            probed.is_blind and (response.has_failed or response.closed_by != "explicit")
            for probed, response in self._calls.items()
        )

    def watched(self) -> Iterator[WatchedSpan]:
        for probed in self._probed:
            is_around_a_call = any(probed.covers(each.opened) for each in self._facts.responses)
            if is_around_a_call and self._facts.is_settled(probed.start) and not probed.is_blind:
                yield self._watched(probed, self._calls.get(probed))
        yield from self._watched_from_outside()

    def _watched(self, probed: _Probed, response: WatchedResponse | None) -> WatchedSpan:
        first_read = next(iter(response.reads), None) if response else None
        ended_early = bool(first_read and probed.ends_at < first_read["at"])
        # A library cannot end the span of a stream that was never closed.
        is_leak = not probed.end and response and response.closed_by != "explicit"
        return WatchedSpan(
            span=probed.span,
            ended_by=probed.end["cause"] if probed.end else "never",
            is_model_call=response is not None,
            call_failed=bool(response and not ended_early and self._failed(probed, response)),
            ended_early=ended_early,
            location=location(probed.start["stack"]),
            evidence=evidence(probed.start["stack"]),
            blame=None if is_leak else printable(probed.start.get("owner", PROGRAM)),
        )

    def _standing_for(self, response: WatchedResponse) -> list[_Probed]:
        """The innermost model span of each tracing system, or else a span made for just this."""
        opened = response.opened
        around = [probed for probed in self._probed if probed.covers(opened)]
        models = {p.start["form"]: p for p in self._likeliest_last(around, opened) if _is_model(p)}
        if models or self.have_error:
            return list(models.values())
        read = response.reads[0] if response.reads else opened
        return [
            probed
            for probed in around[-1:]
            if probed.covers(read) and _function(probed.start) == _function(opened)
        ]

    def _likeliest_last(self, around: list[_Probed], opened: Json) -> list[_Probed]:
        return sorted(
            around, key=lambda p: (p.start["task"] == opened["task"], p not in self._calls)
        )

    def _failed(self, probed: _Probed, response: WatchedResponse) -> bool:
        if response.has_failed:
            return True
        # An exception that the stream's pipeline raised, as on a malformed event. One that the
        # caller raised only closes a library's span, and one that the library caught is no failure.
        unwinding = (probed.end or {}).get("unwinding")
        is_own = probed.start.get("owner") == PROGRAM
        reached_program = self._facts.all("raised") or self._facts.run.get("error")
        return bool(reached_program and (unwinding == "callee" or (unwinding and is_own)))

    def _watched_from_outside(self) -> Iterator[WatchedSpan]:
        """Exported spans cannot be paired with calls, so only a run with no error at all fails."""
        parents = {each.parent for each in self._exported}
        leaves = [each.span for each in self._exported if each.id not in parents]
        models = [each.span for each in self._exported if spans.is_model_call(each.span)]
        calls = self._facts.unwatched_calls()
        has_failed = bool(calls and calls[-1]["has_failed"])
        for span in (models or (leaves if len(leaves) == 1 else []))[-1:]:
            call_failed = has_failed and not self.have_error
            yield WatchedSpan(span=span, ended_by="explicit", call_failed=call_failed)


def _is_model(probed: _Probed) -> bool:
    return spans.is_model_call(probed.span)


def _function(fact: Json) -> list[tuple[str, str]]:
    return [(place["file"], place["function"]) for place in fact["stack"][:1]]
