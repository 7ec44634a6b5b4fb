"""Two results, as plain JSON, to the fields that differ. Times are no difference."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from streamdoctor.diff.translation import in_common_terms
from streamdoctor.model.jsonio import Json
from streamdoctor.model.span_values import normalised_attributes
from streamdoctor.probes.python.masking import MASK

FIELDS = (
    *("code", "text", "reasoning", "refusal", "tool_calls", "signatures", "usage", "outcome"),
    *("output", "exit_code", "span", "spans", "lifecycle", "findings", "calls", "builtin_calls"),
)
# A result may lack these, and then they are not compared.
_OPTIONAL = ("signatures", "findings", "calls", "builtin_calls")


class Change(NamedTuple):
    field: str
    old: Any
    new: Any


def changes(old: Json, new: Json, *, ids: bool = False) -> Iterator[Change]:
    """Ids and signatures differ between any two live calls. Without `ids`, only a loss counts."""
    old, new = in_common_terms(old, new)
    for field in FIELDS:
        before, after = old.get(field), new.get(field)
        if field in _OPTIONAL and (before is None or after is None):
            continue
        if before == after and field != "tool_calls":
            continue
        match field, before, after:
            case "code", list(), list():
                for number, pair in enumerate(zip_longest(before, after)):
                    yield from _value(f"code[{number}]", *pair)
            case "tool_calls" | "builtin_calls", list(), list():
                for number, pair in enumerate(zip_longest(before, after)):
                    yield from _call(f"{field}[{number}]", *pair, ids=ids)
            case "signatures", list(), list():
                if ids or len(after) < len(before):
                    yield Change(field, before, after)
            case "findings", list(), list():
                yield from _findings(before, after)
            case "span", dict(), dict():
                yield from _span("span", before, after)
            case "spans", list(), list():
                yield from _siblings((), before, after)
            case _:
                yield from _members(field, before, after)


def _value(field: str, old: Any, new: Any) -> Iterator[Change]:
    if not _same(old, new):
        yield Change(field, old, new)


def _same(old: Any, new: Any) -> bool:
    """As ==, but true is not 1, and what a baseline masked may have been any text."""
    if old == MASK and isinstance(new, str):
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    return old == new and isinstance(old, bool) == isinstance(new, bool)


def _members(field: str, old: Any, new: Any) -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _value(f"{field}.{key}", old.get(key), new.get(key))
    else:
        yield from _value(field, old, new)


def _call(field: str, old: Any, new: Any, *, ids: bool) -> Iterator[Change]:
    yield from _members(field, _without_id(old), _without_id(new))
    if isinstance(old, dict) and isinstance(new, dict):
        is_lost = old.get("id") and not new.get("id")
        if ids or is_lost:
            yield from _value(f"{field}.id", old.get("id"), new.get("id"))


def _without_id(call: Any) -> Any:
    return {key: call.get(key) for key in ("name", "arguments")} if isinstance(call, dict) else call


def _findings(old: list[Json], new: list[Json]) -> Iterator[Change]:
    before, after = _by_place(old), _by_place(new)
    # A request that was in the baseline as changed may have changed again.
    digests = [[each["digest"] for each in side if each.get("digest")] for side in (old, new)]
    if all(digests):
        yield from _value("findings[request-changed].digest", digests[0][0], digests[1][0])
    for name in {**before, **after}:
        yield from _value(f"findings[{name}]", before.get(name), after.get(name))


def _by_place(findings: list[Json]) -> dict[str, dict[str, int]]:
    """For each rule and place, how many there are of each severity."""
    found: dict[str, dict[str, int]] = {}
    for finding in findings:
        name = str(finding.get("rule"))
        if finding.get("file"):
            name += f" in {finding['file']}, {finding.get('function')}"
        found.setdefault(name, {})[str(finding.get("severity"))] = finding.get("count", 1)
    return found


def _span(field: str, old: Json, new: Json) -> Iterator[Change]:
    for key in ("name", "status", "error"):
        yield from _value(f"{field}.{key}", old.get(key), new.get(key))
    attributes = (normalised_attributes(span.get("attributes") or {}) for span in (old, new))
    yield from _members(f"{field}.attributes", *attributes)


def _siblings(parents: tuple[str, ...], old: list[Json], new: list[Json]) -> Iterator[Change]:
    """Spans pair by name, so one that is added does not shift the others."""
    before, after = _by_name(old), _by_name(new)
    for name in {**before, **after}:
        path = (*parents, name)
        field = f"spans[{' > '.join(path)}]"
        if name in before and name in after:
            yield from _span(field, before[name], after[name])
            children = (side[name].get("children") or [] for side in (before, after))
            yield from _siblings(path, *children)
        else:
            yield Change(field, before.get(name), after.get(name))


def _by_name(spans: list[Json]) -> dict[str, Json]:
    seen = Counter[str]()
    named = {}
    for span in spans:
        name = str(span.get("name"))
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} #{seen[name]}"] = span
    return named
