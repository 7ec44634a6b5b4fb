"""The witness of a JSON object on the output's last line, which is compared field by field."""

import re
from dataclasses import replace
from typing import Any, Literal

from streamdoctor.model import jsonio
from streamdoctor.model.answer import Part
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.jsonio import Json, parsed
from streamdoctor.model.records import Severity
from streamdoctor.model.showing import Fidelity, OutputText, collapsed, letters
from streamdoctor.rules.witness.calls import first_change
from streamdoctor.rules.witness.comparison import (
    Comparison,
    Count,
    Mismatch,
    most_expected,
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


def compare(comparison: Comparison, output: str) -> set[str]:
    """Gives the fields that were compared."""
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
        "tool_calls": "tool_calls" in fields and _compare_calls(comparison, fields["tool_calls"]),
        "usage": "usage" in fields and _compare_usage(comparison, fields["usage"]),
    }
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
    part, written = whole_part(turn.answer, kind), OutputText(got)
    is_in_parts = most_expected(turn.answer, kind) < Fidelity.EXACT
    if (is_in_parts and letters(got) == letters(part.value)) or written.is_at_own_limit(part):
        return True
    is_spaced = collapsed(part.value) != part.value.strip()
    key = f"field {kind}, spaced" if is_spaced else f"field {kind}"
    is_related = not got or written.fidelity(part) > Fidelity.NONE or written.has(part.value[-16:])
    is_tidied = _is_tidied(got, part.value)
    comparison.shown[f"field {kind}"] = _THE_ANSWER if is_related else _UNRELATED
    if is_tidied and (len(part.deltas) == 1 or written.is_cut_short(part) or "\n" in got):
        comparison.at_most[key] = _TIDIED
    if not comparison.profile.get(f"field {kind}"):
        return False
    if is_tidied and _TIDIED in (comparison.profile.get(key), comparison.profile[f"field {kind}"]):
        return True
    how = "changes" if got else "loses"
    if written.has_doubled(part):
        how = "doubles"
    severity: Severity | None = "warning" if kind == "reasoning" and not got else None
    message, sent = f"the output {how} the {kind}", part.value.strip()
    comparison.mismatches.append(
        Mismatch("answer", message, sent, got, turn.exchange.call, severity)
    )
    return True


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
    entries = [
        each | (each.get("function") or {}) if _is_nested(each) else each for each in entries
    ]
    every = [call for each in turns for call in each.answer.calls]
    has_ids = turns[0].exchange.needs_call_ids and any(
        "id" in each or "call_id" in each for each in entries
    )
    changes = []
    for sent in (every, *(each.answer.calls for each in turns)):
        got = [_call(each) for each in entries]
        # A member that the program gives no place is not compared.
        if entries and not any("name" in each for each in entries):
            sent = [replace(call, name="") for call in sent]
        if entries and not any(_arguments_key(each) for each in entries):
            sent = [replace(call, value="") for call in sent]
        changes.append(first_change(sent, got, ids=has_ids))
    if all(changes) and (change := changes[0]):
        message, call = f"the output {change.how}", turns[0].exchange.call
        comparison.mismatches.append(Mismatch("call", message, change.sent, change.got, call))
    return True


def _is_nested(entry: Json) -> bool:
    return isinstance(entry.get("function"), dict)


def _arguments_key(entry: Json) -> str | None:
    return next((key for key in ("arguments", "args", "input") if key in entry), None)


def _call(entry: Json) -> Part:
    arguments = entry.get(_arguments_key(entry) or "") or ""
    text = arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode()
    id = entry.get("call_id") or entry.get("id")
    return Part("call", text, str(id) if id else None, str(entry.get("name") or ""))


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
    if any(value not in comparison.counts(which) for which, value in got.items()):
        how = "has other" if any(got.values()) else "loses the"
        sent = ", ".join(f"{comparison.counts(which)[0]} {which}" for which in got)
        shown = ", ".join(f"{jsonio.dumps(value).decode()} {which}" for which, value in got.items())
        message, call = f"the output {how} token counts", exchanges[-1].call
        comparison.mismatches.append(Mismatch("usage", message, sent, shown, call))
    return True
