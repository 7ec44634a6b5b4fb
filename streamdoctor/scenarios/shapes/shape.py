"""What a shape is, and the decorators that make one of a function.

An answer goes through three stages on its way out, and a shape may change any of them:

    edit_answer, then encoding; edit_events, then framing; and edit_bytes, on the script

A stage that has nothing to work on returns what it was given, or raises DoesNotApply.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.trace import Script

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
    "reasoning",
    "refusal",
    # A program that the provider runs.
    "code",
    # Token counts, even if the request did not ask. With `cached`, some input was cached.
    "usage",
    "cached",
    # The answer stops half way, with a failure.
    "failure",
]
EditAnswer = Callable[[Answer], Answer]
# The events are fresh, so they may be changed in place. Their numbers are put right afterwards.
EditEvents = Callable[[list[WireEvent]], list[WireEvent]]
# Each chunk of the script is one event, unless another shape came first.
EditBytes = Callable[[Script, Dialect], Script]


class Evidence(NamedTuple):
    # As a report says it after "sent by": "vLLM and SGLang".
    who: str
    # A public report, specification or stream that shows it.
    url: str
    # The dialects whose own provider sends it. To fail on it is an error there, and else a warning.
    official_in: tuple[str, ...] | Literal["all"] = ()

    def is_official(self, dialect: str | None) -> bool:
        return self.official_in == "all" or dialect in self.official_in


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
    # A kind of `--fault`, which is put into the script last.
    fault: str | None = None
    # The answer does not arrive whole. That happens in one turn, and with `once` in one attempt.
    breaks: bool = False
    once: bool = False
    # Its run shows what the program makes of an answer at best, and goes into its profile.
    calibrates: bool = False
    # Its answer is so long that it is not sent in a pair with another.
    is_long: bool = False
    # For a shape that servers send only on request: whether this request asks for it.
    only_if: Callable[[ModelRequest], bool] | None = None


Decorator = Callable[[Callable[..., object]], Shape]


def shape(
    evidence: Evidence,
    *needs: Need,
    dialects: tuple[str, ...] = (),
    stage: Literal["edit_answer", "edit_events", "edit_bytes"] = "edit_events",
    edit_answer: EditAnswer | None = None,
    breaks: bool = False,
    once: bool = False,
    calibrates: bool = False,
    is_long: bool = False,
    only_if: Callable[[ModelRequest], bool] | None = None,
) -> Decorator:
    """The function is one stage. The shape has its name, with hyphens, and its docstring."""

    def make(function: Callable[..., object]) -> Shape:
        made = Shape(
            name=function.__name__.replace("_", "-"),
            doc=" ".join(inspect.cleandoc(function.__doc__ or "").split()),
            evidence=evidence,
            dialects=dialects,
            needs=needs,
            edit_answer=edit_answer,
            breaks=breaks,
            once=once,
            calibrates=calibrates,
            is_long=is_long,
            only_if=only_if,
        )
        return replace(made, **{stage: function})  # type: ignore[arg-type]

    return make
