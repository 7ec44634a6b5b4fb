"""Facts as JSON, which is how a probe writes them and how a saved run holds them."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.facts import SpanEnded, SpanStarted
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Fact
from streamdoctor.model.spans import is_readable

_DAMAGED = "the facts of its run are damaged"


def read_log(path: Path) -> list[Json]:
    """Every whole fact in a probe's log. A killed process may have left half of one."""
    try:
        lines = path.read_bytes().splitlines()
    except FileNotFoundError:
        return []
    return [fact for fact in map(jsonio.loads_or, lines) if isinstance(fact, dict)]


def parse(documents: Iterable[Json]) -> list[Fact]:
    """Kinds that this release does not know are skipped."""
    facts = []
    for at, document in enumerate(documents):
        if (what := str(document.get("what"))) in Fact.saved_kinds:
            try:
                facts.append(_adapter(what).validate_python(document | {"at": at}))
            except ValidationError:
                raise StreamdoctorError(_DAMAGED) from None
    spans = (fact for fact in facts if isinstance(fact, SpanStarted | SpanEnded))
    if not all(is_readable(span.data) for span in spans):
        raise StreamdoctorError(_DAMAGED)
    return facts


def dump(facts: Iterable[Fact]) -> list[Json]:
    return [{"what": fact.what, **_stated(jsonio.plain(fact))} for fact in facts]


def _stated(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None and name != "at"}


@cache
def _adapter(what: str) -> TypeAdapter[Fact]:
    return TypeAdapter(Fact.saved_kinds[what])
