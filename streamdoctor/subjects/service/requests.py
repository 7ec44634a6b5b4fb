"""The requests that streamdoctor makes of a service."""

import os
import re
from dataclasses import dataclass, replace
from urllib.parse import quote, urlsplit

from streamdoctor.dialects.registry import dialect_at
from streamdoctor.model import jsonio
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.jsonio import Json
from streamdoctor.model.services import GATEWAY_TOOL, ServiceOptions
from streamdoctor.net.server import Incoming
from streamdoctor.probes.python.masking import DUMMY_KEY
from streamdoctor.subjects.providers import ask_of

# It becomes a new word in each request, which gets past a cache and names the request upstream.
MARKER = "{marker}"
PROMPT = f"When is high tide? ({MARKER})"
FORM = "application/x-www-form-urlencoded"
_PROMPT_KEYS = ("messages", "input", "contents", "prompt")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([ -~]*)", re.ASCII)
_SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
_TOOL = {"name": GATEWAY_TOOL, "description": "The time of high tide at a port."}
_FUNCTION = _TOOL | {"parameters": _SCHEMA}
_MESSAGES = [{"role": "user", "content": PROMPT}]
_CHAT: Json = {
    "model": "gpt-4o",
    "stream": True,
    "messages": _MESSAGES,
    "tools": [{"type": "function", "function": _FUNCTION}],
}
_BODIES: dict[str | None, Json] = {
    "openai-chat": _CHAT | {"stream_options": {"include_usage": True}},
    "openai-responses": {
        "model": "gpt-4o",
        "stream": True,
        "input": PROMPT,
        "tools": [{"type": "function", **_FUNCTION}],
    },
    "anthropic": _CHAT
    | {
        "model": "claude-haiku-4-5",
        "max_tokens": 4096,
        "tools": [_TOOL | {"input_schema": _SCHEMA}],
    },
    "gemini": {
        "contents": [{"role": "user", "parts": [{"text": PROMPT}]}],
        "tools": [{"functionDeclarations": [_FUNCTION]}],
    },
    "bedrock-converse": {
        "messages": [{"role": "user", "content": [{"text": PROMPT}]}],
        "toolConfig": {"tools": [{"toolSpec": _TOOL | {"inputSchema": {"json": _SCHEMA}}}]},
    },
    "ollama": _CHAT | {"model": "llama3.2"},
    "cohere": _CHAT | {"model": "command-a-03-2025"},
}
# For a path of the service's own, with no -d: the prompt under each of its usual names.
_NAMES = ("prompt", "message", "input", "question", "query", "text", "content")
_GUESS: Json = dict.fromkeys(_NAMES, PROMPT) | {"messages": _MESSAGES}
_QUERY = "&".join(f"{name}={quote(PROMPT, safe='{}')}" for name in (*_NAMES, "q"))
# How that query starts, before any field in it.
OWN_QUERY = "?" + _QUERY.partition(MARKER)[0]
_UI_MESSAGE = {"id": MARKER, "role": "user", "parts": [{"type": "text", "text": PROMPT}]}
# As the AI SDK's `useChat` sends it. Many servers that keep the history take `message` alone.
_USE_CHAT: Json = {
    "id": MARKER,
    "trigger": "submit-message",
    "messages": [_UI_MESSAGE],
    "message": _UI_MESSAGE,
}
_AG_UI: Json = {
    "threadId": MARKER,
    "runId": MARKER,
    "messages": [{"id": MARKER, **_MESSAGES[0]}],
    "state": {},
    "tools": [],
    "context": [],
    "forwardedProps": {},
}
_OWN_ORIGIN = "http://127.0.0.1:{port}"


