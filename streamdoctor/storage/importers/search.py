"""Finding the calls in a parsed container, by what its keys usually mean and what its values are.

A stream belongs to the nearest request, status and headers: those beside it, or else above it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from streamdoctor.model.jsonio import Json
from streamdoctor.probes.python.credentials import is_credential
from streamdoctor.storage.importers import stored
from streamdoctor.storage.importers.calls import StoredCall
from streamdoctor.storage.importers.exchange import Headers, RawRequest, inflated
from streamdoctor.storage.importers.stored import fields_of

# Keys are spelt here as `fields_of` spells them. Where several are present, the first counts.
_REQUEST_KEYS = ("originalrequest", "request", "req", "httprequest", "when")
_RESPONSE_KEYS = ("response", "res", "resp", "httpresponse", "then")
_URL_KEYS = ("url", "uri", "urlpath", "path", "endpoint", "urlpattern", "urlpathpattern")
_STATUS_KEYS = ("statuscode", "status", "httpstatus", "code")
_HEADER_KEYS = ("headers", "header", "rawheaders")
_HEAD_KEYS = (*_STATUS_KEYS, *_HEADER_KEYS)
_BODY_KEYS = (
    *("bodybase64", "base64body", "body", "content", "postdata", "parsedbody", "jsonbody"),
    *("bodyjson", "bodytext", "rawbody", "bodysegments", "bodychunks", "chunks", "events"),
    *("requestbody", "responsebody", "data", "json", "text", "payload"),
)
_CALL_ID_KEYS = ("requestid", "reqid", "callid", "streamid", "exchangeid")
_BODY_FILE_KEYS = ("bodyfilename", "bodyfile", "bodypath", "filepath", "file")
# What a socket carried in both directions, and what the model was told.
_UNSEARCHED_KEYS = ("websocketmessages", "prompt", "tools")
_REQUEST_FIELD = re.compile(r"req(?:uest)?(ur[il]|method|path|headers?|body\w*|data|json|payload)")
_RESPONSE_FIELD = re.compile(r"res(?:p|ponse)?(status\w*|code|headers?|body\w*|chunks|text|data)")
_STATUS = re.compile(r"([1-5]\d\d|0)(?: |$)")


def calls_in(values: list[Any]) -> Iterator[StoredCall]:
    """`values` are a file's lines or its documents."""
    return _search(values[0] if len(values) == 1 else values, StoredCall())


def _search(node: Any, above: StoredCall) -> Iterator[StoredCall]:
    if isinstance(node, dict):
        yield from _search_fields(fields_of(node), above)
    elif isinstance(node, list) and len(logs := _by_call(node)) > 1:
        for log in logs:
            yield from _search(log, above)
    elif (stream := stored.stream_in(node)) is not None:
        yield replace(above, stream=stream)
    elif isinstance(node, list):
        for item in _with_chunks_gathered(node):
            yield from _search(item, above)


def _by_call(items: list[Any]) -> list[list[Any]]:
    """The entries of a log for each of its calls, if every entry names its call."""
    logs: dict[str, list[Any]] = {}
    for item in items:
        fields = fields_of(item) if isinstance(item, dict) else {}
        key = _first_key(fields, _CALL_ID_KEYS)
        # An entry with both sides is a whole call, and keeps its place.
        if not key or (_first_key(fields, _REQUEST_KEYS) and _first_key(fields, _RESPONSE_KEYS)):
            return [items]
        logs.setdefault(str(fields[key]), []).append(item)
    return list(logs.values())


def _with_chunks_gathered(items: list[Any]) -> list[Any]:
    """A log may have an entry for the request, one for the status, and one for each chunk."""
    gathered: list[Any] = []
    for is_head, group in groupby(items, stored.describes_a_call):
        entries = list(group)
        if is_head or len(entries) == len(items) or not stored.stream_in(entries):
            gathered += entries
            continue
        call: Json = {"responsechunks": entries}
        for side, is_that_side in (("response", _is_status_entry), ("request", _is_request_entry)):
            head = gathered[-1] if gathered else None
            if isinstance(head, dict) and is_that_side(fields_of(head)):
                call[side] = fields_of(head).get(side, head)
                gathered.pop()
        gathered.append(call)
    return gathered


def _is_status_entry(fields: Json) -> bool:
    return _status(fields) is not None and not _first_key(fields, _BODY_KEYS)


def _is_request_entry(fields: Json) -> bool:
    is_answered = _status(fields) is not None or _first_key(fields, _RESPONSE_KEYS)
    return bool(_first_key(fields, (*_REQUEST_KEYS, *_URL_KEYS))) and not is_answered


