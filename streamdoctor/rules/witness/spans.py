"""The witness of a model span, which is held to the exchange that it stands for."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from streamdoctor.dialects.finish_reasons import meaning_of
from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.facts import SpanStarted
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.observation import Observation
from streamdoctor.model.showing import Fidelity, OutputText, collapsed, in_order, letters
from streamdoctor.model.span_values import normalised_text
from streamdoctor.rules.probed.spans import ModelSpan, ProgramSpans
from streamdoctor.rules.probed.timeline import Timeline, WatchedResponse
from streamdoctor.rules.witness.comparison import right_counts
from streamdoctor.rules.witness.shown import (
    Count,
    Mismatch,
    Tolerance,
    call_text,
    compare_calls,
    compare_counts,
    compare_text,
    paired,
    whole_part,
)
from streamdoctor.rules.witness.statements import Statements, statements_of

# What a reason claims of how an answer ended. Any other, such as `other`, claims nothing.
_FINISHES = {"stop": "stop", "calls": "stop", "length": "length", "filter": "filter"}
# What stands where some of a value was cut or masked.
_GAP = re.compile(
    r"(?:\.{3}|…)(?:.{0,30}(?:trunc|more|omit|char).{0,30}$)?"
    r"|\[[^\[\]\"]{1,60}\]|<[^<>]{1,60}>|\{\{\w+\}\}|_*REDACTED_*|[*#X█]{3,}",
    re.IGNORECASE,
)
# A client that has read all but this much has the whole answer.
_LAST_LINE = len("data: [DONE]\r\n\r\n")
_LOSSES = {
    "input": "input token count",
    "output": "output token count",
    "finish": "finish reason",
    "arguments": "arguments of a call",
}


class Disagreement(NamedTuple):
    name: str
    change: Mismatch
    # The call whose answer it is.
    call: int
    # None if no probe saw the span.
    start: SpanStarted | None


@dataclass
class SpanComparison:
    disagreements: list[Disagreement] = field(default_factory=list)
    # For each name of a span and kind of value: 1 if it was stated whenever it was sent.
    shown: dict[str, int] = field(default_factory=dict)
    has_compared: bool = False


def compare(facts: Observation) -> SpanComparison:
    comparison, timeline = SpanComparison(), Timeline(facts)
    profile = facts.first(Profile)
    spans = list(ProgramSpans(timeline).models())
    names = Counter(each.span.name for each in spans)
    for span in spans:
        name, expected = normalised_text(span.span.name), profile.shown if profile else {}
        limit_key = _profile_key(name, "longest text")
        cases = _cases(span, timeline, names[span.span.name], expected.get(limit_key))
        if not cases:
            continue
        # The span is right if it is right of any turn that it may stand for.
        changes = {case: case.changes(name, expected) for case in reversed(cases)}
        case = min(changes, key=lambda each: len(changes[each]))
        if not case.exchange.is_stream:
            continue
        for change in changes[case]:
            disagreement = Disagreement(name, change, case.exchange.call, span.start)
            comparison.disagreements.append(disagreement)
        for kind, (_, is_stated) in case.values.items():
            key = _profile_key(name, kind)
            comparison.shown[key] = min(comparison.shown.get(key, 1), int(is_stated))
        if case.limit:
            comparison.shown[limit_key] = case.limit
        comparison.has_compared |= case.shows_the_answer
    return comparison


def _profile_key(name: str, kind: str) -> str:
    return f"{kind} in the span {name}"


def _cases(span: ModelSpan, timeline: Timeline, namesakes: int, limit: int | None) -> list["_Case"]:
    """One for each turn that the span may stand for, and none if one of those is unknown."""
    stated = statements_of(span.span)
    read = {response.opened.call: response for response in span.responses}
    exchanges = [each for each in timeline.facts.all(Exchange) if each.call in read or not read]
    if read:
        exchanges = [each for each in exchanges[:-1] if not each.was_retried] + exchanges[-1:]
    named = _named_in(stated, exchanges)
    if not named and any(not each.answer and not each.is_broken for each in exchanges):
        return []
    turns = [(each, each.answer) for each in exchanges if each.answer]
    may_be_a_sum = bool(read) or not named or namesakes < len(turns)
    summed = [answer for _, answer in turns] if may_be_a_sum else []
    is_interrupted = span.span.status == "error" or span.ended_early
    return [
        _Case(stated, exchange, answer, summed, read.get(exchange.call), is_interrupted, limit)
        for exchange, answer in turns
        if exchange in named or not named
    ]


def _named_in(stated: Statements, exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Those whose id the span has, or else the id of a call, or else the opening of the text."""
    turns = [(each, each.answer) for each in exchanges if each.answer]
    call_ids = {call.id for call in stated.calls if call.id}
    opening = letters("".join(stated.texts))[:24]
    return (
        [each for each, answer in turns if answer.id == stated.id and stated.id]
        or [each for each, answer in turns if any(call.id in call_ids for call in answer.calls)]
        or [each for each, answer in turns if opening and opening in letters(answer.joined("text"))]
    )


