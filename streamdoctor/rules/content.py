"""What is wrong with the text and the calls themselves."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain, islice, tee

from streamdoctor.decoding.accumulator import arguments
from streamdoctor.dialects.finish_reasons import meaning_of
from streamdoctor.model import jsonio
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.excerpt import quote, shorten
from streamdoctor.model.updates import Deltas, PartOpened, StreamedPart
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.stream import Stream

_TOOL_MARKUP = re.compile(
    r"^[ \t]*(?:<tool_call>|<function[=_]|<function_calls>|<invoke name=|\[TOOL_CALLS\]"
    r"|<[|\uff5c]\W?(?:python_tag|tool.calls?.(?:section.)?begin)|<\w+:tool_call>)",
    re.MULTILINE,
)
# The model will go on in the next turn, or Ollama was only asked to load or unload it.
_REASONS_WITH_NO_ANSWER = ("pause_turn", "compaction", "load", "unload")
# Shorter runs such as "1", "10", "100" happen by chance.
_SHORTEST_CUMULATIVE = 12


@rule("error", "split deltas between characters, and send UTF-8")
def character_split(stream: Stream) -> Iterator[Hit]:
    """An event is not UTF-8, or a delta holds half of a surrogate pair.

    Bytes that are not UTF-8 are lost, and the openai and anthropic SDKs raise on them. A split
    surrogate pair is only a warning, since the halves join again in the whole text, but printing or
    encoding such a delta raises in Python.
    """
    yield from stream.noted(Anomaly.NOT_UTF8)
    for part in stream.reading.expected.values:
        if half := jsonio.first_surrogate(_streamed(part)):
            event = _event_at(part, half.start())
            yield Hit("a delta holds half of a surrogate pair", event, severity="warning")


@rule("warning", "send only what is new; a client must not guess which it got")
def snapshot_as_delta(stream: Stream) -> Iterator[Hit]:
    """Three or more deltas each start with the one before, or whole arguments are sent again.

    The server sends the text so far where the protocol has only the new piece. It is reported and
    never repaired, because the guess that repairs it is the one behind `merge-corrupts`.
    """
    for part in stream.reading.expected.values:
        runs = _deltas(part)
        if growing := _cumulative(runs):
            shown = tuple(quote(piece, 60) for _, piece in growing[:3])
            yield Hit("each delta repeats the one before it", growing[1][0], evidence=shown)
        if runs and part.kind == "call" and _is_resent(_streamed(part), runs[-1].sizes[-1]):
            yield Hit("finished arguments are sent again as a delta", runs[-1].events[-1])


@rule("warning", "set a token limit, and close the stream when a guard on its length trips")
def runaway_output(stream: Stream) -> Iterator[Hit]:
    """The model sent 512 or more whitespace characters in a row (`runaway-characters`).

    Models in JSON mode can do this until the token limit. A read timeout never fires, since bytes
    keep coming.
    """
    least = stream.settings.runaway_characters
    long_blank, stride = re.compile(rf"(?<!\s)\s{{{least},}}"), max(1, least // 8)
    for part in stream.reading.expected.values:
        text = _streamed(part) or part.value()
        # Such a run shows in a sample of the text too, which is quicker to search.
        is_likely = re.search(rf"\s{{{least // stride}}}", text[::stride])
        if blank := is_likely and long_blank.search(text):
            size, event = blank.end() - blank.start(), _event_at(part, blank.start())
            yield Hit(f"{size:,} whitespace characters come in a row", event)


@rule("error", "do not run the call; look for a lost or repeated fragment")
def tool_arguments_invalid(stream: Stream) -> Iterator[Hit]:
    """A function call in a completed stream has arguments that are not JSON.

    Empty arguments, custom tools, and calls that a token limit cut are not reported.
    """
    right = stream.reading.expected
    for part in right.parts("call") if stream.reading.outcome == "completed" else ():
        text = right.value(part)
        if part.syntax != "free" and text.strip() and arguments(part, text) == text:
            message = f"the arguments of {shorten(part.name, 32) or 'a call'} are not JSON"
            yield Hit(message, part.history[0].event, evidence=(quote(text, 64),))


@rule("warning", "give each call a name and an id of its own, in its first event")
def tool_identity_missing(stream: Stream) -> Iterator[Hit]:
    """A tool call has no name, has no id, or has the id of another call.

    A client sends each result back under its call's id, so the next request is refused or the
    results are mixed up. Gemini and Ollama need no ids, since they match results by name and order.
    """
    reading, ids = stream.reading, set[str | None]()
    opened_at = {each.part: each.event for each in reading.updates if isinstance(each, PartOpened)}
    for part in reading.expected.parts("call") if reading.expected.ended else ():
        call, event = f"the call to {shorten(part.name, 32)}", opened_at[part]
        needs_id = part.needs_id and reading.dialect.needs_call_ids
        if not part.name:
            yield Hit("a call has no name", event)
        elif needs_id and not part.id:
            yield Hit(f"{call} has no id", event)
        elif needs_id and part.id in ids:
            yield Hit(f"{call} has the id of an earlier call", event)
        ids.add(part.id)


@rule(
    "warning",
    "treat it as a failed call, or retry; on a server, check the reasoning parser",
    gives_way_to=("tool-call-lost", "event-not-json", "field-wrong-type", "runaway-output"),
)
def answer_empty(stream: Stream) -> Iterator[Hit]:
    """A model's stream completes with no text, no call and no other output.

    An agent takes it for the end of its work, and the user sees nothing. If there is reasoning,
    the answer is often inside it, because the server's parser missed where the reasoning ends.
    The streams of applications, such as AG-UI, need hold no answer and are not reported.
    """
    reading, right = stream.reading, stream.reading.expected
    if not (reading.dialect.provider and right.ended and reading.outcome == "completed"):
        return
    if right.finished and right.finished.reason in _REASONS_WITH_NO_ANSWER:
        return
    if reading.has_other_output or right.parts("call", "server-call", "code"):
        return
    if not any(_is_written(part) for part in right.parts("text", "refusal")):
        has_reasoning = any(map(_is_written, right.parts("reasoning")))
        what = "reasoning but no answer" if has_reasoning else "no answer"
        yield Hit(f"the stream completes with {what}", right.ended.event)


@rule("warning", "turn on the server's tool-call parser for this model")
def tool_call_lost(stream: Stream) -> Iterator[Hit]:
    """The finish reason says that a tool was called but none was, or the text is a call's markup.

    The agent ends its turn with nothing done. Markup in a code fence is not reported.
    """
    right = stream.reading.expected
    if right.parts("call", "server-call") or stream.reading.outcome != "completed":
        return
    if right.finished and meaning_of(right.finished.reason) == "calls":
        message = f"the finish reason is {right.finished.reason}, but no call came"
        yield Hit(message, right.finished.event)
        return
    for part in right.parts("text"):
        text = part.value()
        markup = _TOOL_MARKUP.search(text) if "<" in text or "[TOOL" in text else None
        if markup and not text.count("```", 0, markup.start()) % 2:
            event, shown = _event_at(part, markup.end() - 1), text[markup.start() :][:80].strip()
            yield Hit("a tool call came as text", event, evidence=(quote(shown, 64),))


def _is_written(part: StreamedPart) -> bool:
    return any(update.text and not update.text.isspace() for update in part.history)


def _deltas(part: StreamedPart) -> list[Deltas]:
    return [update for update in part.history if isinstance(update, Deltas)]


def _streamed(part: StreamedPart) -> str:
    return "".join(run.text for run in _deltas(part))


def _event_at(part: StreamedPart, offset: int) -> int:
    """The event that brought the character at `offset` of the part's deltas."""
    for run in _deltas(part):
        if offset < len(run.text):
            return run.events[bisect_right(list(accumulate(run.sizes)), offset)]
        offset -= len(run.text)
    return part.history[-1].event


def _cumulative(runs: list[Deltas]) -> list[tuple[int, str]]:
    """The events and texts of the first deltas that grow, each from the one before."""
    earlier, later = tee(chain.from_iterable(map(Deltas.pieces, runs)))
    extends = bytes(map(str.startswith, islice(later, 1, None), earlier))
    numbered = chain.from_iterable(zip(run.events, run.pieces(), strict=True) for run in runs)
    taken = 0
    for found in re.finditer(rb"\x01{2,}", extends):
        deltas = list(islice(numbered, found.start() - taken, found.end() + 1 - taken))
        taken, last = found.end() + 1, deltas[-1][1]
        is_long = len(last) >= _SHORTEST_CUMULATIVE or len(found[0]) == len(extends)
        is_text = len(set(last) - set(" \t\n")) > 2
        if is_long and is_text and len({len(piece) for _, piece in deltas}) >= 3:
            return deltas
    return []


def _is_resent(text: str, last_size: int) -> bool:
    before = jsonio.parsed(text[:-last_size]) if text.endswith("}") else None
    return isinstance(before, dict) and before == jsonio.parsed(text[-last_size:])
