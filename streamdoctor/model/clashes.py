"""A clash is a place in a stream at which an official SDK raises, or returns another answer."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple


class SdkCause(StrEnum):
    """Why it does. Each value is the name of the rule that reports it."""

    FIELD_MISSING = "field-missing"
    FIELD_INVALID = "field-invalid"
    NAME_WRONG = "event-name-wrong"
    OUT_OF_ORDER = "event-out-of-order"
    NOT_JSON = "event-not-json"
    PREFIX_DOUBLED = "data-prefix-doubled"
    FAILED = "in-band-error"
    TRUNCATED = "stream-truncated"
    NOT_OPEN = "delta-before-start"
    NEVER_CLOSED = "block-never-closed"
    AFTER_FINISH = "content-after-finish"
    RESTARTED = "stream-restarted"
    HALF_AN_ENDING = "terminator-missing"
    STOPPED_EARLY = "output-incomplete"
    SNAPSHOT_DIFFERS = "final-snapshot-mismatch"
    ITEM_ID_CHANGES = "item-id-unstable"
    INDEX_MISSING = "index-missing"
    CALL_IDENTITY_MISSING = "tool-identity-missing"
    ARGUMENTS = "tool-arguments-invalid"
    CALL_INDEX = "tool-index-invalid"
    CALL_IDENTITY_REPEATS = "tool-identity-repeated"


class Client(NamedTuple):
    """One way to read a stream with one SDK, such as "openai for Node", "the stream helper"."""

    sdk: str
    way: str

    def raises(self, error: str = "") -> "Effect":
        """`error` is the exception's class or a piece of its message, exactly."""
        return Effect(self, f"raises `{error}`" if error else "raises", is_fatal=True)

    def differs(self, how: str) -> "Effect":
        """`how` goes on from the client's name, as in "drops the call"."""
        return Effect(self, how, is_fatal=False)


class Effect(NamedTuple):
    client: Client
    does: str
    is_fatal: bool

    def __str__(self) -> str:
        return f"{self.client.sdk}: {self.client.way} {self.does}"


@dataclass
class Returned:
    """What a client that does not raise puts together. None is a value that was not followed."""

    text: str | None = None
    # For a client whose text is not followed, but is known to lack a piece.
    loses_text: bool = False
    # The id, the name and the arguments of each.
    calls: list[tuple[Any, Any, Any]] | None = None
    usage: tuple[Any, Any] | None = None
    # Why "text", "calls" or "usage" may differ from the answer: a cause, an event and a detail.
    reasons: dict[str, tuple[SdkCause, int, str]] = field(default_factory=dict)


class SdkFailure(NamedTuple):
    cause: SdkCause
    event: int
    detail: str
    effect: Effect
