"""Masking credentials in what is about to be written or printed. Nothing is judged after it."""

import binascii
import functools
import json
import os
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from . import credentials

MASK = "REDACTED"
# The key that a program is given when it has none.
DUMMY_KEY = "streamdoctor-dummy-key"
# Facts quote a program's source and output, where a placeholder such as "test-key" is common.
_SHORTEST_LEARNT = 12
# Of a secret that an excerpt cuts.
_SHORTEST_PIECE = 6
_CUT = "…"

# A secret's first characters, its length and its checksum: enough to know it again, and no more.
Fingerprint = tuple[str, int, int]

_learnt: set[str] = set()
_environment_learnt: dict[Any, Any] = {}


def learn(secrets: Iterable[str]) -> None:
    """Note some secrets, for `masked` to hide from now on."""
    _learnt.update(form for secret in _worth_learning(secrets) for form in forms(secret))


def learn_environment() -> None:
    # To decode every variable would cost more than the call in which this is done.
    as_stored = getattr(os.environ, "_data", os.environ)
    if as_stored != _environment_learnt:
        _environment_learnt.clear()
        _environment_learnt.update(as_stored)
        learn(in_environment())


def in_environment() -> set[str]:
    return in_variables(os.environ.items())


def in_variables(variables: Iterable[tuple[str, str]]) -> set[str]:
    """Return the secrets among environment variables or headers."""
    return {secret for variable in list(variables) for secret in _in_variable(variable)}


# The probe looks at the same ones for each response.
@functools.lru_cache(maxsize=1024)
def _in_variable(variable: tuple[str, str]) -> set[str]:
    return _worth_learning(credentials.in_variables([variable]))


def learnt() -> frozenset[str]:
    return frozenset(_learnt)


def fingerprints() -> list[Fingerprint]:
    """How the probe tells streamdoctor of the secrets that only the program has."""
    return [(secret[:4], len(secret), _checksum(secret)) for secret in sorted(_learnt)]


def recognised(text: str, known: Iterable[Fingerprint]) -> Iterator[str]:
    for start, length, checksum in known:
        at = -1
        while (at := text.find(start, at + 1)) >= 0:
            if _checksum(text[at : at + length]) == checksum:
                yield text[at : at + length]
                break


def forms(secret: str) -> set[str]:
    """A secret as it is, in a URL, in a JSON string, and in JSON inside such a string."""
    in_json = json.dumps(secret)[1:-1]
    return {
        secret,
        quote(secret, safe="", errors="replace"),
        in_json,
        in_json.replace("/", "\\/"),
        in_json.replace("&", "\\u0026").replace("<", "\\u003c").replace(">", "\\u003e"),
        json.dumps(secret, ensure_ascii=False)[1:-1],
        json.dumps(in_json)[1:-1],
    }


def scrub(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def masked(value: Any, name: str = "") -> Any:
    """A copy of plain data, such as a fact."""
    if isinstance(value, dict):
        return {scrub(key, _learnt): masked(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(masked(item, name) for item in value)
    if isinstance(value, str):
        return MASK if credentials.is_credential(name, value) else masked_text(value)
    return value


def masked_text(text: str) -> str:
    if len(text) < credentials.SHORTEST_SECRET:
        return text
    text = scrub(text, _learnt)
    text = scrub(text, set(credentials.in_text(text)))
    if _CUT in text:
        # The dummy key starts with "stream", and so does many a word at which a line is cut.
        for secret in _learnt - {DUMMY_KEY}:
            text = _without_pieces(text, secret)
    return text


def masked_command(line: str) -> str:
    """Mask a command line, which may hold a password that is too short to be masked elsewhere."""
    places = {match.span(1) for match in credentials.passwords_in_command(line)}
    for start, end in sorted(places, reverse=True):
        line = line[:start] + MASK + line[end:]
    return masked_text(line)


def _without_pieces(text: str, secret: str) -> str:
    if secret[:_SHORTEST_PIECE] in text or secret[-_SHORTEST_PIECE:] in text:
        for size in range(len(secret) - 1, _SHORTEST_PIECE - 1, -1):
            text = text.replace(secret[:size] + _CUT, MASK + _CUT)
            text = text.replace(_CUT + secret[-size:], _CUT + MASK)
    return text


def _worth_learning(secrets: Iterable[str]) -> set[str]:
    long_enough = (secret for secret in secrets if len(secret) >= _SHORTEST_LEARNT)
    return set(filter(credentials.is_distinctive, long_enough))


def _checksum(text: str) -> int:
    return binascii.crc32(text.encode(errors="replace"))
