"""Telling what is a secret, and masking it, both in facts and in recordings.

It lives in the probe, which can import nothing else of streamdoctor. `storage.redact` says where
in a request to look, and leaves the telling to this module.
"""

import binascii
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

MASK = "REDACTED"
# A shorter value is a placeholder, and masking it would damage ordinary words.
SHORTEST_SECRET = 8
# Facts quote a program's source and output, where a placeholder such as "test-key" is common.
_SHORTEST_IN_FACTS = 12

_SECRET_NAME = re.compile(
    r"(?i)(?:^|[^a-z])(?:(?:api)?key|token|secret|password|authorization|credentials?)$"
)
_HINT_IN_NAME = re.compile("(?i)key|token|secret|auth|pass|sig")
_KEY_SHAPE = re.compile(r"\b(?:sk-[\w-]{16,}|AIza[\w-]{30,})")

_learnt: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def may_be_secret(name: str, value: str) -> bool:
    """The wider test, for the headers and query values that a recording leaves out anyway."""
    looks_random = len(value) >= 16 and any(map(str.isdigit, value))
    return is_secret_name(name) or bool(_HINT_IN_NAME.search(name)) or looks_random


def secrets_in(credential: str) -> Iterator[str]:
    """A credential without its scheme, such as `Bearer`, and the password in a `Basic` one."""
    scheme, _, token = credential.strip().partition(" ")
    yield token.strip() or scheme
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = binascii.a2b_base64(token).decode().partition(":")
            yield password or user


def scrub(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def learn(named_values: Iterable[tuple[str, str]]) -> None:
    """Note the secrets among some headers or environment variables, for `masked` to hide."""
    for name, value in named_values:
        if is_secret_name(name):
            secrets = [*secrets_in(value), value.rpartition(" ")[2]]
            _learnt.update(secret for secret in secrets if len(secret) >= _SHORTEST_IN_FACTS)


def learn_environment() -> None:
    learn(os.environ.items())


def masked(value: object, name: str = "") -> object:
    if isinstance(value, dict):
        return {str(key): masked(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked(item, name) for item in value]
    if isinstance(value, str):
        return MASK if is_secret_name(name) else masked_text(value)
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__}>"


def masked_text(text: str) -> str:
    return _KEY_SHAPE.sub(MASK, scrub(text, _learnt))