def _search_fields(fields: Json, above: StoredCall) -> Iterator[StoredCall]:
    if not any(map(_is_about_a_call, fields)):
        if credentials := _credentials(fields):
            above = replace(above, credentials=above.credentials + credentials)
        for value in fields.values():
            yield from _search(value, above)
        return
    match fields:
        # LangChain keeps the two sides in a list each.
        case {"requests": list(sent), "responses": list(got)} if len(sent) == len(got):
            for pair in zip(sent, got, strict=True):
                yield from _search_fields({"request": pair[0], "response": pair[1]}, above)
            return
    asked, answered, others = _sides(fields)
    request, status = _request(asked), _status(answered)
    here = StoredCall(
        request=request or above.request,
        status=above.status if status is None else status,
        headers=_response_headers(answered) or above.headers,
        credentials=above.credentials + _credentials(fields | asked),
    )
    key, body = _body(answered)
    is_call = status is not None or bool(request and request[1] and (answered or "method" in asked))
    stream = stored.stream_in(body, is_body=is_call)
    if stream is None and isinstance(body, list) and _says_it_streamed(fields | asked | answered):
        # One chunk with a whole answer could not be told from a reply.
        stream = stored.dump(body) if stored.are_all_events(body) else None
    if stream is not None:
        yield replace(here, stream=stream)

    rest = [value for name, value in answered.items() if name not in (key, *_HEAD_KEYS)]
    if stream is None and not isinstance(body, str | bytes) and not _is_parsed_reply(key, here):
        rest.insert(0, body)
    is_found = stream is not None
    for value in (*rest, *others):
        for call in _search(value, here):
            # Beside a body, a stream with no request of its own is that body in another form.
            if stream is None or call.request is not here.request:
                is_found = True
                yield call
    if is_call and not is_found and fields.get("response") != []:
        yield replace(here, body=body, body_file=_body_file(answered))


@lru_cache(maxsize=4096)
def _is_about_a_call(key: str) -> bool:
    """Most objects have no such key, and are passed through quickly."""
    keys = (*_REQUEST_KEYS, *_RESPONSE_KEYS, *_URL_KEYS, *_HEAD_KEYS, *_UNSEARCHED_KEYS)
    return key in keys or key.startswith(("req", "res"))


def _says_it_streamed(fields: Json) -> bool:
    is_flagged = any(fields.get(key) is True for key in ("stream", "streaming", "isstreaming"))
    return is_flagged or "stream" in str(fields.get("method")).lower()


def _sides(fields: Json) -> tuple[Json, Json, list[Any]]:
    """The fields of the request, those of the response, and the values that belong to neither."""
    asked: Json = {}
    answered: Json = {}
    rest: Json = {}
    for key, value in fields.items():
        if match := _REQUEST_FIELD.fullmatch(key):
            asked[match[1]] = value
        elif match := _RESPONSE_FIELD.fullmatch(key):
            answered[match[1]] = value
        elif key not in _UNSEARCHED_KEYS:
            rest[key] = value

    if key := _first_key(rest, _REQUEST_KEYS):
        request = rest.pop(key)
        inner = fields_of(request) if isinstance(request, dict) else {}
        is_envelope = inner.keys() & {*_URL_KEYS, *_HEADER_KEYS, "body", "method"}
        asked |= inner if is_envelope else {"json": request}
    if key := _first_key(rest, _RESPONSE_KEYS):
        response = rest[key]
        if _is_envelope(response):
            answered |= fields_of(rest.pop(key))
        elif not (isinstance(response, list) and any(map(_is_envelope, response))):
            answered.setdefault("body", rest.pop(key))

    if answered:
        # As in nock, the response has its own keys, so a bare `body` is the request's.
        asked = _taken(rest, ("body",)) | asked
        headers = _taken(rest, ("headers",))
        if "scope" in rest or "headers" in asked:
            answered = headers | answered
        else:
            asked |= headers
        answered = _taken(rest, (*_STATUS_KEYS, "rawheaders", "contenttype")) | answered
    elif _is_envelope(rest) and _status(rest) is not None:
        answered = _taken(rest, (*_HEAD_KEYS, *_BODY_KEYS, *_BODY_FILE_KEYS))
        answered |= _taken(rest, ("contenttype", "encoding", "bodyencoding"))
    elif "headers" in rest:
        asked = _taken(rest, ("headers",)) | asked
    for side in (rest, answered):
        named = {key: side[key] for key in (*_URL_KEYS, "method", "scope") if key in side}
        asked = named | asked
    return asked, answered, list(rest.values())


