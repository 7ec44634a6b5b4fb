"""From a value in a container to the body that it stores.

A body may be text, bytes, base64 or hex, compressed or not. It may also be a list of pieces:
chunks, lines or parsed events, each alone or in a wrapper with its time or its name.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects import registry
from streamdoctor.framing import sse
from streamdoctor.framing.eventstream import starts_frame
from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import Chunks, End, Trace, held
from streamdoctor.storage import compression
from streamdoctor.storage.importers import dumps
from streamdoctor.storage.importers.exchange import inflated

# Keys are spelt here as `fields_of` spells them.
_PAYLOAD_KEYS = (
    *("base64string", "string", "data", "chunk", "text", "raw", "value", "bytes", "base64", "b64"),
    *("base64bytes", "database64", "datab64", "hex", "payload", "line", "body", "content"),
    *("json", "event", "message", "response"),
)
_EVENT_NAME_KEYS = ("event", "eventname", "eventtype")
_FORM_KEYS = {"encoding", "kind", "type", "mode", "contenttype", "options", "isbinary"}
_CALL_KEYS = {"request", "url", "uri", "method", "headers", "statuscode", "description", "expected"}

_SSE_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:(?:id|retry)?:.*\s+)*+(?:data|event):")
_SSE_FIELD = re.compile(rb"(?:data|event|id|retry)?:|$")
_JSON_START = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
_JSON_LINES = re.compile(rb"\s*\{.*\}\s*\n\s*\{")
_ENCODED = re.compile(rb"(?:base64:|data:[\w/.+-]*;base64,)?([\w+/=\r\n-]*+)")
_HEX = re.compile(rb"(?:[0-9a-fA-F]{2})*+")


class StoredStream(NamedTuple):
    body: bytes
    # It was rebuilt from parsed events, so it cannot show how they were framed.
    is_dump: bool = False


def fields_of(node: dict[Any, Any]) -> Json:
    """Its keys are spelt one way: `Status_Code` and `statusCode` become `statuscode`."""
    return dict(zip(map(_spelt, node), node.values(), strict=True))


@lru_cache(maxsize=4096)
def _spelt(key: Any) -> str:
    return str(key).lower().replace("_", "").replace("-", "")


def as_bytes(value: Any) -> bytes:
    """From bytes, text, or a body that the other tool stored as parsed JSON."""
    if isinstance(value, str):
        # Binary data that was stored with one character for each byte.
        if value.startswith(("\x1f\x8b", "\0\0")):
            with suppress(UnicodeError):
                return value.encode("latin-1")
        return value.encode("utf-8", "surrogatepass")
    if value is None:
        return b""
    return value if isinstance(value, bytes) else jsonio.dumps(_as_json(value))


def _as_json(value: Any) -> Any:
    """YAML has bytes, sets and keys of any type."""
    if isinstance(value, dict):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set):
        return [_as_json(each) for each in value]
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def unwrapped(value: Any, key: str, beside: Json) -> Any:
    """The body under `key`, out of its wrapper, and decoded if the container names an encoding."""
    if isinstance(value, dict) and "json" not in key and "parsed" not in key:
        fields = fields_of(value)
        is_har = "mimetype" in fields or key == "postdata" or fields.keys() <= {"size", "text"}
        is_har = is_har and key in ("content", "postdata")
        rest = fields.keys() - _FORM_KEYS
        is_tagged = len(rest) < len(fields) and len(rest) <= 1 and rest <= set(_PAYLOAD_KEYS)
        if is_har or is_tagged or fields.keys() & {"string", "base64string"}:
            inner = next((name for name in _PAYLOAD_KEYS if fields.get(name)), "string")
            if not isinstance(fields.get(inner), dict):
                return unwrapped(fields.get(inner), inner, fields)
            return fields[inner] if "json" in (fields.get("kind"), inner) else value
    said = [key, *(str(beside.get(name)).lower() for name in ("encoding", "bodyencoding", "kind"))]
    is_base64 = any("base64" in word for word in said) or beside.get("encodedbody") is True
    if isinstance(value, str) and (is_base64 or beside.get("isbinary") is True):
        # Polly.JS stores a binary body as a JSON list of its chunks.
        pieces = jsonio.loads_or(value, [value]) if value.startswith('["') else [value]
        decoded = _decoded([as_bytes(piece) for piece in pieces], may_be_hex=not is_base64)
        return value if decoded is None else b"".join(decoded)
    return value


def verbatim(value: Any, content_encoding: str = "") -> bytes | None:
    """The bytes of a body that was stored as text or bytes, whether or not it is a stream."""
    pieces = value if isinstance(value, list) else [value]
    if not pieces or not all(isinstance(piece, str | bytes) for piece in pieces):
        return None
    data = [as_bytes(piece) for piece in pieces]
    if decoded := _decoded(data):
        body = b"".join(decoded)
        if _is_body(body) or inflated(body, content_encoding)[0] != body:
            return body
    return None if isinstance(value, list) else data[0]


def stream_in(value: Any, *, is_body: bool = False) -> StoredStream | None:
    """The stream that a value plainly is. Less proof is needed of what is known to be a body."""
    stream = _assembled(value, is_body)
    if stream is None:
        return None
    plain = stream._replace(body=inflated(stream.body, "")[0])
    if starts_frame(plain.body):
        return stream
    if _SSE_START.match(plain.body):
        return stream if is_body or _is_more_than_an_example(_read(plain)) else None
    return stream if _JSON_START.match(plain.body) and _builds_an_answer(plain) else None


def dump(events: list[Json]) -> StoredStream:
    return StoredStream(b"".join(dumps.body_of(map(_as_json, events)).data), is_dump=True)


def describes_a_call(item: Any) -> bool:
    """It is a call, a side of one or a test case, and so is no piece of a body."""
    if not isinstance(item, dict):
        return False
    fields = fields_of(item)
    return bool(fields.keys() & _CALL_KEYS) or type(fields.get("status")) is int


def are_all_events(items: list[Any]) -> bool:
    return bool(items) and all(map(_is_event, items))


def are_events(values: list[Any]) -> bool:
    """The values of a JSON file, or the items of its one array, are events themselves."""
    items = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    return any(_is_event(item) and "request" not in item for item in items[:100])


def _assembled(value: Any, is_body: bool) -> StoredStream | None:
    match value:
        case [_, *_]:
            return _from_list(value, is_body)
        case str() | bytes() if len(value) > len("data:{}"):
            return _from_text(as_bytes(value), is_body)
    return None


def _from_text(text: bytes, is_body: bool) -> StoredStream | None:
    start = text[:64].lstrip()
    if start.startswith(b"{"):
        return StoredStream(text) if _JSON_LINES.match(text) else None
    if not start.startswith((b"[", b'"')):
        return StoredStream(verbatim(text) or text)
    # JSON inside a string, or the quotes of a snapshot.
    inner = jsonio.loads_or(text) or text.strip().strip(b'"')
    if isinstance(inner, list) and any(map(_is_event, inner)):
        return StoredStream(text)
    return _assembled(inner, is_body) if inner != text else None


def _from_list(items: list[Any], is_body: bool) -> StoredStream | None:
    if all(type(item) is int and 0 <= item < 256 for item in items):
        return StoredStream(bytes(items))
    names, pieces = _out_of_wrappers(items)
    if not all(isinstance(piece, str | bytes) for piece in pieces):
        if any(names):
            return StoredStream(_as_sse(names, pieces), is_dump=True)
        return _from_events(pieces) if any(map(_is_event, pieces)) else None

    data = [as_bytes(piece) for piece in pieces]
    decoded = _decoded(data)
    if decoded and _is_body(b"".join(decoded)):
        data = decoded
    joined = b"".join(data)
    if _SSE_START.match(joined) or _SSE_START.match(b"\n".join(data[:8])):
        if not is_body and _are_separate_streams(data):
            return None
        return StoredStream(_from_lines(data) or joined)
    if any(names):
        return StoredStream(_as_sse(names, data))
    if _JSON_START.match(joined) and b"\n" not in joined:
        values = [jsonio.loads_or(piece, piece) for piece in data if piece]
        return _from_events(values) or StoredStream(joined)
    return StoredStream(joined)


def _from_events(events: list[Any]) -> StoredStream | None:
    objects = [event for event in events if isinstance(event, dict)]
    others = [as_bytes(event) for event in events if not isinstance(event, dict)]
    if not others:
        return dump(objects)
    if sse.DONE in others or any(map(_is_event, objects)):
        return StoredStream(_as_sse([""] * len(events), events), is_dump=True)
    return None


def _as_sse(names: list[str], events: list[Any]) -> bytes:
    """A browser calls an event that has no name `message`."""
    return b"".join(
        sse.encode("" if name == "message" else jsonio.repaired(name), as_bytes(event))
        for name, event in zip(names, events, strict=True)
    )


def _out_of_wrappers(items: list[Any]) -> tuple[list[str], list[Any]]:
    """The name of each piece's event, where it has one, and the pieces."""
    names = [""] * len(items)
    if all(isinstance(item, list) and len(item) == 2 for item in items):
        # Pairs of a time or a name, and a piece.
        if all(isinstance(first, int | float) for first, _ in items):
            return _out_of_wrappers([piece for _, piece in items])
        if all(isinstance(first, str) and _is_event(piece) for first, piece in items):
            return [name for name, _ in items], [piece for _, piece in items]
    if not isinstance(items[0], dict) or not all(isinstance(item, dict) for item in items):
        return names, items
    if any(map(describes_a_call, items)):
        return names, items
    wrappers = [fields_of(item) for item in items]
    for key in _PAYLOAD_KEYS:
        holders = [wrapper for wrapper in wrappers if wrapper.get(key) is not None]
        if len(holders) * 2 <= len(items):
            continue
        # The others are delays and marks, unless a dialect knows them.
        are_others_events = any(
            _is_event(item) for item, each in zip(items, wrappers, strict=True) if key not in each
        )
        if are_others_events:
            continue
        _, pieces = _out_of_wrappers([holder[key] for holder in holders])
        names = [_event_name(holder, key) for holder in holders]
        if _are_pieces(pieces) or (key == "data" and all(names)):
            return names, pieces
    return [""] * len(items), items


