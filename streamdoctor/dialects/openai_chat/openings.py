"""Telling a reply that starts again from one that goes on, though chat has no opening event."""

from collections.abc import Mapping
from typing import Any, Literal

from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

Sign = Literal["sure", "unsure"]
Calls = Mapping[int | None, StreamedPart]


class Openings:
    """Some vendors repeat the role, and others change the id, but only a new reply does both."""

    def __init__(self) -> None:
        self._id: Any = None
        self._chunks = 0
        self._ids_vary = self._roles_repeat = self._has_answer = False
        self._follows_bare_role = False

    def sign_in(self, id: Any, delta: Json, calls: Calls) -> Sign | None:
        """What the next chunk shows of a restart. `calls` are those so far, by index."""
        if self._has_answer and id == self._id and not (self._follows_bare_role or "role" in delta):
            self._chunks += 1
            return None
        has_role = bool(delta.get("role"))
        is_bare = has_role and not any(given for key, given in delta.items() if key != "role")
        is_new_id = bool(id and self._id and id != self._id)
        sign: Sign | None = None
        if is_new_id and has_role:
            sign = self._sign_under_new_id(is_bare, _starts_again(delta, calls))
        elif self._follows_bare_role and _starts_again(delta, calls):
            sign = "sure"
        self._follows_bare_role = is_bare and not self._roles_repeat
        self._roles_repeat |= has_role and self._has_answer
        self._has_answer |= bool(delta.get("content") or delta.get("tool_calls"))
        self._ids_vary |= is_new_id
        self._id, self._chunks = id or self._id, self._chunks + 1
        return sign

    def _sign_under_new_id(self, is_bare: bool, has_same_call: bool) -> Sign | None:
        was_steady = self._chunks > 1 and not self._ids_vary
        is_rare_role = self._has_answer and not self._roles_repeat
        if was_steady and (is_bare or is_rare_role or has_same_call):
            return "sure"
        return "unsure" if is_bare else None


def _starts_again(delta: Json, calls: Calls) -> bool:
    """The delta names a call that is already at its index."""
    match delta.get("tool_calls"):
        case [{"index": int(index), "function": {"name": str(name)}}, *_]:
            return index in calls and calls[index].name == name
    return False
