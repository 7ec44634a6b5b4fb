"""Telling what is a credential, by its name, its place and its look.

It lives in the probe, which can import nothing else of streamdoctor.
"""

import binascii
import functools
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

# A shorter value is a placeholder, and masking it everywhere would damage ordinary words.
SHORTEST_SECRET = 8

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These two are matched against a name's words: "aws bearer token bedrock".
_SURE_NAME = re.compile(
    r"(?:api|access|secret|private|subscription|account|master|license) ?key\b"
    r"|(?:api|access|auth|bearer|session|refresh|security|sas|\bid) ?token\b"
    r"|(?:secret|password|passwd|passphrase|authorization|credential|cookie)s?\b"
    r"|connection ?string\b"
)
_LIKELY_NAME = re.compile(r"\b(?:keys?|token|pat|pass|pwd|auth|jwt|bearer|sig|dsn)\b")
# A name that is about a credential, or about another kind of key or token.
_PLAIN_NAME = re.compile(
    r"\b(?:file|path|dir|url|uri|endpoint|name|type|mode|method|header|env|sock|id|arn|limit)$"
    r"|\b(?:cache|idempotency|partition|sort|primary|object|public|page|stop|eos|bos) (?:key|token)"
)
_PLAIN_HEADER = re.compile(r"(?i)(?:id|model|deployment|version|name|organization|project)$")
_HINT_IN_HEADER = re.compile("(?i)key|token|secret|auth(?!or$)|pass|sig")
_ORDINARY_WORD = re.compile("[A-Za-z][a-z]{0,13}")

# What people and models wrote, and the schemas of tools. A `key` or `token` there is only data.
_CONVERSATION = frozenset(
    {"messages", "input", "contents", "prompt", "system", "instructions", "chat_history"}
    | {"choices", "candidates", "output", "content", "text", "delta", "arguments"}
    | {"properties", "input_schema", "schema", "logit_bias"}
)
_GROUP_OF_CREDENTIALS = re.compile(r"(?i)(?:auth|authentication|credentials?|secrets)$")

# In each, group 1 is the credential.
_LOGIN = re.compile(r"""://[^\s/:@"'\\]{0,256}:([^\s/@"'\\]{1,256})@""")
_SHAPES = (
    re.compile(r"(sk-(?<!\wsk-)(?=[a-z_-]{0,64}[A-Z0-9])[\w-]{16,})"),
    re.compile(r"(AIza[\w-]{30,})"),
    re.compile(r"PRIVATE KEY-----((?:[\w+/=\s]|\\+[nr/]){16,})-----END"),
)
# One pattern for each word, in lower case, since a search that starts with a literal is quick.
_VALUE = r"""\\*["']? ?[:=] ?\\*["']?(?:bearer |basic )?([^\s"'\\;&,()\[\]{}<>]{12,})"""
_ASSIGNMENTS = [
    re.compile(word + _VALUE)
    for word in ("key", "token", "sig", "secret", "password", "pwd", "authorization")
]
_ASSIGNED_NAME = re.compile(
    r"(?:api|access|secret|private|account)[_-]?key|secret|password|pwd|authorization"
    r"|(?:api|access|auth|bearer|session|refresh)[_-]?token|[?&](?:key|token|sig)"
)
_LONGEST_QUALIFIER = len("account_")
# An option with `user:password`, as curl and HTTPie take it. Digits alone are a port or an id.
_LOGIN_OPTION = re.compile(
    r"""(?:^|[\s'"])(?:-[A-Za-z]*[uUa][ =]?|--(?:[a-z]+-)?(?:user|auth|login)[ =])"""
    r"""['"\\]*[^\s'":/-][^\s'":/]*:(?!//|\d+\b)([^\s'"\\]+)"""
)
_PASSWORD_OPTION = re.compile(
    r"""(?:^|[\s'"])--(?:[a-z]+-)*(?:password|passwd|pass|oauth2-bearer)[ =]"""
    r"""['"\\]*([^\s'"\\-][^\s'"\\]*)"""
)
_ONE_TOKEN = re.compile(r"[\w+/=.~-]{12,}")
_CONNECTION_PASSWORD = re.compile(r"(?i)(?:^|;) ?(?:password|pwd)=([^;\s]+)")


def looks_random(value: str) -> bool:
    has_both = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    is_mixed_case = len(value) >= 20 and value not in (value.lower(), value.upper())
    return len(value) >= 12 and " " not in value and (has_both or is_mixed_case)


def is_distinctive(secret: str) -> bool:
    """It can be masked wherever it occurs, and take no ordinary word with it."""
    return len(secret) >= SHORTEST_SECRET and not _ORDINARY_WORD.fullmatch(secret)


