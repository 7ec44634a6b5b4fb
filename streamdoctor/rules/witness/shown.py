"""The one comparison of each kind of value with what a place shows of it.

Each place has a reader, which picks the values out and says what it tolerates.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal

from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Kind, Part
from streamdoctor.model.excerpt import plural, where_they_part
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.records import Severity
from streamdoctor.model.showing import Fidelity, OutputText, letters, strings_in
from streamdoctor.rules.witness.versions import mixture_of, versions_of

# With fewer words or deltas, a text that is trimmed looks like one that is damaged.
_FEWEST_PIECES = 6
_BY_CHOICE = "keep a text for each choice, by its index"

Topic = Literal["answer", "code", "call", "usage", "next"]
Count = Literal["input", "output", "total"]
# A place as a message names it: "the output", "the next request", "the file history.txt".
Witness = str


@dataclass(frozen=True)
class Mismatch:
    topic: Topic
    # As a message says it after the place: "changes a call's name".
    how: str
    sent: str
    got: str = ""
    # Nothing of the value is there, so `got` is at most where it was looked for.
    is_loss: bool = False
    is_doubling: bool = False
    place: Witness = "the output"
    # The call whose answer it is.
    call: int = 0
    severity: Severity | None = None
    # What to do, where the rule's own advice would not fit.
    help: str | None = None

    @property
    def message(self) -> str:
        """That of its finding."""
        return f"{self.place} {self.how}"

    @property
    def was_sent_back(self) -> bool:
        return self.place in ("the next request", "the program")

    @property
    def evidence(self) -> tuple[str, ...]:
        if not (self.sent or self.got):
            return ()
        sent, got = where_they_part(self.sent, self.got, 64)
        return f"sent  {sent}", f"got   {got or '(nothing)'}"


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """How far a place's text may be from the value."""

    least: int = Fidelity.EXACT
    # What else the place may hold: nothing, more about this value, or any other output.
    beside: Literal["nothing", "more", "anything"] = "more"
    # It may keep only the start: of a value that is unusually long, or of any.
    trims: Literal["never", "if-long", "always"] = "never"
    may_repeat: bool = False


def compare_text(
    answer: Answer, kind: Kind, shown: OutputText, tolerance: Tolerance
) -> Mismatch | None:
    """The place may show any version of the answer, so it is compared with the nearest."""
    mixture = mixture_of(answer) if kind == "text" else None
    if mixture and any(mixture in text for text in shown.spellings):
        how = "mixes the texts of several choices"
        return Mismatch("answer", how, answer.joined(kind), shown.around(mixture), help=_BY_CHOICE)
    versions = [each for each in versions_of(answer) if each is answer or each.of_kind(kind)]
    mismatches = [_compare_version(each, kind, shown, tolerance) for each in versions]
    return mismatches[0] if all(mismatches) else None


def damage_to(part: Part, shown: OutputText) -> Mismatch | None:
    """Return a change to a made-up value that no layout explains, and so is never a habit."""
    words, deltas = part.value.split(), part.deltas
    if min(len(words), len(deltas)) < _FEWEST_PIECES or shown.fidelity(part) >= Fidelity.WORDS:
        return None
    pairs = [pair for pair in pairwise(words) if all(word.isalpha() for word in pair)]
    plain = shown.spellings[-1]
    is_glued = any("".join(pair) in plain and " ".join(pair) not in plain for pair in pairs)
    all_but_last = "".join(deltas[:-1]).strip()
    has_first, has_last = shown.has(words[0]), shown.has(words[-1])
    if is_glued and has_first and has_last:
        how = f"loses white space of the {part.kind}"
    elif has_last and not has_first and not shown.has("".join(words[-2:])):
        how = f"keeps only the last delta of the {part.kind}"
    elif not has_last and re.search(rf"{re.escape(all_but_last)}(?![ .…\w]|\s*\[\.)", plain):
        how = f"loses the last delta of the {part.kind}"
    elif not has_first and shown.has("".join(deltas[1:])):
        how = f"loses the first delta of the {part.kind}"
    else:
        return None
    return Mismatch("answer", how, part.value.strip(), shown.around(part.value))


def nearest_part(answer: Answer, kind: Kind, shown: OutputText) -> Part:
    """Return this kind of value, from the version of the answer that is shown most faithfully."""
    first, *others = (whole_part(each, kind) for each in versions_of(answer))
    others = [part for part in others if part.value.strip()]
    return max(first, *others, key=shown.fidelity) if others else first


def _compare_version(
    answer: Answer, kind: Kind, shown: OutputText, tolerance: Tolerance
) -> Mismatch | None:
    part = whole_part(answer, kind)
    topic: Topic = "code" if kind == "code" else "answer"
    sent, is_own_place = part.value.strip(), tolerance.beside != "anything"
    if not tolerance.may_repeat and shown.has_doubled(part):
        how = "doubles"
    elif _is_tolerated(part, shown, tolerance, is_in_parts=len(answer.of_kind(kind)) > 1):
        return None
    elif shown.text.strip() if is_own_place else shown.has_some_of(part):
        how = "changes"
    else:
        return Mismatch(topic, f"loses the {kind}", sent, is_loss=True)
    got = shown.text.strip() if is_own_place else shown.around(part.value)
    return Mismatch(topic, f"{how} the {kind}", sent, got, is_doubling=how == "doubles")


