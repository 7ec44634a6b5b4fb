"""Events that a reader cannot take as they are."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.anomalies import Anomaly
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.stream import Stream


@rule("error", "send one JSON value in each event; look for a proxy that cuts or joins them")
def event_not_json(stream: Stream) -> Iterator[Hit]:
    """An event's data is neither one JSON value nor `[DONE]`.

    The SDKs raise on it, and whatever it held is lost. Several whole values that were run together
    are read, with a warning. An unknown dialect may have plain text, so there it is not reported.
    """
    if stream.reading.dialect.name:
        yield from stream.noted(Anomaly.NOT_JSON, milder=Anomaly.SEVERAL_JSON_VALUES)
    else:
        for hit in stream.noted(Anomaly.SEVERAL_JSON_VALUES):
            yield replace(hit, severity="warning")


@rule("warning", "end each event with a blank line; if this was pasted, save the original bytes")
def blank_line_missing(stream: Stream) -> Iterator[Hit]:
    """Events follow each other with no blank line between them.

    A conforming reader joins them into one event that is not JSON. Pasting a body into a chat or
    a ticket often does this. The events are read as they were meant.

    A conforming reader also drops a last event that no blank line ends, and then the Anthropic
    and Gemini SDKs for Node raise. That is reported of a recording alone, since editors trim the
    end of a file.
    """
    yield from stream.noted(Anomaly.NO_BLANK_LINE)
    reading = stream.reading
    if reading.framer.is_last_unended and reading.times and reading.end.how == "complete":
        yield Hit("no blank line ends the last event, so clients drop it", reading.events)


@rule("error", "add `data:` once; a library such as sse-starlette adds it to what you yield")
def data_prefix_doubled(stream: Stream) -> Iterator[Hit]:
    """An event's data starts with `data:` again.

    The server framed a line that was already framed. The SDKs raise on it, since it is not JSON.
    The event is read as it was meant.
    """
    return stream.noted(Anomaly.DATA_PREFIX_DOUBLED)


@rule("warning", "start the line with `data:`; if this was pasted, save the original bytes")
def event_outside_data(stream: Stream) -> Iterator[Hit]:
    """A line of an SSE body holds an event, but is no `data:` field.

    Either the line has no `data:`, or something comes before it, if only a space. Clients ignore
    such a line, so the result lacks it too. The finding points at the event before it. It is an
    error if no line at all is one, since a client then reads no event.
    """
    reading = stream.reading
    content_type = (
        reading.trace.response.headers.get("content-type", "") if reading.trace.response else ""
    )
    is_all_bare = reading.is_stream and reading.framer.name in ("ndjson", "json")
    if (
        "text/event-stream" in content_type
        and is_all_bare
        and reading.lacks_framing
        and not reading.is_dump
    ):
        message = "the response says that it is SSE, but no line has a `data:` field"
        yield Hit(message, severity="error")
    yield from stream.noted(Anomaly.EVENT_IN_UNKNOWN_FIELD)


@rule("info", "if the result looks wrong, save the original bytes")
def paste_mended(stream: Stream) -> Iterator[Hit]:
    """A pasted file has lines that hold no event, or lines that were wrapped.

    This is about the file, and is no fault of the server. Prose and other lines of a log are
    passed over. Lines that were all cut at one width are joined with nothing between them.
    """
    return stream.noted(Anomaly.PASTE_MENDED)


@rule("error", "capture the body as bytes; decoding it as text damages the frames")
def frame_corrupt(stream: Stream) -> Iterator[Hit]:
    """A frame of an AWS event stream fails its checksum.

    The AWS SDKs raise on it. When the length is what is damaged, nothing after it can be read.
    Otherwise the frame is read as it is, with a warning.
    """
    for hit in stream.noted(Anomaly.BAD_CHECKSUM):
        yield hit if stream.reading.framer.cut else replace(hit, severity="warning")


@rule("warning", "mend the server; typed clients reject such an event")
def field_wrong_type(stream: Stream) -> Iterator[Hit]:
    """A field that the protocol defines has the wrong JSON type.

    The field is read as absent. Null, unknown fields and unknown events are always fine.

    Bad:

        {"choices": [{"delta": {"content": 42}}]}
    """
    return stream.noted(Anomaly.WRONG_TYPE)


@rule("info", "make sure that no reader on the way has a line limit")
def oversized_event(stream: Stream) -> Iterator[Hit]:
    """An event is larger than 64 KiB (`oversized-event-bytes`).

    This is legal, and usual for images and final snapshots, but it is the default line limit of
    Go's `bufio.Scanner` and of asyncio's `StreamReader`.
    """
    size, event = stream.reading.largest
    if stream.reading.is_stream and size > stream.settings.oversized_event_bytes:
        yield Hit(f"an event of {size:,} bytes is too long for some line readers", event)


@rule("info", "list its events with `streamdoctor replay --events`")
def dialect_unknown(stream: Stream) -> Iterator[Hit]:
    """No known dialect has events like these.

    Only the framing and error events are checked. If the body ends cleanly, the outcome is
    `unknown`, with a `not-checked` warning. That is no fault of the server.
    """
    reading = stream.reading
    if (
        reading.is_stream
        and reading.events
        and not (reading.dialect.name or reading.expected.failed)
    ):
        yield Hit("the dialect is not known, so only the framing was checked", 1)
