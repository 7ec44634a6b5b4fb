"""Made-up values fit their schemas."""

import datetime
import enum
import json
import re
import uuid
from decimal import Decimal
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, HttpUrl

from streamdoctor.scenarios.made_up.values import value_for
from streamdoctor.scenarios.made_up.words import Words

MARKER = re.compile("([bdfgkmprtvz][aeiou]){4}q")
STRING, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


def made(schema, seed=0):
    return value_for(schema, Words(seed, 0, "test"))


class Unit(enum.Enum):
    METRES = "m"
    FEET = "ft"


class Sum(BaseModel):
    kind: Literal["sum"]
    left: "Annotated[Sum | Number, Field(discriminator='kind')]"
    terms: "list[Sum]"
    parent: "Sum | None"


class Number(BaseModel):
    kind: Literal["number"]
    value: float = Field(gt=0, lt=1)


class Formats(BaseModel):
    day: datetime.date
    moment: datetime.datetime
    time: datetime.time
    wait: datetime.timedelta
    id: uuid.UUID
    page: HttpUrl
    old: IPv4Address
    new: IPv6Address
    price: Decimal


class Bounds(BaseModel):
    code: str = Field(pattern=r"^[A-Z]{3}-\d{2,4}$")
    short: str = Field(max_length=2)
    long: str = Field(min_length=30)
    year: int = Field(ge=1900, le=2100, multiple_of=4)
    debt: int = Field(lt=0)
    units: set[Unit] = Field(min_length=2)
    pair: tuple[int, str]
    by_unit: dict[Unit, int]
    anything: dict[str, Any]


@pytest.mark.parametrize("model", [Sum, Formats, Bounds])
def test_a_value_fits_a_pydantic_model(model):
    schema = model.model_json_schema()
    for seed in range(10):
        jsonschema.Draft202012Validator(schema).validate(made(schema, seed))
        model.model_validate_json(json.dumps(made(schema, seed)))


# What `z.toJSONSchema` of zod 4 gives, for drafts 2020-12 and 7.
FROM_ZOD = json.loads(Path(__file__).with_name("zod_schemas.json").read_text())
BY_HAND = [
    {"allOf": [{"properties": {"a": INTEGER}}, {"properties": {"a": {"minimum": 50}}}]},
    {"allOf": [{"type": ["string", "number"]}, INTEGER, {"maximum": -3}]},
    {"properties": {"a": STRING, "b": STRING}, "oneOf": [{"required": [k]} for k in "ab"]},
    {"type": "object", "patternProperties": {"^x-": INTEGER}, "additionalProperties": False},
    {"type": "object", "minProperties": 3, "additionalProperties": INTEGER},
    {"properties": {"a": STRING, "b": STRING, "c": False}, "maxProperties": 1},
    {"type": "array", "contains": {"const": 5}, "items": INTEGER, "minItems": 2},
    {"type": "array", "maxItems": 0},
    {"type": "number", "multipleOf": 0.25, "exclusiveMinimum": 0, "maximum": 0.5},
    {"type": "string", "pattern": r"^(ab|cd)+[^a-z]\w*\.$", "minLength": 12},
    {"$ref": "#/definitions/a~1b", "definitions": {"a/b": {"enum": [None, 3]}}},
    {"type": "integer", "examples": ["three"]},
]


@pytest.mark.parametrize("schema", FROM_ZOD + BY_HAND)
def test_a_value_fits_its_schema(schema):
    validator = jsonschema.validators.validator_for(schema)
    for seed in range(10):
        validator(schema, format_checker=validator.FORMAT_CHECKER).validate(made(schema, seed))


@pytest.mark.parametrize(
    "schema",
    [STRING, {}, {"anyOf": [NULL, STRING]}, {"type": ["null", "string"]}, {"pattern": "^[a-z]+$"}],
)
def test_a_free_string_is_a_marker_of_the_seed_and_never_null(schema):
    assert MARKER.fullmatch(made(schema))
    assert made(schema, 1) == made(schema, 1) != made(schema, 2)


@pytest.mark.parametrize("given", [{"examples": ["rm -r build"]}, {"example": "rm -r build"}])
def test_an_example_is_never_sent(given):
    assert MARKER.fullmatch(made(STRING | given))


def test_an_optional_property_is_filled_if_it_is_cheap_and_has_no_default():
    properties = {"usual": STRING | {"default": "a"}, "dear": {"minLength": 300}, "cheap": STRING}
    assert list(made({"properties": properties})) == ["cheap"]


def test_many_optional_properties_give_a_short_value():
    value = made({"properties": {f"key{at}": STRING for at in range(200)}})
    assert 100 < len(json.dumps(value)) < 200


def test_a_tool_that_allows_any_arguments_gets_none():
    assert made({"type": "object", "additionalProperties": True}) == {}


@pytest.mark.parametrize(
    "rest",
    [
        {"properties": {"a": {"$ref": "#"}}, "required": ["a"]},
        {"enum": ["text"]},
        {"required": ["a"], "properties": {"a": {"minItems": 10**9, "items": {"minItems": 10**9}}}},
    ],
)
def test_an_object_that_nothing_small_fits_is_empty(rest):
    assert made({"type": "object"} | rest) == {}


keywords = st.sampled_from(
    [
        *("type", "$ref", "allOf", "anyOf", "oneOf", "enum", "examples", "format", "pattern"),
        *("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
        *("items", "prefixItems", "contains", "uniqueItems", "minItems", "maxItems"),
        *("minLength", "minProperties", "minimum", "exclusiveMaximum", "multipleOf"),
    ]
)
leaves = [None, True, False, 0, -2, 0.3, 10**400, "#", "#/items/0", "(", "a{9}", "string", "array"]
anything = st.recursive(
    st.sampled_from(leaves),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keywords, inner, max_size=4),
    max_leaves=12,
)


@given(st.dictionaries(keywords, anything, max_size=5))
def test_a_bad_schema_still_gives_json(schema):
    json.dumps(made(schema), allow_nan=False)
    assert isinstance(made(schema | {"type": "object"}), dict)


@pytest.mark.parametrize(
    ("link", "is_required"),
    [
        (lambda to: to, False),
        (lambda to: {"anyOf": [to, NULL]}, True),
        (lambda to: {"type": "array", "items": to}, True),
    ],
)
def test_types_that_all_refer_to_each_other_give_a_short_value(link, is_required):
    links = {name: link({"$ref": f"#/$defs/{name}"}) for name in "abcdefghi"}
    node = {"properties": links, "required": list(links) if is_required else []}
    properties = {"first": {"$ref": "#/$defs/a"}, "last": STRING}
    schema = {"$defs": dict.fromkeys(links, node), "properties": properties}
    schema["required"] = list(properties)
    jsonschema.validate(made(schema), schema)
    assert len(json.dumps(made(schema))) < 2_000
