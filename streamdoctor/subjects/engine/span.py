"""The span of a model call, after the OpenTelemetry GenAI conventions."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from streamdoctor.decoding.accumulator import Accumulator
from streamdoctor.decoding.reading import Reading
from streamdoctor.model import jsonio
from streamdoctor.model.excerpt import shorten
from streamdoctor.model.observation import Cause
from streamdoctor.model.records import UNBROKEN, Span


class CallSpan:
    """Without `content`, neither the model's output nor an error's text gets into the span.

    Nothing that goes wrong in here may replace the error that is being recorded.
    """

    def __init__(
        self,
        reading: Reading,
        export: Callable[[Span, Cause], object],
        *,
        content: bool = False,
    ) -> None:
        self._export, self._content = export, content
        self._tokens = reading.tokens
        self._error: str | None = None
        self._is_ended = False
        dialect, model = reading.dialect, _requested_model(reading)
        self._name = f"{dialect.operation} {shorten(model, 200)}" if model else dialect.operation
        self._attributes: dict[str, Any] = {
            "gen_ai.operation.name": dialect.operation,
            "gen_ai.provider.name": dialect.provider,
            "gen_ai.request.model": model,
            "gen_ai.request.stream": True,
        }

    def record_error(self, error: BaseException) -> None:
        if self._error is None:
            self._error = getattr(error, "kind", type(error).__name__)
            self._attributes["error.type"] = self._error
            if self._content:
                with suppress(Exception):
                    self._error = f"{self._error}: {error}"

    def record_response(self, got: Accumulator) -> None:
        # Unlike a result's usage, the conventions count cached input and reasoning too.
        read = _total(got.usage.input_tokens, got.cached_apart)
        written = _total(got.usage.output_tokens, got.reasoning_apart)
        shares = self._tokens if got.ended else None
        self._attributes |= {
            "gen_ai.response.id": got.started and got.started.id,
            "gen_ai.response.model": got.started and got.started.model,
            "gen_ai.response.finish_reasons": got.finished and [got.finished.reason],
            "gen_ai.usage.input_tokens": read,
            "gen_ai.usage.output_tokens": written,
            "gen_ai.usage.cache_read.input_tokens": shares and (shares.cache_read or None),
            "gen_ai.usage.cache_creation.input_tokens": shares and (shares.cache_written or None),
            "gen_ai.usage.reasoning.output_tokens": shares and (shares.reasoning or None),
            "gen_ai.output.messages": _messages(got) if self._content else None,
        }

    def end(self, cause: Cause) -> None:
        if not self._is_ended:
            self._is_ended = True
            attributes = {k: v for k, v in self._attributes.items() if v is not None}
            span = Span(self._name, "error" if self._error else "unset", attributes, self._error)
            with suppress(Exception):
                self._export(span, cause)


def _total(counted: int | None, apart: int) -> int | None:
    return (counted or 0) + apart if apart else counted


def _requested_model(reading: Reading) -> str | None:
    request, started = reading.trace.request, reading.expected.started
    body = jsonio.loads_or(request.body) if request and request.body else None
    model = body.get("model") if isinstance(body, dict) else None
    return model if isinstance(model, str) else started.model if started else None


def _messages(got: Accumulator) -> str:
    parts: list[dict[str, Any]] = [
        {"type": kind, "content": text}
        for kind in ("reasoning", "text")
        if (text := got.joined(kind))
    ]
    parts += [{"type": "tool_call", **vars(call)} for call in got.tool_calls()]
    reason = (
        got.finished.reason if got.finished else "stop" if got.outcome() in UNBROKEN else "error"
    )
    return jsonio.dumps([{"role": "assistant", "parts": parts, "finish_reason": reason}]).decode()
