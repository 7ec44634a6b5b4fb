"""A value that fits a JSON Schema, with a marker in each free string.

A choice that leads nowhere, such as a `$ref` inside itself, is given up for the next one: another
branch, a shorter array, or an object without that property. `not` and `if` are ignored.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from streamdoctor.dialects.asking import list_at, object_at, string_at
from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.made_up import patterns, scalars
from streamdoctor.scenarios.made_up.words import Words

# Optional properties are added until their object has this many characters of JSON.
_ROOM = 160
_ROOM_INSIDE = 70
# After this many, whatever may be left out is. Types that refer to each other get that far.
_GENEROUS_STEPS = 120
# These bound the work on a schema that nothing fits, or nothing small.
_MOST_STEPS = 5_000
_DEEPEST = 40
_TRIES_FOR_UNIQUE = 30

_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
}
# What a schema that names no type is taken to mean.
_KEYWORDS_OF = {
    "object": {"properties", "required", "additionalProperties", "patternProperties"},
    "array": {"items", "prefixItems", "minItems", "contains"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
}
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")

# The references that are being followed, and "" for each other step down.
Trail = tuple[str, ...]


class _DeadEnd(Exception):
    """No value was found on this path."""


def value_for(schema: Json, words: Words) -> Any:
    """It never raises, and an object's schema always gives a dict."""
    try:
        value = _Search(schema, words).value(schema, ("#",))
    except _DeadEnd:
        value = {}
    if schema.get("type") == "object" and not isinstance(value, dict):
        return {}
    return value


