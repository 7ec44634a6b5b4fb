"""Finding the provider's own reason inside the error that a gateway made of it."""

from collections.abc import Iterator
from typing import Any

from streamdoctor.model import jsonio

# OpenRouter has `metadata.raw`, Bedrock `originalMessage`, and the rest a nested error or cause.
_REASON_KEYS = ("raw", "originalMessage", "original_message", "message", "error", "cause", "detail")
_MOST_LEVELS = 8


def inner_reason(error: Any, message: str) -> str | None:
    """The most deeply wrapped words in `error`, unless they are just its own `message`."""
    found = (each for each in _reasons(error, "", 0) if each[1] != message.strip())
    _, reason = max(found, key=lambda each: each[0], default=(0, None))
    return reason


def _reasons(value: Any, key: str, level: int) -> Iterator[tuple[int, str]]:
    if level > _MOST_LEVELS:
        return
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _reasons(child, name, level + 1)
    elif isinstance(value, list):
        for child in value:
            yield from _reasons(child, key, level + 1)
    elif isinstance(value, str) and key in _REASON_KEYS and value.strip():
        # A gateway may quote the provider's whole body after some words of its own.
        quoted = jsonio.parsed(value[value.find("{") : value.rfind("}") + 1])
        inner = list(_reasons(quoted, "", level)) if isinstance(quoted, dict) else []
        yield from inner or [(level, value.strip())]
