"""Text and arguments that break code which guesses, strips or splits."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.trace import Script
from streamdoctor.scenarios.deltas import Delta, plain_deltas, renumbered
from streamdoctor.scenarios.made_up.words import MARKER
from streamdoctor.scenarios.pieces import Pieces
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.scenarios.shapes import variations
from streamdoctor.scenarios.shapes.chat import vendors
from streamdoctor.scenarios.shapes.evidence import ANY_MODEL, ANY_NETWORK, FRAGMENTING, GITHUB
from streamdoctor.scenarios.shapes.shape import Evidence, Shape, shape

_GLOBE = "\N{EARTH GLOBE EUROPE-AFRICA}"
_LONG_EVENT = 200_000
# The end of a string that is a marker, and so is free to change. A key is not.
_END_OF_MARKER = re.compile(rf'"{MARKER}(?="(?!:))')


def _with_text(answer: Answer, change: Callable[[list[str]], list[str]]) -> Answer:
    """The answer with other deltas in its last text."""
    text = answer.of_kind("text")[-1]
    if len(text.deltas) < 3:
        raise DoesNotApply("the text has too few deltas")
    changed = text.with_deltas(change(text.deltas))
    return replace(answer, parts=tuple(changed if p is text else p for p in answer.parts))


def _inserted(deltas: list[str], new: Sequence[str]) -> list[str]:
    """The new deltas follow the first, and as many words give way as keeps the length."""
    first, *words, last = deltas
    to_drop = len("".join(new))
    while words and (to_drop > 0 or not words[0].startswith(" ")):
        to_drop -= len(words.pop(0))
    return [first, *new, *words, last]


def saying(name: str, doc: str, *new: str, evidence: Evidence = ANY_MODEL) -> Shape:
    def edit_answer(answer: Answer) -> Answer:
        return _with_text(answer, lambda deltas: _inserted(deltas, new))

    return Shape(name=name, doc=doc, evidence=evidence, needs=("prose",), edit_answer=edit_answer)


@shape(ANY_MODEL, "prose", stage="edit_answer")
def prefix_delta(answer: Answer) -> Answer:
    """A delta is a prefix of the text so far, and is still new text."""
    return _with_text(answer, lambda deltas: _inserted(deltas, [" and", " ", deltas[0][:3], "ly"]))


delta_repeated = saying(
    "delta-repeated", "The same delta comes three times in a row.", " very", " very", " very"
)
whitespace_deltas = saying(
    "whitespace-deltas",
    "Spaces and a line break come as deltas of their own.",
    *(" ", "north", " ", "of", "\n", "here"),
)
blank_lines = saying(
    "blank-lines",
    "Blank lines come inside a delta, at the end of one, and as one.",
    *(" one\n\ntwo", ".\n\n", "three", "\n\n", "four"),
)
leading_spaces = saying(
    "leading-spaces",
    "Deltas start with several spaces, as indented code does.",
    *(":\n", "    if", " calm", ":\n", "        sail", "  away"),
)
data_as_text = saying(
    "data-as-text",
    "The text has `data: ` in it, in a line and at the start of one.",
    *(" the data: ", "first", "\n", "data: ", "second"),
)
done_as_text = saying("done-as-text", "A delta is the text `[DONE]`.", " is", " ", "[DONE]")
words_like_values = saying(
    "words-like-values",
    "Deltas are the words `0`, `null`, `false` and `error`, which are only text.",
    *(" 1", "0", " ", "null", " ", "false", " ", "error"),
)
json_as_text = saying(
    "json-as-text",
    "Deltas of text are JSON by themselves.",
    *(" ", "{}", " ", '{"tide":"low"}', " ", "[1]"),
)
quotes = saying(
    "quotes",
    "The text has quotes and backslashes, and a backslash ends a delta.",
    *(' "', "low", '"', " in", " C:\\", "new", "\\table"),
)
line_separator = saying(
    "line-separator",
    "The text has U+2028, which ends a line for `splitlines` but not in a stream.",
    " high\N{LINE SEPARATOR}water",
    # The SDKs of the other providers split lines in just that way.
    evidence=ANY_MODEL._replace(official_in=("openai-chat", "openai-responses", "anthropic")),
)
emoji = saying(
    "emoji",
    "The text has an emoji, accents and Japanese.",
    *(" café", " ", _GLOBE, " 港の朝"),
)
character_across_reads = replace(
    emoji,
    name="character-across-reads",
    doc="Reads end between the bytes of one character.",
    evidence=ANY_NETWORK,
    edit_recorded=variations.rechunk.edit_recorded,
    varies="reads",
    is_beyond_events=True,
)


@shape(ANY_MODEL._replace(official_in=()), "prose", stage="edit_answer", is_long=True)
def long_event(answer: Answer) -> Answer:
    """One delta holds 200 KB of text."""

    def lengthened(deltas: list[str]) -> list[str]:
        first, *words, last = deltas
        return [first, "".join(islice(cycle("".join(words)), _LONG_EVENT)).rstrip(), last]

    return _with_text(answer, lengthened)


def _split(script: Script, split: Callable[[Delta], list[str]]) -> Script:
    """The script, with several deltas in place of each for which `split` gives any."""
    pieces = Pieces(Turn(script).reading)
    events = list(pieces.events)
    for delta in reversed(plain_deltas(pieces)):
        if texts := split(delta):
            events[delta.event - 1 : delta.event] = [delta.saying(t, pieces) for t in texts]
    return replace(script, chunks=pieces.timed(renumbered(events, pieces), rest=True))


@shape(vendors.OPENROUTER._replace(who="OpenRouter and others"), "text", stage="edit_bytes")
def empty_delta(script: Script, dialect: Dialect) -> Script:
    """An empty delta follows each delta of text, and does not mean the end."""
    return _split(script, lambda delta: [delta.text, ""] if delta.part.kind == "text" else [])


@shape(
    Evidence("servers that cut UTF-16 strings", f"{GITHUB}/elizaOS/eliza/issues/30904"),
    "prose",
    dialects=("openai-chat",),
    stage="edit_bytes",
    edit_answer=emoji.edit_answer,
)
def surrogates_split(script: Script, dialect: Dialect) -> Script:
    """The two escaped halves of an emoji come in different events."""
    return _split(script, lambda delta: ["\ud83c", "\udf0d"] if delta.text == _GLOBE else [])


def _with_calls(answer: Answer, change: Callable[[Part], Part]) -> Answer:
    parts = (change(part) if part.kind == "call" else part for part in answer.parts)
    return replace(answer, parts=tuple(parts))


def _arguing(name: str, doc: str, *new: str) -> Shape:
    """The fragments go at the end of the first string that the schema leaves free."""

    def extended(call: Part) -> Part:
        marker = _END_OF_MARKER.search(call.value)
        if marker is None:
            return call
        at = marker.end()
        before = replace(call, value=call.value[:at], cuts=tuple(c for c in call.cuts if c < at))
        later_cuts = tuple(cut - at for cut in call.cuts if cut > at)
        after = replace(call, value=call.value[at:], cuts=later_cuts)
        return call.with_deltas([*before.deltas, *new, *after.deltas])

    return Shape(
        name=name,
        doc=doc,
        evidence=ANY_MODEL,
        dialects=FRAGMENTING,
        needs=("calls",),
        edit_answer=lambda answer: _with_calls(answer, extended),
    )


braces_in_arguments = _arguing(
    "braces-in-arguments",
    "Inside a string, one fragment is `{}`, and another is the `{` that the arguments start with.",
    *("{}", "{", "x", "}"),
)
fragment_repeated = _arguing(
    "fragment-repeated", "The same fragment of arguments comes three times in a row.", *"aaa"
)
escapes_split = _arguing(
    "escapes-split",
    "Fragments of arguments end in the middle of escapes.",
    *("\\", '"', "\\u00", "e9", "\\", "\\", "x"),
)


@shape(ANY_MODEL, "calls", dialects=FRAGMENTING, stage="edit_answer")
def spaced_arguments(answer: Answer) -> Answer:
    """Arguments are indented JSON, and the whitespace comes as fragments of its own."""

    def spaced(call: Part) -> Part:
        value = jsonio.parsed(call.value)
        if not value or isinstance(value, str):
            return call
        return call.with_deltas(re.findall(r"\s+|\S+", json.dumps(value, indent=2)))

    return _with_calls(answer, spaced)


@shape(ANY_MODEL, "calls", dialects=FRAGMENTING, stage="edit_answer")
def one_character_fragments(answer: Answer) -> Answer:
    """Arguments come one character at a time."""
    return _with_calls(answer, lambda call: call.with_deltas(call.value))
