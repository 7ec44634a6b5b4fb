"""How a stream ended, and bodies that are no stream."""

from collections.abc import Iterator

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.finish_reasons import meaning_of
from streamdoctor.framing.sse import BOM
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.excerpt import plural, quote, shorten
from streamdoctor.model.updates import Failed
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.stream import Stream


@rule("error", "check the URL, that the request asks for a stream, and any proxy between")
def not_a_stream(stream: Stream) -> Iterator[Hit]:
    """The body is HTML, one JSON document, plain text or nothing, where a stream belongs.

    An SSE reader finds no event in such a body and ends as if all were well. The usual causes are
    a login page, a base URL with no `/v1`, and a gateway that drops `"stream": true`.
    """
    reading = stream.reading
    if not reading.is_stream and reading.outcome == "truncated" and not _was_broken(reading):
        start = reading.head.decode(errors="replace").strip()
        evidence = (quote(start, 64),) if start else ()
        yield Hit(f"the body is {what_it_is(reading)}, not a stream", evidence=evidence)


def what_it_is(reading: Reading) -> str:
    start = reading.head.removeprefix(BOM).strip()
    if not start:
        return "empty"
    if start.startswith((b"{", b"[")):
        return "one JSON document" if reading.has_json or start.endswith(b"]") else "broken JSON"
    if start.startswith(b"<"):
        return "HTML"
    return "binary" if b"\0" in start else "plain text"


@rule("error", "check the status before reading events, and record it on the span")
def http_error(stream: Stream) -> Iterator[Hit]:
    """The server answered with an error status.

    The official SDKs raise on it, after retrying 408, 409, 429 and 5xx. A client that is written
    by hand may read the error body as a stream with no events.
    """
    failed = stream.reading.expected.failed
    if stream.reading.status >= 300 and failed:
        yield Hit(f"the server answered {stream.reading.status}", evidence=_said(failed))


@rule("error", "treat it as a failed call: raise, and mark the span")
def in_band_error(stream: Stream) -> Iterator[Hit]:
    """The stream reports a failure under status 200.

    It may be an error event, object or field, `response.failed`, a failure finish reason, or one
    JSON error body. The openai SDK raises nothing on `response.failed` or on
    `finish_reason: "error"`, so the half-written answer passes for a whole one. If a gateway's
    error wraps the provider's, the provider's reason is shown after "caused by".

    Bad:

        for event in stream:
            text += getattr(event, "delta", "")

    Good:

        for event in stream:
            if event.type in ("error", "response.failed"):
                raise ModelError(event)
            text += getattr(event, "delta", "")
    """
    reading = stream.reading
    failed = reading.expected.failed
    if failed and reading.status < 300:
        what = "the stream reports an error" if reading.is_stream else "the body is a JSON error"
        code = f" ({shorten(failed.code, 40)})" if failed.code else ""
        count = sum(isinstance(update, Failed) for update in reading.updates)
        yield Hit(what + code, failed.event or None, count, _said(failed))


@rule("error", "treat a stream with no terminal event as failed, and retry the call")
def stream_truncated(stream: Stream) -> Iterator[Hit]:
    """The body ends with no terminal event.

    Plain SDK iterators accept a clean end of the body, so a part of the answer passes for all of
    it. A client that left by itself is not reported.

    Bad:

        text = "".join(chunk.choices[0].delta.content or "" for chunk in stream)

    Good:

        for chunk in stream:
            ...
            finish_reason = chunk.choices[0].finish_reason or finish_reason
        if finish_reason is None:
            raise Truncated
    """
    reading = stream.reading
    if reading.outcome != "truncated" or not (reading.is_stream or _was_broken(reading)):
        return
    how = "the connection broke" if reading.end.how == "cut" else "the stream stops"
    where = "inside an event" if reading.framer.cut else f"after {plural(reading.events, 'event')}"
    evidence = (quote(reading.end.detail, 74),) if reading.end.detail else ()
    message = f"{how} {where}, without {reading.dialect.terminal}"
    yield Hit(message, reading.events or None, evidence=evidence)


@rule("warning", "accept either ending in the client, and send both from the server")
def terminator_missing(stream: Stream) -> Iterator[Hit]:
    """A chat stream has only one of a finish reason and `[DONE]`, or the body breaks at its end.

    The answer is whole, but the Node SDK's helper throws with no finish reason, and clients that
    wait for `[DONE]` or for the end of the body hang or raise.
    """
    reading = stream.reading
    if reading.end.how == "complete":
        would_show_sentinel = reading.framer.name == "sse" and not reading.is_dump
        if would_show_sentinel or reading.has_sentinel:
            yield from stream.noted(Anomaly.HALF_AN_ENDING)
    elif reading.end.how == "cut" and reading.outcome in ("completed", "incomplete"):
        yield Hit("the connection broke after the terminal event", reading.events)


@rule("info", "raise the token limit, or tell the user that the answer is partial")
def output_incomplete(stream: Stream) -> Iterator[Hit]:
    """A token limit, a filter or a refusal ended the output.

    The stream itself is healthy, but its text or tool arguments stop in the middle.
    """
    finished = stream.reading.expected.finished
    if finished and stream.reading.outcome == "incomplete":
        yield Hit(f"the output was stopped early: {shorten(finished.reason, 40)}", finished.event)


@rule("warning", "look the reason up; in a client, take only reasons that you know for success")
def finish_reason_unknown(stream: Stream) -> Iterator[Hit]:
    """The last finish reason is not a known one, or says nothing, as Gemini's `OTHER` does.

    The stream did end, so its outcome is `completed`. But the reason may stand for a limit, a
    filter or a failure, and a client that looks only for those it knows takes the answer as whole.
    """
    finished = stream.reading.expected.finished
    if finished and stream.reading.outcome == "completed" and not meaning_of(finished.reason):
        reason = quote(finished.reason, 40)
        yield Hit(f"the finish reason {reason} does not show a whole answer", finished.event)


@rule("warning", "what the file holds was replayed; record the call again for the rest")
def file_torn(stream: Stream) -> Iterator[Hit]:
    """A recording has no end line, stops inside a line, or its compression is cut short.

    Its recorder was killed, its disk was full, or the file was copied in part. This is about the
    file: the stream may have gone on.
    """
    return stream.noted(Anomaly.FILE_ENDS_EARLY)


@rule("error", "restore the file from its source; lines were lost or added")
def chunk_count_mismatch(stream: Stream) -> Iterator[Hit]:
    """A recording or an event log holds another number of chunks than its last line counts.

    The replayed result is not what the client received.
    """
    return stream.noted(Anomaly.CHUNKS_MISCOUNTED)


def _was_broken(reading: Reading) -> bool:
    return reading.end.how in ("cut", "torn", "stalled") and not reading.head


def _said(failed: Failed) -> tuple[str, ...]:
    import textwrap

    said = textwrap.wrap(shorten(failed.message, 280), 70)
    if failed.inner_reason:
        said += textwrap.wrap(f"caused by: {shorten(failed.inner_reason, 280)}", 70)
    return tuple(said)
