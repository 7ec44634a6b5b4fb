"""What a probed program did and when, for people to read."""

from streamdoctor.model import facts
from streamdoctor.model.excerpt import printable
from streamdoctor.model.observation import PROGRAM, Observation
from streamdoctor.model.services import ServiceResponse
from streamdoctor.rules.probed.timeline import location


def timeline(seen: Observation) -> list[tuple[float, str]]:
    """In seconds from the first response. Spans are drawn as bars, so they have no moments."""
    first = seen.first(facts.Opened)
    if first is None:
        return []
    names = {hook.id: hook.name for hook in seen.all(facts.Hook)}
    names |= {each.id: each.name for each in seen.all(facts.Generator) if each.owner == PROGRAM}
    probed = [fact for fact in seen if isinstance(fact, facts.Probed)]
    if seen.first(ServiceResponse):
        # A service outlives the run.
        probed = [fact for fact in probed if not isinstance(fact, facts.Bye)]
    moments = ((fact.t, _label(fact, names)) for fact in probed)
    return [(time - first.t, printable(label)) for time, label in moments if label]


def _label(fact: facts.Probed, names: dict[str, str]) -> str | None:
    match fact:
        case facts.Opened():
            return f"response {fact.call} opened"
        case facts.Stopped():
            return f"reading raised {fact.error}" if fact.error else "body read to its end"
        case facts.Closed():
            return f"response closed ({fact.cause})"
        case facts.Dropped() if fact.id in names:
            return f"generator {names[fact.id]}() left suspended ({fact.cause})"
        case facts.HookRan():
            return f"cleanup hook {names.get(fact.id, '')} ran ({fact.cause})"
        case facts.Raised():
            return f"{fact.error} at {location((fact.place,))}"
        case facts.Bye():
            return "process ended"
    return None
