"""Two lists of calls, and the first way in which they differ."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from streamdoctor.model.answer import Part
from streamdoctor.model.excerpt import plural
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.showing import OutputText, strings_in
from streamdoctor.rules.witness.comparison import call_text


class Change(NamedTuple):
    # As a message says it: "changes a call's name".
    how: str
    sent: str
    got: str


def first_change(sent: Sequence[Part], got: Sequence[Part], *, ids: bool) -> Change | None:
    """The order may differ. With `ids`, a call that was sent with an id must keep it."""
    if len(got) != len(sent):
        return Change(_recount(sent, got), _listed(sent), _listed(got))
    for call, other in paired(sent, got):
        if other.name != call.name:
            how = "changes" if other.name else "loses"
            return Change(f"{how} a call's name", call.name, other.name)
        if not has_arguments(other, call):
            return Change("changes a call's arguments", call.value or "{}", other.value)
        if ids and call.id and other.id != call.id:
            return Change(
                f"{'changes' if other.id else 'loses'} a call's id", call.id, other.id or ""
            )
    return None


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