def _is_envelope(value: Any) -> bool:
    """It has the parts of an HTTP response, and is not the reply itself."""
    if not isinstance(value, dict):
        return False
    fields = fields_of(value)
    if fields.keys() & {"body", "headers", *_BODY_FILE_KEYS[:3]}:
        return True
    is_error = fields.keys() & {"message", "code"}
    return _status(fields) is not None and not is_error


def _request(asked: Json) -> RawRequest | None:
    url = _url(asked)
    headers = _headers(asked.get(_first_key(asked, _HEADER_KEYS)))
    _, body = _body(asked)
    match asked, body:
        case {"bodypatterns": [{"equalToJson": pattern}, *_]}, _:
            body = pattern
        case _, [dict(segment)]:
            body = segment
    if not (url or headers or body):
        return None
    sent = stored.verbatim(body) or stored.as_bytes(body)
    method = str(asked.get("method") or "POST").upper()
    return RawRequest(method, url, headers, inflated(sent, "")[0])


def _url(asked: Json) -> str:
    match asked.get(_first_key(asked, _URL_KEYS)):
        case str(url) | {"raw": str(url)} | [{"value": str(url)}]:
            origin = asked.get("scope")
            return origin + url if isinstance(origin, str) and url.startswith("/") else url
    return ""


def _status(answered: Json) -> int | None:
    for key in _STATUS_KEYS:
        value = answered.get(key)
        if isinstance(value, dict):
            value = value.get("code")
        if isinstance(value, int | str) and (match := _STATUS.match(str(value))):
            return int(match[1])
    return None


def _body(side: Json) -> tuple[str, Any]:
    key = _first_key(side, _BODY_KEYS)
    return key, stored.unwrapped(side.get(key), key, side)


def _body_file(answered: Json) -> str | None:
    for holder in (answered, answered.get("body"), answered.get("content")):
        if isinstance(holder, dict):
            fields = fields_of(holder)
            name = fields.get(_first_key(fields, (*_BODY_FILE_KEYS, "path")))
            if isinstance(name, str) and (holder is not answered or "path" not in fields):
                return name
    return None


def _is_parsed_reply(key: str, call: StoredCall) -> bool:
    """Whatever such a reply quotes, it did not come as a stream."""
    return key in ("parsedbody", "jsonbody") and call.status is not None


def _response_headers(answered: Json) -> Headers:
    headers = _headers(answered.get(_first_key(answered, _HEADER_KEYS)))
    match answered:
        case {"content": {"mimeType": str(media_type)}} | {"contenttype": str(media_type)}:
            return [("content-type", media_type), *headers]
    return headers


def _headers(value: Any) -> Headers:
    """From a mapping, or a list of pairs, of lines, of objects, or of names and values in turn."""
    pairs: list[Any] = []
    if isinstance(value, dict):
        pairs = list(value.items())
    elif isinstance(value, str):
        pairs = [line.split(":", 1) for line in value.splitlines()]
    elif isinstance(value, list) and all(isinstance(item, str) for item in value):
        if all(":" in item for item in value):
            return _headers("\n".join(value))
        pairs = list(zip(value[::2], value[1::2], strict=False))
    elif isinstance(value, list):
        pairs = [_header_pair(item) for item in value]
    headers = []
    for pair in pairs:
        match pair:
            case [name, list(values)]:
                headers += [(_text(name), _text(each)) for each in values]
            case [name, only]:
                headers.append((_text(name), _text(only)))
    return headers


def _header_pair(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    fields = fields_of(item)
    if name := fields.get("name") or fields.get("key"):
        return name, fields.get("value", fields.get("values", ""))
    return next(iter(item.items()), None)


def _text(value: Any) -> str:
    if isinstance(value, dict):  # A mock's matcher, such as WireMock's `equalTo`.
        value = value.get("value") or next(iter(value.values()), "")
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def _credentials(fields: Json) -> Headers:
    texts = ((key, value) for key, value in fields.items() if isinstance(value, str))
    return [("authorization", value) for key, value in texts if is_credential(key, value)]


def _first_key(fields: Json, keys: tuple[str, ...]) -> str:
    """The first of the keys that has something under it."""
    return next((key for key in keys if fields.get(key) not in (None, "")), "")


def _taken(fields: Json, keys: tuple[str, ...]) -> Json:
    return {key: fields.pop(key) for key in keys if key in fields}