class _Search:
    def __init__(self, root: Json, words: Words) -> None:
        self._root = root
        self._words = words
        self._steps = 0

    def value(self, schema: Any, trail: Trail, *, is_inside: bool = False) -> Any:
        self._steps += 1
        if schema is False or self._steps > _MOST_STEPS or len(trail) > _DEEPEST:
            raise _DeadEnd
        schema = object_at(schema)
        if (reference := string_at(schema, "$ref")) is not None:
            if reference in trail:
                raise _DeadEnd
            merged = _both(_without(schema, "$ref"), self._target(reference))
            return self.value(merged, (*trail, reference), is_inside=is_inside)
        if list_at(schema, "allOf"):
            return self.value(self._flattened(schema), (*trail, ""), is_inside=is_inside)
        if list_at(schema, "anyOf") or list_at(schema, "oneOf"):
            return self._of_any_branch(schema, trail, is_inside)
        if "const" in schema:
            return schema["const"]
        if listed := _listed_values(schema):
            return self._words.random.choice(listed)
        for kind in _types(schema):
            with suppress(_DeadEnd):
                return self._of_type(kind, schema, (*trail, ""), is_inside)
        raise _DeadEnd

    @property
    def _is_sparing(self) -> bool:
        return self._steps > _GENEROUS_STEPS

    def _inner(self, schema: Any, trail: Trail) -> Any:
        return self.value(schema, trail, is_inside=True)

    def _target(self, reference: str) -> Json:
        """A reference that leads nowhere allows anything."""
        place: Any = self._root
        for step in unquote(reference).split("/")[1:]:
            if isinstance(place, list):
                place = {str(at): item for at, item in enumerate(place)}
            place = object_at(place).get(step.replace("~1", "/").replace("~0", "~"))
        return object_at(place) if reference == "#" or reference.startswith("#/") else {}

    def _flattened(self, schema: Json) -> Json:
        merged = _without(schema, "allOf")
        for each in map(object_at, schema["allOf"]):
            if "$ref" in merged and (reference := string_at(each, "$ref")):
                # A schema has room for only one reference.
                each = _both(_without(each, "$ref"), self._target(reference))
            merged = _both(merged, each)
        return merged

    def _of_any_branch(self, schema: Json, trail: Trail, is_inside: bool) -> Any:
        found_null = False
        branches = list(_branches(schema))
        is_nullable = any(branch.get("type") == "null" for branch in branches)
        if self._is_sparing and is_nullable and any("$ref" in branch for branch in branches):
            return None
        for branch in branches:
            with suppress(_DeadEnd):
                value = self.value(branch, (*trail, ""), is_inside=is_inside)
                if value is not None:
                    return value
                found_null = True
        if not found_null:
            raise _DeadEnd
        return None

    def _of_type(self, kind: str, schema: Json, trail: Trail, is_inside: bool) -> Any:
        match kind:
            case "object":
                return self._object(schema, trail, is_inside)
            case "array":
                return self._array(schema, trail)
            case "string":
                return scalars.string_for(schema, self._words)
            case "integer" | "number":
                return scalars.number_for(schema, self._words, is_whole=kind == "integer")
            case "boolean":
                return schema.get("default") is not False
        return None

    def _object(self, schema: Json, trail: Trail, is_inside: bool) -> Json:
        properties = object_at(schema, "properties")
        required = [key for key in list_at(schema, "required") if isinstance(key, str)]
        value = {key: self._inner(_schema_of(key, schema), trail) for key in required}
        least = scalars.count_in(schema, "minProperties", 0)
        most = scalars.count_in(schema, "maxProperties", len(properties) + least + 1)
        room = _ROOM_INSIDE if is_inside else _ROOM
        for key in properties:
            is_needed = len(value) < least
            has_room = not self._is_sparing and _size(value) < room
            is_wanted = has_room and _is_worth_filling(key, schema)
            if key not in value and len(value) < most and (is_needed or is_wanted):
                with suppress(_DeadEnd):
                    item = self._inner(properties[key], trail)
                    if is_needed or (item is not None and _size(value | {key: item}) <= room):
                        value[key] = item
        if not properties and _is_map(schema, is_inside):
            least = max(least, min(1, most))
        self._add_entries(value, least, schema, trail)
        return {key: value[key] for key in [*properties, *value] if key in value}

    def _add_entries(self, value: Json, count: int, schema: Json, trail: Trail) -> None:
        """Under made-up keys, until the object has `count` of them."""
        names = {"type": "string"} | object_at(schema, "propertyNames")
        for pattern in list(object_at(schema, "patternProperties"))[:1]:
            names["pattern"] = pattern
        with suppress(_DeadEnd):
            for _ in range(count + _TRIES_FOR_UNIQUE):
                if len(value) >= count:
                    return
                key = str(self._inner(names, trail))
                value[key] = self._inner(_schema_of(key, schema), trail)

    def _array(self, schema: Json, trail: Trail) -> list[Any]:
        # Before draft 2020, a tuple is a list under `items`.
        first = list_at(schema, "prefixItems") or list_at(schema, "items")
        rest = schema.get("additionalItems" if list_at(schema, "items") else "items")
        if not first and "contains" in schema:
            first = [_both(object_at(rest), object_at(schema, "contains"))]
        least = scalars.count_in(schema, "minItems", 0)
        wanted = max(least, len(first), 0 if self._is_sparing else 1)
        items: list[Any] = []
        with suppress(_DeadEnd):
            for at in range(min(wanted, scalars.count_in(schema, "maxItems", wanted))):
                taken = items if schema.get("uniqueItems") else []
                items.append(self._other_than(taken, first[at] if at < len(first) else rest, trail))
        if len(items) < least:
            raise _DeadEnd
        return items

    def _other_than(self, taken: list[Any], schema: Any, trail: Trail) -> Any:
        for _ in range(_TRIES_FOR_UNIQUE):
            if (value := self._inner(schema, trail)) not in taken:
                return value
        raise _DeadEnd


def _size(value: Any) -> int:
    return len(jsonio.dumps(value))


def _without(schema: Json, keyword: str) -> Json:
    return {key: value for key, value in schema.items() if key != keyword}


