"""What a stream says, in no dialect."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Literal, Self

from streamdoctor.model.records import Outcome

# `call` is of a tool that the client runs, and `server-call` of one that the provider runs.
# `code` is a program that the provider runs. `builtin-call` is of a tool that the protocol itself
# defines, such as a shell; an `Answer` has it as a `call`, whose `form` is that tool.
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
    # The dialect's word for a special sort of part: a `custom` or `shell` call, `redacted`
    # reasoning, a text that is `commentary`. A dialect that lacks it writes the usual sort.
    form: str = field(default="", compare=False)
    # The group in which a call's tool was offered.
    namespace: str = field(default="", compare=False)

    @property
    def deltas(self) -> list[str]:
        bounds = pairwise([0, *self.cuts, len(self.value)])
        return [self.value[start:end] for start, end in bounds if self.value[start:end]]

    def with_deltas(self, deltas: Iterable[str]) -> Self:
        deltas = list(deltas)
        cuts = tuple(accumulate(map(len, deltas[:-1])))
        return replace(self, value="".join(deltas), cuts=cuts)


@dataclass(frozen=True)
class Tokens:
    """`input` includes `cached`, and `output` `reasoning`, however a provider counts."""

    input: int
    output: int
    cached: int = 0
    reasoning: int = 0
    # Input that the provider counts and does not bill.
    unbilled: int = field(default=0, compare=False)
    # The share of `cached` that was written to the cache, and not read from it.
    cache_written: int = field(default=0, compare=False)

    @property
    def cache_read(self) -> int:
        return self.cached - self.cache_written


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
    # The request's stop sequence at which the text ended.
    stopped_at: str | None = field(default=None, compare=False)
    # For a request of several choices, those after the first.
    other_choices: tuple["Answer", ...] = field(default=(), compare=False)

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
