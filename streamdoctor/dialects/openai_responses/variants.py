"""A response repeats the settings of its request. Some clients learn the text's format there."""

from dataclasses import replace
from functools import partial

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

_NULL_UNLESS_SET = ("max_output_tokens", "previous_response_id")


def variant_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    return replace(dialect, rewrite=partial(_with_echo, ask.echo))


def _with_echo(echo: Json, value: Json) -> Json:
    if isinstance(value.get("response"), dict):
        return value | {"response": _with_echo(echo, value["response"])}
    if value.get("object") != "response":
        return value
    # A field that a shape has left out, or made null, stays so.
    return value | {
        key: echo[key]
        for key, usual in value.items()
        if key in echo and (usual is not None or key in _NULL_UNLESS_SET)
    }
