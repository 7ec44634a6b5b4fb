"""What a stream says, in no dialect."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Literal, Self

from streamdoctor.model.records import Outcome

# `call` is of a tool that the client runs, and `server-call` of one that the provider runs.
# `code` is a program that the provider runs. `builtin-call` is of a tool that the protocol itself
# defines, such as a shell; it is only ever read, so an `Answer` has none.
Kind = Literal["text", "reasoning", "refusal", "code", "call", "server-call", "builtin-call"]
# Why the model stopped: it was done, which includes calling tools, or a limit or a filter cut in.
Finish = Literal["stop", "length", "filter"]


@dataclass(frozen=True)
class Part:
    """One value of an answer. The `value` of a call is its arguments, as JSON text."""

    kind: Kind
    value: str
    # Of a call.
    id: str | None = None
    name: str = ""
    # The provider's opaque seal on reasoning, which a client has to send back unchanged.
    signature: str | None = None
    # Where one delta ends and the next begins. That is no part of what the answer means.
    cuts: tuple[int, ...] = field(default=(), compare=False)

    @property
    def deltas(self) -> list[str]:
        bounds = pairwise([0, *self.cuts, len(self.value)])
        return [self.value[start:end] for start, end in bounds if self.value[start:end]]

    def with_deltas(self, deltas: Iterable[str]) -> Self:
        deltas = list(deltas)
        cuts = tuple(accumulate(map(len, deltas[:-1])))
        return type(self)(self.kind, "".join(deltas), self.id, self.name, self.signature, cuts)


@dataclass(frozen=True)
class Tokens:
    """`input` includes `cached`, and `output` `reasoning`, however a provider counts."""

    input: int
    output: int
    cached: int = 0
    reasoning: int = 0


@dataclass(frozen=True)
class Failure:
    code: str | None
    message: str


@dataclass(frozen=True)
class Answer:
    """With neither a `finish` nor a `failure`, the stream just stops."""

    parts: tuple[Part, ...] = ()
    finish: Finish | None = "stop"
    usage: Tokens | None = None
    failure: Failure | None = None
    id: str | None = None
    model: str | None = None

    @property
    def outcome(self) -> Outcome:
        if self.failure:
            return "failed"
        if self.finish is None:
            return "truncated"
        return "completed" if self.finish == "stop" else "incomplete"

    @property
    def calls(self) -> list[Part]:
        return self.of_kind("call")

    def of_kind(self, kind: Kind) -> list[Part]:
        return [part for part in self.parts if part.kind == kind]

    def joined(self, kind: Kind) -> str:
        return "".join(part.value for part in self.of_kind(kind))
