"""The witness of a model span, which is held to the exchange that it stands for."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.facts import SpanStarted
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.observation import Observation
from streamdoctor.model.showing import OutputText, collapsed, in_order, letters
from streamdoctor.model.span_values import steady_text
from streamdoctor.rules.probed.spans import ModelSpan, ProgramSpans
from streamdoctor.rules.probed.timeline import Timeline, WatchedResponse
from streamdoctor.rules.witness.calls import Change, first_change, paired
from streamdoctor.rules.witness.comparison import Count, call_text, right_counts, whole_part
from streamdoctor.rules.witness.statements import Statements, statements_of

# By their letters alone. A spelling that is not here, such as `other`, claims nothing.
_FINISHES = {
    "stop": re.compile(
        r"stop(sequence)?|endturn|completed?|success|(tool|function)(calls?|use)|eos(token)?"
    ),
    "length": re.compile(r"length|max(output)?tokens"),
    "filter": re.compile(r"contentfilter(ed)?|safety|refusal"),
}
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
    change: Change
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
        cases = _cases(span, timeline, names[span.span.name])
        if not cases:
            continue
        name, expected = steady_text(span.span.name), profile.shown if profile else {}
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
        comparison.has_compared |= case.shows_the_answer
    return comparison


def _profile_key(name: str, kind: str) -> str:
    return f"{kind} in the span {name}"


def _cases(span: ModelSpan, timeline: Timeline, namesakes: int) -> list["_Case"]:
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
        _Case(stated, exchange, answer, summed, read.get(exchange.call), is_interrupted)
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

    def changes(self, name: str, expected: dict[str, int]) -> list[Change]:
        changes = [*self._model(), *self._finish()]
        if not self.exchange.is_broken:
            changes += [*self._counts(), *self._text(), *self._calls()]
        lost = {
            _LOSSES.get(kind, kind): sent
            for kind, (sent, is_stated) in self.values.items()
            if not is_stated and expected.get(_profile_key(name, kind))
        }
        if lost:
            changes.append(
                Change(f"loses the {' and the '.join(lost)}", ", ".join(lost.values()), "")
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

    def _model(self) -> Iterator[Change]:
        """It may be the one asked for, and may have a vendor before it or a date after it."""
        got, sent, ask = self.stated.model, self.answer.model, self.exchange.ask
        if not got or not sent or not ask or not ask.model or _GAP.search(got):
            return
        if not any(got in name or name in got for name in (sent, ask.model)):
            yield Change("names another model", sent, got)

    def _finish(self) -> Iterator[Change]:
        sent = self.exchange.finish_reason
        claims = {_meaning(each): each for each in self.stated.finishes if each != sent}
        if self.exchange.is_broken:
            response = self.response
            was_seen = not response or response.has_failed or response.ended_short
            has_broken = self.answer.outcome in ("failed", "truncated")
            if "stop" in claims and has_broken and was_seen and not _meaning(sent or ""):
                how = "states a normal finish for a broken stream"
                yield Change(how, f"a {self.answer.outcome} stream", claims["stop"])
        elif sent and _meaning(sent) and self.is_read_whole:
            right = {None, self.answer.finish, _meaning(sent)}
            if self.answer.of_kind("refusal"):
                right |= {"stop", "filter"}
            right |= {_meaning(each.finish or "") for each in self.summed}
            for meaning in sorted(filter(None, claims.keys() - right))[:1]:
                yield Change("has another finish reason", sent, claims[meaning])

    def _right(self, which: Count) -> list[int]:
        if not self.answer.usage:
            return []
        every = [each.usage for each in self.summed if each.usage]
        return right_counts([self.answer.usage], which) + right_counts(every, which)

    def _counts(self) -> Iterator[Change]:
        wrong = {}
        for which, got in self.stated.counts.items():
            right = self._right(which)
            is_on_the_way = not self.is_read_whole and got < max(right, default=0)
            if right and got not in right and not is_on_the_way:
                wrong[which] = f"{right[0]} {which}", f"{got} {which}"
        counts = self.stated.counts
        # Some providers' totals have more in them, such as reasoning or the prompts of tools.
        if "input" in counts and counts.get("total", 0) >= counts["input"] + counts.get(
            "output", 0
        ):
            wrong.pop("total", None)
        if wrong:
            sent, stated = (", ".join(side) for side in zip(*wrong.values(), strict=True))
            yield Change("has other token counts", sent, stated)

    @cached_property
    def _text_sent(self) -> str:
        return self.answer.joined("text").strip()

    @cached_property
    def _text_got(self) -> str:
        return "".join(self.stated.texts).strip()

    def _text(self) -> Iterator[Change]:
        sent, got = self._text_sent, self._text_got
        if not sent or not got or self._is_the_text(sent, got):
            return
        part, written = whole_part(self.answer, "text"), OutputText(got)
        # With nothing of the answer in it, it is a mask or a hash.
        is_related = written.has_opening(sent) or written.has(sent[-16:])
        if written.has_doubled(part):
            yield Change("doubles the text", sent, got)
        elif (
            is_related
            and collapsed(sent) not in collapsed(got)
            and not self._is_abridged(got, part)
        ):
            yield Change("changes the text", sent, got)

    def _is_the_text(self, sent: str, got: str) -> bool:
        if sent in map(str.strip, self.stated.texts) or parsed(got) == parsed(sent):
            return True
        # A client may join parts as it likes, and take reasoning out of its tags.
        is_in_parts = len(self.answer.of_kind("text")) > 1 or len(self.stated.texts) > 1
        if is_in_parts and letters(got) == letters(sent):
            return True
        return collapsed(got) == collapsed(sent.rpartition("</think>")[2])

    def _is_abridged(self, got: str, sent: Part) -> bool:
        """A value that lacks just its last delta has met a bug, unless a round limit cut it."""
        lacks_last_delta = got.strip() == "".join(sent.deltas[:-1]).strip()
        if lacks_last_delta and self.is_read_whole and len(got) % 10 and len(got) % 16:
            return False
        whole = collapsed(sent.value)
        pieces = _GAP.sub(lambda gap: gap[0] if gap[0] in whole else "\0", collapsed(got))
        first, *others = pieces.split("\0")
        return whole.startswith(first) and in_order([first, *others], whole)

    def _calls(self) -> Iterator[Change]:
        answer = self.answer
        if not self.stated.calls or self.stated.is_illegible or not self.is_read_whole:
            return
        if answer.finish != "stop" or answer.of_kind("server-call") or answer.of_kind("code"):
            return
        every = [call for each in self.summed for call in each.calls]
        changes = [self._change_in(sent) for sent in (answer.calls, every)]
        if all(changes) and changes[0]:
            yield changes[0]

    def _change_in(self, sent: list[Part]) -> Change | None:
        got = self.stated.calls
        if len(got) != len(sent):
            return first_change(sent, got, ids=False)
        pairs = paired(sent, got)
        # A span may name a call by its item's id or by one of its own, but not by two at once.
        for call, other in pairs:
            if call.id and other.id and other.id.startswith(call.id * 2):
                return Change("changes a call's id", call.id, other.id)
        return first_change(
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
    word = letters(reason.rpartition(".")[2])
    if word in _FINISHES:
        return word
    return next((finish for finish, pattern in _FINISHES.items() if pattern.fullmatch(word)), None)
