"""Updates folded into what a consumer ends up with."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

from streamdoctor.decoding.merges import MarkerMerge
from streamdoctor.dialects.finish_reasons import meaning_of
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Failure, Finish, Kind, Part, Tokens
from streamdoctor.model.observation import Corruption
from streamdoctor.model.records import Outcome, ToolCall, Usage
from streamdoctor.model.updates import (
    Counted,
    Deltas,
    Ended,
    Failed,
    Finished,
    PartDropped,
    PartOpened,
    Snapshot,
    Started,
    StreamedPart,
    Update,
)


class Accumulator:
    def __init__(self, merge: type[MarkerMerge] = MarkerMerge) -> None:
        self.merge = merge
        self.values: dict[StreamedPart, MarkerMerge] = {}
        self.usage = Usage()
        self.cached_apart = self.reasoning_apart = 0
        self.started: Started | None = None
        self.finished: Finished | None = None
        self.failed: Failed | None = None
        self.ended: Ended | None = None

    def apply(self, updates: Iterable[Update]) -> Self:
        for update in updates:
            match update:
                case Deltas() if update.part in self.values:
                    self.values[update.part].append(update)
                case Snapshot() if update.part in self.values:
                    self.values[update.part].replace(update)
                case PartOpened():
                    self.values[update.part] = self.merge()
                case PartDropped():
                    self.values.pop(update.part, None)
                case Counted():
                    self.usage = Usage(update.input_tokens, update.output_tokens)
                    self.cached_apart = update.cached_apart
                    self.reasoning_apart = update.reasoning_apart
                case Started():
                    self.started, self.finished, self.ended = update, None, None
                case Finished():
                    self.finished = update
                case Failed():
                    self.failed = self.failed or update
                case Ended():
                    self.ended = update
        return self

    def outcome(self, *, stopped: bool = False) -> Outcome:
        """`stopped` means that the consumer left before the body was over."""
        if self.failed:
            return "failed"
        if not self.ended:
            return "aborted" if stopped else "truncated"
        if self.ended.is_assumed:
            return "unknown"
        return "incomplete" if self.finished and self.finished.cut_short else "completed"

    def answer(self, usage: Tokens | None, *, with_deltas: bool = True) -> Answer:
        """Parts with nothing in them are left out."""
        ranked = sorted(self.values, key=lambda part: part.rank)
        parts = (self._part(part, with_deltas) for part in ranked)
        return Answer(
            parts=tuple(part for part in parts if part.value or part.name or part.signature),
            finish=self._finish(),
            usage=usage,
            failure=Failure(self.failed.code, self.failed.message) if self.failed else None,
            id=self.started.id if self.started else None,
            model=self.started.model if self.started else None,
        )

    def parts(self, *kinds: Kind) -> list[StreamedPart]:
        chosen = (part for part in self.values if part.kind in kinds)
        return sorted(chosen, key=lambda part: part.rank)

    def value(self, part: StreamedPart) -> str:
        return jsonio.repaired(self.values[part].value())

    def joined(self, kind: Kind) -> str:
        return "".join(map(self.value, self.parts(kind)))

    def tool_calls(self, kind: Kind = "call") -> tuple[ToolCall, ...]:
        calls = self.parts(kind)
        return tuple(ToolCall(p.id, p.name, arguments(p, self.value(p))) for p in calls)

    def code(self) -> tuple[str, ...]:
        return tuple(map(self.shown, self._code_parts()))

    def shown(self, part: StreamedPart) -> str:
        """The part's value, or the program in it if it is a call that carries one."""
        text = self.value(part)
        if not part.code_field:
            return text
        # A cut stream leaves the program's string open.
        given = arguments(part, text)
        given = arguments(part, text + '"}') if isinstance(given, str) else given
        code = given.get(part.code_field, "") if isinstance(given, dict) else None
        return code if isinstance(code, str) else text

    def fields(self) -> Iterator[tuple[str, StreamedPart]]:
        """Each part that shows in a result, with the name of its field there."""
        for number, part in enumerate(self._code_parts()):
            yield f"code[{number}]", part
        for part in self.parts("text", "reasoning", "refusal"):
            yield part.kind, part
        for number, part in enumerate(self.parts("call")):
            yield f"tool_calls[{number}].arguments", part

    def corruptions(self, right: "Accumulator") -> tuple[Corruption, ...]:
        """The values that this merge got wrong. `right` was given the same updates."""
        found = []
        for field, part in self.fields():
            if departure := self.values[part].departure:
                got, wanted = self.shown(part), right.shown(part)
                if got != wanted:
                    found.append(
                        Corruption(
                            field=field, right=wanted, got=got, departure=departure, in_output=False
                        )
                    )
        return tuple(found)

    def _finish(self) -> Finish | None:
        if self.failed or not self.ended:
            return None
        if not self.finished or not self.finished.cut_short:
            return "stop"
        return "filter" if meaning_of(self.finished.reason) == "filter" else "length"

    def _part(self, streamed: StreamedPart, with_deltas: bool) -> Part:
        value = self.shown(streamed)
        if streamed.code_field:
            return Part("code", value)
        if streamed.kind == "builtin-call":
            return Part("call", value, streamed.id, streamed.name, form=streamed.name)
        form = "custom" if streamed.syntax == "free" else streamed.form
        part = Part(streamed.kind, value, signature=streamed.signature, form=form)
        if streamed.kind in ("call", "server-call"):
            part = replace(part, id=streamed.id, name=streamed.name)
            if streamed.syntax == "object" and not value:
                return replace(part, value="{}")
        # Listed one by one, they take many times the memory of the text.
        if not with_deltas:
            return part
        deltas = streamed.deltas()
        return part.with_deltas(deltas) if "".join(deltas) == value else part

    def _code_parts(self) -> list[StreamedPart]:
        return [p for p in self.parts("code", "server-call") if p.kind == "code" or p.code_field]


def arguments(part: StreamedPart, text: str) -> Any:
    """A call's arguments, parsed. Those that do not parse stay a string."""
    if not text:
        return {} if part.syntax == "object" else ""
    return jsonio.parsed(text)
