"""Facts as JSON, which is how a probe writes them and how a saved run holds them."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import BaseModel, ValidationError, create_model

from streamdoctor.model import exchanges, following, jsonio, services  # noqa: F401 - kinds of fact
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.facts import SpanEnded, SpanStarted
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.spans import is_readable
from streamdoctor.storage import upgrade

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
                fields = _schema(what).model_validate(document | {"at": at})
            except ValidationError:
                raise StreamdoctorError(_DAMAGED) from None
            facts.append(Fact.saved_kinds[what](**dict(fields)))
    spans = (fact for fact in facts if isinstance(fact, SpanStarted | SpanEnded))
    if not all(is_readable(span.data) for span in spans):
        raise StreamdoctorError(_DAMAGED)
    return facts


def load(stored: Sequence[Json]) -> Observation:
    """Read the facts of a saved run or a recording, whichever release wrote them."""
    return Observation(parse(upgrade.facts(stored)))


def dump(facts: Iterable[Fact]) -> list[Json]:
    stated = ({"what": fact.what, **_stated(jsonio.plain(vars(fact)))} for fact in facts)
    return [upgrade.VERSION_FACT, *stated]


def _stated(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None and name != "at"}


@cache
def _schema(what: str) -> type[BaseModel]:
    kind = Fact.saved_kinds[what]
    fields: dict[str, Any] = {
        name: (hint, getattr(kind, name, ...))
        for name, hint in get_type_hints(kind).items()
        if name not in get_type_hints(Fact)
    }
    return create_model(kind.__name__, **fields)
