"""Plain replies to the calls that a program makes on the way to its stream."""

import re
from functools import reduce
from typing import Any

from streamdoctor.dialects.asking import path_of
from streamdoctor.dialects.registry import APIS
from streamdoctor.model.jsonio import Json


def side_reply(method: str, path: str, body: Json) -> Json | None:
    """None if the path is not one of those.

    Ask this before `dialect_at`: Bedrock and Vertex take some at the path of a model's call.
    """
    path = path_of(path)
    replies = [
        call.reply(path, body)
        for api in APIS
        for call in api.side_calls
        if call.method == method and re.search(f"(?:{call.path_ending})$", path)
    ]
    return reduce(_merged, replies) if any(replies) else None


def _merged(first: Any, second: Any) -> Any:
    """Several providers have `/v1/models`. One reply with the fields of each suits them all."""
    if isinstance(first, dict) and isinstance(second, dict):
        return second | {key: _merged(value, second.get(key)) for key, value in first.items()}
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return list(map(_merged, first, second))
    return first
