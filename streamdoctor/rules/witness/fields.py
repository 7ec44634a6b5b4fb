"""The witness of a JSON object on the output's last line, which is compared field by field."""

import re
from dataclasses import replace
from typing import Any, Literal

from streamdoctor.model import jsonio
from streamdoctor.model.answer import Part
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.jsonio import Json, parsed
from streamdoctor.model.records import Severity
from streamdoctor.model.showing import Fidelity, Written, collapsed, letters
from streamdoctor.rules.witness.calls import first_change
from streamdoctor.rules.witness.testimony import Count, Mismatch, Testimony, most_owed, whole_part

_COUNT_NAMES: dict[Count, re.Pattern[str]] = {
    "input": re.compile(r"(input|prompt|request)_?(tokens|token_?count)?", re.IGNORECASE),
    "output": re.compile(
        r"(output|completion|response|candidates)_?(tokens|token_?count)?", re.IGNORECASE
    ),
}
# A habit of a field: it is not the answer's, it is the answer wrapped or trimmed, or it is the
# answer. An empty field is a lost answer.
_UNRELATED, _TIDIED, _THE_ANSWER = range(3)


def hear(testimony: Testimony, output: str) -> set[str]:
    """Gives the fields that were compared."""
    fields = parsed(output.strip().rpartition("\n")[2])
    turns = testimony.delivered
    if not isinstance(fields, dict) or not any(each.exchange.is_stream for each in turns):
        return set()
    if any(fields == parsed(each.answer.joined("text")) for each in turns):
        return set()  # The line is the answer itself.
    heard = {
        "text": "text" in fields and _hear_text(testimony, "text", fields["text"]),
        "reasoning": "reasoning" in fields
        and _hear_text(testimony, "reasoning", fields["reasoning"]),
        "tool_calls": "tool_calls" in fields and _hear_calls(testimony, fields["tool_calls"]),
        "usage": "usage" in fields and _hear_usage(testimony, fields["usage"]),
    }
    testimony.has_compared |= any(heard.values())
    return {name for name, was_heard in heard.items() if was_heard}


def _hear_text(testimony: Testimony, kind: Literal["text", "reasoning"], field: Any) -> bool:
    last = testimony.delivered[-1]
    is_structured = last.exchange.ask and last.exchange.ask.text_schema is not None
    values = [each.answer.joined(kind).strip() for each in testimony.delivered]
    if not isinstance(field, str | None) or (is_structured and kind == "text") or not any(values):
        return False
    got = (field or "").strip()
    if _is_one_of(got, values) or (not got and last.answer.finish != "stop"):
        testimony.shown[f"field {kind}"] = _THE_ANSWER
        return True
    turn = next(each for each in testimony.delivered[::-1] if each.answer.joined(kind).strip())
    part, written = whole_part(turn.answer, kind), Written(got)
    is_in_parts = most_owed(turn.answer, kind) < Fidelity.EXACT
    if (is_in_parts and letters(got) == letters(part.value)) or written.is_at_own_limit(part):
        return True
    is_spaced = collapsed(part.value) != part.value.strip()
    habit = f"field {kind}, spaced" if is_spaced else f"field {kind}"
    is_related = not got or written.fidelity(part) > Fidelity.NONE or written.has(part.value[-16:])
    is_tidied = _is_tidied(got, part.value)
    testimony.shown[f"field {kind}"] = _THE_ANSWER if is_related else _UNRELATED
    if is_tidied and (len(part.deltas) == 1 or written.is_cut_short(part) or "\n" in got):
        testimony.at_most[habit] = _TIDIED
    if not testimony.habits.get(f"field {kind}"):
        return False
    if is_tidied and _TIDIED in (testimony.habits.get(habit), testimony.habits[f"field {kind}"]):
        return True
    how = "changes" if got else "loses"
    if written.has_doubled(part):
        how = "doubles"
    severity: Severity | None = "warning" if kind == "reasoning" and not got else None
    message, sent = f"the output {how} the {kind}", part.value.strip()
    testimony.mismatches.append(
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


def _hear_calls(testimony: Testimony, field: Any) -> bool:
    entries = field or []
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        return False
    turns = [each for each in testimony.delivered if each.answer.calls]
    if any(each.answer.finish != "stop" for each in turns):
        return False
    is_from_last_turn = not entries and not testimony.delivered[-1].answer.calls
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
        testimony.mismatches.append(Mismatch("call", message, change.sent, change.got, call))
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


def _hear_usage(testimony: Testimony, field: Any) -> bool:
    exchanges = testimony.facts.all(Exchange)
    is_all_known = all(each.answer or not each.ask for each in exchanges)
    is_whole = all(each.answer.finish == "stop" for each in testimony.delivered)
    if not isinstance(field, dict | None) or not is_all_known or not is_whole:
        return False
    if not testimony.counts("input"):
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
    if any(value not in testimony.counts(which) for which, value in got.items()):
        how = "has other" if any(got.values()) else "loses the"
        sent = ", ".join(f"{testimony.counts(which)[0]} {which}" for which in got)
        shown = ", ".join(f"{jsonio.dumps(value).decode()} {which}" for which, value in got.items())
        message, call = f"the output {how} token counts", exchanges[-1].call
        testimony.mismatches.append(Mismatch("usage", message, sent, shown, call))
    return True
