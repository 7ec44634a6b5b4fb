"""The JSON Schema of `--json` output, made from the record types. `make docs` publishes it."""

import json

from pydantic import TypeAdapter

from streamdoctor.model.records import (
    Difference,
    Event,
    Finding,
    Gone,
    ProgramResult,
    Result,
    Summary,
)


def schema() -> str:
    records = Result | ProgramResult | Finding | Difference | Event | Gone | Summary
    made = TypeAdapter(records).json_schema(mode="serialization")
    # Every field is always written, and later releases may add more.
    for record in made["$defs"].values():
        record["required"] = list(record["properties"])
        for field in record["properties"].values():
            field.pop("title", None)
            field.pop("default", None)
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of streamdoctor's --json output",
    }
    return json.dumps(head | made, indent=1) + "\n"
