"""What a probed program did and when, for people to read."""

from collections.abc import Iterable

from streamdoctor.model.excerpt import printable
from streamdoctor.model.jsonio import Json
from streamdoctor.rules.probed.timeline import PROGRAM, location

_INTRODUCTIONS = ("generator", "hook", "span-start")


def timeline(facts: Iterable[Json]) -> list[tuple[float, str]]:
    """What the program did, in seconds from its first response."""
    facts = [fact for fact in facts if "t" in fact]
    start = next((fact["t"] for fact in facts if fact["what"] == "open"), None)
    names = {fact["id"]: _name(fact) for fact in facts if fact["what"] in _INTRODUCTIONS}
    moments = ((fact["t"], _label(fact, names.get(fact.get("id"), ""))) for fact in facts)
    return [(t - start, printable(label)) for t, label in moments if label and start is not None]


def _name(fact: Json) -> str:
    if fact["what"] == "span-start":
        return str(fact["data"].get("name") or fact["data"].get("span_data", {}).get("type"))
    is_shown = fact["what"] == "hook" or fact["owner"] == PROGRAM
    return str(fact["name"]) if is_shown else ""


def _label(fact: Json, name: str) -> str | None:
    match fact["what"]:
        case "open":
            return f"response {fact['call']} opened"
        case "stop":
            return f"reading raised {fact['error']}" if "error" in fact else "body read to its end"
        case "close":
            return f"response closed ({fact['cause']})"
        case "dropped" if name:
            return f"generator {name}() left suspended ({fact['cause']})"
        case "hook-ran":
            return f"cleanup hook {name} ran ({fact['cause']})"
        case "span-start":
            return f"span {name} started"
        case "span-end":
            return f"span {name} ended ({fact['cause']})"
        case "raised":
            return f"{fact['error']} at {location([fact['place']])}"
        case "bye":
            return "process ended"
    return None
