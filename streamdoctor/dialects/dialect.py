"""A dialect: all that is known of one provider's protocol."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from streamdoctor.dialects.api import Api
from streamdoctor.dialects.expectations import SdkModel
from streamdoctor.dialects.reader import Reader
from streamdoctor.dialects.requirements import Breach, violations_of
from streamdoctor.framing.detect import FRAMERS, encode
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import ModelRequest, Violation
from streamdoctor.model.errors import CannotHold
from streamdoctor.model.jsonio import Json

# An event's name, which may be empty, and its data.
WireEvent = tuple[str, Json | bytes]


class Writer(Protocol):
    """The encoder of a dialect. A module with these functions is one."""

    def fit(self, answer: Answer) -> Answer:
        """The nearest answer that the dialect can hold. It never changes the kind of a part."""

    def events(self, answer: Answer) -> list[WireEvent]:
        """The stream of an answer that fits, as the API's own provider sends it."""

    def document(self, answer: Answer) -> Json:
        """The same as an unstreamed reply. The answer has a `finish`."""


class Requests(Protocol):
    """The reader of a dialect's requests. A module with this function is one."""

    def read(self, target: str, body: Json) -> ModelRequest | None:
        """`target` is the path and the query. What has a wrong type is taken to be absent.

        None if the request is of another API, whose path ends as this one's does.
        """


@dataclass(frozen=True, kw_only=True, eq=False)
class Dialect:
    name: str | None
    reader: type[Reader]
    expectations: type[SdkModel] = SdkModel
    writer: Writer | None = None
    requests: Requests | None = None
    # What its provider would refuse in a request's history.
    breaches: Callable[[ModelRequest, Json], Iterable[Breach]] | None = None
    # This dialect as it is written in reply to one request, where that depends on the request.
    variant_for: Callable[["Dialect", ModelRequest], "Dialect"] | None = None
    # A variant's last change to each event, and to an unstreamed reply. It returns a copy.
    rewrite: Callable[[Json], Json] | None = None
    # The key of an event's list of choices, in an API that can give several.
    choices_key: str | None = None
    # How the provider's ids start, which some clients rely on.
    reply_id_prefix: str = ""
    # None where calls have no id.
    call_id_prefix: str | None = "call_"
    # The text of a call's arguments, when it has none.
    no_arguments: str = "{}"
    # It gives a model's reasoning as a signed part with no text, unless the text is asked for.
    sends_hidden_reasoning: bool = False
    # False where results go by name and order, so that a client may drop a call's id.
    needs_call_ids: bool = True
    # None for a protocol that each application serves at a path of its own.
    api: Api | None = None
    # How it reports a failure in mid-stream, given the message.
    error_events: Callable[[str], list[WireEvent]] | None = None
    # For the span: gen_ai.provider.name and gen_ai.operation.name.
    provider: str | None = None
    operation: str = "chat"
    # What should end the stream, for messages.
    terminal: str = "a terminal event"
    # For each type of event that opens a block, the type that must close it.
    closing_events: Mapping[str, str] = field(default_factory=dict)
    # How its servers frame it: a name in `FRAMERS`. Only a variant is "json-array".
    framing: str = "sse"
    # A request can ask for its events as one JSON array instead.
    may_send_array: bool = False
    line_end: bytes = b"\n"
    # Characters that it writes as \u escapes, though JSON allows them as they are.
    escapes: str = ""
    allows_comments: bool = True
    # The keys of an event that `event:` repeats, and that count the events.
    names_events_by: str | None = None
    numbers_events_by: str | None = None
    # The names of events that only show progress, which a client can do without.
    progress_events: tuple[str, ...] = ()
    # The names of events that may bring text but also open a part, so cannot be repeated.
    opening_events: tuple[str, ...] = ()
    # `[DONE]` ends the stream.
    has_sentinel: bool = False
    # Its input count leaves out cached tokens; its output count leaves out reasoning.
    counts_cached_apart: bool = False
    counts_reasoning_apart: bool = False
    # False for what is only ever a log, and so cannot be served.
    is_on_wire: bool = True

    def in_reply_to(self, ask: ModelRequest) -> "Dialect":
        """It has the same name and reader. It may have a writer where this one has none."""
        return self.variant_for(self, ask) if self.variant_for else self

    def violations(self, ask: ModelRequest, body: Json) -> tuple[Violation, ...]:
        return tuple(violations_of(self.breaches(ask, body), body)) if self.breaches else ()

    def rewritten(self, value: Json) -> Json:
        return self.rewrite(value) if self.rewrite else value

    def encode(self, answer: Answer) -> list[WireEvent]:
        """Events that decode to exactly this answer. Raises CannotHold if there are none."""
        if self.writer is None:
            raise CannotHold(f"streamdoctor cannot write {self.name or 'an unknown dialect'}")
        if lost := _first_change(answer, self.writer.fit(answer)):
            raise CannotHold(f"{self.name} cannot hold this answer's {lost}")
        return self.writer.events(answer)

    @property
    def content_type(self) -> str:
        return FRAMERS[self.framing].content_type

    def number_of(self, value: object) -> int | None:
        """Return the number that an event gives itself, in a dialect whose events do."""
        number = value.get(self.numbers_events_by) if isinstance(value, dict) else None
        return number if isinstance(number, int) else None

    def numbered(self, events: list[WireEvent], first: int = 0) -> list[WireEvent]:
        """Put the events' own numbers right, in place, after some were added or taken out."""
        for number, (_, value) in enumerate(events, first):
            if isinstance(value, dict) and self.number_of(value) is not None:
                value[str(self.numbers_events_by)] = number
        return events

    def frame(self, event: WireEvent) -> bytes:
        """The event's bytes on the wire."""
        name, value = event
        data = value if isinstance(value, bytes) else jsonio.dumps(self.rewritten(value))
        for character in self.escapes:
            data = data.replace(character.encode(), b"\\u%04x" % ord(character))
        return encode(self.framing, name, data, self.line_end)

    def frames(self, events: Sequence[WireEvent]) -> list[bytes]:
        """A whole body, in one piece for each event."""
        pieces = [self.frame(event) for event in events]
        if self.framing == "json-array" and pieces:
            pieces = [b"[" + pieces[0], *(b"," + piece for piece in pieces[1:])]
            pieces[-1] += b"]"
        return pieces


UNKNOWN = Dialect(name=None, reader=Reader)


def _first_change(answer: Answer, fitted: Answer) -> str | None:
    for part in answer.parts:
        if part not in fitted.parts:
            return part.kind
    changed = (name for name, value in vars(answer).items() if getattr(fitted, name) != value)
    return next(changed, None)
