"""Telling a reply that starts again from one that goes on, though chat has no opening event."""

from collections.abc import Mapping
from typing import Any, Literal

from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

Sign = Literal["sure", "unsure"]
Calls = Mapping[int | None, StreamedPart]


class Openings:
    """A role alone is no sign, since some vendors repeat it, and nor is a new id.

    A new reply shows two of these: a role, a new id, and the first delta of the old one again.
    """

    def __init__(self) -> None:
        self._id: Any = None
        self._chunks = 0
        self._first_said: Json = {}
        self.ids_vary = self._roles_repeat = self._has_answer = False
        self._follows_bare_role = False

    def sign_in(self, id: Any, delta: Json, calls: Calls) -> Sign | None:
        """What the next chunk shows of a restart. `calls` are those so far, by index."""
        self._chunks += 1
        if self._has_answer and id == self._id and not (self._follows_bare_role or "role" in delta):
            return None
        has_role = bool(delta.get("role"))
        said = {key: given for key, given in delta.items() if given and key != "role"}
        is_bare = has_role and not said
        is_new_id = bool(id and self._id and id != self._id)
        is_rare_role = has_role and self._has_answer and not self._roles_repeat
        has_same_call = _starts_again(delta, calls)
        has_same_words = bool(said) and said == self._first_said

        sign: Sign | None = None
        if is_new_id:
            was_steady = self._chunks > 2 and not self.ids_vary
            if was_steady and (is_bare or is_rare_role or has_same_call or has_same_words):
                sign = "sure"
            elif is_bare:
                sign = "unsure"
        elif self._follows_bare_role:
            sign = "sure" if has_same_call or has_same_words else None
        elif is_rare_role and has_same_words and self._chunks > 2:
            sign = "sure"

        self._follows_bare_role = is_bare and not self._roles_repeat
        self._roles_repeat |= has_role and bool(self._first_said)
        self._first_said = self._first_said or said
        self._has_answer |= "content" in said or "tool_calls" in said
        self.ids_vary |= is_new_id
        self._id = id or self._id
        return sign


def _starts_again(delta: Json, calls: Calls) -> bool:
    """The delta names a call that is already at its index."""
    match delta.get("tool_calls"):
        case [{"index": int(index), "function": {"name": str(name)}}, *_]:
            return index in calls and calls[index].name == name
    return False