def _is_tolerated(part: Part, shown: OutputText, tolerance: Tolerance, is_in_parts: bool) -> bool:
    """A program may put what it likes between two parts of a kind."""
    if tolerance.trims == "if-long" and shown.is_at_own_limit(part):
        return True
    if tolerance.trims == "always" and shown.is_cut_short(part):
        return True
    if tolerance.beside == "nothing":
        normalised = letters if is_in_parts else str.strip
        return normalised(shown.text) == normalised(part.value)
    if tolerance.least < Fidelity.EXACT and parsed(shown.text) == parsed(part.value):
        return True
    least = min(tolerance.least, Fidelity.DELTAS) if is_in_parts else tolerance.least
    return shown.fidelity(part) >= least


def whole_part(answer: Answer, kind: Kind) -> Part:
    return Part(kind, "").with_deltas(d for part in answer.of_kind(kind) for d in part.deltas)


def compare_counts(
    right: Callable[[Count], list[int]], shown: Mapping[Count, Any]
) -> Mismatch | None:
    """`right` gives each count that would be right, with the plainest first."""
    if all(got in right(which) for which, got in shown.items()):
        return None
    is_loss = not any(shown.values())
    sent = ", ".join(f"{right(which)[0]} {which}" for which in shown)
    stated = {which: count for which, count in shown.items() if count is not None}
    got = ", ".join(f"{jsonio.dumps(count).decode()} {which}" for which, count in stated.items())
    how = "loses the token counts" if is_loss else "has other token counts"
    return Mismatch("usage", how, sent, got, is_loss)


def compare_signatures(sent: Sequence[Part], shown: Sequence[Part]) -> Mismatch | None:
    got = [part.signature for part in shown if part.signature]
    for signature in (part.signature for part in sent if part.signature):
        if signature not in got:
            how = f"{'changes' if got else 'loses'} the reasoning's signature"
            return Mismatch("answer", how, signature, ", ".join(got), is_loss=not got)
    return None


def compare_calls(sent: Sequence[Part], shown: Sequence[Part], *, ids: bool) -> Mismatch | None:
    """Return the first difference but for order. With `ids`, a call that had an id must keep it."""
    if len(shown) != len(sent):
        return Mismatch("call", _recount(sent, shown), _listed(sent), _listed(shown))
    for call, other in paired(sent, shown):
        if other.name != call.name:
            how = "changes" if other.name else "loses"
            return Mismatch("call", f"{how} a call's name", call.name, other.name)
        if not has_arguments(other, call):
            return Mismatch("call", "changes a call's arguments", call.value or "{}", other.value)
        if ids and call.id and other.id != call.id:
            how = "changes" if other.id else "loses"
            return Mismatch("call", f"{how} a call's id", call.id, other.id or "")
    return None


def call_in(item: jsonio.Json) -> Part:
    """Read a call from JSON, under any of the usual names for its members."""
    if isinstance(item.get("function"), dict):
        item = item | item["function"]
    arguments = item.get("arguments") or item.get("input") or item.get("args") or ""
    text = arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode()
    id = item.get("call_id") or item.get("toolCallId") or item.get("id")
    name = item.get("name") or item.get("toolName") or ""
    return Part("call", text, str(id) if id else None, str(name))


def call_text(call: Part) -> str:
    return f"{call.name}({call.value})"


def paired(sent: Sequence[Part], got: Sequence[Part]) -> list[tuple[Part, Part]]:
    """By arguments, then by id, then by name, then in order."""
    left, pairs = list(got), []
    for call in sent[: len(got)]:
        nearest = max(left, key=partial(_likeness, call))
        left.remove(nearest)
        pairs.append((call, nearest))
    return pairs


def _likeness(sent: Part, got: Part) -> tuple[bool, bool, bool]:
    return has_arguments(got, sent), got.id == sent.id, got.name == sent.name


def has_arguments(got: Part, sent: Part) -> bool:
    """A client may fill in defaults, and leave out nulls."""
    return _covers(parsed(got.value) or {}, parsed(sent.value) or {})


def _covers(got: Any, sent: Any) -> bool:
    if isinstance(got, dict) and isinstance(sent, dict):
        return all(_covers(got.get(key), value) for key, value in sent.items())
    if isinstance(got, list) and isinstance(sent, list):
        return len(got) == len(sent) and all(map(_covers, got, sent))
    return bool(got == sent)


def _recount(sent: Sequence[Part], got: Sequence[Part]) -> str:
    if len(got) > len(sent):
        return "splits or doubles a call"
    values = [value for call in sent for value in strings_in(parsed(call.value))]
    is_merged = values and all(map(OutputText(_listed(got)).has, values))
    return "merges two calls into one" if is_merged else "loses a call"


def _listed(calls: Sequence[Part]) -> str:
    return f"{plural(len(calls), 'call')}: {', '.join(map(call_text, calls))}" if calls else ""
