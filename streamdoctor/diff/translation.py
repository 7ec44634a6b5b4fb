"""Results of two dialects, without what differs only because the dialects do."""

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.registry import BY_NAME
from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.jsonio import Json

# For each field that a dialect may have no place for, a part that needs that place.
_OPTIONAL_PARTS = {
    "refusal": Part("refusal", "no"),
    "code": Part("code", "pass"),
    "signatures": Part("reasoning", "so", signature="c2VhbA=="),
}


def in_common_terms(old: Json, new: Json) -> tuple[Json, Json]:
    """Any other pair than two answers in two known dialects is returned as it is."""
    are_answers = all("text" in side and side.get("dialect") in BY_NAME for side in (old, new))
    if not are_answers or old["dialect"] == new["dialect"]:
        return old, new
    unheld = _unheld_by(old) | _unheld_by(new)
    return _translated(old, unheld), _translated(new, unheld)


def _unheld_by(result: Json) -> set[str]:
    """What the result lacks because its dialect has no place for it, or none that is known."""
    dialect = BY_NAME[result["dialect"]]
    unheld = {
        field
        for field, part in _OPTIONAL_PARTS.items()
        if not result.get(field) and not _holds(dialect, part)
    }
    if not dialect.needs_call_ids and not any(call.get("id") for call in _calls(result)):
        unheld.add("id")
    if not dialect.writer and not any(_usage(result).values()):
        unheld.add("usage")
    return unheld


def _holds(dialect: Dialect, part: Part) -> bool:
    return bool(dialect.writer and part in dialect.writer.fit(Answer((part,))).parts)


def _translated(result: Json, unheld: set[str]) -> Json:
    common = result | {"usage": _usage(result)}
    if isinstance(span := result.get("span"), dict):
        # Its name, attributes and error are in the provider's own words.
        common["span"] = {"status": span.get("status")}
    if "refusal" in unheld:
        common["text"] = f"{result['text']}{result.get('refusal') or ''}"
    if "id" in unheld:
        common["tool_calls"] = [call | {"id": None} for call in _calls(result)]
    return common | dict.fromkeys(unheld)


def _calls(result: Json) -> list[Json]:
    return [call for call in result.get("tool_calls") or () if isinstance(call, dict)]


def _usage(result: Json) -> Json:
    """With cached and reasoning tokens counted in, where the result says how many that makes."""
    usage = result.get("whole_usage") or result.get("usage")
    return usage if isinstance(usage, dict) else {}
