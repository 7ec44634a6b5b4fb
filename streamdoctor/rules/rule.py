"""What a rule is: a function from facts to hits, with a name, a severity and a fix."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Generic, TypeVar

from streamdoctor.model.records import Severity

Facts = TypeVar("Facts")


@dataclass(frozen=True)
class Hit:
    """A finding, before it is known which run it belongs to. None takes the rule's own value."""

    message: str
    event: int | None = None
    count: int = 1
    evidence: tuple[str, ...] = ()
    severity: Severity | None = None
    help: str | None = None
    location: str | None = None
    blame: str | None = None
    # Hits at one place become one finding, unless they differ in this.
    topic: str | None = None
    # The number of the call that it is about, if it is about one.
    call: int | None = None
    # The rule of another hit in this run, of which this one is a consequence.
    follows_from: str | None = None


@dataclass(frozen=True)
class Rule(Generic[Facts]):
    name: str
    severity: Severity
    help: str
    # Markdown: a line that says what fires it, then why it matters, with examples.
    doc: str
    check: Callable[[Facts], Iterable[Hit]]
    # Rules that say the same more exactly. Where one of them fires, this one is left out.
    gives_way_to: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return self.doc.partition("\n")[0]


def rule(
    severity: Severity, help: str, *, gives_way_to: tuple[str, ...] = ()
) -> Callable[[Callable[[Facts], Iterable[Hit]]], Rule[Facts]]:
    """Make a rule of a function. Its name, with hyphens, is the rule's, and so is its docstring."""

    def make(check: Callable[[Facts], Iterable[Hit]]) -> Rule[Facts]:
        name = check.__name__.replace("_", "-")
        doc = inspect.cleandoc(check.__doc__ or name)
        return Rule(name, severity, help, doc, check, gives_way_to)

    return make


def rules_in(*modules: ModuleType) -> Iterator[Rule[Any]]:
    for module in modules:
        yield from (value for value in vars(module).values() if isinstance(value, Rule))