def is_credential(name: str, value: str) -> bool:
    """Whether a field, an attribute or an environment variable holds one."""
    words = _words(name)
    if not value or _PLAIN_NAME.search(words):
        return False
    if _SURE_NAME.search(words):
        return True
    if not _LIKELY_NAME.search(words):
        return False
    # A field's `key` is often a plain name. A variable's is not, and nor is a token.
    token = value.rpartition(" ")[2]
    if (name.isupper() or words.endswith("token")) and _ONE_TOKEN.fullmatch(token):
        return is_distinctive(token)
    return looks_random(token)


def may_be_secret(name: str, value: str) -> bool:
    """The wider test, for the headers and query values that a recording leaves out anyway."""
    if _HINT_IN_HEADER.search(name) or is_credential(name, value):
        return True
    is_random = len(value) >= 16 and any(map(str.isdigit, value))
    return is_random and not _PLAIN_HEADER.search(name)


def secrets_in(credential: str) -> Iterator[str]:
    """A credential without its scheme, such as `Bearer`, and the secrets that it is made of."""
    credential = credential.strip()
    scheme, _, token = credential.partition(" ")
    if token and scheme.lower() in ("bearer", "basic", "token", "key", "api-key", "apikey"):
        credential = token.strip()
    yield credential
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = binascii.a2b_base64(token).decode().partition(":")
            yield password or user
    # A list of keys, or a key after a scheme of a gateway's own.
    if not credential.startswith("{"):
        yield from filter(looks_random, re.split(r"[\s,]+", credential))
    yield from _in_address(credential)


def in_text(text: str) -> Iterator[str]:
    """The credentials in free text, where only their look can tell them."""
    for shape in _SHAPES:
        yield from shape.findall(text)
    for value in (*_LOGIN.findall(text), *_assigned(text)):
        # Source code assigns names, such as `settings.password`, and documents have examples.
        if is_distinctive(value) and any(map(str.isdigit, value)) and value[0] not in "${<":
            yield value


def passwords_in_command(line: str) -> list[re.Match[str]]:
    """Find each login's password by its place, however short it is. Group 1 is the password."""
    patterns = (_LOGIN_OPTION, _PASSWORD_OPTION, _LOGIN)
    found = (match for pattern in patterns for match in pattern.finditer(line))
    return [match for match in found if match[1][0] not in "${"]


def in_variables(variables: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The secrets among environment variables, or among headers."""
    for name, value in variables:
        is_path = value.startswith(("/", "./", "~/")) and ("." in value or not looks_random(value))
        if name in ("PWD", "OLDPWD") or is_path:
            continue
        yield from _in_address(value)
        for _, credential in in_fields(value, name):
            yield from secrets_in(credential)


def in_fields(value: object, name: str = "", parent: str = "") -> Iterator[tuple[str, str]]:
    """Each credential in parsed JSON, with the name of its field. The conversation is left out."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in _CONVERSATION:
                yield from in_fields(item, str(key), name)
    elif isinstance(value, list):
        for item in value:
            yield from in_fields(item, name, parent)
    elif isinstance(value, str):
        if is_credential(name, value) or _is_in_group(parent, name, value):
            yield name, value
        elif name != "description":
            yield from ((name, secret) for secret in _in_address(value))
        if value.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                yield from in_fields(json.loads(value), name)


def _assigned(text: str) -> Iterator[str]:
    """The values that follow a credential's name, as in `api_key=...` or `"password": "..."`."""
    # Through ASCII, so that each character stays in its place.
    lowered = text.encode("ascii", "replace").lower().decode()
    for pattern in _ASSIGNMENTS:
        for match in pattern.finditer(lowered):
            start = max(0, match.start() - _LONGEST_QUALIFIER)
            if _ASSIGNED_NAME.search(lowered, start, match.start(1)):
                yield text[match.start(1) : match.end(1)]


def _is_in_group(parent: str, name: str, value: str) -> bool:
    if parent.lower().endswith("headers"):
        return bool(value) and may_be_secret(name, value)
    if not _GROUP_OF_CREDENTIALS.search(parent) or _PLAIN_NAME.search(_words(name)):
        return False
    return bool(value and _LIKELY_NAME.search(_words(name))) or looks_random(value)


def _in_address(value: str) -> list[str]:
    """The password in a URL or in a connection string."""
    return _LOGIN.findall(value) + _CONNECTION_PASSWORD.findall(value)


@functools.lru_cache(maxsize=1024)
def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()
