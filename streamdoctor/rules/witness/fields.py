"""The witness of a JSON object on the output's last line, which is compared field by field."""

import re
from dataclasses import replace
from typing import Any, Literal

from streamdoctor.dialects.asking import object_at
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.showing import OutputText, collapsed
from streamdoctor.rules.witness.comparison import Comparison
from streamdoctor.rules.witness.shown import (
    Count,
    Mismatch,
    Tolerance,
    call_in,
    compare_calls,
    compare_counts,
    compare_text,
    whole_part,
)

_COUNT_NAMES: dict[Count, re.Pattern[str]] = {
    "input": re.compile(r"(input|prompt|request)_?(tokens|token_?count)?", re.IGNORECASE),
    "output": re.compile(
        r"(output|completion|response|candidates)_?(tokens|token_?count)?", re.IGNORECASE
    ),
}
# A field in a profile: it is not the answer's, it is the answer wrapped or trimmed, or it is the
# answer. An empty field is a lost answer.
_UNRELATED, _TIDIED, _THE_ANSWER = range(3)
_ID_NAMES = {"id", "response_id", "message_id"}
_FIELD = Tolerance(beside="nothing", trims="if-long")


def compare(comparison: Comparison, output: str) -> set[str]:
    """Compare the fields that it has, and return their names."""
    fields = parsed(output.strip().rpartition("\n")[2])
    turns = comparison.delivered
    if not isinstance(fields, dict) or not any(each.exchange.is_stream for each in turns):
        return set()
    if any(fields == parsed(each.answer.joined("text")) for each in turns):
        return set()  # The line is the answer itself.
    compared = {
        "text": "text" in fields and _compare_text(comparison, "text", fields["text"]),
        "reasoning": "reasoning" in fields
        and _compare_text(comparison, "reasoning", fields["reasoning"]),
        "refusal": "refusal" in fields and _compare_refusal(comparison, fields["refusal"]),
        "citations": "citations" in fields and _compare_citations(comparison, fields["citations"]),
        "tool_calls": "tool_calls" in fields and _compare_calls(comparison, fields["tool_calls"]),
        "usage": "usage" in fields and _compare_usage(comparison, fields["usage"]),
    }
    for name in fields.keys() & _ID_NAMES if "text" in fields else ():
        _compare_id(comparison, fields[name])
    comparison.has_compared |= any(compared.values())
    return {name for name, was_compared in compared.items() if was_compared}


def _compare_text(comparison: Comparison, kind: Literal["text", "reasoning"], field: Any) -> bool:
    last = comparison.delivered[-1]
    is_structured = last.exchange.ask and last.exchange.ask.text_schema is not None
    values = [each.answer.joined(kind).strip() for each in comparison.delivered]
    if not isinstance(field, str | None) or (is_structured and kind == "text") or not any(values):
        return False
    got = (field or "").strip()
    if _is_one_of(got, values) or (not got and last.answer.finish != "stop"):
        comparison.shown[f"field {kind}"] = _THE_ANSWER
        return True
    turn = next(each for each in comparison.delivered[::-1] if each.answer.joined(kind).strip())
    part, written = whole_part(turn.answer, kind), OutputText.literal(got)
    if not (mismatch := compare_text(turn.answer, kind, written, _FIELD)):
        return True
    is_spaced = collapsed(part.value) != part.value.strip()
    key = f"field {kind}, spaced" if is_spaced else f"field {kind}"
    is_related = not got or written.has_some_of(part)
    is_tidied = _is_tidied(got, part.value)
    comparison.shown[f"field {kind}"] = _THE_ANSWER if is_related else _UNRELATED
    if is_tidied and (len(part.deltas) == 1 or written.is_cut_short(part) or "\n" in got):
        comparison.at_most[key] = _TIDIED
    if not comparison.profile.get(f"field {kind}"):
        return False
    may_tidy = _TIDIED in (comparison.profile.get(key), comparison.profile[f"field {kind}"])
    if not (is_tidied and may_tidy):
        is_hidden = kind == "reasoning" and mismatch.is_loss
        comparison.add(mismatch, "the output", turn, "warning" if is_hidden else None)
    return True