def _event_name(wrapper: Json, payload_key: str) -> str:
    names = (wrapper.get(key) for key in _EVENT_NAME_KEYS if key != payload_key)
    return next((name for name in names if isinstance(name, str)), "")


def _are_pieces(pieces: list[Any]) -> bool:
    if not all(isinstance(piece, str | bytes) for piece in pieces):
        return any(map(_is_event, pieces))
    start = [as_bytes(piece) for piece in pieces[:16]]
    if _SSE_START.match(b"\n".join(start)):
        return True
    joined = b"".join(_decoded(start) or start)
    if _JSON_START.match(joined):
        # A delta of the model's own JSON is no piece of a body.
        first = jsonio.loads_or(joined.partition(b"\n")[0])
        return (
            _is_event(first)
            or any(_is_event(jsonio.loads_or(piece)) for piece in start)
            or (_decoded(start) is not None)
        )
    return _is_body(joined)


def _from_lines(pieces: list[bytes]) -> bytes | None:
    """SSE from its lines or events, if they were stored with the line ends taken off."""
    if any(piece.endswith(b"\n") or not _SSE_FIELD.match(piece) for piece in pieces):
        return None
    if b"" in pieces[:-1] and not any(b"\n" in piece for piece in pieces):
        return b"\n".join(pieces).rstrip(b"\n") + b"\n\n"
    return b"".join(piece + (b"\n\n" if b"data:" in piece else b"\n") for piece in pieces)


