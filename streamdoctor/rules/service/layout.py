"""Learning how a service writes its downstream, from where a plain answer comes out."""

import re
from collections.abc import Sequence

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.exchanges import CallKey, Exchange
from streamdoctor.model.observation import Observation
from streamdoctor.model.services import Layout, ServiceOptions, ServiceResponse
from streamdoctor.model.showing import letters
from streamdoctor.rules.service.downstream import Downstream
from streamdoctor.rules.service.events import BODY, ServiceEvent, framing_of, texts_at

_COUNTS = re.compile("usage|stats|cost", re.IGNORECASE)
_SHORT_WORD = re.compile(r".*=\w{1,4}")
_FRAMINGS = {
    "sse": "SSE of its own",
    "ndjson": "JSON lines of its own",
    "text": "plain text",
    "messages": "WebSocket messages",
}


def learn_layout(runs: Sequence[Observation], given: ServiceOptions) -> Layout:
    """The runs are of ordinary answers, and the last of them has text."""
    relayed = runs[-1].first(ServiceResponse) or ServiceResponse()
    layout = Layout(
        framing=given.framing or framing_of(relayed.body, relayed.content_type),
        stays_open=relayed.ending == "stalled",
        done_when=given.done_when,
        error_when=given.error_when,
    )
    streams = [Downstream(Observation([*run, layout])) for run in runs]
    channels = streams[-1].channels
    if given.text_at and given.text_at not in channels:
        known = ", ".join(channels) or "none"
        raise StreamdoctorError(f"--text-at: the response has no `{given.text_at}`, only {known}")
    candidates = {given.text_at: channels[given.text_at]} if given.text_at else channels
    question, sent = _answer_passed_on(runs[-1], candidates)
    text_at = given.text_at or _text_channel(channels, sent)
    is_own = given.framing or given.text_at or layout.framing in ("messages", "page")
    layout = layout.replace(
        dialect=None if is_own else _dialect(relayed, sent),
        text_at=text_at,
        question=question,
        has_snapshots=_are_snapshots(texts_at(text_at, streams[-1].events), sent),
        usual=_usual(streams),
        ending=_ending(streams, text_at),
    )
    text = Downstream(Observation([*runs[-1], layout])).text
    return layout.replace(is_text_alone=text.strip() == sent.strip() and not given.is_page)


def described(layout: Layout) -> str:
    if layout.framing == "page":
        return f"the page shows {'the' if layout.text_at else 'none of the'} text"
    if layout.dialect:
        return f"the service answers in {layout.dialect}"
    text = f"the text at `{layout.text_at}`" if layout.text_at else "none of the text"
    if layout.text_at in (".", "data"):
        text = "the text as each event's whole data"
    if layout.has_snapshots:
        text += ", whole each time"
    said = f"the service answers in {_FRAMINGS[layout.framing]}"
    if layout.text_at != BODY:
        said += f", with {text}"
    # A mark such as `done.reason=stop` says all that `done` and `done.reason` do.
    marks = layout.ending
    fullest = [one for one in marks if not any(one != m and m.startswith(one) for m in marks)]
    if ending := layout.done_when or " ".join(fullest):
        if word := re.fullmatch(r"data=(\w+)", ending):
            return f"{said}, and ends with an event that has the word `{word[1]}`"
        return f"{said}, and ends with `{ending}`"
    return f"{said}, and has no closing event"


def _answer_passed_on(run: Observation, channels: dict[str, list[str]]) -> tuple[int | None, str]:
    """Return the question and the text of the answer that comes out best, or else the last."""
    streams = (each for each in reversed(run.all(Exchange)) if each.is_stream)
    texts = {each.key: each.answer.joined("text") for each in streams if each.answer}

    def merit(key: CallKey | None) -> tuple[bool, bool, int]:
        has_text = bool(texts[key])
        merits = (_merit(values, texts[key])[:2] for values in channels.values() if has_text)
        return has_text, *max(merits, default=(False, 0))

    best = max(texts, key=merit, default=None)
    return best.question if best else None, texts.get(best, "")


def _are_snapshots(texts: list[str], sent: str) -> bool:
    """Whether each is the whole text so far, perhaps after the history or before a cursor."""
    opening = letters(sent)[:8]
    with_opening = [each for each in map(letters, texts) if opening in each]
    is_repeated = len(with_opening) > max(1, len(texts) // 2)
    return is_repeated and all(map(with_opening[-1].startswith, with_opening))


def _dialect(relayed: ServiceResponse, sent: str) -> str | None:
    """A protocol of the service's own may look like a dialect, and then does not decode as one."""
    reading = Reading(relayed.trace())
    has_text = letters(sent)[:8] in letters(reading.answer.joined("text"))
    is_sound = has_text and reading.outcome == "completed"
    # Many a service writes text lines alone, at `/api/chat`, and the AI SDK's client accepts that.
    is_expected = relayed.ask and has_text and reading.dialect.framing != "coded-lines"
    return reading.dialect.name if is_sound or is_expected else None


def _text_channel(channels: dict[str, list[str]], sent: str) -> str | None:
    """Of those that have most of the text's words, the one that has it in the most pieces."""
    best = max(channels, key=lambda name: _merit(channels[name], sent), default=None)
    return best if best is not None and _merit(channels[best], sent)[0] else None


def _merit(values: list[str], sent: str) -> tuple[bool, int, int]:
    """Return whether a channel has the text, in how many pieces, and how many of its words."""
    words = [word for word in map(letters, sent.split()) if word]
    joined = letters("".join(values))
    found = sum(word in joined for word in words)
    # Two made-up texts share most of their words, and never their first.
    has_text = found > len(words) / 2 and (words[0] in joined or words[-1] in joined)
    return has_text, len(values) if found else 0, found


def _usual(streams: Sequence[Downstream]) -> tuple[str, ...]:
    marks = {mark for each in streams for marks in each.marks for mark in marks}
    # A word as short as `ok` may have been part of a marker by chance.
    for event in (event for each in streams for event in each.events):
        marks.update(filter(_SHORT_WORD.fullmatch, event.marks("")))
    return tuple(sorted(marks))


def _marked(stream: Downstream) -> list[tuple[ServiceEvent, set[str]]]:
    """Each event with its marks, but for token counts, which a sound stream may lack."""
    pairs = zip(stream.events, stream.marks, strict=True)
    return [(event, marks) for event, marks in pairs if not _COUNTS.search(event.name)]


def _ending(streams: Sequence[Downstream], text_at: str | None) -> tuple[str, ...]:
    """What the last event of each response says, unless a delta of text says as much."""
    pairs = _marked(streams[-1])
    if not pairs or streams[-1].layout.framing in ("text", "page"):
        return ()
    lasts = [marks for each in streams for _, marks in _marked(each)[-1:]]
    shared = set.intersection(*lasts) or lasts[-1]
    deltas = [marks for event, marks in pairs[:-1] if event.strings_at(text_at)]
    if any(shared <= marks for marks in deltas):
        return ()
    return tuple(sorted(shared - {text_at or ""} or shared))
