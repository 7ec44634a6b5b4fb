"""Spans that do not tell what happened to the call."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.excerpt import printable, quote, where_they_part
from streamdoctor.model.observation import CAUSE_PHRASES, PROGRAM, WatchedSpan
from streamdoctor.model.records import Span
from streamdoctor.model.span_values import normalised_attributes, normalised_text
from streamdoctor.rules.lifecycle import CRASHES
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run

# What OpenTelemetry, OpenInference and openai-agents spans gain once there is an answer.
_OUTCOME_ATTRIBUTES = (
    "gen_ai.response.",
    "gen_ai.usage.",
    "llm.token_count.",
    "output",
    "response_id",
    "usage",
)


@rule("error", "record the error on the span on every way out, before the span ends")
def span_hides_failure(run: Run) -> Iterator[Hit]:
    """The span of a failed call has no error, or a finalizer ended it with no outcome at all.

    Dashboards and alerts count such a call as a success. Ending a span attaches no exception, and
    `GeneratorExit` skips an `except Exception`, so each way out has to record its own failure. A
    caller that cancels or closes a healthy stream is not a failure.

    Bad:

        span = tracer.start_span("chat")
        try:
            async for event in stream:
                yield event
        finally:
            span.end()

    Good:

        span = tracer.start_span("chat")
        try:
            async for event in stream:
                if event.type == "response.failed":
                    span.set_status(StatusCode.ERROR)  # before the consumer can close us
                yield event
        except Exception:
            span.set_status(StatusCode.ERROR)
            raise
        finally:
            span.end()
    """
    for watched in run.spans:
        span, cause = watched.span, watched.ended_by
        if not watched.is_model_call or cause == "never" or span.status == "error":
            continue
        if cause != "explicit" and not _has_outcome(span):
            yield _hit(run, watched, f"was ended by {CAUSE_PHRASES[cause]}, with no outcome")
        elif watched.call_failed:
            yield _hit(run, watched, "has no error, though its call failed")


@rule(
    "error",
    "end the span in a `finally`, and close the stream on every way out",
    gives_way_to=CRASHES,
)
def span_never_ended(run: Run) -> Iterator[Hit]:
    """A span around a streamed call was still open when the consumer was done.

    Only ended spans are exported, so the call is missing from the trace, with its cost and its
    error.

    Bad:

        span = tracer.start_span("chat")
        for chunk in stream:
            yield chunk
        span.end()

    Good:

        with tracer.start_as_current_span("chat"):
            for chunk in stream:
                yield chunk
    """
    for watched in run.spans:
        if watched.ended_by == "never":
            yield _hit(run, watched, "was never ended")


@rule("warning", "keep the span open until the stream ends or is closed")
def span_ended_early(run: Run) -> Iterator[Hit]:
    """The span of a model call ended before its stream was read.

    It measures the wait for the headers, and can hold no usage, finish reason or later error.

    Bad:

        with tracer.start_as_current_span("chat"):
            return client.chat.completions.create(..., stream=True)

    Good:

        with tracer.start_as_current_span("chat"):
            with client.chat.completions.create(..., stream=True) as stream:
                yield from stream
    """
    for watched in run.spans:
        if watched.is_model_call and watched.ended_early:
            yield _hit(run, watched, "ended before its stream was read")


@rule("error", "set the span's values from the stream's own, once it has ended")
def span_disagrees(run: Run) -> Iterator[Hit]:
    """The token counts, finish reason, model, text or calls on a span are not the stream's.

    Cost reports and evaluations are built on them. A span is checked for the values that it states,
    and must still state those that it has after an ordinary answer. Input tokens are right with or
    without the cached ones, a finish reason may be in any provider's spelling, and a value may be
    masked or cut short. If the program stopped reading early, a part is enough. The span of a
    broken stream must not claim a normal finish.

    Bad:

        span.set_attribute("gen_ai.response.finish_reasons", [finish or "stop"])

    Good:

        if finish:
            span.set_attribute("gen_ai.response.finish_reasons", [finish])
    """
    comparison = run.span_comparison
    for name, change, call, start in comparison.disagreements if comparison else ():
        sent, got = where_they_part(change.sent, change.got, 64)
        shown = f"sent  {sent}", f"span  {got or '(nothing)'}"
        hit = run.hit_at_call(call, f"the span {quote(name)} {change.how}", shown)
        blame = printable(start.owner) if start and start.owner else None
        yield replace(hit, help=_help_for(blame), blame=blame, topic=hit.message)


def _help_for(blame: str | None) -> str | None:
    if blame in (None, PROGRAM):
        return None
    return f"the span is made by {blame}: upgrade it or report this"


def _has_outcome(span: Span) -> bool:
    return span.status != "unset" or any(
        name.startswith(_OUTCOME_ATTRIBUTES) for name in normalised_attributes(span.attributes)
    )


def _hit(run: Run, watched: WatchedSpan, fault: str) -> Hit:
    name = watched.span.name
    if watched not in run.facts.all(WatchedSpan):
        # Unlike an engine, a program may put an id or a time in it, which no baseline can hold.
        name = normalised_text(name)
    return Hit(
        f"the span {quote(name)} {fault}",
        event=run.ran.event,
        evidence=watched.evidence,
        help=_help_for(watched.blame),
        location=watched.location,
        blame=watched.blame,
    )
