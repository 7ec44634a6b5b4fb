"""What the loop needs of a subject, and what passes between the two."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, NamedTuple, Protocol, TypeVar

from streamdoctor.model.following import Followed
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding, Record
from streamdoctor.subjects.providers import Provider

T = TypeVar("T")
RunScenario = Callable[[Provider], Observation]


class Waits(IntEnum):
    """How likely a run is to spend its time waiting. The likeliest start first."""

    NO = 0
    # A program may wait before it tries again.
    AFTER_FAILURE = 1
    SURELY = 2


class Tried(NamedTuple):
    """One run: what it was sent, and what it did."""

    provider: Provider
    seen: Observation


@dataclass(frozen=True)
class Judged:
    records: Sequence[Record]
    # With all the facts that it was judged by. None if the records are of no run.
    tried: Tried | None = None

    def findings(self) -> list[Finding]:
        return [each for each in self.records if isinstance(each, Finding) and not each.is_gap]


@dataclass(frozen=True)
class Task(Generic[T]):
    """One run, and what is made of it. It may be done more than once."""

    do: Callable[[RunScenario], T]
    waits: Waits = Waits.NO
    # Its run was fresh and alone, so its findings need no second one.
    is_confirmed: bool = False
    # Its run has been made, and is only to be judged.
    is_made: bool = False

    @property
    def urgency(self) -> tuple[bool, int]:
        """Sorting by this puts first the tasks that are to start first."""
        return not self.is_made, -self.waits


class Subject(Protocol):
    """A command or a target (`Pool`), or a service (`ProfiledService`)."""

    def run(self, provider: Provider) -> Observation:
        """Make one run, fresh and alone."""

    def first(self, provider: Provider) -> Tried:
        """Make such a run, and learn from it how to make the others. It may take two attempts."""

    def stops(self, first: Observation) -> tuple[tuple[str, ...], int | None]:
        """Return the restricted shapes that it can be sent, and the question to stop it in."""

    def prepare(self, runs: int, first: Tried, *, same_output: bool) -> None:
        """Get ready for this many more runs."""

    def follow(self, provider: Provider, followed: Followed) -> Observation:
        """Make a run in which the probe follows these values, or else return no facts."""

    def each(self, tasks: Sequence[Task[T]]) -> Iterator[T]:
        """Yield the results in the order of the tasks."""

    def confirmed(self, tasks: Sequence[Task[Judged]]) -> Generator[Judged, None, None]:
        """The same, but stop before a result whose finding came only of how it was run."""
