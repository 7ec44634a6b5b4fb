"""Keeping credentials off the disk. Headers and query values are kept by allow-list."""

import base64
import json
import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit, urlunsplit

from streamdoctor.model.trace import Request
from streamdoctor.probes.python.masking import MASK, SHORTEST_SECRET, may_be_secret, secrets_in
from streamdoctor.probes.python.masking import scrub as scrub

Headers = Iterable[tuple[str, str]]

_KEPT_HEADERS = frozenset(
    {
        "accept",
        "anthropic-beta",
        "anthropic-version",
        "cache-control",
        "content-type",
        "openai-beta",
        "retry-after",
        "retry-after-ms",
        "user-agent",
        "x-accel-buffering",
        "x-should-retry",
        "x-stainless-retry-count",
        "x-vercel-ai-ui-message-stream",
    }
)
# Dropped like any other header, but their values are not credentials.
_PLAIN_HEADERS = re.compile(
    r"host|connection|expect|origin|referer|date|te|(content|transfer|accept|sec|x-stainless)-.*"
    r"|x-goog-api-client|x-amz-date|x-fern-.*|x-title|http-referer"
)
_KEPT_QUERY = frozenset({"alt", "api-version", "beta", "starting_after", "stream"})
# In a request's body: the name of a credential, as a tool's settings have them, and a URL.
_CREDENTIAL_FIELD = re.compile(
    r'"(?:[\w-]*(?:api[_-]?key|(?:access|auth|bearer|session)[_-]?token|secret|access[_-]key)'
    r'|x-[\w-]*(?:key|token)|authorization(?:_token)?)"\s*:\s*"((?:[^"\\]|\\.)+)',
    re.IGNORECASE,
)
_URL_FIELD = re.compile(r'"(?:\w+_)?url"\s*:\s*"(https?://[^"\\]+)')
_MODEL_FIELD = re.compile(r'"model"\s*:\s*"([^"]+)')


def public_headers(headers: Headers) -> dict[str, str]:
    return {name.lower(): value for name, value in headers if name.lower() in _KEPT_HEADERS}


def public_url(url: str) -> str:
    """The URL with no user, password or fragment, and with unknown query values masked."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    query = [_public_pair(*pair) for pair in parse_qsl(parts.query, keep_blank_values=True)]
    host = parts.netloc.rpartition("@")[2]
    return urlunsplit((parts.scheme, host, parts.path, urlencode(query), ""))


def public_request(
    method: str, url: str, headers: Headers, body: str | bytes | None
) -> tuple[Request, frozenset[str]]:
    """The request as it may be stored, and the secrets that were left out of it."""
    headers = list(headers)
    text = body.decode(errors="replace") if isinstance(body, bytes) else body
    found = {*_header_secrets(headers), *_url_secrets(url), *_body_secrets(text or "")}
    # Gateways name the model in a header too.
    found -= set(_MODEL_FIELD.findall(text or ""))
    secrets = frozenset(
        form for secret in found if len(secret) >= SHORTEST_SECRET for form in _forms(secret)
    )
    kept = {name: scrub(value, secrets) for name, value in public_headers(headers).items()}
    body = scrub(text, secrets) if text else text
    return Request(method, scrub(public_url(url), secrets), kept, body), secrets


def _public_pair(name: str, value: str) -> tuple[str, str]:
    if not value:
        return MASK, ""  # A name that stands alone may itself be the key.
    return name, value if name in _KEPT_QUERY else MASK


def _header_secrets(headers: Headers) -> Iterable[str]:
    for name, value in headers:
        name = name.lower()
        if name in _KEPT_HEADERS or _PLAIN_HEADERS.fullmatch(name):
            continue
        if name.endswith("authorization"):
            yield from secrets_in(value)
        elif name == "cookie":
            yield from (pair.partition("=")[2].strip() for pair in value.split(";"))
        elif may_be_secret(name, value):
            yield value.strip()


def _url_secrets(url: str) -> Iterable[str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    if login := unquote(parts.netloc.rpartition("@")[0]):
        user, _, password = login.partition(":")
        yield password or user
        yield base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
    for name, value in parse_qsl(parts.query):
        if name not in _KEPT_QUERY and may_be_secret(name, value):
            yield value


def _body_secrets(body: str) -> Iterable[str]:
    for value in _CREDENTIAL_FIELD.findall(body):
        yield from secrets_in(value)
    for url in _URL_FIELD.findall(body):
        yield from _url_secrets(url)


def _forms(secret: str) -> set[str]:
    """A server may echo a secret as it is, in a JSON string, or in a URL."""
    in_json = json.dumps(secret)[1:-1]
    return {secret, in_json, in_json.replace("/", "\\/"), quote(secret, safe="", errors="replace")}
