"""What a rule about a subject is given: one observation, and what follows from it."""

from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from streamdoctor.model.excerpt import plural, printable
from streamdoctor.model.exchanges import Exchange, Profile, Shaped, is_made_up
from streamdoctor.model.facts import (
    Deviation,
    Hello,
    Missed,
    StillReading,
    Unchecked,
    Unprobed,
    Unwatched,
    places_in,
)
from streamdoctor.model.observation import (
    Corruption,
    Observation,
    Resource,
    ResourceKind,
    WatchedSpan,
)
from streamdoctor.model.records import Lifecycle
from streamdoctor.model.services import ServiceResponse
from streamdoctor.rules.made_up_words import failed_tool, why_it_asks_again
from streamdoctor.rules.probed.origins import origin_of_printed
from streamdoctor.rules.probed.resources import HTTP_CLIENTS, resources
from streamdoctor.rules.probed.spans import ProgramSpans
from streamdoctor.rules.probed.timeline import Timeline, evidence, location
from streamdoctor.rules.rule import Hit
from streamdoctor.scenarios.faults import fault_of
from streamdoctor.scenarios.shapes.interruptions import runaway

if TYPE_CHECKING:
    from streamdoctor.rules.service.downstream import Downstream
    from streamdoctor.rules.witness.comparison import Comparison
    from streamdoctor.rules.witness.shown import Topic
    from streamdoctor.rules.witness.spans import SpanComparison

# An SDK retries at once here, so a pause of so many seconds, or more attempts, is the program's.
_SHORTEST_BACK_OFF, _MOST_RETRIES_OF_AN_SDK = 0.9, 12
_LONGEST_ERROR = 16_384
_UNPROBED = {
    "not-python": "the call came from {}, which is not Python or Node",
    "too-old": "it needs Python 3.10 or later, and this is {}",
    "flag": "Python was run with {}, which keeps it out",
    "variable": "the command replaced or removed {}; add to it instead",
    "shadowed": "{} comes before it on PYTHONPATH",
    "unknown": "{} did not load it",
}

NOTHING_SHOWN = "answer: the program's output and requests show nothing of it"
SPANS_UNRECORDED = "spans: a library makes them, but no OpenTelemetry SDK is set up to record them"


