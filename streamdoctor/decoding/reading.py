"""One pass over a trace, kept small: the facts that both engines and all stream rules work from."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from streamdoctor.decoding.accumulator import Accumulator
from streamdoctor.decoding.decoder import Decoder
from streamdoctor.decoding.pace import StreamPace, pace_of
from streamdoctor.dialects.dialect import UNKNOWN, Dialect
from streamdoctor.framing.body import Batch, FramedBody
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.answer import Answer, Tokens
from streamdoctor.model.clashes import SdkFailure
from streamdoctor.model.collecting import collector_paused
from streamdoctor.model.excerpt import shorten
from streamdoctor.model.records import Outcome, Timing
from streamdoctor.model.trace import Trace
from streamdoctor.model.updates import Deltas, Ended, Failed, Snapshot, Update, packed


class Reading:
    @collector_paused()
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        # The time of each event, if the trace has times.
        self.times = array("f")
        # The size of the largest event, and its number.
        self.largest = (0, 0)
        self._lines: list[tuple[int, Sequence[int]]] = []

        body, decoder = FramedBody(trace), Decoder(trace.dialect)
        for batch in body:
            if batch.events:
                self._note(batch, decoder.out.event + 1)
            if batch.events or batch.events.anomalies:
                decoder.feed(batch.events)
        decoder.close()

        self.framer, self.head, self.end = body.framer, body.head, body.end
        self.silence = body.silence
        self.events = decoder.out.event
        self.anomalies = decoder.out.anomalies
        self.updates: list[Update] = decoder.out.updates
        self.has_other_output = decoder.out.has_other_output
        self.has_sentinel = decoder.saw_done
        self._cached, self._reasoning = decoder.out.cached_tokens, decoder.out.reasoning_tokens
        self._is_reasoning_apart = decoder.out.is_reasoning_apart
        self._unbilled, self._written = (
            decoder.out.unbilled_tokens,
            decoder.out.cache_written_tokens,
        )
        self.has_json = decoder.objects > 0
        self.is_stream = self._is_stream(decoder.dialect)
        self._types = decoder.types
        self.dialect = decoder.dialect if self.is_stream else UNKNOWN
        self._expectations = decoder.expectations
        self._settle(decoder)

    @property
    def status(self) -> int:
        return self.trace.response.status if self.trace.response else 200

    @property
    def is_dump(self) -> bool:
        """The file holds parsed chunks, and not what the server sent.

        It cannot show the sentinel, event names, the framing, or whether a field was absent or
        null, so a rule about those must give no finding.
        """
        return self.trace.is_dump or (self.lacks_framing and self.trace.response is None)

    @property
    def lacks_framing(self) -> bool:
        """Its events are bare JSON values, which is not how its dialect's servers send them."""
        if not self.dialect.name or self.dialect.framing == "ndjson":
            return False
        if self.framer.name == "json-array":
            return not self.dialect.may_send_array and self.status < 300
        return self.framer.name in ("ndjson", "json")

    @cached_property
    def expected(self) -> Accumulator:
        """What the whole stream holds."""
        return Accumulator().apply(self.updates)

    @cached_property
    def answer(self) -> Answer:
        return self.expected.answer(self.tokens)

    @property
    def outcome(self) -> Outcome:
        return self.expected.outcome(stopped=self.was_left)

    @cached_property
    def clashes(self) -> list[SdkFailure]:
        """Where the official SDKs fail on the stream, if its events are as they would get them."""
        expectations = self._expectations
        if self.is_dump or not self.is_stream or self.framer.name not in expectations.framings:
            return []
        if self.status >= 300 or Anomaly.NO_BLANK_LINE in self.anomalies:
            return []
        if self.end.how == "complete" and not self.framer.cut:
            answer = self.expected.answer(self.tokens, with_deltas=False)
            expectations.compare(answer, self.expected.usage)
        return expectations.clashes

    @property
    def was_left(self) -> bool:
        """The recording stops because its client or its recorder did."""
        return self.end.how in ("client-left", "interrupted")

    @cached_property
    def content(self) -> list[range]:
        """The events that bring content, as runs of consecutive numbers."""
        runs: list[range] = []
        for update in self.updates:
            if isinstance(update, Deltas) and _is_run(update.events):
                runs.append(range(update.events[0], update.events[-1] + 1))
            elif isinstance(update, Deltas):
                runs += (range(event, event + 1) for event in update.events)
            elif isinstance(update, Snapshot) and update is update.part.history[0]:
                runs.append(range(update.event, update.event + 1))
        joined: list[range] = []
        for run in sorted(runs, key=lambda run: run.start):
            if joined and run.start <= joined[-1].stop:
                joined[-1] = range(joined[-1].start, max(run.stop, joined[-1].stop))
            else:
                joined.append(run)
        return joined

    @cached_property
    def pace(self) -> StreamPace | None:
        return pace_of(self.times, self.content) if self.times else None

    @property
    def timing(self) -> Timing | None:
        if self.pace:
            return self.pace.timing(self.expected.usage.output_tokens)
        return Timing(None, None, None) if self.times else None

    def event_type(self, event: int) -> str | None:
        at = bisect_right(self._types, event, key=lambda change: change[0])
        return (self._types[at - 1][1] or None) if at else None

    def count_of(self, event_type: str) -> int:
        ends = [*(first for first, _ in self._types[1:]), self.events + 1]
        runs = zip(self._types, ends, strict=False)
        return sum(end - first for (first, kind), end in runs if kind == event_type)

    def line(self, event: int) -> int | None:
        at = bisect_right(self._lines, event, key=lambda block: block[0])
        if not at or event > self.events:
            return None
        first, lines = self._lines[at - 1]
        return lines[event - first] or None

    @property
    def tokens(self) -> Tokens | None:
        usage = self.expected.usage
        if usage.input_tokens is None and usage.output_tokens is None:
            return None
        read, written = usage.input_tokens or 0, usage.output_tokens or 0
        if self.dialect.counts_cached_apart:
            read += self._cached
        is_apart = self.dialect.counts_reasoning_apart or self._is_reasoning_apart
        if is_apart or self._reasoning > written:
            written += self._reasoning
        return Tokens(read, written, self._cached, self._reasoning, self._unbilled, self._written)

    def _note(self, batch: Batch, first: int) -> None:
        sizes = list(map(len, batch.events.data))
        if (size := max(sizes)) > self.largest[0]:
            self.largest = size, first + sizes.index(size)
        if batch.times and len(self.times) == first - 1:
            self.times.extend(batch.times)
        lines = packed(batch.lines) if batch.lines else bytes(len(sizes))
        self._lines.append((first, lines))

    def _is_stream(self, dialect: Dialect) -> bool:
        if self.framer.name == "sse" or (self.trace.is_dump and dialect.name):
            return True
        if self.framer.name in ("ndjson", "json") and self.events + self.framer.cut <= 1:
            # One JSON document, unless that is how this dialect streams.
            return dialect.framing == "ndjson" or (self.framer.cut and self.trace.has_boundaries)
        return self.framer.name != "none" and (
            bool(dialect.name) or self.framer.name != "json-array"
        )

    def _settle(self, decoder: Decoder) -> None:
        """Add what the transport says to what the events said."""
        out = decoder.out
        if not self.is_stream:
            failures = (update for update in self.updates if isinstance(update, Failed))
            self.updates[:] = [replace(failure, event=0) for failure in failures]
            self.anomalies.clear()
            self.events = out.event = 0
        if len(self.times) != self.events:
            self.times = array("f")
        if self.status >= 300 and not out.failed:
            text = shorten(self.head.decode(errors="replace").strip(), 200)
            out.fail({"code": self.status, "message": text or "the body is empty"})
        if self.is_stream and self.events and not self.dialect.name:
            self._assume_an_ending()

    def _assume_an_ending(self) -> None:
        """Nothing is known of an unknown dialect's terminal event, so a clean end must do."""
        self.updates[:] = [update for update in self.updates if not isinstance(update, Ended)]
        # Where events are plain text, nothing shows whether the last one is whole.
        is_cut = self.framer.cut and Anomaly.NOT_JSON not in self.anomalies
        if self.end.how == "complete" and not is_cut:
            self.updates.append(Ended(self.events, is_assumed=True))


def _is_run(events: Sequence[int]) -> bool:
    return isinstance(events, range) and events.step == 1
