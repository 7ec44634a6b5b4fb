"""A value that fits a JSON Schema, with a marker in each free string."""

from typing import Any

from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.made_up.words import Words


def value_for(schema: Json, words: Words) -> Any:
    match schema.get("type", "object"):
        case "object":
            return {
                key: value_for(each, words) for key, each in schema.get("properties", {}).items()
            }
        case "array":
            return [value_for(schema.get("items", {}), words)]
        case "integer" | "number":
            return words.random.randint(2, 9)
        case "boolean":
            return True
    return words.marker()
