"""When a failure under a shape is only a warning."""

from streamdoctor.model.exchanges import Exchange, Shaped
from streamdoctor.model.limits import ORDINARY_LENGTH
from streamdoctor.model.observation import Observation
from streamdoctor.model.services import ServiceResponse

_ABOUT_THE_ANSWER = ("answer-corrupted", "tool-call-corrupted", "usage-wrong", "span-disagrees")


def is_excused(rule: str, facts: Observation) -> bool:
    """An ordinary, correct program on an official SDK must get no error."""
    shaped = facts.first(Shaped)
    if shaped is None:
        return False
    if not shaped.is_official:
        return True
    exchanges = facts.all(Exchange) if shaped.seed is not None else []
    has_failed = facts.ran.has_failed
    has_failed |= rule == "program-failed" and bool(facts.first(ServiceResponse))
    if any(map(_is_long, exchanges)) and (rule in _ABOUT_THE_ANSWER or has_failed):
        return facts.ran.is_whole
    return has_failed and facts.ran.is_whole and any(map(_has_what_was_not_asked_for, exchanges))


def _is_long(exchange: Exchange) -> bool:
    parts = exchange.answer.parts if exchange.answer else ()
    is_prose = exchange.ask is None or exchange.ask.text_schema is None
    longest = max((len(delta) for part in parts for delta in part.deltas), default=0)
    text = exchange.answer.joined("text") if exchange.answer and is_prose else ""
    return max(longest, len(text)) > ORDINARY_LENGTH


def _has_what_was_not_asked_for(exchange: Exchange) -> bool:
    if not exchange.ask or not exchange.answer:
        return False
    kinds = {part.kind for part in exchange.answer.parts}
    return (
        "server-call" in kinds
        or ("reasoning" in kinds and not exchange.ask.wants_reasoning)
        or ("code" in kinds and not exchange.ask.wants_code)
    )
