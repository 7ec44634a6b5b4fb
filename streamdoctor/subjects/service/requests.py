"""The request that streamdoctor makes of a service."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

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
_PROMPT = f"When is high tide? ({MARKER})"
_PROMPT_KEYS = ("messages", "input", "contents", "prompt")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([ -~]*)", re.ASCII)
_SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
_TOOL = {"name": GATEWAY_TOOL, "description": "The time of high tide at a port."}
_FUNCTION = _TOOL | {"parameters": _SCHEMA}
_MESSAGES = [{"role": "user", "content": _PROMPT}]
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
        "input": _PROMPT,
        "tools": [{"type": "function", **_FUNCTION}],
    },
    "anthropic": _CHAT
    | {
        "model": "claude-haiku-4-5",
        "max_tokens": 4096,
        "tools": [_TOOL | {"input_schema": _SCHEMA}],
    },
    "gemini": {
        "contents": [{"role": "user", "parts": [{"text": _PROMPT}]}],
        "tools": [{"functionDeclarations": [_FUNCTION]}],
    },
    "bedrock-converse": {
        "messages": [{"role": "user", "content": [{"text": _PROMPT}]}],
        "toolConfig": {"tools": [{"toolSpec": _TOOL | {"inputSchema": {"json": _SCHEMA}}}]},
    },
    "ollama": _CHAT | {"model": "llama3.2"},
    "cohere": _CHAT | {"model": "command-a-03-2025"},
}
# For a path of the service's own, with no -d: the prompt under each of its usual names.
_GUESS: Json = {"prompt": _PROMPT, "message": _PROMPT, "input": _PROMPT, "messages": _MESSAGES}


@dataclass(frozen=True)
class ServiceRequest:
    method: str
    address: str
    headers: dict[str, str]
    body: bytes

    @classmethod
    def of(cls, through: ServiceOptions) -> Self:
        """For a known API, a body that has no prompt is laid over the one that is made."""
        dialect = dialect_at(_split(through.address)[0])
        made = _BODIES.get(dialect.name) if dialect else None
        given = jsonio.loads_or(through.body) if through.body is not None else {}
        headers = {"content-type": "application/json"}
        if made and isinstance(given, dict) and not any(key in given for key in _PROMPT_KEYS):
            body = jsonio.dumps(made | given)
        elif through.body is None:
            body = jsonio.dumps(_GUESS)
        else:
            body = through.body
            if given is None and not body.lstrip().startswith((b"{", b"[")):
                headers["content-type"] = "application/x-www-form-urlencoded"
        if made and not through.headers:
            headers["authorization"] = f"Bearer {DUMMY_KEY}"
        if dialect and dialect.name == "anthropic":
            headers["anthropic-version"] = "2023-06-01"
        headers |= dict(map(_header, through.headers))
        # One that was copied from a browser does not fit the body that is sent.
        headers.pop("content-length", None)
        return cls("POST", through.address, headers, body)

    def url(self, port: int, marker: str) -> str:
        origin = "http://127.0.0.1:{port}" if self.address.startswith("/") else ""
        return (origin + self.address).replace("{port}", str(port)).replace(MARKER, marker)

    def ask(self) -> ModelRequest | None:
        """None unless the path is a known API's. Many services have Ollama's `/api/chat`."""
        return ask_of(Incoming(self.method, "?".join(_split(self.address)), [], self.body))


def _split(address: str) -> tuple[str, str]:
    """The path and the query."""
    try:
        parts = urlsplit(address.replace("{port}", "1"))
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_url = False
    if not address.isprintable() or not (is_url or re.match("/(?!/)", address)):
        raise StreamdoctorError("--through takes a path such as /chat, or an http:// URL")
    return parts.path, parts.query


def _header(given: str) -> tuple[str, str]:
    if not (header := _HEADER.fullmatch(given.strip())):
        raise StreamdoctorError("give each -H as 'Name: value', in ASCII")
    return header[1].lower(), header[2]
