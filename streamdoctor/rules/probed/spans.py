"""Which of a program's spans stands for which call, and what became of that call."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from streamdoctor.model import spans
from streamdoctor.model.excerpt import printable
from streamdoctor.model.facts import (
    Exported,
    Opened,
    Probed,
    Raised,
    SpanBlind,
    SpanEnded,
    SpanStarted,
    Stack,
)
from streamdoctor.model.observation import PROGRAM, Observation, WatchedSpan
from streamdoctor.model.records import Span
from streamdoctor.model.spans import Linked
from streamdoctor.rules.probed.timeline import Timeline, WatchedResponse, evidence, location

# In OpenTelemetry's conventions for HTTP servers, old and new.
_SERVER_ATTRIBUTES = ("http.route", "http.target", "url.path")


@dataclass(frozen=True, eq=False)
class ProbedSpan:
    start: SpanStarted
    end: SpanEnded | None
    # Its owner found that it was not being recorded, so what it holds says nothing.
    is_blind: bool

    @cached_property
    def span(self) -> Span:
        return spans.from_probe((self.end or self.start).data)

    @property
    def ends_at(self) -> float:
        return self.end.at if self.end else math.inf

    @property
    def is_of_a_server(self) -> bool:
        """It stands for a request that the program answers."""
        return any(name in self.span.attributes for name in _SERVER_ATTRIBUTES)

    def covers(self, fact: Probed) -> bool:
        return self.start.at < fact.at < self.ends_at and fact.pid == self.start.pid


@dataclass(frozen=True)
class ModelSpan:
    """An ended span of a call to a model. One that came over OTLP has nothing but the span."""

    span: Span
    start: SpanStarted | None = None
    # Those that it may stand for.
    responses: tuple[WatchedResponse, ...] = ()
    ended_early: bool = False


def probed_spans(facts: Observation) -> Iterator[ProbedSpan]:
    for start in facts.all(SpanStarted):
        end = next(iter(facts.about(start.id, SpanEnded)), None)
        yield ProbedSpan(start, end, bool(facts.about(start.id, SpanBlind)))


class ProgramSpans:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._facts = timeline, timeline.facts
        self._probed = list(probed_spans(self._facts))
        seen = {probed.start.id for probed in self._probed}
        self._exported = [
            Linked(fact.id, fact.parent, fact.span)
            for fact in self._facts.all(Exported)
            if fact.id not in seen
        ]
        self.ended = self._exported + [
            Linked(probed.start.id, probed.start.parent, probed.span)
            for probed in self._probed
            if probed.end
        ]
        self.have_error = any(each.span.status == "error" for each in self.ended)
        # A retry replaces the attempt before it.
        self._calls: dict[ProbedSpan, WatchedResponse] = {}
        for response in timeline.responses:
            self._calls |= dict.fromkeys(self._standing_for(response), response)

    def hide_something_unknown(self) -> bool:
        """A span that could not be judged stands for a call that went wrong."""
        return any(
            probed.is_blind and (response.has_failed or response.closed_by != "explicit")
            for probed, response in self._calls.items()
        )

    def watched(self) -> Iterator[WatchedSpan]:
        for probed in self._probed:
            is_around_a_call = any(probed.covers(each.opened) for each in self._timeline.responses)
            if is_around_a_call and self._timeline.is_settled(probed.start) and not probed.is_blind:
                yield self._watched(probed, self._calls.get(probed))
        yield from self._watched_from_outside()

    def models(self) -> Iterator[ModelSpan]:
        for probed in self._probed:
            if probed.end and not probed.is_blind and spans.is_model_call(probed.span):
                inside = [each for each in self._timeline.responses if probed.covers(each.opened)]
                reads = [read for response in inside for read in response.reads]
                ended_early = bool(inside) and not any(map(probed.covers, reads))
                yield ModelSpan(probed.span, probed.start, tuple(inside), ended_early)
        for linked in self._exported:
            if spans.is_model_call(linked.span):
                yield ModelSpan(linked.span)

    def _watched(self, probed: ProbedSpan, response: WatchedResponse | None) -> WatchedSpan:
        first_read = next(iter(response.reads), None) if response else None
        ended_early = bool(first_read and probed.ends_at < first_read.at)
        # A library cannot end the span of a stream that was never closed.
        is_leak = not probed.end and response and response.closed_by != "explicit"
        return WatchedSpan(
            span=probed.span,
            ended_by=probed.end.cause if probed.end else "never",
            is_model_call=response is not None,
            call_failed=bool(response and not ended_early and self._failed(probed, response)),
            ended_early=ended_early,
            location=location(probed.start.stack),
            evidence=evidence(probed.start.stack),
            blame=None if is_leak else printable(probed.start.owner),
        )

    def _standing_for(self, response: WatchedResponse) -> list[ProbedSpan]:
        """The innermost model span of each tracing system, or else a span made for just this."""
        opened = response.opened
        around = [probed for probed in self._probed if probed.covers(opened)]
        models = {
            probed.start.form: probed
            for probed in self._likeliest_last(around, opened)
            if spans.is_model_call(probed.span)
        }
        if models or self.have_error:
            return list(models.values())
        if any(probed.is_of_a_server for probed in around):
            # Its libraries trace every request, and all from the one line that starts the server.
            around = [probed for probed in around if probed.start.owner == PROGRAM]
        # In Node, a call's task is the span that led to it.
        around = [probed for probed in around if probed.start.id == opened.task] or around
        read = response.reads[0] if response.reads else opened
        return [
            probed
            for probed in around[-1:]
            if probed.covers(read) and _is_made_for(probed.start, opened)
        ]

    def _likeliest_last(self, around: list[ProbedSpan], opened: Opened) -> list[ProbedSpan]:
        return sorted(
            around, key=lambda each: (each.start.task == opened.task, each not in self._calls)
        )

    def _failed(self, probed: ProbedSpan, response: WatchedResponse) -> bool:
        if response.has_failed:
            return True
        # An exception that the stream's pipeline raised, as on a malformed event. One that the
        # caller raised only closes a library's span, and one that the library caught is no failure.
        unwinding = probed.end.unwinding if probed.end else None
        is_own = probed.start.owner == PROGRAM
        reached_program = self._facts.all(Raised) or self._facts.ran.error
        return bool(reached_program and (unwinding == "callee" or (unwinding and is_own)))

    def _watched_from_outside(self) -> Iterator[WatchedSpan]:
        """Exported spans cannot be paired with calls, so only a run with no error at all fails."""
        parents = {each.parent for each in self._exported}
        leaves = [each.span for each in self._exported if each.id not in parents]
        models = [each.span for each in self._exported if spans.is_model_call(each.span)]
        if not models and len(leaves) != 1:
            return
        # A call for which the probe saw a span is judged by that one.
        timeline = self._timeline
        calls = timeline.unwatched_calls() if self._calls else list(timeline.calls.values())
        call_failed = bool(calls and calls[-1].has_failed) and not self.have_error
        yield WatchedSpan(span=(models or leaves)[-1], ended_by="explicit", call_failed=call_failed)


def _is_made_for(start: SpanStarted, opened: Opened) -> bool:
    """One function starts the span, and makes the call itself or in the span's callback."""
    is_in_callback = start.id == opened.task and start.stack[:1] == opened.stack[1:2]
    return is_in_callback or _function(start.stack) == _function(opened.stack)


def _function(stack: Stack) -> tuple[str, str] | None:
    return (stack[0].file, stack[0].function) if stack else None
