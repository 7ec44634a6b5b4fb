"""Keeping credentials off the disk. Headers and query values are kept by allow-list."""

import base64
import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit, urlunsplit

from streamdoctor.model import jsonio
from streamdoctor.model.errors import LimitExceeded
from streamdoctor.model.trace import Request
from streamdoctor.probes.python import credentials, masking
from streamdoctor.probes.python.credentials import may_be_secret, secrets_in
from streamdoctor.probes.python.masking import MASK, forms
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
        "x-amzn-errortype",
        "x-should-retry",
        "x-stainless-retry-count",
        "x-vercel-ai-data-stream",
        "x-vercel-ai-ui-message-stream",
    }
)
# Dropped like any other header, but their values are not credentials.
_PLAIN_HEADERS = re.compile(
    r"host|connection|expect|origin|referer|date|te|(content|transfer|accept|sec|x-stainless)-.*"
    r"|x-goog-api-client|x-amz-date|x-fern-.*|x-title|http-referer"
)
_KEPT_QUERY = frozenset({"alt", "api-version", "beta", "starting_after", "stream"})
# For a body that does not parse.
_STRING_FIELD = re.compile(r'"([\w.-]{1,64})"\s*:\s*"((?:[^"\\]|\\.)+)')
_URL_FIELD = re.compile(r'"(?:\w+_)?url"\s*:\s*"(https?://[^"\\]+)')
_MODEL_FIELD = re.compile(r'"model"\s*:\s*"([^"]+)')


def public_headers(headers: Headers, secrets: frozenset[str]) -> dict[str, str]:
    lowered = ((name.lower(), value) for name, value in headers)
    return {name: scrub(value, secrets) for name, value in lowered if name in _KEPT_HEADERS}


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
    found = {*_header_secrets(headers), *_url_secrets(url)}
    # Gateways name the model in a header too.
    found -= set(_MODEL_FIELD.findall(text or ""))
    body, secrets = _public_body(text or "", found)
    kept = public_headers(headers, secrets)
    return Request(method, scrub(public_url(url), secrets), kept, text and body), secrets


def public_text(body: str) -> str:
    """Return a request's body without its credentials, however short they are."""
    return _public_body(body, set())[0]


def _public_body(text: str, known: set[str]) -> tuple[str, frozenset[str]]:
    fields = set(_credential_fields(text))
    found = known | set(credentials.in_text(text))
    found.update(secret for _, value in fields for secret in secrets_in(value))
    found.update(secret for url in _URL_FIELD.findall(text) for secret in _url_secrets(url))
    for secret in masking.in_environment():
        if any(form in text for form in forms(secret)):
            found.add(secret)
    distinctive = filter(credentials.is_distinctive, found)
    secrets = frozenset(form for secret in distinctive for form in forms(secret))
    text = scrub(text, secrets)
    for name, value in fields:
        if not credentials.is_distinctive(value):
            text = _masked_in_field(text, name, value)
    return text, secrets


def _credential_fields(body: str) -> Iterable[tuple[str, str]]:
    try:
        return credentials.in_fields(jsonio.loads(body))
    except (ValueError, LimitExceeded):
        pairs = [*_STRING_FIELD.findall(body), *parse_qsl(body)]
        return [pair for pair in pairs if credentials.is_credential(*pair)]


def _masked_in_field(body: str, name: str, password: str) -> str:
    """A password that is short or an ordinary word is masked only where it is known to be one."""
    spellings = "|".join(map(re.escape, sorted(forms(password))))
    as_value = rf'({re.escape(name)}\\*"\s*:\s*\\*")(?:{spellings})(?=\\*")'
    in_login = rf"(://[^\s/:@]{{0,256}}:)(?:{spellings})(?=@)"
    in_settings = rf'((?i:password|pwd)=)(?:{spellings})(?=[;&"\\]|$)'
    for pattern in (as_value, in_login, in_settings):
        body = re.sub(pattern, rf"\1{MASK}", body)
    return body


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
