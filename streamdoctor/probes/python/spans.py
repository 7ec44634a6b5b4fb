"""Spans of OpenTelemetry and openai-agents, seen where they start and end.

Neither a processor nor an exporter would do: a program may have none, or replace them all.
"""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from . import REDIRECT_VARIABLE, causes, exceptions, guard, log, places, tasks
from .patching import observe, quietly

_TRACING_CODE = re.compile(r"[\\/](?:opentelemetry[\\/](?:sdk|trace|util)|agents[\\/]tracing)[\\/]")
# The text attributes that hold no prompt and no answer.
_LABELS = re.compile(
    r"(?:^|[._])(?:model|name|system|type|kind|id|finish_reasons?|address|role|version)$"
)

# For each open span, the exception that was already being handled when it started.
_handled_at_start: dict[str, int] = {}


def _started(span_id: str, parent: str | None, form: str, data: Mapping[str, Any]) -> None:
    _handled_at_start[span_id] = id(sys.exc_info()[1])
    log.write(
        "span-start",
        id=span_id,
        parent=parent,
        form=form,
        data=_kept(data),
        owner=_maker(),
        task=tasks.identity(),
        stack=tasks.program_stack(),
    )


def _ended(span_id: str, data: Mapping[str, Any]) -> None:
    error = sys.exc_info()[1]
    if span_id in _handled_at_start:
        is_new = _handled_at_start.pop(span_id) != id(error)
        log.write(
            "span-end",
            id=span_id,
            cause=causes.current(),
            data=_kept(data),
            unwinding=_unwinding(error) if error and is_new else None,
        )


def _maker() -> str | None:
    frames = (f for f in places.stack() if not _TRACING_CODE.search(f.f_code.co_filename))
    return next(filter(None, map(places.frame_owner, frames)), None)


def _unwinding(error: BaseException) -> str | None:
    """Whose exception is ending a span: the calling program's, or that of something it called."""
    if not exceptions.is_failure(error):
        return None
    running = {id(f) for f in places.stack() if places.frame_owner(f) == places.PROGRAM}
    passed = exceptions.frames_of(error.__traceback__)
    return "caller" if any(id(frame) in running for frame in passed) else "callee"


def _kept(value: Any, name: str = "") -> Any:
    if log.options and log.options.content:
        return value
    if isinstance(value, Mapping):
        return {key: _kept(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_kept(item, name) for item in value]
    is_label = name == "status_code" or _LABELS.search(name)
    return "" if isinstance(value, str) and not is_label else value


def _otel_data(
    name: str, attributes: Mapping[str, Any], status: str, description: str | None, events: Any
) -> dict[str, Any]:
    """A span in the shape that OpenTelemetry's console exporter prints."""
    return {
        "name": name,
        "attributes": dict(attributes),
        "status": {"status_code": status, "description": description},
        "events": [{"name": "exception", "attributes": dict(event)} for event in events],
    }


def patch_otel_sdk(sdk: Any) -> None:
    def data(span: Any) -> dict[str, Any]:
        status = span.status
        errors = [event.attributes for event in span.events if event.name == "exception"]
        code = status.status_code.name
        return _otel_data(span.name, span.attributes or {}, code, status.description, errors)

    def on_start(span: Any, *_: object) -> None:
        parent = span.parent and f"{span.parent.span_id:016x}"
        _started(f"{span.context.span_id:016x}", parent, "otel", data(span))

    def on_end(span: Any, *_: object) -> None:
        _ended(f"{span.context.span_id:016x}", data(span))

    observe(sdk.Span, "start", before=on_start)
    observe(sdk.Span, "end", before=on_end)


class _UnrecordedSpan:
    """Notes what is done to a span of the no-op tracer, and still says that it is not recording."""

    def begin(self, name: str, attributes: Mapping[str, Any] | None, parent: Any) -> None:
        self._id = log.new_id()
        self._name = name
        self._attributes = dict(attributes or {})
        self._status: tuple[str, str | None] = ("UNSET", None)
        self._is_blind = False
        parent_id = parent._id if isinstance(parent, _UnrecordedSpan) else None
        _started(self._id, parent_id, "otel", self._data())

    def _data(self) -> dict[str, Any]:
        return _otel_data(self._name, self._attributes, *self._status, ())

    def is_recording(self) -> bool:
        # Code that asks may now skip what it would do to a real span, even its end.
        if not self._is_blind:
            self._is_blind = True
            log.write("span-blind", id=self._id)
        return False

    def set_attribute(self, key: str, value: object) -> None:
        quietly(self._attributes.__setitem__, key, value)

    def set_attributes(self, attributes: Mapping[str, object]) -> None:
        quietly(self._attributes.update, attributes)

    def update_name(self, name: str) -> None:
        self._name = name

    def set_status(self, status: Any, description: str | None = None) -> None:
        code = getattr(status, "status_code", status)
        self._status = (getattr(code, "name", "UNSET"), getattr(status, "description", description))

    def end(self, end_time: int | None = None) -> None:
        quietly(lambda: _ended(self._id, self._data()))


def patch_otel_api(api: Any) -> None:
    start_span = api.NoOpTracer.start_span
    watched_class = type("NonRecordingSpan", (_UnrecordedSpan, api.NonRecordingSpan), {})

    @functools.wraps(start_span)
    def watched_start_span(tracer: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        spans = [start_span(tracer, name, *args, **kwargs)]

        def replace() -> None:
            span = watched_class(spans[0].get_span_context())
            span.begin(name, kwargs.get("attributes"), api.get_current_span(kwargs.get("context")))
            spans.append(span)

        quietly(replace)
        return spans[-1]

    api.NoOpTracer.start_span = watched_start_span


def patch_agents(module: Any) -> None:
    def data(span: Any) -> dict[str, Any]:
        return {"span_data": span.span_data.export(), "error": span.error}

    def on_start(span: Any, *_: object) -> None:
        _started(span.span_id, span.parent_id, "agents", data(span))

    observe(module.SpanImpl, "start", before=on_start)
    observe(module.SpanImpl, "finish", before=lambda span, *_: _ended(span.span_id, data(span)))


def patch_agents_exporter(module: Any) -> None:
    """Drop the upload to OpenAI, which would retry a refused connection for seconds."""
    export = module.BackendSpanExporter.export

    @functools.wraps(export)
    def export_if_allowed(exporter: Any, *args: Any, **kwargs: Any) -> None:
        host = urlsplit(str(getattr(exporter, "endpoint", ""))).hostname or ""
        if guard.is_local(host) or _may_upload():
            export(exporter, *args, **kwargs)

    module.BackendSpanExporter.export = export_if_allowed


def _may_upload() -> bool:
    """It may where its model calls can reach the real provider too."""
    if not log.options or not log.options.content:
        return True
    return log.options.allow_network and not os.environ.get(REDIRECT_VARIABLE)


@contextlib.contextmanager
def agents_trace() -> Iterator[None]:
    """openai-agents makes real spans only inside a trace, which its caller is meant to open."""
    tracing = sys.modules.get("agents.tracing")
    needed = tracing and tracing.get_current_trace() is None
    with tracing.trace("streamdoctor") if tracing and needed else contextlib.nullcontext():
        yield
