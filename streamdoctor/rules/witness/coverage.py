"""Which kinds of value a subject shows at all, and holding it to those that are demanded."""

import re
from collections.abc import Iterator
from typing import get_args

from streamdoctor.model import jsonio
from streamdoctor.model.exchanges import Exchange, NextQuestion, Profile
from streamdoctor.model.facts import Stored
from streamdoctor.model.showing import OutputText
from streamdoctor.rules.probed.spans import ProgramSpans
from streamdoctor.rules.probed.timeline import Timeline
from streamdoctor.rules.witness.comparison import Comparison, Delivered
from streamdoctor.rules.witness.labelled import finishes_in
from streamdoctor.rules.witness.shown import Count, Mismatch, Topic
from streamdoctor.rules.witness.versions import versions_of
from streamdoctor.scenarios.made_up.words import MARKER

# What `--expect` takes.
EXPECTABLE = ("text", "code", "calls", "usage", "reasoning", "citations")
_KINDS = (*EXPECTABLE, "refusal", "finish reason")
_TOPICS: dict[str, Topic] = {"calls": "call", "usage": "usage"}
_PLACES = {"output": "the output", "spans": "the tracing"}
# Of a program's many calls, the latest show what it does.
_MOST_TURNS = 16
_ASK_FOR_USAGE = "ask for the counts, with `stream_options={'include_usage': True}`"


def of(comparison: Comparison) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the kinds that were sent and are shown in some place, and those that are not."""
    facts = comparison.facts
    asks = [each.ask for each in facts.all(Exchange)[-_MOST_TURNS:] if each.ask]
    asks += (each.ask for each in facts.all(NextQuestion))
    sent_back = {f"{part.id} {part.name} {part.value}" for ask in asks for part in ask.history}
    sent_back |= {f"{result.call_id} {result.content}" for ask in asks for result in ask.results}
    others = OutputText(" ".join([*sent_back, *(each.text for each in facts.all(Stored))]))
    places = [comparison.output, _spans_of(comparison), others]
    sent = [kind for kind in _KINDS if _signs(comparison, kind)]
    shown = [kind for kind in sent if any(_shows(comparison, kind, place) for place in places)]
    return tuple(shown), tuple(kind for kind in sent if kind not in shown)


def shown_by_place(comparison: Comparison) -> dict[str, tuple[str, ...]]:
    texts = {"output": comparison.output, "spans": _spans_of(comparison)}
    return {
        place: tuple(kind for kind in _KINDS if _shows(comparison, kind, text))
        for place, text in texts.items()
    }


def compare(comparison: Comparison) -> None:
    profile, turns = comparison.facts.first(Profile), _turns(comparison)
    if not (profile and profile.demands and turns) or turns[-1].answer.finish != "stop":
        return
    last, shown = turns[-1], shown_by_place(comparison)
    is_uncounted = bool(last.exchange.ask and not last.exchange.ask.wants_usage)
    for place, kinds in profile.demands.items():
        for kind in (kind for kind in kinds if kind not in shown[place]):
            topic, signs = _TOPICS.get(kind, "answer"), _signs(comparison, kind)
            is_unasked = kind == "usage" and is_uncounted
            if (signs or is_unasked) and not comparison.has_mismatch(topic):
                sent = ", ".join(signs[:2]) or "no counts, since the request asked for none"
                mismatch = Mismatch(topic, f"lacks the {kind}", sent, is_loss=True)
                help = _ASK_FOR_USAGE if is_unasked else None
                comparison.add(mismatch, _PLACES[place], last, help=help)


def _turns(comparison: Comparison) -> list[Delivered]:
    return comparison.delivered[-_MOST_TURNS:]


def _spans_of(comparison: Comparison) -> OutputText:
    spans = ProgramSpans(Timeline(comparison.facts)).ended
    return OutputText(" ".join(jsonio.dumps(each.span.attributes).decode() for each in spans))


def _signs(comparison: Comparison, kind: str) -> list[str]:
    """Return the words of which any one shows that a place has this kind of value."""
    if kind == "usage":
        return [str(count) for which in get_args(Count) for count in comparison.counts(which)]
    return [sign for turn in _turns(comparison) for sign in _signs_in(turn, kind)]


def _signs_in(turn: Delivered, kind: str) -> Iterator[str]:
    if kind == "finish reason":
        yield from filter(None, [turn.exchange.finish_reason])
    elif kind == "citations":
        yield from (url.rpartition("/")[2] for url in turn.exchange.citations)
    for part in (part for version in versions_of(turn.answer) for part in version.parts):
        if part.kind == kind.replace("calls", "call"):
            markers = re.findall(MARKER, part.value.lower())
            yield from filter(None, [*(markers or [part.value.strip()]), part.id, part.name])


def _shows(comparison: Comparison, kind: str, place: OutputText) -> bool:
    signs = _signs(comparison, kind)
    if not place.text or not signs:
        return False
    if kind == "finish reason":
        return bool(finishes_in(place.text))
    if kind == "usage":
        return any(place.has_number(int(count)) for count in signs)
    return any(place.has(sign) for sign in signs if any(map(str.isalnum, sign)))
