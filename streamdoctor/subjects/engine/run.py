"""Running a stream through the pipeline, and watching from outside what becomes of it."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Literal, cast

from streamdoctor.decoding.accumulator import Accumulator
from streamdoctor.decoding.merges import MarkerMerge, PrefixMerge
from streamdoctor.decoding.reading import Reading
from streamdoctor.model.observation import (
    Cause,
    Fact,
    Observation,
    Ran,
    Resource,
    ResourceKind,
    WatchedSpan,
)
from streamdoctor.model.records import Outcome, Span
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.subjects.engine.fixes import Fix, Fixes
from streamdoctor.subjects.engine.provider import EngineResponse, ProviderError, Step, provide
from streamdoctor.subjects.engine.span import CallSpan
from streamdoctor.subjects.engine.steps import failure_of, steps_of
from streamdoctor.subjects.engine.stream import EngineStream

StopKind = Literal["hook-raises", "map-raises", "flat-map-raises", "close", "cancel", "timeout"]


@dataclass(frozen=True)
class Stop:
    """A transform raises on event N; the others come once the consumer has it."""

    kind: StopKind
    event: int


class TransformError(Exception):
    pass


class Cancelled(BaseException):
    """As asyncio's CancelledError, which would cost a replay the import of asyncio."""


class TimedOut(Cancelled):
    """A cancellation by the model's own timeout. Unlike a caller's, it is a failure."""

    kind = "timeout"


class Assembled(Fact):
    """What an engine made of the stream."""

    got: Accumulator
    outcome: Outcome


@dataclass(frozen=True)
class Engine:
    """The pipeline with these faults mended. `content` puts the answer on its span."""

    fixes: Fixes
    content: bool = False

    def run(self, scenario: Scenario) -> Observation:
        return _Pipeline(scenario.stream, self.fixes, _stop_in(scenario), self.content).run()


def _stop_in(scenario: Scenario) -> Stop | None:
    if scenario.fault and scenario.fault.stop:
        return Stop(cast(StopKind, scenario.fault.stop), scenario.event or 0)
    # These never end, so the consumer's timeout or its guard hook has to end them.
    stops: dict[str, StopKind] = {"stall": "timeout", "runaway": "hook-raises"}
    then = scenario.turn.script.then if scenario.turns else "end"
    return Stop(stops[then], scenario.stream.events) if then in stops else None


class _Pipeline:
    def __init__(self, reading: Reading, fixes: Fixes, stop: Stop | None, content: bool) -> None:
        self._reading, self._fixes, self._stop = reading, fixes, stop
        self._got = Accumulator(MarkerMerge if Fix.MARKER_MERGE in fixes else PrefixMerge)
        self._received: list[Step] = []
        self._exported: list[tuple[Span, Cause]] = []
        self._cleanups = 0
        self._span = CallSpan(reading, lambda *ended: self._exported.append(ended), content=content)
        self._response = EngineResponse(steps_of(reading, stop.event if stop else None))
        self._iterator = provide(self._response, fixes, self._span.record_error)
        self._stream = EngineStream(
            self._iterator,
            fixes,
            flat_map=lambda step: [self._transform("flat-map-raises", step)],
            map=lambda step: self._transform("map-raises", step),
            hook=lambda step: self._transform("hook-raises", step),
            cleanups=[self._clean_up],
        )

    def run(self) -> Observation:
        error = _drive(self._consume(), self._interruption)
        resources = self._observe()
        # What the garbage collector would get round to.
        _drive(self._iterator.aclose(), lambda: None)
        self._span.end("finalizer")

        span, ended_by = self._exported[0]
        saw_failure = any(step.failure for step in self._received)
        failed = saw_failure or isinstance(error, Exception | TimedOut)
        outcome = self._got.outcome(stopped=self._stop is not None or self._reading.was_left)
        last = self._stop.event if self._stop else failure_of(self._reading)[0]
        facts = [
            Ran(outcome=outcome, event=min(last, self._reading.events) or None),
            Assembled(got=self._got, outcome=outcome),
            WatchedSpan(span=span, ended_by=ended_by, call_failed=failed),
            *resources,
            *self._got.corruptions(self._right()),
        ]
        # These refer back to this object, and would keep its values until the next collection.
        del self._stream, self._span
        return Observation(facts)

    async def _consume(self) -> None:
        async for step in self._stream:
            self._got.apply(step.updates)
            self._received.append(step)
            if self._stop == Stop("close", step.event):
                await self._stream.aclose()

    def _transform(self, kind: StopKind, step: Step) -> Step:
        if self._stop == Stop(kind, step.event):
            raise TransformError(f"{kind} at event {step.event}")
        return step

    def _interruption(self) -> Cancelled | None:
        event = self._received[-1].event if self._received else 0
        if self._stop == Stop("timeout", event):
            return TimedOut("no event came in time")
        return Cancelled() if self._stop == Stop("cancel", event) else None

    def _clean_up(self, error: BaseException | None) -> None:
        self._cleanups += 1
        self._span.record_response(self._got)
        if isinstance(error, ProviderError | TimedOut):
            if Fix.MARK_SPAN in self._fixes:
                self._span.record_error(error)
        elif isinstance(error, Exception):
            self._span.record_error(error)
        self._span.end("explicit")

    def _observe(self) -> tuple[Resource, ...]:
        def resource(kind: ResourceKind, label: str, done: bool, otherwise: Cause) -> Resource:
            return Resource(kind=kind, label=label, closed_by="explicit" if done else otherwise)

        is_released = getattr(self._iterator, "ag_frame", None) is None
        return (
            resource("cleanup", "the stream's cleanup hook", self._cleanups == 1, "never"),
            resource("iterator", "the provider's iterator", is_released, "collector"),
            resource("response", "the response", self._response.is_closed, "collector"),
        )

    def _right(self) -> Accumulator:
        if self._stop is None:
            return self._reading.expected
        return Accumulator().apply(update for step in self._received for update in step.updates)


def _drive(
    coroutine: Coroutine[Any, Any, None], interruption: Callable[[], Cancelled | None]
) -> BaseException | None:
    """The smallest event loop: each wait ends at once, or is cancelled. Gives what was raised."""
    try:
        coroutine.send(None)
        while True:
            cancel = interruption()
            coroutine.throw(cancel) if cancel else coroutine.send(None)
    except StopIteration:
        return None
    except (ProviderError, TransformError, Cancelled) as error:
        return error
