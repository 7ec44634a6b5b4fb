"""Values that a program prints under their usual names, and so are checked with no profile."""

import re

from streamdoctor.dialects.finish_reasons import meaning_of
from streamdoctor.model.exchanges import is_made_up
from streamdoctor.rules.witness.comparison import Comparison, Delivered
from streamdoctor.rules.witness.shown import Count, Mismatch, call_text
from streamdoctor.rules.witness.signs import NOTHINGS

_IS = r"""["']?\s?[=:]\s?["'\[<]{0,2}"""
_NOTHING = "|".join(sorted(NOTHINGS))
_FINISH = re.compile(
    rf"(?:finish|stop|done)(?:[_ ]?reasons?)?{_IS}(?:\w+\.)?([\w-]+)", re.IGNORECASE
)
_FINISH_REASON = re.compile(rf"(?:finish|stop|done)[_ ]?reasons?{_IS}", re.IGNORECASE)
_TOKENS = rf"[_ ]?tokens{_IS}(\d+|{_NOTHING})\b(?![.,]\d)"
_COUNTS: dict[Count, re.Pattern[str]] = {
    "input": re.compile(rf"\b(?:input|prompt){_TOKENS}", re.IGNORECASE),
    "output": re.compile(rf"\b(?:output|completion){_TOKENS}", re.IGNORECASE),
}
# The labels of a longer output are looked for in its end alone.
_LONGEST = 1 << 18


def finishes_in(text: str) -> list[str]:
    """Return the finish reasons that a text gives, as far as they are known ones."""
    return [reason for reason in _FINISH.findall(text[-_LONGEST:]) if meaning_of(reason)]


def compare(comparison: Comparison) -> None:
    streams = [each for each in comparison.delivered if each.exchange.is_stream]
    if not streams or not is_made_up(comparison.facts):
        return
    text = comparison.output.text[-_LONGEST:]
    _compare_finish(comparison, streams[-1], text)
    if all(each.answer.finish == "stop" for each in streams):
        _compare_counts(comparison, streams[-1], text)
        for turn in comparison.first_with_calls():
            _compare_call_ids(comparison, turn, text)


def _compare_finish(comparison: Comparison, last: Delivered, text: str) -> None:
    """A client may have its own word for a reason. Calls are one way of stopping."""
    sent, shown = last.exchange.finish_reason or "", finishes_in(text)
    if meaning_of(sent) not in ("stop", "calls", "length", "filter") or last.answer.of_kind(
        "refusal"
    ):
        return
    if shown:
        is_right = any(_as_finish(reason) in (last.answer.finish, None) for reason in shown)
        how = "has another finish reason"
    else:
        values = [text[label.end() :][:9].lower() for label in _FINISH_REASON.finditer(text)]
        is_right = not values or not all(value.startswith(tuple(NOTHINGS)) for value in values)
        how = "loses the finish reason"
    if not is_right:
        mismatch = Mismatch("answer", how, sent, ", ".join(dict.fromkeys(shown)))
        comparison.add(
            mismatch, "the output", last, help="keep the last finish reason that is not null"
        )


def _as_finish(reason: str) -> str | None:
    """None for a word that fits any answer that was cut short."""
    meaning = meaning_of(reason)
    return {"calls": "stop", "unfinished": None, "failure": None}.get(meaning or "", meaning)


def _compare_counts(comparison: Comparison, last: Delivered, text: str) -> None:
    """A sum of some of several calls may be right, so only a count that is far too low is not."""
    for which, pattern in _COUNTS.items():
        right, shown = comparison.counts(which), pattern.findall(text)
        if not (right and shown) or comparison.has_mismatch("usage") or not last.answer.usage:
            continue
        is_shown = any(map(comparison.output.has_number, right))
        if not is_shown and all(
            not each.isdigit() or int(each[:18]) < min(right) / 4 for each in shown
        ):
            mismatch = Mismatch("usage", "has other token counts", f"{right[0]} {which}", shown[-1])
            comparison.add(mismatch, "the output", last)


def _compare_call_ids(comparison: Comparison, turn: Delivered, text: str) -> None:
    for call in turn.answer.calls:
        if not call.id or not turn.exchange.needs_call_ids or call.id in text:
            continue
        name = re.escape(call.name)
        lacking = rf"\b(?:call_?)?id{_IS}(?:{_NOTHING})\b|\b(?:{_NOTHING})\W{{1,3}}{name}\b"
        for line in (line for line in text.splitlines() if call.name in line):
            if re.search(lacking, line, re.IGNORECASE) and not comparison.has_mismatch("call"):
                sent = f"{call.id} {call_text(call)}"
                comparison.add(
                    Mismatch("call", "loses a call's id", sent, line.strip()), "the output", turn
                )