class Run:
    """An engine states its resources and its span. A program's follow from its probe's facts."""

    def __init__(self, facts: Observation) -> None:
        self.facts = facts
        self.ran = facts.ran
        self._is_an_engine = bool(facts.all(Resource))
        self.timeline = Timeline(facts)
        self.program_spans = ProgramSpans(self.timeline)

    @cached_property
    def resources(self) -> list[Resource]:
        return [*self.facts.all(Resource), *resources(self.timeline)]

    @cached_property
    def spans(self) -> list[WatchedSpan]:
        return [*self.facts.all(WatchedSpan), *self.program_spans.watched()]

    @cached_property
    def downstream(self) -> "Downstream | None":
        """None unless the subject is a service."""
        if not self.facts.first(ServiceResponse):
            return None
        from streamdoctor.rules.service.downstream import Downstream

        return Downstream(self.facts)

    @cached_property
    def comparison(self) -> "Comparison | None":
        """Compare what the subject showed with what it was sent. An engine has no profile."""
        if not self.facts.first(Profile):
            return None
        from streamdoctor.rules.witness.comparing import compare_run

        return compare_run(self.facts)

    @cached_property
    def span_comparison(self) -> "SpanComparison | None":
        """Compare each span with its call. That needs no profile, since a span names its values."""
        if not self.program_spans.ended:
            return None
        from streamdoctor.rules.witness.spans import compare

        return compare(self.facts)

    @property
    def coverage(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The kinds of made-up value that it showed, and those that it did not."""
        if not (is_made_up(self.facts) and self.comparison) or self.ran.has_failed:
            return (), ()
        from streamdoctor.rules.witness import coverage

        return coverage.of(self.comparison)

    @property
    def has_no_probe(self) -> bool:
        """The program is in a language for which there is none."""
        unprobed = self.facts.first(Unprobed)
        return unprobed.cause == "not-python" if unprobed else not self.facts.all(Hello)

    @property
    def was_ended_in_runaway(self) -> bool:
        """It ran out of time while it worked through a stream with no end."""
        bounds = [each.bound for each in self.timeline.calls.values() if each.bound]
        is_endless = fault_of(self.ran.fault) is runaway and not (
            self.downstream or self.ran.delivery == "cut-short"
        )
        return any(bound.was_slow for bound in bounds) or bool(self.ran.hung and is_endless)

    @cached_property
    def is_backing_off(self) -> bool:
        """It ran out of time, having paused between attempts at a call that keeps failing."""
        exchanges = self.facts.all(Exchange)
        if not (self.ran.hung and exchanges and exchanges[-1].is_broken) or self.downstream:
            return False
        times = [each.time for each in exchanges if each.key == exchanges[-1].key]
        longest_pause = max((later - earlier for earlier, later in pairwise(times)), default=0)
        return longest_pause >= _SHORTEST_BACK_OFF or len(times) > _MOST_RETRIES_OF_AN_SDK

    def mismatched(self, topic: "Topic") -> Iterator[Hit]:
        """Another rule may have said already, and more exactly, what is wrong with the output."""
        is_explained = any(isinstance(fact, Corruption | Deviation) for fact in self.facts)
        for each in self.comparison.mismatches if self.comparison else ():
            is_said = topic in ("answer", "code") and not each.was_sent_back
            if each.topic == topic and not (is_said and is_explained):
                message = each.message
                hit = self.hit_at_call(each.call, message, each.evidence)
                blame = self.framework_of(each.call) if each.was_sent_back else None
                origin = origin_of_printed(self.facts, self._printed) if each.is_loss else None
                if origin:
                    # The program caught an exception and printed it, in place of the value.
                    place, blame = (origin.place,), origin.out_of
                    shown = (*evidence(place), f"raised {origin.error}", *each.evidence)
                    hit = replace(hit, location=location(place), evidence=shown)
                yield replace(
                    hit, severity=each.severity, help=each.help, blame=blame, topic=message
                )

    @property
    def _printed(self) -> str:
        return f"{(self.ran.output or '')[-_LONGEST_ERROR:]} {self.ran.errors}"

    def hit_at_call(self, call: int, message: str, shown: tuple[str, ...] = ()) -> Hit:
        """At the line that made the call, if a probe saw it."""
        opened = (each.opened for each in self.timeline.responses if each.opened.call == call)
        stack = next((each.stack for each in opened), ())
        return Hit(
            message, evidence=(*evidence(stack)[:1], *shown), location=location(stack), call=call
        )

    def call_named(self, call: int | None) -> str | None:
        """Name the call of this number, or else the one that was broken, or else the last."""
        exchanges = [each for each in self.facts.all(Exchange) if each.key]
        about = [each for each in exchanges if each.call == call]
        about += (each for each in exchanges if each.is_broken)
        key = next((each.key for each in (*about, *exchanges[-1:])), None)
        profile = self.facts.first(Profile)
        name = profile.call_named(key.question) if profile and key else None
        return name and printable(name)

    def framework_of(self, call: int) -> str | None:
        """A library that calls the provider's SDK for the program also writes its requests."""
        for response in self.timeline.responses:
            libraries = [name for name in response.opened.libraries if name not in HTTP_CLIENTS]
            if response.opened.call == call and len(libraries) > 1:
                return printable(libraries[0])
        return None

    def lifecycle(self) -> Lifecycle:
        """What was seen to go wrong did, even in a run that was only partly watched."""
        seen = Lifecycle(
            self._all_closed("cleanup"), self._all_closed("iterator"), self._all_closed("response")
        )
        if any(self._why_leaks_are_unknown()):
            return Lifecycle(*(None if closed else False for closed in astuple(seen)))
        return seen

    @cached_property
    def not_checked(self) -> tuple[str, ...]:
        reasons = [f"leaks: {why}" for why in self._why_leaks_are_unknown()]
        if self.downstream or self.was_ended_in_runaway:
            # The stand-in itself sees a call that a service leaves open, or that is still read.
            reasons = []
        if not all(response.opened.is_traced for response in self.timeline.responses):
            reasons.append("exceptions: a debugger or coverage holds the trace function")
        if self.program_spans.hide_something_unknown():
            reasons.append(SPANS_UNRECORDED)
        for missed in self.facts.all(Missed):
            if is_made_up(self.facts):
                reasons.append(missed.why)
            elif not self.ran.is_whole:  # On a sound stream, `call-unanswered` reports it.
                reasons.append(f"{missed.method} {missed.path}: no recording answers it")
        reasons += filter(None, [why_it_asks_again(self.facts)])
        # Beside an engine's run, the stream's own finding says this.
        if self.ran.outcome == "unknown" and not self._is_an_engine:
            reasons.append("answer: the stream's dialect is not known")
        if self._shows_nothing():
            reasons.append(NOTHING_SHOWN)
        if tool := failed_tool(self.facts):
            reasons.append(
                f"tools: {tool} failed on made-up arguments; give it real ones with --tool"
            )
        if self.is_backing_off:
            reasons = [
                f"exit: the program was still retrying after {self.ran.hung}; raise --timeout"
            ]
        reasons += [fact.why for fact in self.facts.all(Unchecked)]
        return tuple(dict.fromkeys(map(printable, reasons)))

    def function_at(self, line: str | None) -> str | None:
        """The function that holds a location such as "app.py:14"."""
        places = (place for fact in self.facts for place in places_in(fact)) if line else ()
        return next(
            (printable(each.function) for each in places if location((each,)) == line), None
        )

    def _shows_nothing(self) -> bool:
        """A shape asks whether the answer came through, which a plain replay does not."""
        has_ended_well = self.ran.is_whole and self.ran.has_succeeded
        if self.downstream:
            layout = self.downstream.layout
            has_ended_well = self.ran.is_whole and not (layout.text_at or layout.dialect)
        if not (self.facts.first(Shaped) and self.comparison and has_ended_well):
            return False
        if self.span_comparison and self.span_comparison.has_compared:
            return False
        return not self.comparison.has_compared and not self.comparison.mismatches

    def _all_closed(self, kind: ResourceKind) -> bool:
        return all(each.closed_by == "explicit" for each in self.resources if each.kind == kind)

    def _why_leaks_are_unknown(self) -> Iterator[str]:
        if self._is_an_engine:
            return
        timeline = self.timeline
        leaked = [each.opened for each in timeline.responses if each.closed_by != "explicit"]
        yield from (fact.why for fact in self.facts.all(Unwatched))
        if self.ran.hung:
            yield "the program was ended before it could clean up"
        elif self.facts.all(Unprobed) or not self.facts.all(Hello):
            yield _why_unprobed(self.facts.first(Unprobed))
        elif self.facts.all(StillReading):
            yield "the service was still reading the response when the scenario ended"
        elif not all(map(timeline.is_settled, leaked)) and not self.facts.all(Unwatched):
            yield "a process was killed before it could clean up"
        elif unwatched := timeline.unwatched_calls():
            yield f"{plural(len(unwatched), 'call')} came from a client that the probe cannot see"
        elif not timeline.responses:
            yield "the probe saw no response"


def _why_unprobed(seen: Unprobed | None) -> str:
    if seen is None:
        return "the probe did not start"
    return f"the probe did not start: {_UNPROBED[seen.cause].format(seen.detail)}"
