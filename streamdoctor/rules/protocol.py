"""Events in an order, or with names, that their protocol forbids."""

from collections.abc import Iterator

from streamdoctor.model.anomalies import Anomaly
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.stream import Stream

# The blocks and the ending of an attempt that was given up are not held against a stream.
_RESTARTS = (Anomaly.OPENS_AGAIN, Anomaly.OPENS_AGAIN_OVER_CONTENT)


@rule("warning", "send the finish last; until then, read on to the end of the body")
def content_after_finish(stream: Stream) -> Iterator[Hit]:
    """Text or arguments come after the finish reason or the terminal event.

    A client that stops at the finish loses them. Usage and filter results may come after the
    finish, and in Gemini so may content.
    """
    return stream.noted(Anomaly.CONTENT_AFTER_END)


@rule("error", "never retry upstream once bytes were passed on; fail the stream instead")
def stream_restarted(stream: Stream) -> Iterator[Hit]:
    """One body has a second opening event.

    A gateway retried and spliced the attempts, so a client that appends shows the start twice. The
    result holds the last attempt. Gemini has no opening event, so a restart shows there as a change
    in an id that had been constant. In chat, a restart needs two of three signs: such a change of
    id, a new role, and the first delta sent again. It is a warning if no content is discarded, as
    after a terminal event, or if only one tool call starts again.
    """
    return stream.noted(Anomaly.OPENS_AGAIN_OVER_CONTENT, milder=Anomaly.OPENS_AGAIN)


@rule("warning", "open each item or block before its first delta")
def delta_before_start(stream: Stream) -> Iterator[Hit]:
    """An event is for an item, block or message that was never opened.

    The SDKs' stream helpers raise on it. Its content is kept.
    """
    return stream.noted(Anomaly.PART_NOT_OPEN)


@rule("warning", "give each delta the index of its own block; in a client, go by the delta's type")
def delta_misplaced(stream: Stream) -> Iterator[Hit]:
    """A delta is addressed to a block or item of another kind, such as text to a tool call.

    A client that goes by the index alone corrupts that block, and the SDKs' helpers drop the delta
    or raise. The result keeps text and reasoning as what they are. Arguments go to the call that
    is open, and are left out if there is none.
    """
    return stream.noted(Anomaly.DELTA_MISPLACED)


@rule("warning", "number every item and block, and repeat the number in each of its events")
def index_missing(stream: Stream) -> Iterator[Hit]:
    """An event of a Responses item, or of a numbered block, has no index.

    Clients find the item by that index, so they raise, or take one call for two. The result goes by
    the event's id, or else by the item that is open. In a chat stream, the same fault is
    `tool-index-invalid`.
    """
    return stream.noted(Anomaly.INDEX_MISSING)


@rule("warning", "close every block before the terminal event")
def block_never_closed(stream: Stream) -> Iterator[Hit]:
    """The stream completes while an item, block or message is still open.

    Clients that act on the closing event never show the message or run the call, and AG-UI's
    client throws.
    """
    reading, right = stream.reading, stream.reading.expected
    if not right.ended or reading.outcome != "completed":
        return
    if still_open := [part for part in right.values if part.awaits_close]:
        message = f"the stream ends while a {still_open[0].kind} block is still open"
        yield Hit(message, right.ended.event, len(still_open))
    elif reading.anomalies.keys().isdisjoint(_RESTARTS):
        for opening, closing in reading.dialect.closing_events.items():
            if (count := reading.count_of(opening) - reading.count_of(closing)) > 0:
                yield Hit(f"a {opening} event has no {closing}", right.ended.event, count)


@rule("warning", "end the stream once; in a client, go by the first ending and stop reading")
def terminal_event_repeated(stream: Stream) -> Iterator[Hit]:
    """A second terminal event, a second `[DONE]` or another finish reason follows the first.

    A client that goes by the last one takes a failed run for a finished one, and a client that
    acts on each runs its tools twice. AG-UI's client throws. The same finish reason beside the
    usage is not reported, since many gateways send it.
    """
    if stream.reading.anomalies.keys().isdisjoint(_RESTARTS):
        yield from stream.noted(Anomaly.ENDS_AGAIN)


@rule("warning", "key parts by `output_index`, and not by id")
def item_id_unstable(stream: Stream) -> Iterator[Hit]:
    """One Responses output item has several ids.

    A client that keys by id makes a new part of every delta, or cannot find the one to finish.
    """
    return stream.noted(Anomaly.ITEM_ID_CHANGES)


@rule("warning", "make the snapshot repeat the deltas; until then, never let an empty one erase")
def final_snapshot_mismatch(stream: Stream) -> Iterator[Hit]:
    """A `.done` or terminal snapshot differs from the deltas, or the final `output` is empty.

    What the user watched is not what gets stored. The result holds the snapshot, unless that is
    empty. Arguments that parse to the same value agree.
    """
    return stream.noted(Anomaly.SNAPSHOT_DIFFERS)


@rule("warning", "number the calls from 0; in a client, start a new call at each new id")
def tool_index_invalid(stream: Stream) -> Iterator[Hit]:
    """A chat tool call's `index` is absent, skips a number, or is shared by two calls.

    Clients that use it as a list position raise, or merge two calls into one.
    """
    return stream.noted(Anomaly.CALL_INDEX_ODD)


@rule("warning", "send a call's id and name once; in a client, set them and never append")
def tool_identity_repeated(stream: Stream) -> Iterator[Hit]:
    """A later delta of a chat tool call states its id or name again.

    The openai SDK's helper appends them, and then calls `get_tideget_tide`.
    """
    return stream.noted(Anomaly.CALL_IDENTITY_REPEATS)
