"""Two sets of results to their differences."""

from collections import defaultdict, deque
from collections.abc import Iterator

from streamdoctor.diff.fields import Change, changes
from streamdoctor.diff.selection import Selection
from streamdoctor.model.jsonio import Json
from streamdoctor.model.names import plain_name
from streamdoctor.model.records import Difference


def differences(
    old: list[Json], new: list[Json], selection: Selection, *, by_name: bool
) -> Iterator[Difference]:
    unpaired: dict[object, deque[Json]] = defaultdict(deque)
    for result in old:
        unpaired[_key(result, by_name)].append(result)
    for result in new:
        partners = unpaired[_key(result, by_name)]
        found = [_only(None, result)]
        if partners:
            found = list(changes(partners.popleft(), result, ids=selection.ids))
        yield from (difference(result, c) for c in found if selection.keeps(c.field))
    if selection.keeps("result"):
        missing = (result for results in unpaired.values() for result in results)
        yield from (difference(result, _only(result, None)) for result in missing)


def have_a_pair(old: list[Json], new: list[Json], *, by_name: bool) -> bool:
    keys = {_key(result, by_name) for result in old}
    return any(_key(result, by_name) in keys for result in new)


def _key(result: Json, by_name: bool) -> tuple[object, ...]:
    """Results pair by relative name, index, fault and subject."""
    name = plain_name(name_of(result)) if by_name else None
    return name, result.get("index"), result.get("fault"), result.get("subject")


def name_of(result: Json) -> str:
    return str(result.get("name") or result["source"])


def difference(result: Json, change: Change, event: int | None = None) -> Difference:
    return Difference(
        source=result["source"],
        index=result["index"],
        fault=result.get("fault"),
        subject=result["subject"],
        field=change.field,
        old=change.old,
        new=change.new,
        event=event,
    )


def _only(old: Json | None, new: Json | None) -> Change:
    return Change("result", old and name_of(old), new and name_of(new))
