"""What a consumer did with a stream. An engine and a probed program are both described so."""

from dataclasses import dataclass
from typing import Literal

from streamdoctor.model.records import Lifecycle, Outcome, Span

# What closed or ended something. Only `explicit` is the consumer's own doing.
Cause = Literal[
    "explicit", "client", "refcount", "finalizer", "collector", "loop-shutdown", "exit", "never"
]
Kind = Literal["response", "iterator", "cleanup"]

CAUSE_PHRASES: dict[Cause, str] = {
    "client": "the closing of its HTTP client",
    "refcount": "reference counting",
    "finalizer": "a finalizer",
    "collector": "the garbage collector",
    "loop-shutdown": "the event loop's shutdown",
    "exit": "the interpreter's exit",
}


@dataclass(frozen=True, kw_only=True)
class Resource:
    """Something that has to be closed, or a cleanup that has to run."""

    kind: Kind
    # As a message names it: "the provider's iterator".
    label: str
    closed_by: Cause
    # "app.py:14", and the lines that show it.
    location: str | None = None
    evidence: tuple[str, ...] = ()
    # "program", or the name of the library that is at fault.
    blame: str | None = None
    is_async: bool = True
    # The abandoned generator whose `with` or `finally` would have closed it: "tokens()".
    held_by: str | None = None


@dataclass(frozen=True, kw_only=True)
class WatchedSpan:
    span: Span
    ended_by: Cause
    # The span stands for the call to the model, and is not just around it.
    is_model_call: bool = True
    # The call that it stands for failed or was aborted by an error, and the consumer got that far.
    call_failed: bool = False
    # It ended before the first byte of its stream was read.
    ended_early: bool = False
    location: str | None = None
    evidence: tuple[str, ...] = ()
    blame: str | None = None


@dataclass(frozen=True, kw_only=True)
class Departure:
    """The first piece that the prefix merge treats wrongly."""

    event: int
    so_far: str
    piece: str
    action: Literal["dropped", "replaced", "appended"]
    is_snapshot: bool


@dataclass(frozen=True, kw_only=True)
class Corruption:
    """A value that the consumer got wrong."""

    field: str
    right: str
    got: str
    # Set when `got` is just what the prefix merge gives.
    departure: Departure | None = None
    # `got` is what a program printed, and not an engine's value.
    in_output: bool = False


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A broken stream, read by the consumer as far as the break."""

    # As a message says it: "ended with no terminal event".
    how: str
    # An exception reached the consumer, a span has an error, or the exit code is not 0.
    noticed: bool
    location: str | None = None
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Overrun:
    """A limit of the test that the consumer ran into, for want of one of its own."""

    kind: Literal["stall", "runaway", "hang"]
    # With its unit: "10 s".
    limit: str
    location: str | None = None
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Deviation:
    """How a run on a legal variation of a stream differs from the run on the stream itself."""

    varied: Literal["framing", "reads"]
    # As a message says it: "raised KeyError".
    how: str
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Crash:
    """An exception that a healthy stream caused."""

    error: str
    location: str | None = None
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Conduct:
    # How the stream ended for this consumer, and the event at which it did.
    outcome: Outcome | None = None
    event: int | None = None
    resources: tuple[Resource, ...] = ()
    spans: tuple[WatchedSpan, ...] = ()
    corruptions: tuple[Corruption, ...] = ()
    failures: tuple[Failure, ...] = ()
    overruns: tuple[Overrun, ...] = ()
    deviation: Deviation | None = None
    crash: Crash | None = None

    def lifecycle(self) -> Lifecycle:
        def all_closed(kind: Kind) -> bool:
            return all(r.closed_by == "explicit" for r in self.resources if r.kind == kind)

        return Lifecycle(all_closed("cleanup"), all_closed("iterator"), all_closed("response"))
