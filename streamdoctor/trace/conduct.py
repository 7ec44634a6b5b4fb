"""What a consumer did with a stream. An engine and a probed program are both described so."""

from dataclasses import dataclass
from typing import Literal

from streamdoctor.records import Lifecycle, Outcome, Span

# What closed or ended something. Only `explicit` is the consumer's own doing.
Cause = Literal["explicit", "refcount", "finalizer", "collector", "loop-shutdown", "exit", "never"]
Kind = Literal["response", "iterator", "cleanup"]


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


@dataclass(frozen=True, kw_only=True)
class WatchedSpan:
    span: Span
    ended_by: Cause
    # The span stands for the call to the model, and is not just around it.
    is_model_call: bool = True
    # The call that it stands for failed or was aborted by an error, and the consumer got that far.
    call_failed: bool = False
    location: str | None = None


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


@dataclass(frozen=True, kw_only=True)
class Conduct:
    # How the stream ended for this consumer, and the event at which it did.
    outcome: Outcome | None = None
    event: int | None = None
    resources: tuple[Resource, ...] = ()
    spans: tuple[WatchedSpan, ...] = ()
    corruptions: tuple[Corruption, ...] = ()

    def lifecycle(self) -> Lifecycle:
        def all_closed(kind: Kind) -> bool:
            return all(r.closed_by == "explicit" for r in self.resources if r.kind == kind)

        return Lifecycle(all_closed("cleanup"), all_closed("iterator"), all_closed("response"))
