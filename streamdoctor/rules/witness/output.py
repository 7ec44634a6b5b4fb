"""The witness of a program's output, in which it may show any of an answer, in any way."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

from streamdoctor.model.answer import Kind, Part
from streamdoctor.model.exchanges import is_made_up
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.showing import Fidelity, OutputText, collapsed, strings_in
from streamdoctor.rules.witness.comparison import Comparison, Delivered, right_counts
from streamdoctor.rules.witness.shown import (
    Count,
    Mismatch,
    Tolerance,
    call_text,
    compare_text,
    damage_to,
    nearest_part,
)
from streamdoctor.rules.witness.versions import THINK_TAG

# A smaller number counts only on a line about tokens, and one under the second not even there.
_SMALLEST_TELLING_COUNT, _SMALLEST_COUNT = 1000, 10
_ADD_REASONING = "add the reasoning tokens to the output's, since they are billed as output"
_FIND_SPLIT_TAGS = "look for the tags in the text so far, and not in each delta"


@dataclass
class Printed:
    comparison: Comparison
    output: OutputText

    def compare(self, compared: Collection[str]) -> None:
        """Compare it with each answer, but for the fields that are `compared` already."""
        streams = [each for each in self.comparison.delivered if each.exchange.is_stream]
        repeats = Counter(each.answer.joined("text") for each in streams)
        for place, turn in enumerate(each for each in streams if not each.answer.calls):
            number = place if turn.question is None else turn.question
            if "text" not in compared:
                self._compare_text(turn, number, may_repeat=repeats[turn.answer.joined("text")] > 1)
            if "reasoning" not in compared:
                self._compare(turn, "reasoning", f"reasoning {number}")
            self._compare(turn, "refusal", turn.own("refusal"))
            self._compare(turn, "code", turn.own("code"), may_repeat=len(streams) > 1)
        for turn in self.comparison.first_with_calls():
            if "text" not in compared:
                self._compare(turn, "text", turn.own("text beside calls"))
            if "tool_calls" not in compared and turn.answer.finish == "stop":
                self._compare_calls(turn)
        are_all_whole = all(each.answer.finish == "stop" for each in streams)
        # A program may take a refusal for an error, and print the whole response with its counts.
        is_refused = any(each.answer.of_kind("refusal") for each in streams)
        if streams and are_all_whole and not is_refused and "usage" not in compared:
            self._compare_usage(streams[-1])
        if streams and are_all_whole:
            self._compare_tags(streams[-1])
            self._compare_citations(streams[-1])
            self._compare_reasoning_tokens(streams[-1])

    def _compare_text(self, turn: Delivered, number: int, *, may_repeat: bool) -> None:
        if not turn.exchange.ask or turn.exchange.ask.text_schema is None:
            self._compare(turn, "text", f"text {number}", may_repeat=may_repeat)
        elif turn.answer.finish == "stop":
            # A program parses structured output, and shows what members it likes.
            for at, value in enumerate(strings_in(parsed(turn.answer.joined("text")))):
                if self._lacks_expected(f"member {at} of text {number}", value):
                    how = "lacks a value of the structured answer"
                    mismatch = Mismatch("answer", how, value, self.output.around(value))
                    self.comparison.add(mismatch, "the output", turn)

    def _compare(self, turn: Delivered, kind: Kind, name: str, *, may_repeat: bool = True) -> None:
        """`name` is that of the value in a profile."""
        part, is_whole = nearest_part(turn.answer, kind, self.output), turn.answer.finish == "stop"
        if not any(map(str.isalnum, part.value)):
            return
        least = self._expected(name, part, is_whole=is_whole)
        self.comparison.has_compared |= bool(least)
        tolerance = Tolerance(
            least=least, beside="anything", trims="if-long", may_repeat=may_repeat
        )
        mismatch = compare_text(turn.answer, kind, self.output, tolerance)
        if not mismatch and is_whole and kind != "code" and is_made_up(self.comparison.facts):
            mismatch = damage_to(part, self.output)
        # A program may say that an answer is not whole in place of showing it.
        if mismatch and (is_whole or self.output.has_opening(part.value)):
            is_hidden = mismatch.is_loss and kind in ("reasoning", "refusal")
            self.comparison.add(mismatch, "the output", turn, "warning" if is_hidden else None)

    def _expected(self, name: str, part: Part, *, is_whole: bool) -> int:
        """Note how faithfully the value was shown, and return how it had to be."""
        comparison, shown = self.comparison, self.output.fidelity(part)
        expected = on_one_line = comparison.profile.get(name, Fidelity.NONE)
        if collapsed(part.value) != part.value.strip():
            # A program that keeps one line as it is may still wrap or trim several.
            name = f"{name}, spaced"
            expected = comparison.profile.get(name, min(on_one_line, Fidelity.WORDS))
            expected = min(expected, on_one_line or expected)
        if is_whole:
            comparison.shown[name] = shown
        if shown < Fidelity.WORDS and len(part.deltas) > 1 and self.output.has_deltas_apart(part):
            comparison.at_most[name] = Fidelity.DELTAS
        elif shown == Fidelity.OPENING and part.kind != "code" and self.output.is_cut_short(part):
            comparison.at_most[name] = Fidelity.OPENING
        return expected

    def _lacks_expected(self, name: str, value: str) -> bool:
        return self.comparison.lacks_expected(name, self.output.has(value))

    def _compare_calls(self, turn: Delivered) -> None:
        for at, call in enumerate(turn.answer.calls):
            which = f"{'a later' if at else 'the first'} call"
            lacks_id = call.id and self._lacks_expected(turn.own(f"id of {which}"), call.id)
            lacking = [
                self._lacks_expected(turn.own(f"argument {n} of {which}, to {call.name}"), value)
                for n, value in enumerate(strings_in(parsed(call.value)))
            ]
            # The next request says more exactly what became of the calls.
            is_said = self.comparison.has_mismatch("call")
            if (lacks_id or any(lacking)) and not is_said:
                how = f"lacks {'the id' if lacks_id else 'an argument'} of a call"
                sent = f"{call.id or ''} {call_text(call)}".strip()
                got = "\n".join(map(str.strip, self._lines_with(call.name)))
                self.comparison.add(Mismatch("call", how, sent, got), "the output", turn)
                return

    def _compare_usage(self, turn: Delivered) -> None:
        for which in get_args(Count):
            right = self.comparison.counts(which)
            if not right or right[0] < _SMALLEST_COUNT:
                continue
            is_shown = any(map(self._has_count, right))
            if self.comparison.lacks_expected(f"{which} tokens", is_shown):
                self.comparison.add(self._wrong_count(turn, which), "the output", turn)
                return

    def _has_count(self, count: int) -> bool:
        if count >= _SMALLEST_TELLING_COUNT:
            return self.output.has_number(count)
        inputs = map(str, self.comparison.counts("input"))
        lines = (line for word in ("token", "usage", *inputs) for line in self._lines_with(word))
        return OutputText("\n".join(lines)).has_number(count)

    def _compare_reasoning_tokens(self, turn: Delivered) -> None:
        """Where most of the output was reasoning, the count of the rest alone is misleading."""
        usages = [each.answer.usage for each in self.comparison.delivered if each.answer.usage]
        if not (usages and self.comparison.needed("reasoning-tokens")):
            return
        for group in (usages, usages[-1:]):
            whole, visible = right_counts(group, "output")
            with_reasoning = [whole, whole - visible, right_counts(group, "total")[0]]
            if self._has_count(visible) and not any(map(self._has_count, with_reasoning)):
                sent = f"{whole} output tokens, {whole - visible} of them reasoning"
                mismatch = Mismatch("usage", "leaves out the reasoning tokens", sent, str(visible))
                self.comparison.add(mismatch, "the output", turn, help=_ADD_REASONING)
                return

    def _compare_citations(self, turn: Delivered) -> None:
        """A program that shows one citation means to show them all, by address or by title."""
        cited = turn.exchange.citations
        lost = [url for url in cited if not self.output.has(url.rpartition("/")[2])]
        if lost and len(lost) < len(cited):
            kept = ", ".join(url for url in cited if url not in lost)
            mismatch = Mismatch("answer", "loses a citation", ", ".join(cited), kept)
            self.comparison.add(mismatch, "the output", turn, help="append each citation to a list")

    def _compare_tags(self, turn: Delivered) -> None:
        if THINK_TAG in turn.answer.joined("text"):
            has_tag = any(THINK_TAG in text for text in self.output.spellings)
            if self.comparison.lacks_expected("text without its think tags", not has_tag):
                how = "has a think tag, which it leaves out when the tag comes in one delta"
                sent = turn.answer.joined("text")
                mismatch = Mismatch("answer", how, sent, self.output.around(sent))
                self.comparison.add(mismatch, "the output", turn, help=_FIND_SPLIT_TAGS)

    def _wrong_count(self, turn: Delivered, which: Count) -> Mismatch:
        got = (self._lines_with("token") or self._lines_with("") or [""])[-1].strip()
        right = {count for each in get_args(Count) for count in self.comparison.counts(each)}
        others = set(map(int, re.findall(r"\b\d{4,9}\b", got))) - right
        in_all = self.comparison.counts(which)[0]
        sent = f"{in_all} {which} tokens"
        if turn.answer.usage and (last := right_counts([turn.answer.usage], which)[0]) != in_all:
            sent = f"{last} {which} tokens in the last answer, {in_all} in all"
        how = "has other token counts" if others else "loses the token counts"
        return Mismatch("usage", how, sent, got, is_loss=not others)

    def _lines_with(self, word: str) -> list[str]:
        return [line for line in self.output.text.splitlines() if word.lower() in line.lower()]
