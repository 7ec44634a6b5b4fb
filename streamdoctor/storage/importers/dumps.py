"""A dump: the chunks that an SDK parsed from a stream, put back as its server spelt them."""

import base64
import re
from collections.abc import Callable, Iterable
from typing import Any

from streamdoctor.dialects import registry
from streamdoctor.dialects.reader import type_of
from streamdoctor.framing import eventstream
from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import Chunks

# What google-genai adds to a chunk, and the keys that show its spelling.
_GENAI_EXTRAS = {"sdk_http_response", "sdkHttpResponse", "automatic_function_calling_history"}
_GENAI_KEYS = _GENAI_EXTRAS | {"usage_metadata", "model_version", "prompt_feedback", "response_id"}
_GEMINI_KEYS = {"candidates", "usage_metadata", "prompt_feedback"}
# The keys within these belong to the user's tool, and are not respelt.
_TOOL_VALUES = ("args", "arguments", "response")
# The stream helpers of anthropic and openai add these, to repeat what a chunk has just said.
_HELPER_EVENT = re.compile(
    r"text|input_json|thinking|signature|citation"
    r"|(?:(?:logprobs\.)?(?:content|refusal)|tool_calls\.function\.arguments)\.(?:delta|done)"
)
_HELPER_KEYS = {"snapshot", "signature", "parsed", "parsed_arguments", "content", "refusal"}
_CONVERSE_EVENT = re.compile(r"message(?:Start|Stop)|contentBlock(?:Start|Delta|Stop)|metadata")


def body_of(chunks: Iterable[Json], lines: Iterable[int] | None = None) -> Chunks:
    """The stream of these chunks. `lines` has the line of the file on which each starts."""
    given = list(chunks)
    is_bedrock = bool(given) and all(map(_bedrock_event, given))
    data, places = [], []
    for chunk, line in zip(given, lines or [0] * len(given), strict=True):
        if is_bedrock:
            data.append(_bedrock_frame(chunk))
        elif (sent := as_sent(chunk)) is not None:
            data.append(jsonio.dumps(sent) + b"\n")
        else:
            continue
        places.append(line)
    return Chunks(data, lines=places)


def is_chunk(value: Any) -> bool:
    """The value shows which dialect it is in. Not every chunk of a stream does."""
    if not isinstance(value, dict) or value.get("object") == "chat.completion":
        return False
    return bool(_bedrock_event(value) or registry.recognise("", as_sent(value) or {}))


def is_respelt(chunk: Json) -> bool:
    """No server sends this, so an SDK made it."""
    return bool(_is_from_genai(chunk) or _wrapped(chunk))


def as_sent(chunk: Json) -> Json | None:
    """None for an event that the SDK made up."""
    if _HELPER_EVENT.fullmatch(type_of(chunk)) and chunk.keys() & _HELPER_KEYS:
        return None
    chunk = _wrapped(chunk) or chunk
    if _is_from_genai(chunk):
        chunk = {key: value for key, value in chunk.items() if key not in _GENAI_EXTRAS}
        chunk = _respelt(chunk, _camel_case)
    elif _is_in_camel_case(chunk):
        chunk = _respelt(chunk, _snake_case)
    sent: Json = _without_bytes(chunk)
    return sent


def _wrapped(chunk: Json) -> Json | None:
    """The chunk within an event of mistralai, or of openai's stream helper."""
    inner = None
    if chunk.keys() == {"data"}:
        inner = chunk["data"]
    elif type_of(chunk) == "chunk" and "snapshot" in chunk:
        inner = chunk.get("chunk")
    return inner if isinstance(inner, dict) and "choices" in inner else None


def _is_from_genai(chunk: Json) -> bool:
    if not chunk.keys() & _GEMINI_KEYS:
        return False
    return bool(chunk.keys() & _GENAI_KEYS) or _first_has(chunk, "candidates", "finish_reason")


def _is_in_camel_case(chunk: Json) -> bool:
    """As the Node SDKs of Mistral and Cohere give it."""
    is_cohere = type_of(chunk).startswith(("message-", "content-", "tool-call-", "tool-plan-"))
    return (is_cohere and "delta" in chunk) or _first_has(chunk, "choices", "finishReason")


def _first_has(chunk: Json, field: str, key: str) -> bool:
    match chunk.get(field):
        case [dict(first), *_]:
            return key in first
    return False


def _respelt(value: Any, spell: Callable[[str], str]) -> Any:
    """Nulls go too, since an SDK fills every absent field with one."""
    if isinstance(value, list):
        return [_respelt(item, spell) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        spell(key): item if key in _TOOL_VALUES else _respelt(item, spell)
        for key, item in value.items()
        if item is not None
    }


def _camel_case(key: str) -> str:
    return re.sub(r"_([a-z])", lambda letter: letter[1].upper(), key)


def _snake_case(key: str) -> str:
    return re.sub(r"[A-Z]", lambda letter: "_" + letter[0].lower(), key)


def _without_bytes(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, list):
        return [_without_bytes(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_bytes(item) for key, item in value.items()}
    return value


def _bedrock_event(chunk: Json) -> str | None:
    """boto3 gives each event as {name: fields}."""
    match list(chunk.items()):
        case [("chunk", {"bytes": bytes()})]:
            return "chunk"
        case [(str(name), dict())] if _CONVERSE_EVENT.fullmatch(name):
            return name
    return None


def _bedrock_frame(chunk: Json) -> bytes:
    [(name, fields)] = chunk.items()
    data = fields["bytes"] if name == "chunk" else jsonio.dumps(_without_bytes(fields))
    return eventstream.encode(name, data)
