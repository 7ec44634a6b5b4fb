"""The witness of a program's output, in which it may show any of an answer, in any way."""

import re
from collections import Counter
from collections.abc import Collection
from typing import get_args

from streamdoctor.model.answer import Part
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.records import Severity
from streamdoctor.model.showing import Fidelity, OutputText, collapsed, strings_in
from streamdoctor.rules.witness.comparison import (
    Comparison,
    Count,
    Delivered,
    Mismatch,
    Topic,
    call_text,
    most_expected,
    right_counts,
    whole_part,
)

# A smaller number in the output may be a count of anything.
_SMALLEST_TELLING_COUNT = 1000


def compare(comparison: Comparison, output: OutputText, compared: Collection[str]) -> None:
    """Compare the output with each answer, but for the fields that are `compared` already."""
    streams = [each for each in comparison.delivered if each.exchange.is_stream]
    repeats = Counter(each.answer.joined("text") for each in streams)
    for place, turn in enumerate(each for each in streams if not each.answer.calls):
        number = place if turn.question is None else turn.question
        if "text" not in compared:
            is_alone = repeats[turn.answer.joined("text")] == 1
            _compare_text(comparison, output, turn, number, is_alone=is_alone)
        if "reasoning" not in compared:
            _compare(
                comparison,
                output,
                turn,
                f"reasoning {number}",
                whole_part(turn.answer, "reasoning"),
            )
        _compare(comparison, output, turn, turn.own("refusal"), whole_part(turn.answer, "refusal"))
        for part in turn.answer.of_kind("code")[:1]:
            _compare(comparison, output, turn, turn.own("code"), part, can_double=len(streams) == 1)
    for turn in comparison.first_with_calls():
        if "text" not in compared:
            _compare(
                comparison,
                output,
                turn,
                turn.own("text beside calls"),
                whole_part(turn.answer, "text"),
            )
        if "tool_calls" not in compared and turn.answer.finish == "stop":
            _compare_calls(comparison, output, turn)
    if (
        streams
        and "usage" not in compared
        and all(each.answer.finish == "stop" for each in streams)
    ):
        _compare_usage(comparison, output, streams[-1])


def _compare_text(
    comparison: Comparison, output: OutputText, turn: Delivered, number: int, *, is_alone: bool
) -> None:
    text, ask = whole_part(turn.answer, "text"), turn.exchange.ask
    if not ask or ask.text_schema is None:
        _compare(comparison, output, turn, f"text {number}", text, can_double=is_alone)
    elif turn.answer.finish == "stop":
        # A program parses structured output, and shows what members it likes.
        for at, value in enumerate(strings_in(parsed(text.value))):
            if comparison.lacks_expected(f"member {at} of text {number}", output.has(value)):
                message = "the output lacks a value of the structured answer"
                got = output.around(value)
                comparison.mismatches.append(
                    Mismatch("answer", message, value, got, turn.exchange.call)
                )


def _compare(
    comparison: Comparison,
    output: OutputText,
    turn: Delivered,
    kind: str,
    part: Part,
    *,
    can_double: bool = False,
) -> None:
    if not any(map(str.isalnum, part.value)):
        return
    fidelity = output.fidelity(part)
    expected = _expected(
        comparison, output, kind, part, fidelity, is_whole=turn.answer.finish == "stop"
    )
    expected = min(expected, most_expected(turn.answer, part.kind))
    comparison.has_compared |= bool(expected)
    if fidelity < expected and not output.is_at_own_limit(part):
        # A program may say that an answer is not whole in place of showing it.
        if fidelity == Fidelity.NONE and turn.answer.finish != "stop":
            return
        how = "changes" if _shows_some(output, part, fidelity) else "loses"
    elif can_double and output.has_doubled(part):
        how = "doubles"
    else:
        return
    severity: Severity | None = None
    if how == "loses" and part.kind in ("reasoning", "refusal"):
        severity = "warning"
    topic: Topic = "code" if part.kind == "code" else "answer"
    message, sent = f"the output {how} the {part.kind}", part.value.strip()
    got = "" if how == "loses" else output.around(part.value)
    comparison.mismatches.append(Mismatch(topic, message, sent, got, turn.exchange.call, severity))


def _expected(
    comparison: Comparison,
    output: OutputText,
    kind: str,
    part: Part,
    shown: Fidelity,
    *,
    is_whole: bool,
) -> int:
    """Note how the value was shown, and say how it had to be."""
    profile = comparison.profile
    expected = profile.get(kind, Fidelity.NONE)
    if collapsed(part.value) != part.value.strip():
        # A program that keeps one line as it is may still wrap or trim several.
        spaced = f"{kind}, spaced"
        expected = profile.get(spaced, min(expected, Fidelity.WORDS))
        if profile.get(kind):
            expected = min(expected, profile[kind])
        kind = spaced
    if is_whole:
        comparison.shown[kind] = shown
    if shown < Fidelity.WORDS and len(part.deltas) > 1 and output.has_deltas_apart(part):
        comparison.at_most[kind] = Fidelity.DELTAS
    elif shown == Fidelity.OPENING and part.kind != "code" and output.is_cut_short(part):
        comparison.at_most[kind] = Fidelity.OPENING
    return expected


def _shows_some(output: OutputText, part: Part, fidelity: Fidelity) -> bool:
    return fidelity > Fidelity.NONE or output.has(part.value[-16:])


def _compare_calls(comparison: Comparison, output: OutputText, turn: Delivered) -> None:
    for at, call in enumerate(turn.answer.calls):
        which = f"{'a later' if at else 'the first'} call"
        values = {f"id of {which}": call.id} if call.id else {}
        for number, value in enumerate(strings_in(parsed(call.value))):
            values[f"argument {number} of {which}, to {call.name}"] = value
        lost = [
            kind
            for kind, value in values.items()
            if comparison.lacks_expected(turn.own(kind), output.has(value))
        ]
        # The next request has said more exactly what became of the calls.
        if lost and not any(each.topic == "call" for each in comparison.mismatches):
            what = "the id" if lost[0].startswith("id") else "an argument"
            sent = f"{call.id or ''} {call_text(call)}".strip()
            lines = [line.strip() for line in output.text.splitlines() if call.name in line]
            message, got = f"the output lacks {what} of a call", "\n".join(lines)
            comparison.mismatches.append(Mismatch("call", message, sent, got, turn.exchange.call))
            return


def _compare_usage(comparison: Comparison, output: OutputText, turn: Delivered) -> None:
    for which in ("input", "output", "total"):
        right = comparison.counts(which)
        if not right or right[0] < _SMALLEST_TELLING_COUNT:
            continue
        if comparison.lacks_expected(f"{which} tokens", any(map(output.has_number, right))):
            comparison.mismatches.append(_wrong_count(comparison, output, turn, which))
            return


def _wrong_count(
    comparison: Comparison, output: OutputText, turn: Delivered, which: Count
) -> Mismatch:
    lines = [line for line in output.text.splitlines() if "token" in line.lower()]
    got = (lines or output.text.splitlines() or [""])[-1].strip()
    right = {count for each in get_args(Count) for count in comparison.counts(each)}
    others = set(map(int, re.findall(r"\b\d{4,9}\b", got))) - right
    how = "has other" if others else "loses the"
    in_all = comparison.counts(which)[0]
    sent = f"{in_all} {which} tokens"
    if turn.answer.usage and (last := right_counts([turn.answer.usage], which)[0]) != in_all:
        sent = f"{last} {which} tokens in the last answer, {in_all} in all"
    message = f"the output {how} token counts"
    return Mismatch("usage", message, sent, got, turn.exchange.call, is_loss=not others)