@dataclass(eq=False)
class _Case:
    """A span's statements beside one turn."""

    stated: Statements
    exchange: Exchange
    answer: Answer
    # The turns of which it may state the sum.
    summed: list[Answer]
    # None with no probe.
    response: WatchedResponse | None
    is_interrupted: bool
    # The length at which spans of its name cut an ordinary answer.
    known_limit: int | None

    def changes(self, name: str, expected: dict[str, int]) -> list[Mismatch]:
        changes = [*self._model(), *self._finish()]
        if not self.exchange.is_broken:
            changes += [*self._counts(), *self._shares(), *self._text(), *self._calls()]
        lost = {
            _LOSSES.get(kind, kind): sent
            for kind, (sent, is_stated) in self.values.items()
            if not is_stated and expected.get(_profile_key(name, kind))
        }
        if lost:
            changes.append(
                Mismatch("answer", f"loses the {' and the '.join(lost)}", ", ".join(lost.values()))
            )
        return changes

    @cached_property
    def is_read_whole(self) -> bool:
        if self.exchange.is_broken or self.is_interrupted:
            return False
        if self.response:
            return self.response.bytes >= self.exchange.size - _LAST_LINE
        has_last_count = self.stated.counts.get("output") in self._right("output")
        has_all_text = self._text_got == self._text_sent != ""
        return bool(self.stated.finishes) or has_last_count or has_all_text

    @cached_property
    def values(self) -> dict[str, tuple[str, bool]]:
        """Each kind of value that the program was given, and whether the span states it."""
        if not self.is_read_whole:
            return {}
        stated, answer = self.stated, self.answer
        values = {}
        if answer.usage:
            values["input"] = f"{answer.usage.input} input", "input" in stated.counts
            values["output"] = f"{answer.usage.output} output", "output" in stated.counts
        if _meaning(self.exchange.finish_reason or ""):
            values["finish"] = self.exchange.finish_reason or "", bool(stated.finishes)
        if answer.model:
            values["model"] = answer.model, bool(stated.model)
        if stated.is_illegible or answer.finish == "filter":
            return values
        if self._text_sent and not answer.calls:
            values["text"] = self._text_sent, bool(stated.texts)
        if answer.calls and answer.finish == "stop":
            sent = ", ".join(map(call_text, answer.calls))
            values["calls"] = sent, bool(stated.calls)
            if stated.calls and any(parsed(call.value) for call in answer.calls):
                values["arguments"] = sent, any(call.value for call in stated.calls)
        return values

    @property
    def shows_the_answer(self) -> bool:
        """The model's name does not count, since the request has it too."""
        return any(is_stated for kind, (_, is_stated) in self.values.items() if kind != "model")

    def _model(self) -> Iterator[Mismatch]:
        """It may be the one asked for, and may have a vendor before it or a date after it."""
        got, sent, ask = self.stated.model, self.answer.model, self.exchange.ask
        if not got or not sent or not ask or not ask.model or _GAP.search(got):
            return
        if not any(got in name or name in got for name in (sent, ask.model)):
            yield Mismatch("answer", "names another model", sent, got)

    def _finish(self) -> Iterator[Mismatch]:
        sent = self.exchange.finish_reason
        claims = {_meaning(each): each for each in self.stated.finishes if each != sent}
        if self.exchange.is_broken:
            response = self.response
            was_seen = not response or response.has_failed or response.ended_short
            has_broken = self.answer.outcome in ("failed", "truncated")
            if "stop" in claims and has_broken and was_seen and not _meaning(sent or ""):
                how = "states a normal finish for a broken stream"
                yield Mismatch("answer", how, f"a {self.answer.outcome} stream", claims["stop"])
        elif sent and _meaning(sent) and self.is_read_whole:
            right = {None, self.answer.finish, _meaning(sent)}
            if self.answer.of_kind("refusal"):
                right |= {"stop", "filter"}
            right |= {_meaning(each.finish or "") for each in self.summed}
            for meaning in sorted(filter(None, claims.keys() - right))[:1]:
                yield Mismatch("answer", "has another finish reason", sent, claims[meaning])

    def _right(self, which: Count) -> list[int]:
        if not self.answer.usage:
            return []
        every = [each.usage for each in self.summed if each.usage]
        return right_counts([self.answer.usage], which) + right_counts(every, which)

    def _counts(self) -> Iterator[Mismatch]:
        counts, wrong = self.stated.counts, {}
        for which, got in counts.items():
            right = self._right(which)
            is_on_the_way = not self.is_read_whole and got < max(right, default=0)
            if right and got not in right and not is_on_the_way:
                wrong[which] = got
        # Some providers' totals have more in them, such as reasoning or the prompts of tools.
        least_total = counts.get("input", 0) + counts.get("output", 0)
        if "input" in counts and counts.get("total", 0) >= least_total:
            wrong.pop("total", None)
        yield from filter(None, [compare_counts(self._right, wrong)])

    def _shares(self) -> Iterator[Mismatch]:
        usages = [each.usage for each in self.summed if each.usage]
        for share, got in self.stated.shares.items() if self.answer.usage else ():
            sent = getattr(self.answer.usage, share)
            is_right = got in (sent, sum(getattr(each, share) for each in usages))
            if self.is_read_whole and not is_right:
                how = f"has another count of {share.replace('_', ' ')} tokens"
                yield Mismatch("usage", how, str(sent), str(got))

    @cached_property
    def _text_sent(self) -> str:
        return self.answer.joined("text").strip()

    @cached_property
    def _text_got(self) -> str:
        return "".join(self.stated.texts).strip()

    def _text(self) -> Iterator[Mismatch]:
        sent, got = self._text_sent, self._text_got
        if not sent or not got or self._is_the_text(sent, got):
            return
        part, shown = whole_part(self.answer, "text"), OutputText.literal(got)
        mismatch = compare_text(self.answer, "text", shown, Tolerance(least=Fidelity.WORDS))
        # With nothing of the answer in it, it is a mask or a hash.
        if mismatch and shown.has_some_of(part) and not self._is_abridged(got, part):
            yield mismatch

    def _is_the_text(self, sent: str, got: str) -> bool:
        """A client may join parts as it likes, and take reasoning out of its tags."""
        is_in_parts = len(self.stated.texts) > 1 and letters(got) == letters(sent)
        is_untagged = collapsed(got) == collapsed(sent.rpartition("</think>")[2])
        return sent in map(str.strip, self.stated.texts) or is_in_parts or is_untagged

    @property
    def limit(self) -> int | None:
        """The length at which the span cut a text that went on for more than a last delta."""
        all_but_last = "".join(whole_part(self.answer, "text").deltas[:-1]).strip()
        is_cut = all_but_last.startswith(self._text_got) and all_but_last != self._text_got
        return len("".join(self.stated.texts)) if is_cut and self.is_read_whole else None

    def _is_abridged(self, got: str, sent: Part) -> bool:
        """A value that lacks just its last delta has met a bug, unless the limit cut it."""
        lacks_last_delta = got.strip() == "".join(sent.deltas[:-1]).strip()
        if lacks_last_delta and self.is_read_whole and not self._is_at_limit(got):
            return False
        whole = collapsed(sent.value)
        pieces = _GAP.sub(lambda gap: gap[0] if gap[0] in whole else "\0", collapsed(got))
        first, *others = pieces.split("\0")
        return whole.startswith(first) and in_order([first, *others], whole)

    def _is_at_limit(self, got: str) -> bool:
        return self.known_limit is not None and len(got) <= self.known_limit <= len(got) + 1

    def _calls(self) -> Iterator[Mismatch]:
        answer = self.answer
        if not self.stated.calls or self.stated.is_illegible or not self.is_read_whole:
            return
        if answer.finish != "stop" or answer.of_kind("server-call") or answer.of_kind("code"):
            return
        every = [call for each in self.summed for call in each.calls]
        changes = [self._change_in(sent) for sent in (answer.calls, every)]
        if all(changes) and changes[0]:
            yield changes[0]

    def _change_in(self, sent: list[Part]) -> Mismatch | None:
        got = self.stated.calls
        if len(got) != len(sent):
            return compare_calls(sent, got, ids=False)
        pairs = paired(sent, got)
        # A span may name a call by its item's id or by one of its own, but not by two at once.
        for call, other in pairs:
            if call.id and other.id and other.id.startswith(call.id * 2):
                return Mismatch("call", "changes a call's id", call.id, other.id)
        return compare_calls(
            sent, [self._filled_in(other, call) for call, other in pairs], ids=False
        )

    def _filled_in(self, got: Part, sent: Part) -> Part:
        """What is left out, masked or cut short is taken to be right."""
        if not got.name or _GAP.fullmatch(got.name):
            got = replace(got, name=sent.name)
        # A tool may take free text, which a span has to put in an object.
        is_wrapped = parsed(got.value) == {"input": sent.value}
        bare = sent.with_deltas("".join(delta.split()) for delta in sent.deltas)
        if not got.value or is_wrapped or self._is_abridged("".join(got.value.split()), bare):
            got = replace(got, value=sent.value)
        return got


def _meaning(reason: str) -> str | None:
    """An enum may be written with its class: `FinishReason.STOP`."""
    meaning = meaning_of(reason.rpartition(".")[2])
    return _FINISHES.get(meaning or reason)
