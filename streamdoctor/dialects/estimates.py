"""Token counts and embeddings for side calls. They follow from the input, and mean nothing."""

import math
import struct
from base64 import b64encode
from hashlib import shake_128
from typing import Any

from streamdoctor.model import jsonio

# Large enough that no program shortens its prompt to fit.
CONTEXT_TOKENS = 131_072
_BYTES_PER_TOKEN = 4
_MOST_DIMENSIONS = 8_192


def token_count(value: Any) -> int:
    return len(jsonio.dumps(value)) // _BYTES_PER_TOKEN + 1


def inputs_in(value: Any) -> list[Any]:
    """One text, one list of tokens, or a list of either."""
    if isinstance(value, list) and not any(type(item) is int for item in value):
        return value
    return [value]


def embedding(value: Any, asked_size: Any, usual_size: int) -> list[float]:
    """A vector of length 1, which is the same for the same value."""
    is_size = type(asked_size) is int and 0 < asked_size <= _MOST_DIMENSIONS
    digest = shake_128(jsonio.dumps(value)).digest(asked_size if is_size else usual_size)
    # No part is negative, so any two are alike, and a search with a threshold finds something.
    parts = [byte + 1 for byte in digest]
    length = math.hypot(*parts)
    return [round(part / length, 6) for part in parts]


def packed(vector: list[float]) -> str:
    return b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
