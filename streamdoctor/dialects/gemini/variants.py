"""Without `alt=sse`, the events come as the elements of one JSON array."""

from dataclasses import replace

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model.ask import ModelRequest

JSON_ARRAY = "json-array"


def variant_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    if ask.variant == JSON_ARRAY:
        return replace(dialect, framing="json-array")
    return dialect
