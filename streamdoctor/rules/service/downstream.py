"""What one downstream says, read by the service's layout."""

import re
from collections import defaultdict
from functools import cached_property

from streamdoctor.decoding.reading import Reading
from streamdoctor.model import jsonio
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.excerpt import shorten
from streamdoctor.model.exchanges import Exchange, Shaped
from streamdoctor.model.jsonio import Json, parsed
from streamdoctor.model.observation import Observation
from streamdoctor.model.rendered import RenderedText
from streamdoctor.model.services import Layout, ServiceResponse
from streamdoctor.model.showing import OutputText, collapsed, letters
from streamdoctor.rules.service.events import BODY, UNNAMED, ServiceEvent, events_in, texts_at

_FAILING = re.compile(r"error|fail|exception|abort|timeout|interrupt", re.IGNORECASE)
# These come whenever a service waits, and say nothing of the answer.
_KEEP_ALIVE = re.compile(r"\b(?:ping|heartbeat|keep.?alive)\b", re.IGNORECASE)
# A service may write these for a value that never came, without knowing that anything is wrong.
NOTHINGS = ("none", "null", "undefined", "nil")


class Downstream:
    def __init__(self, facts: Observation) -> None:
        self.relayed = facts.first(ServiceResponse) or ServiceResponse()
        self.layout = facts.first(Layout) or Layout()
        self.exchanges = facts.all(Exchange)
        shaped = facts.first(Shaped)
        # The layout knows a question by its number under `check`.
        self._is_made_up = bool(shaped and shaped.seed is not None)

    @property
    def is_page(self) -> bool:
        return self.layout.framing == "page"

    @property
    def sender(self) -> str:
        """As a message names it."""
        return "the page" if self.is_page else "the service"

    def is_aside(self, exchange: Exchange) -> bool:
        """Whether it is a call for something else than the answer, such as a title."""
        asked = {each.key.question for each in self.exchanges if each.key}
        question = self.layout.question
        is_other = exchange.key is not None and exchange.key.question != question
        return self._is_made_up and question in asked and is_other

    @cached_property
    def events(self) -> list[ServiceEvent]:
        return events_in(self.relayed.body, self.layout.framing)

    @cached_property
    def reading(self) -> Reading | None:
        """None for a protocol of the service's own."""
        return Reading(self.relayed.trace()) if self.layout.dialect else None

    @cached_property
    def text(self) -> str:
        if self.reading:
            return self.reading.answer.joined("text")
        events = self.events
        if events and self._is_ending(events[-1]) and self.layout.text_at == UNNAMED:
            events = events[:-1]
        values = texts_at(self.layout.text_at, events)
        if self.layout.has_snapshots:
            values = values[-1:]
        return jsonio.repaired("".join(values))

    @cached_property
    def channels(self) -> dict[str, list[str]]:
        channels = defaultdict(list)
        for event in self.events:
            for channel, value in event.values:
                channels[channel].append(value if isinstance(value, str) else f" {value} ")
        return channels

    @cached_property
    def written(self) -> OutputText:
        """All that it holds, with the values of each channel joined."""
        if self.is_page:
            return RenderedText(self.relayed.body)
        lines = [f"{channel} {''.join(values)}" for channel, values in self.channels.items()]
        return OutputText(jsonio.repaired("\n".join([self.text, *lines])))

    @cached_property
    def marks(self) -> list[set[str]]:
        """Those of each event."""
        parts = (part for each in self.exchanges if each.answer for part in each.answer.parts)
        sent = " ".join(f"{part.id} {part.name} {part.value}" for part in parts).lower()
        # Words that the service ran together are still the answer's.
        sent += f" {letters(sent)}"
        by_event = {event: event.marks(sent) for event in set(self.events)}
        return [by_event[event] for event in self.events]

    @cached_property
    def unusual(self) -> set[str]:
        """The marks that no sound response had."""
        new = set[str]().union(*self.marks) - set(self.layout.usual)
        said = (mark for mark in new if mark.rpartition("=")[2] not in NOTHINGS)
        return {mark for mark in said if not _KEEP_ALIVE.search(mark)}

    @cached_property
    def unusual_in_text(self) -> set[str]:
        """Those that a client takes for part of the answer. Bare text has no other place."""
        if self.layout.text_at in (UNNAMED, BODY):
            return set()
        return {mark for mark in self.unusual if mark.startswith(f"{self.layout.text_at}=")}

    @cached_property
    def failure(self) -> str | None:
        """How a client can tell that the answer is not whole, as a message says it."""
        relayed, layout = self.relayed, self.layout
        if relayed.status is None:
            return "sent no response"
        if relayed.status >= 400:
            return f"answered with HTTP {relayed.status}"
        if relayed.ending == "cut":
            return "broke off its response"
        if self._reports_an_error():
            return "reported an error"
        if self.reading and not layout.done_when:
            is_ended = self.reading.outcome in ("completed", "incomplete")
            return None if is_ended else f"ended without {self.reading.dialect.terminal}"
        has_ending = layout.ending or layout.done_when
        if has_ending and not any(map(self._is_ending, self.events[-3:])):
            return "left out its usual ending"
        return None

    @property
    def has_ended(self) -> bool:
        """It has its usual ending or tells of a failure, so a client need wait for no more."""
        if self.reading and not self.layout.done_when:
            return self.reading.outcome != "truncated"
        if not (self.layout.usual and self.events):
            return False
        if any(map(self._is_ending, self.events[-3:])):
            return True
        # Each word of a text is unusual to one who does not know what was sent.
        text_at = f"{self.layout.text_at}="
        is_beside_text = any(not mark.startswith(text_at) for mark in self.unusual)
        return self._reports_an_error() or is_beside_text

    @property
    def passes_for_whole(self) -> bool:
        """Nothing in it sets it apart from the response to a sound stream."""
        if self.failure or self.relayed.ending == "client-left":
            return False
        if self.reading:
            is_damaged = Anomaly.NOT_JSON in self.reading.anomalies
            return self.reading.outcome == "completed" and not is_damaged
        return bool(self.layout.error_when) or not self.unusual - self.unusual_in_text

    @property
    def last_words(self) -> str:
        """The event that tells of a failure, or else the last one."""
        telling = [event for event in self.events if _FAILING.search(f"{event.name} {event.data}")]
        if not self.events:
            return shorten(self.relayed.body.strip(), 200)
        event = (telling if self.failure and telling else self.events)[-1]
        if event.given_name == BODY:
            return collapsed(event.data)[-70:] if self.is_page else event.data[-70:]
        return shorten(f"{event.given_name} {event.data}".strip(), 200)

    def summary(self, *, is_whole: bool) -> str:
        """The run's output, without the ids and times that differ from run to run.

        How much of a broken stream comes out is a race, so there it has only the outcome.
        """
        outcome = "completed" if is_whole or self.passes_for_whole else "failed"
        if self.relayed.ending == "client-left":
            return jsonio.dumps({"outcome": "aborted"}).decode()
        said: Json = {
            "status": self.relayed.status,
            "outcome": "failed" if self.failure else outcome,
        }
        if is_whole and not self.failure:
            said["text"] = self.text
            said |= self._decoded() if self.reading else self._names()
        return jsonio.dumps(said).decode()

    def _names(self) -> Json:
        return {"events": list(dict.fromkeys(event.name for event in self.events if event.name))}

    def _decoded(self) -> Json:
        assert self.reading
        answer = self.reading.answer
        usage = answer.usage
        return {
            "outcome": answer.outcome,
            "reasoning": answer.joined("reasoning"),
            "refusal": answer.joined("refusal"),
            "tool_calls": [{"name": c.name, "arguments": parsed(c.value)} for c in answer.calls],
            "usage": usage and {"input_tokens": usage.input, "output_tokens": usage.output},
        }

    def _reports_an_error(self) -> bool:
        if self.layout.error_when:
            return bool(re.search(self.layout.error_when, self.relayed.body))
        if self.reading and self.reading.outcome == "failed":
            return True
        return any(map(_FAILING.search, self.unusual - self.unusual_in_text))

    def _is_ending(self, event: ServiceEvent) -> bool:
        if self.layout.done_when:
            return bool(re.search(self.layout.done_when, f"{event.given_name} {event.data}"))
        return bool(self.layout.ending) and event.marks("") >= set(self.layout.ending)
