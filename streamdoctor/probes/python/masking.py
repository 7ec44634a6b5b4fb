"""Keeping credentials out of facts, which quote source lines and span attributes."""

import os
import re
from collections.abc import Iterable

_MASK = "REDACTED"
_SHORTEST_SECRET = 12
_SECRET_NAME = re.compile(
    r"(?i)(?:^|[^a-z])(?:(?:api)?key|token|secret|password|authorization|credentials?)$"
)
_KEY_SHAPE = re.compile(r"\b(?:sk-[\w-]{16,}|AIza[\w-]{30,})")

_secrets: set[str] = set()


def learn(named_values: Iterable[tuple[str, str]]) -> None:
    """Note the credentials among some headers or environment variables."""
    for name, value in named_values:
        secret = value.rpartition(" ")[2]
        if _SECRET_NAME.search(name) and len(secret) >= _SHORTEST_SECRET:
            _secrets.add(secret)


def learn_environment() -> None:
    learn(os.environ.items())


def masked(value: object, name: str = "") -> object:
    if isinstance(value, dict):
        return {str(key): masked(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked(item, name) for item in value]
    if isinstance(value, str):
        return _MASK if _SECRET_NAME.search(name) else masked_text(value)
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__}>"


def masked_text(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, _MASK)
    return _KEY_SHAPE.sub(_MASK, text)