def _decoded(pieces: list[bytes], *, may_be_hex: bool = True) -> list[bytes] | None:
    """The pieces out of hex or base64, if they are all in one of them."""
    if may_be_hex and all(map(_HEX.fullmatch, pieces)):
        return [bytes.fromhex(piece.decode()) for piece in pieces]
    decoded = []
    for piece in pieces:
        if not (match := _ENCODED.fullmatch(piece)):
            return None
        try:
            decoded.append(base64.urlsafe_b64decode(match[1] + b"=="))
        except ValueError:
            return None
    return decoded


def _is_body(data: bytes) -> bool:
    is_text = _SSE_START.match(data) or _JSON_START.match(data)
    return bool(is_text or starts_frame(data) or compression.is_compressed(data))


def _is_event(value: Any) -> bool:
    if not isinstance(value, dict) or value.get("error"):
        return False
    return registry.recognise("", value) is not None


def _is_more_than_an_example(reading: Reading) -> bool:
    return reading.has_json and (reading.events > 1 or _is_whole(reading))


def _builds_an_answer(stream: StoredStream) -> bool:
    """Bare JSON values are a stream if they have content, and are not each a reply."""
    has_chunk = any(_is_event(value) and not _is_reply(value) for value in _values(stream.body))
    return has_chunk and bool(_read(stream).content)


def _values(body: bytes) -> Iterator[Any]:
    if isinstance(array := jsonio.loads_or(body), list):
        return iter(array)
    return map(jsonio.loads_or, body.splitlines())


def _is_reply(value: Any) -> bool:
    """It is an unstreamed reply, or data that only shares a key with one, as a quiz does."""
    match value:
        case {"choices": [dict(choice), *_]}:
            is_unfinished = choice.get("finish_reason", "stop") is None and "message" not in choice
            return not is_unfinished and "delta" not in choice
        case {"candidates": [dict(candidate), *_]}:
            return bool(fields_of(candidate).get("finishreason"))
        case {"done": True} | {"choices": _} | {"candidates": _}:
            return True
    return False


def _are_separate_streams(pieces: list[bytes]) -> bool:
    """A piece before the last is a whole answer, and another answer follows it."""
    readings = [_read(StoredStream(piece)) for piece in pieces if piece.count(b"data:") > 1]
    answers = [reading for reading in readings if reading.content]
    return len(answers) > 1 and any(map(_is_whole, answers[:-1]))


def _is_whole(reading: Reading) -> bool:
    return bool(reading.content) and reading.outcome != "truncated"


def _read(stream: StoredStream) -> Reading:
    return Reading(Trace(body=held(Chunks([stream.body]), End()), is_dump=stream.is_dump))
