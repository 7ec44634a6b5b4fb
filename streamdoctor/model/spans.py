"""Spans as OTLP, OpenTelemetry's console exporter and openai-agents write them, to trees."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from streamdoctor.model import jsonio, limits
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Span
from streamdoctor.model.span_values import normalised

# What reading a document of the wrong shape raises.
_MISSHAPEN = (AttributeError, IndexError, KeyError, TypeError, ValueError)

_STATUSES: dict[str, Literal["ok", "error"]] = {
    "1": "ok",
    "OK": "ok",
    "2": "error",
    "ERROR": "error",
}
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content")
_MODEL_ATTRIBUTES = ("gen_ai.request.model", "gen_ai.system", "llm.request.type", "llm.model_name")
_DEEPEST_TREE = limits.NESTING // 4


class Linked(NamedTuple):
    """A span before it is put in its tree."""

    id: str
    parent: str | None
    span: Span


def span_trees(document: Any) -> tuple[Span, ...] | None:
    """The spans in a parsed JSON file, or in a list of its lines. None if it holds no spans."""
    try:
        return trees(list(_spans_in(document))) or None
    except _MISSHAPEN:
        return None


def read_export(content_type: str, body: bytes) -> list[Linked]:
    """The spans of one OTLP/HTTP request."""
    try:
        return list(_otlp_spans(jsonio.loads(body) if "json" in content_type else _protobuf(body)))
    except _MISSHAPEN:
        raise StreamdoctorError("an OTLP export could not be read") from None


def trees(spans: Iterable[Linked]) -> tuple[Span, ...]:
    """Return the spans as trees that are the same in every run, with siblings sorted."""
    by_id = {linked.id: linked for linked in spans}
    families: dict[str | None, list[Linked]] = defaultdict(list)
    for linked in by_id.values():
        families[linked.parent if linked.parent in by_id else None].append(linked)

    def grow(parent: str | None, depth: int) -> tuple[Span, ...]:
        if depth > _DEEPEST_TREE:
            raise StreamdoctorError(f"spans are nested more than {_DEEPEST_TREE} deep")
        grown = (
            replace(normalised(c.span), children=grow(c.id, depth + 1)) for c in families[parent]
        )
        return tuple(sorted(grown, key=_order))

    return grow(None, 0)


def is_model_call(span: Span) -> bool:
    attributes = span.attributes
    if operation := attributes.get("gen_ai.operation.name"):
        return operation in _MODEL_OPERATIONS
    if kind := attributes.get("openinference.span.kind"):
        return bool(kind == "LLM")
    is_of_agents = attributes.get("type") == span.name and span.name in ("generation", "response")
    return is_of_agents or any(attributes.get(name) is not None for name in _MODEL_ATTRIBUTES)


def from_probe(data: Json) -> Span:
    return _from_agents(data) if "span_data" in data else _from_console(data)


def is_readable(data: Json) -> bool:
    try:
        normalised(from_probe(data))
    except _MISSHAPEN:
        return False
    return True


def _from_console(item: Json) -> Span:
    status = item.get("status") or {}
    exceptions = [e["attributes"] for e in item.get("events") or () if e["name"] == "exception"]
    return _otel_span(
        item["name"],
        status.get("status_code"),
        status.get("description"),
        item.get("attributes") or {},
        exceptions,
    )


def _from_agents(item: Json) -> Span:
    data, error = item["span_data"], item.get("error")
    name = " ".join(str(data[key]) for key in ("type", "name") if data.get(key))
    if not error:
        return Span(name, "unset", data)
    detail = (error.get("data") or {}).get("error")
    text = ": ".join(map(str, filter(None, [error.get("message"), detail])))
    return Span(name, "error", data, text)


def _order(span: Span) -> tuple[str, bytes]:
    return span.name, jsonio.dumps([span.attributes, span])


def _spans_in(document: Any) -> Iterator[Linked]:
    if isinstance(document, list):
        for item in document:
            yield from _spans_in(item)
    elif not isinstance(document, dict):
        return
    elif "resourceSpans" in document:
        yield from _otlp_spans(document)
    elif document.get("object") == "trace.span":
        yield Linked(document["id"], document.get("parent_id"), _from_agents(document))
    elif "span_id" in (document.get("context") or ()):
        span_id = document["context"]["span_id"]
        yield Linked(span_id, document.get("parent_id"), _from_console(document))
    elif isinstance(document.get("data"), list):
        yield from _spans_in(document["data"])


def _otel_span(
    name: str, code: object, description: str | None, attributes: Json, exceptions: list[Json]
) -> Span:
    status = _STATUSES.get(str(code).removeprefix("STATUS_CODE_"))
    thrown = exceptions[-1].get("exception.type") if exceptions else None
    error = description or thrown or attributes.get("error.type")
    return Span(str(name), status or "unset", dict(attributes), str(error) if error else None)


def _otlp_spans(document: Json) -> Iterator[Linked]:
    for resource in document.get("resourceSpans", ()):
        for scope in resource.get("scopeSpans", ()):
            for item in scope.get("spans", ()):
                status = item.get("status") or {}
                events = item.get("events", ())
                parent = item.get("parentSpanId") or ""
                span = _otel_span(
                    item.get("name", ""),
                    status.get("code"),
                    status.get("message"),
                    _pairs(item.get("attributes")),
                    [_pairs(e.get("attributes")) for e in events if e.get("name") == "exception"],
                )
                yield Linked(item["spanId"].lower(), parent.lower(), span)


def _pairs(pairs: list[Json] | None) -> Json:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(typed: Json) -> Any:
    if "arrayValue" in typed:
        return list(map(_value, typed["arrayValue"].get("values", ())))
    if "kvlistValue" in typed:
        return _pairs(typed["kvlistValue"].get("values"))
    return int(typed["intValue"]) if "intValue" in typed else next(iter(typed.values()), None)


def _protobuf(body: bytes) -> Json:
    """An export in the shape of OTLP/JSON, whose ids are hex and not base64."""
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

    try:
        request = trace_service_pb2.ExportTraceServiceRequest.FromString(body)
    except DecodeError as error:
        raise ValueError from error
    spans = [
        MessageToDict(span)
        | {"spanId": span.span_id.hex(), "parentSpanId": span.parent_span_id.hex()}
        for resource in request.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