@dataclass(frozen=True)
class ServiceRequest:
    """`{name}` may stand for a field in any part. A WebSocket's URL is given as an HTTP one."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes
    # Where the body comes from, as a message says it.
    source: str = ""
    # Its path is a known API's, and it is written for that API.
    is_of_api: bool = False

    def __str__(self) -> str:
        return f"{self.method} {_split(self.url)[0]}"

    @property
    def has_marker(self) -> bool:
        return MARKER in self.url or MARKER.encode() in self.body

    @property
    def is_form(self) -> bool:
        return self.headers.get("content-type") == FORM

    def ask(self) -> ModelRequest | None:
        """None unless the path is a known API's. Many services have Ollama's `/api/chat`."""
        target = "?".join(_split(self.url))
        return ask_of(Incoming(self.method, target, [], self.body)) if self.is_of_api else None


def origin_of(url: str) -> str:
    """It may have `{port}` in it, which `urlsplit` would refuse."""
    return "/".join(url.partition("?")[0].split("/")[:3])


def ways_to_ask(through: ServiceOptions) -> list[ServiceRequest]:
    """Return the request that the options give, or else those to try, the likeliest first."""
    given = _given(through)
    if through.is_page:
        return [given]
    if through.is_websocket:
        if through.body is not None:
            return [given]
        bare = replace(given, body=PROMPT.encode(), source="the prompt alone")
        as_json = _GUESS | {"type": "message"}
        return [bare, replace(given, body=jsonio.dumps(as_json), source="the prompt in JSON")]
    for_api = _for_known_api(given, through)
    if through.body is not None:
        return [for_api or replace(given, is_of_api=True)]
    guessed = {"the prompt in JSON": _GUESS, "useChat's body": _USE_CHAT, "AG-UI's body": _AG_UI}
    posts = [replace(given, body=jsonio.dumps(body), source=name) for name, body in guessed.items()]
    get = replace(given, method="GET")
    if not (through.before or "?" in get.url):
        get = replace(get, url=f"{get.url}?{_QUERY}", source="the prompt in the query")
    if through.method:
        return [get] if through.method == "GET" else [*filter(None, [for_api]), *posts]
    return [*filter(None, [for_api]), *posts, get]


def steps_before(through: ServiceOptions) -> list[ServiceRequest]:
    """Return the requests of `--before`. Raises StreamdoctorError."""
    main, steps = _given(through), []
    for line in through.before:
        method, path, body = (*line.split(None, 2), "", "")[:3]
        if not (method.isalpha() and method.isupper() and re.match("/(?!/)", path)):
            raise StreamdoctorError("give each --before as 'METHOD /PATH', and then any body")
        content = os.fsencode(body)
        steps.append(
            ServiceRequest(method, origin_of(main.url) + path, _headers(through, content), content)
        )
        _split(steps[-1].url)
    return steps


def _given(through: ServiceOptions) -> ServiceRequest:
    address = re.sub("^ws", "http", through.target)
    _split(address)
    url = _OWN_ORIGIN + address if address.startswith("/") else address
    body = through.body or b""
    return ServiceRequest(through.method or "POST", url, _headers(through, body), body)


def _for_known_api(given: ServiceRequest, through: ServiceOptions) -> ServiceRequest | None:
    """A body that has no prompt is laid over the one that is made."""
    dialect = dialect_at(_split(given.url)[0])
    if not dialect or dialect.name not in _BODIES:
        return None
    members = jsonio.loads_or(through.body) if through.body is not None else {}
    body = given.body
    if isinstance(members, dict) and not any(key in members for key in _PROMPT_KEYS):
        body = jsonio.dumps(_BODIES[dialect.name] | members)
    headers = {} if through.headers else {"authorization": f"Bearer {DUMMY_KEY}"}
    if dialect.name == "anthropic":
        headers["anthropic-version"] = "2023-06-01"
    source = "" if through.body else f"a body of {dialect.name}"
    return replace(given, body=body, headers=headers | given.headers, source=source, is_of_api=True)


def _headers(through: ServiceOptions, body: bytes) -> dict[str, str]:
    is_json = not body or jsonio.loads_or(body) is not None or body.lstrip()[:1] in b"{["
    headers = {"content-type": "application/json" if is_json else FORM}
    headers |= dict(map(_header, through.headers))
    # One that was copied from a browser does not fit the body that is sent.
    headers.pop("content-length", None)
    return headers


def _split(address: str) -> tuple[str, str]:
    """The path and the query."""
    try:
        parts = urlsplit(address.replace("{port}", "1"))
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_url = False
    if not address.isprintable() or not (is_url or re.match("/(?!/)", address)):
        raise StreamdoctorError("--through takes a path such as /chat, or an http:// or ws:// URL")
    return parts.path, parts.query


def _header(given: str) -> tuple[str, str]:
    if not (header := _HEADER.fullmatch(given.strip())):
        raise StreamdoctorError("give each -H as 'Name: value', in ASCII")
    return header[1].lower(), header[2]