def _named_types(schema: Json) -> list[str]:
    named = list_at(schema, "type") or [schema.get("type")]
    return [kind for kind in named if isinstance(kind, str) and kind in _PYTHON_TYPES]


def _types(schema: Json) -> list[str]:
    """In the order in which they are tried, with null last."""
    implied = [kind for kind, keywords in _KEYWORDS_OF.items() if keywords & schema.keys()]
    kinds = _named_types(schema) or implied or ["string"]
    if schema.get("nullable") is True:
        kinds.append("null")
    return sorted(kinds, key=lambda kind: kind == "null")


def _listed_values(schema: Json) -> list[Any]:
    """Return the values of `enum`. An example is never used, since it may be a real command."""
    allowed = tuple(each for kind in _named_types(schema) for each in _PYTHON_TYPES[kind])
    enum = list_at(schema, "enum")
    fitting = [each for each in enum if not allowed or type(each) in allowed]
    return [each for each in fitting if each is not None] or enum


def _branches(schema: Json) -> Iterator[Json]:
    keyword = "anyOf" if list_at(schema, "anyOf") else "oneOf"
    shared = _without(schema, keyword)
    branches = [object_at(each) for each in schema[keyword] if each is not False]
    required = [key for each in branches for key in list_at(each, "required")]
    for branch in branches:
        merged = _both(shared, branch)
        if keyword == "oneOf" and (properties := object_at(merged, "properties")):
            # With a property that another branch requires, the value might fit that one too.
            own = list_at(merged, "required")
            kept = [key for key in properties if key in own or key not in required]
            merged["properties"] = {key: properties[key] for key in kept}
        if merged.get("type") != []:
            yield merged


def _both(first: Json, second: Json) -> Json:
    """One schema that asks what each of the two does."""
    merged = second | first
    for key in (key for key in first if key in second):
        ours, theirs = first[key], second[key]
        are_numbers = scalars.is_number(ours) and scalars.is_number(theirs)
        match key, ours, theirs:
            case "required" | "allOf", list(), list():
                merged[key] = ours + theirs
            case "enum", list(), list():
                merged[key] = [each for each in ours if each in theirs]
            case "pattern", str(), str():
                merged[key] = patterns.both(ours, theirs)
            case "items", dict(), dict():
                merged[key] = {"allOf": [ours, theirs]}
            case "properties", dict(), dict():
                shared = (name for name in ours if name in theirs)
                both = {name: {"allOf": [ours[name], theirs[name]]} for name in shared}
                merged[key] = ours | theirs | both
            case "type", _, _ if ours != theirs:
                merged[key] = _common_types(_named_types(first), _named_types(second))
            case _ if are_numbers and key in _LOWER_BOUNDS:
                merged[key] = max(ours, theirs)
            case _ if are_numbers and key in _UPPER_BOUNDS:
                merged[key] = min(ours, theirs)
    return merged


def _common_types(ours: list[str], theirs: list[str]) -> list[str]:
    def allows(kinds: list[str], kind: str) -> bool:
        return kind in kinds or (kind == "integer" and "number" in kinds)

    return [kind for kind in _PYTHON_TYPES if allows(ours, kind) and allows(theirs, kind)]


def _schema_of(key: str, schema: Json) -> Any:
    if key in object_at(schema, "properties"):
        return schema["properties"][key]
    for pattern, each in object_at(schema, "patternProperties").items():
        if patterns.matches(pattern, key):
            return each
    return schema.get("additionalProperties")


def _is_worth_filling(key: str, schema: Json) -> bool:
    """A default is what the program is used to, and a dependency would bring more properties."""
    has_default = "default" in object_at(schema, "properties", key)
    return not has_default and key not in object_at(schema, "dependentRequired")


def _is_map(schema: Json, is_inside: bool) -> bool:
    """A tool that merely allows any arguments may well take none."""
    if object_at(schema, "additionalProperties") or object_at(schema, "patternProperties"):
        return True
    return is_inside and schema.get("additionalProperties") in (True, {})
