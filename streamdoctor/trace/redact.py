"""Keeping credentials off the disk. Headers and query values are kept by allow-list."""

import base64
import json
import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit, urlunsplit

from streamdoctor.trace.model import Request

Headers = Iterable[tuple[str, str]]

# A shorter value is a placeholder, and scrubbing it would damage ordinary words.
SHORTEST_SECRET = 8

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
_CREDENTIAL_FIELD = re.compile(
    r'("(?:api[_-]?key|x-api-key|authorization(?:_token)?|access_token|client_secret)"\s*:\s*")'
    r'((?:[^"\\]|\\.)+)',
    re.IGNORECASE,
)
_MASK = "REDACTED"


def public_headers(headers: Headers) -> dict[str, str]:
    return {name.lower(): value for name, value in headers if name.lower() in _KEPT_HEADERS}


def public_url(url: str) -> str:
    """The URL with no user, password or fragment, and with unknown query values masked."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    query = [
        (name, value if name in _KEPT_QUERY else _MASK) if value else (_MASK, "")
        for name, value in parse_qsl(parts.query, keep_blank_values=True)
    ]
    host = parts.netloc.rpartition("@")[2]
    return urlunsplit((parts.scheme, host, parts.path, urlencode(query), ""))


def public_request(
    method: str, url: str, headers: Headers, body: str | bytes | None
) -> tuple[Request, frozenset[str]]:
    """The request as it may be stored, and the secrets that were left out of it."""
    headers = list(headers)
    text = body.decode(errors="replace") if isinstance(body, bytes) else body
    found = [*_header_secrets(headers), *_url_secrets(url)]
    if text:
        found += [match[2] for match in _CREDENTIAL_FIELD.finditer(text)]
    secrets = frozenset(
        form for secret in found if len(secret) >= SHORTEST_SECRET for form in _forms(secret)
    )
    kept = {name: scrub(value, secrets) for name, value in public_headers(headers).items()}
    body = scrub(text, secrets) if text else text
    return Request(method, scrub(public_url(url), secrets), kept, body), secrets


def scrub(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, _MASK)
    return text


def _header_secrets(headers: Headers) -> Iterable[str]:
    for name, value in headers:
        name = name.lower()
        if name in _KEPT_HEADERS or _PLAIN_HEADERS.fullmatch(name):
            continue
        scheme, _, token = value.strip().partition(" ")
        if name.endswith("authorization") and token:
            yield token
            if scheme.lower() == "basic":
                yield _basic_password(token)
        elif name == "cookie":
            yield from (pair.partition("=")[2].strip() for pair in value.split(";"))
        elif re.search("key|token|secret|auth|pass", name) or re.search(r"\d", value):
            yield value.strip()


def _basic_password(token: str) -> str:
    try:
        return base64.b64decode(token).decode().partition(":")[2]
    except ValueError:
        return ""


def _url_secrets(url: str) -> Iterable[str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    if login := unquote(parts.netloc.rpartition("@")[0]):
        yield login.partition(":")[2] or login
        yield base64.b64encode(login.encode()).decode()
    for name, value in parse_qsl(parts.query):
        if name not in _KEPT_QUERY and name != "model":
            yield value


def _forms(secret: str) -> set[str]:
    """A server may echo a secret as it is, in a JSON string, or in a URL."""
    in_json = json.dumps(secret)[1:-1]
    return {secret, in_json, in_json.replace("/", "\\/"), quote(secret, safe="", errors="replace")}


_ERROR_MARK = re.compile(
    rb'"(?:error|detail)"\s*:\s*[{"]|[:"] ?(?:error|ERROR|RUN_ERROR)\b|\berror:|response\.failed'
    rb"|:exception-type"
)
TimedChunk = tuple[float | None, bytes]


class BodyScrubber:
    """Masks secrets in a body once it shows an error, keeping every chunk's size.

    A chunk that ends with the start of a secret is held until the next one settles it.
    """

    def __init__(self, secrets: Iterable[str]) -> None:
        encoded = (secret.encode(errors="replace") for secret in secrets)
        self._secrets = sorted(encoded, key=len, reverse=True)
        self._held: list[TimedChunk] = []
        self._tail = b""
        self.in_error = False
        self.scrubbed = False

    def feed(self, time: float | None, data: bytes) -> list[TimedChunk]:
        if self._secrets and not self.in_error:
            window = self._tail + data
            self.in_error, self._tail = bool(_ERROR_MARK.search(window)), window[-32:]
        if not (self._secrets and self.in_error):
            return [(time, data)]
        self._held.append((time, data))
        text = self._masked()
        is_open = any(text.endswith(s[:size]) for s in self._secrets for size in range(1, len(s)))
        return [] if is_open else self.flush()

    def flush(self) -> list[TimedChunk]:
        text, start, chunks = self._masked(), 0, []
        for time, data in self._held:
            chunks.append((time, text[start : start + len(data)]))
            start += len(data)
        self._held = []
        return chunks

    def _masked(self) -> bytes:
        text = b"".join(data for _, data in self._held)
        for secret in self._secrets:
            self.scrubbed |= secret in text
            text = text.replace(secret, b"*" * len(secret))
        return text