def _compare_refusal(comparison: Comparison, field: Any) -> bool:
    """It may stand in another field instead, as the text."""
    last = comparison.delivered[-1]
    sent = last.answer.joined("refusal")
    if not sent or not isinstance(field, str | None):
        return False
    if field or not comparison.output.has(sent):
        written = OutputText.literal(field or "")
        comparison.add(compare_text(last.answer, "refusal", written, _FIELD), "the output", last)
    return True


def _compare_citations(comparison: Comparison, field: Any) -> bool:
    last = comparison.delivered[-1]
    if last.exchange.citations and not field:
        sent = ", ".join(last.exchange.citations)
        comparison.add(
            Mismatch("answer", "loses the citations", sent, is_loss=True), "the output", last
        )
    return bool(last.exchange.citations)


def _compare_id(comparison: Comparison, field: Any) -> None:
    """An id of the program's own is fine, but not none, nor the reply's twice over."""
    last = comparison.delivered[-1]
    sent = last.answer.id
    if sent and (not field or str(field).startswith(sent * 2)):
        how = f"{'changes' if field else 'loses'} the reply's id"
        comparison.add(Mismatch("answer", how, sent, str(field or "")), "the output", last)


def _is_one_of(got: str, values: list[str]) -> bool:
    """An agent may give the value of its last turn, of any one, or of them all."""
    said = list(filter(None, values))
    if got == values[-1] or got in said:
        return True
    return len(said) > 1 and "".join(got.split()) == "".join("".join(said).split())


def _is_tidied(got: str, sent: str) -> bool:
    start = collapsed(re.sub(r"(\.\.\.|…|\[\.\.\.\])$", "", got))
    return bool(start) and collapsed(sent).startswith(start)


def _compare_calls(comparison: Comparison, field: Any) -> bool:
    entries = field or []
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        return False
    turns = [each for each in comparison.delivered if each.answer.calls]
    if any(each.answer.finish != "stop" for each in turns):
        return False
    is_from_last_turn = not entries and not comparison.delivered[-1].answer.calls
    if is_from_last_turn or not turns:
        return is_from_last_turn
    got = [call_in(each) for each in entries]
    members = {name for each in entries for name in (*each, *object_at(each, "function"))}
    has_ids = turns[0].exchange.needs_call_ids and bool(members & {"id", "call_id"})
    every = [call for each in turns for call in each.answer.calls]
    mismatches = []
    for sent in (every, *(each.answer.calls for each in turns)):
        # A member that the program gives no place is not compared.
        if entries and not members & {"name", "toolName"}:
            sent = [replace(call, name="") for call in sent]
        if entries and not members & {"arguments", "args", "input"}:
            sent = [replace(call, value="") for call in sent]
        mismatches.append(compare_calls(sent, got, ids=has_ids))
    if all(mismatches):
        comparison.add(mismatches[0], "the output", turns[0])
    return True


def _compare_usage(comparison: Comparison, field: Any) -> bool:
    exchanges = comparison.facts.all(Exchange)
    is_all_known = all(each.answer or not each.ask for each in exchanges)
    is_whole = all(each.answer.finish == "stop" for each in comparison.delivered)
    if not isinstance(field, dict | None) or not is_all_known or not is_whole:
        return False
    if not comparison.counts("input"):
        return False
    got: dict[Count, Any] = {"input": None, "output": None}
    if field:
        got = {
            which: value
            for which, pattern in _COUNT_NAMES.items()
            for name, value in field.items()
            if pattern.fullmatch(name)
        }
    was_asked_for = any(each.ask is None or each.ask.wants_usage for each in exchanges)
    if not got or not (was_asked_for or any(got.values())):
        return False
    comparison.add(compare_counts(comparison.counts, got), "the output", comparison.delivered[-1])
    return True
