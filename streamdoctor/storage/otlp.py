"""Spans as an OTLP/JSON export, which a trace viewer or a collector takes."""

import os
from collections.abc import Iterable
from typing import Any

from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Span
from streamdoctor.version import __version__

_CLIENT = 3
_STATUS_CODES = {"unset": 0, "ok": 1, "error": 2}


def export(spans: Iterable[tuple[Span, float]], now: float) -> Json:
    """Each span is a trace of its own that lasts the given seconds and ends `now`."""
    scope = {"name": "streamdoctor", "version": __version__}
    resource = {"attributes": _attributes({"service.name": "streamdoctor"})}
    listed = [_span(span, now - min(max(seconds, 0), now), now) for span, seconds in spans]
    return {
        "resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": scope, "spans": listed}]}]
    }


def _span(span: Span, start: float, end: float) -> Json:
    return {
        "traceId": os.urandom(16).hex(),
        "spanId": os.urandom(8).hex(),
        "name": span.name,
        "kind": _CLIENT,
        "startTimeUnixNano": str(int(start * 1e9)),
        "endTimeUnixNano": str(int(end * 1e9)),
        "attributes": _attributes(span.attributes),
        "status": {"code": _STATUS_CODES[span.status], "message": span.error or ""},
    }


def _attributes(attributes: Json) -> list[Json]:
    return [{"key": key, "value": _typed(value)} for key, value in attributes.items()]


def _typed(value: Any) -> Json:
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": list(map(_typed, value))}}
    return {"stringValue": str(value)}
