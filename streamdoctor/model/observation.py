"""What a subject did in one scenario, as typed facts. Rules judge it afterwards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, Self, TypeVar, cast, dataclass_transform

from streamdoctor.model.records import Outcome, Span
from streamdoctor.model.trace import Delivery

# What closed or ended something. Only `explicit` is the subject's own doing.
Cause = Literal[
    "explicit", "client", "refcount", "finalizer", "collector", "loop-shutdown", "exit", "never"
]
ResourceKind = Literal["response", "iterator", "cleanup"]

CAUSE_PHRASES: dict[Cause, str] = {
    "client": "the closing of its HTTP client",
    "refcount": "reference counting",
    "finalizer": "a finalizer",
    "collector": "the garbage collector",
    "loop-shutdown": "the event loop's shutdown",
    "exit": "the interpreter's exit",
}
# In a blame or as an owner: the user's own code, and not a library.
PROGRAM = "program"


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Fact:
    """A subclass declares its fields as a dataclass does. One that is saved has a name, `what`.

    They are not dataclasses, since making forty of those would add a tenth to every start.
    """

    what: ClassVar[str]
    saved_kinds: ClassVar[dict[str, type["Fact"]]] = {}
    _names: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls, what: str = "") -> None:
        cls.what = what
        cls._names = cls._names.union(cls.__annotations__)
        if what:
            Fact.saved_kinds[what] = cls

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)
        if unknown := fields.keys() - self._names:
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)}")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            getattr(self, name) == getattr(other, name) for name in self._names
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"

    def replace(self, **changes: object) -> Self:
        return type(self)(**vars(self) | changes)


F = TypeVar("F", bound=Fact)


class Observation:
    """The facts of one run, in the order in which things happened."""

    def __init__(self, facts: Iterable[Fact] = ()) -> None:
        self._facts = list(facts)
        self._by_kind: dict[type[Fact], list[Fact]] = defaultdict(list)
        self._by_id: dict[str, list[Fact]] = defaultdict(list)
        for fact in self._facts:
            self._by_kind[type(fact)].append(fact)
            if id := getattr(fact, "id", None):
                self._by_id[id].append(fact)
        self.ran = self.first(Ran) or Ran()

    def __iter__(self) -> Iterator[Fact]:
        return iter(self._facts)

    def all(self, kind: type[F]) -> list[F]:
        return cast(list[F], self._by_kind.get(kind, []))

    def first(self, kind: type[F]) -> F | None:
        return next(iter(self.all(kind)), None)

    def about(self, id: str, *kinds: type[F]) -> list[F]:
        """The facts of these kinds about one response, generator, hook or span."""
        return [fact for fact in self._by_id.get(id, ()) if isinstance(fact, kinds)]


class Ran(Fact, what="run"):
    """The scenario, and how the run ended."""

    name: str | None = None
    index: int | None = None
    fault: str | None = None
    # How the stream ended for this subject, and the event at which it did.
    outcome: Outcome | None = None
    event: int | None = None
    # The worst among the answers that the subject was sent. None if that is not known.
    delivery: Delivery | None = None
    # streamdoctor stopped reading a target, or pressed Ctrl-C.
    was_stopped: bool = False
    # What a target raised.
    error: str | None = None
    output: str | None = None
    # The end of standard error.
    errors: str = ""
    exit_code: int | None = None
    # The limit at which the program was ended, with its unit: "60 s".
    hung: str | None = None
    rerun: str | None = None

    @property
    def is_whole(self) -> bool:
        """Every answer was whole, so the subject had no cause to fail."""
        return self.delivery == "whole"

    @property
    def has_failed(self) -> bool:
        return bool(self.exit_code or self.error)

    @property
    def has_succeeded(self) -> bool:
        """A run with no exit code, such as a service's, has neither failed nor succeeded."""
        return self.exit_code == 0 and not self.error

    @property
    def errors_to_message(self) -> str:
        """Standard error up to the message of a crash, which Node follows with a stack."""
        errors = self.errors.strip()
        if errors.rpartition("\n")[2].startswith("Node.js v"):
            report = errors.rpartition("\n")[0]
            # The report starts with the source line and a caret under it.
            start = report.rfind("^\n") + 1
            return (report[:start] + report[start:].partition("\n    at ")[0]).strip()
        return errors

    @property
    def last_error(self) -> str:
        return self.errors_to_message.rpartition("\n")[2]


class Resource(Fact):
    """Something that has to be closed, or a cleanup that has to run."""

    kind: ResourceKind
    # As a message names it: "the provider's iterator".
    label: str
    closed_by: Cause
    # "app.py:14", and the lines that show it.
    location: str | None = None
    evidence: tuple[str, ...] = ()
    # PROGRAM, or the name of the library that is at fault.
    blame: str | None = None
    is_async: bool = True
    # The abandoned generator whose `with` or `finally` would have closed it: "tokens()".
    held_by: str | None = None
    # How a program can close it: by one of these methods, or by ending the task that reads it.
    closers: tuple[str, ...] | None = None
    # The function of the standard library from which the program itself got the response.
    opener: str | None = None
    is_in_abandoned_task: bool = False
    # The HTTP client, if the program runs on Node.
    node_client: str | None = None
    kept_process_alive: bool = False


class WatchedSpan(Fact):
    span: Span
    ended_by: Cause
    # The span stands for the call to the model, and is not just around it.
    is_model_call: bool = True
    # Its call failed or was aborted by an error, and the subject read that far.
    call_failed: bool = False
    # It ended before the first byte of its stream was read.
    ended_early: bool = False
    location: str | None = None
    evidence: tuple[str, ...] = ()
    blame: str | None = None


@dataclass(frozen=True, kw_only=True)
class WrongGuess:
    """The first piece that the prefix merge treats wrongly."""

    event: int
    so_far: str
    piece: str
    action: Literal["dropped", "replaced", "appended"]
    is_snapshot: bool


class Corruption(Fact, what="corruption"):
    """A value that the subject got wrong."""

    field: str
    right: str
    got: str
    # Set when `got` is just what the prefix merge gives.
    departure: WrongGuess | None = None
    # `got` is what a program printed, and not an engine's value.
    in_output: bool = True
