"""What a shape is, and the decorators that make one of a function.

An answer goes through four stages on its way out, and a shape may change any of them:

    edit_answer, then encoding; edit_events, then framing; edit_bytes; and edit_recorded

The last works on any stream's bytes, so `--fault` can put such a shape straight into a recording.

A stage that has nothing to work on returns what it was given, or raises DoesNotApply.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import Feature, ModelRequest
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.excerpt import plural
from streamdoctor.model.trace import Delivery, Script
from streamdoctor.model.updates import Deltas
from streamdoctor.scenarios.pieces import Pieces

Need = Literal[
    # The turn that has calls. It has two, unless the request or one of the next two forbids it.
    "calls",
    "one-call",
    "no-arguments",
    "two-calls",
    "text-beside-calls",
    # A second turn of calls, after the results of the first.
    "second-round",
    # A turn of text alone. `prose` is such a turn whose text need fit no schema.
    "text",
    "prose",
    # The first turn is text, though tools are offered.
    "no-calls",
    # A call of a tool that is no function, such as a shell.
    "other-call",
    "reasoning",
    # The first call, or else the text, is signed.
    "signature",
    # The text ends at one of the request's stop sequences.
    "stop",
    "refusal",
    # A program that the provider runs.
    "code",
    # Token counts, even if the request did not ask. With `cached`, some input was cached.
    "usage",
    "cached",
    "reasoning-tokens",
    # The answer stops half way, with a failure.
    "failure",
]
EditAnswer = Callable[[Answer], Answer]
# The events are fresh, so they may be changed in place. Their numbers are put right afterwards.
EditEvents = Callable[[list[WireEvent]], list[WireEvent]]
# Each chunk of the script is one event, unless another shape came first.
EditBytes = Callable[[Script, Dialect], Script]
# It is given the script, the same body cut at its events, and the number of the event to change.
EditRecorded = Callable[[Script, Pieces, int], Script]
Stage = Literal["edit_answer", "edit_events", "edit_bytes", "edit_recorded"]
# The ways in which streamdoctor can stop an iterator that it reads.
STOPS = ("close", "cancel", "timeout")
# Another model, or a gateway that adds tools of its own, may do without these in the request.
_UP_TO_THE_MODEL: tuple[Feature, ...] = ("thinking", "shown-reasoning", "schema", "code")


class Evidence(NamedTuple):
    # As a report says it after "sent by": "vLLM and SGLang".
    who: str
    # A public report, specification or stream that shows it.
    url: str
    # The dialects whose own provider sends it. To fail on it is an error there, and else a warning.
    official_in: tuple[str, ...] | Literal["all"] = ()
    # They choose how events are put into lines and reads, and not what the events say.
    is_of_framing: bool = False
    # Even that provider sends it only to a request that has this.
    only_with: Feature | None = None

    def is_official(self, dialect: str | None, ask: ModelRequest | None = None) -> bool:
        """Whether the API's own provider sends it to this request, or with none given, to some."""
        return (self.official_in == "all" or dialect in self.official_in) and self.fits(ask)

    def fits(self, ask: ModelRequest | None) -> bool:
        return not (ask and self.only_with) or ask.has(self.only_with)

    def is_ruled_out(self, ask: ModelRequest) -> bool:
        """No server sends it to this request, whichever model is behind it."""
        return not self.fits(ask) and self.only_with not in _UP_TO_THE_MODEL


@dataclass(frozen=True, kw_only=True)
class Shape:
    """Two dialects may each have a shape of the same name."""

    name: str
    # One sentence.
    doc: str
    evidence: Evidence
    # Empty for all of them.
    dialects: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()
    edit_answer: EditAnswer | None = None
    edit_events: EditEvents | None = None
    edit_bytes: EditBytes | None = None
    edit_recorded: EditRecorded | None = None
    # How the consumer is stopped, which takes the place of that last stage.
    stop: str | None = None
    # Only a page in a browser is sent it.
    needs_page: bool = False
    # The event at which either happens. None is half way, and `last` is the terminal event.
    event: int | Literal["last"] | None = None
    # A failure happens in one turn of a run, and with `once` in one attempt.
    effect: Delivery = "whole"
    once: bool = False
    # It changes only this, which no program should be able to see.
    varies: Literal["framing", "reads"] | None = None
    # A list of events cannot hold it, so `shrink` puts it into each stream that it tries.
    is_beyond_events: bool = False
    # It came from `--fault all`, so it is left out where it does not apply.
    is_optional: bool = False
    # Its run shows what the program makes of an answer at best, and goes into its profile.
    calibrates: bool = False
    # Some requests get it in every answer, so it applies even where it changes nothing.
    may_be_usual: bool = False
    # Its answer is so long that it is not sent in a pair with another.
    is_long: bool = False
    # Any program is likely to wait under it, so `check` reports it last.
    waits: bool = False
    # The shape that takes its place when the request has a token limit.
    under_limit: Callable[[ModelRequest], "Shape"] | None = None

    def __str__(self) -> str:
        return self.name if self.event is None else f"{self.name}@{self.event}"

    @property
    def breaks(self) -> bool:
        return self.effect == "broken"

    @property
    def is_restricted(self) -> bool:
        """Only a subject that names it among its own scenarios can be sent it."""
        return bool(self.stop) or self.needs_page

    def event_in(self, reading: Reading) -> int:
        """Return the number of the event at which it happens. Raises DoesNotApply."""
        if not reading.events:
            raise DoesNotApply(f"`{self}` does not apply: the body has no events")
        if "calls" in self.needs:
            return _inside_last_call(reading)
        if self.event is None:
            return _middle(reading.content) or (reading.events + 1) // 2
        if self.event == "last":
            ended = reading.expected.ended
            return ended.event if ended else reading.events
        if self.event > reading.events:
            held = plural(reading.events, "event")
            raise DoesNotApply(f"`{self}` does not apply: the stream has {held}")
        return self.event


def _middle(runs: list[range]) -> int | None:
    remaining = sum(map(len, runs)) // 2
    for run in runs:
        if remaining < len(run):
            return run[remaining]
        remaining -= len(run)
    return None


def _inside_last_call(reading: Reading) -> int:
    runs = [u for u in reading.updates if isinstance(u, Deltas) and u.part.kind == "call"]
    events = [event for run in runs if run.part is runs[-1].part for event in run.events]
    if len(events) < 2:
        raise DoesNotApply("no call's arguments come in fragments")
    return events[len(events) // 2]


class Fields(TypedDict, total=False):
    """Those of a shape that its decorator takes."""

    dialects: tuple[str, ...]
    edit_answer: EditAnswer | None
    effect: Delivery
    once: bool
    varies: Literal["framing", "reads"]
    is_beyond_events: bool
    calibrates: bool
    may_be_usual: bool
    is_long: bool
    waits: bool
    under_limit: Callable[[ModelRequest], Shape]


def shape(
    evidence: Evidence, *needs: Need, stage: Stage = "edit_events", **fields: Unpack[Fields]
) -> Callable[[Callable[..., object]], Shape]:
    """Make a shape whose one stage is the function, and which has its name and its docstring."""

    def make(function: Callable[..., object]) -> Shape:
        name = function.__name__.replace("_", "-")
        doc = " ".join((function.__doc__ or "").split())
        given: dict[str, Any] = {**fields, stage: function}
        return Shape(name=name, doc=doc, evidence=evidence, needs=needs, **given)

    return make
