"""The witness of a tool's result, which tells whether the tool was run."""

import re
from collections.abc import Iterator

from streamdoctor.model.answer import Part
from streamdoctor.model.ask import ToolResult
from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.observation import Observation
from streamdoctor.rules.witness.comparison import Comparison, Delivered
from streamdoctor.rules.witness.shown import Mismatch, call_text
from streamdoctor.rules.witness.signs import unsent, words_in

# How parsers of JSON say that they failed, and how programs pass that on.
_NOT_PARSED = re.compile(
    r"JSONDecodeError|Expecting (value|property name|.{1,3} delimiter)|Unterminated string"
    r"|Extra data|Unexpected (token|end of JSON|non-whitespace)|EOF while parsing"
    r"|(invalid|not valid|malformed|bad) JSON|(pars(e|ing)|decod(e|ing))\W+(\w+\W+){0,3}(JSON|arg)"
    r"|(JSON|arguments)\W+(\w+\W+){0,3}(pars(e|ing)|decod(e|ing))",
    re.IGNORECASE,
)
_CHECK_THE_FINISH = "run no call of an answer whose finish reason is the token limit"
_PARSE_AT_THE_END = "parse the arguments once all have come, and take empty ones for `{}`"


def words_of(facts: Observation) -> set[str]:
    asks = (each.ask for each in facts.all(Exchange) if each.ask)
    return words_in(" ".join({result.content for ask in asks for result in ask.results}))


def compare(comparison: Comparison) -> None:
    profile = comparison.facts.first(Profile)
    if not profile or not profile.result_words:
        return
    for turn in comparison.first_with_calls():
        for call, result in _with_results(comparison.facts, turn):
            new = unsent(words_in(result.content) - set(profile.result_words), comparison.facts)
            is_half = turn.answer.finish == "length" and not call.form and _is_unparsed(call)
            if is_half and not new and not _NOT_PARSED.search(result.content):
                how, help = "has a tool's usual result for half its arguments", _CHECK_THE_FINISH
            elif turn.answer.finish == "stop" and new and _NOT_PARSED.search(result.content):
                how, help = "says that a call's arguments could not be parsed", _PARSE_AT_THE_END
            else:
                continue
            # That is more exact than a result that does not mention its arguments.
            comparison.mismatches = [
                each
                for each in comparison.mismatches
                if not (each.topic == "call" and each.severity == "warning")
            ]
            if not comparison.has_mismatch("call"):
                mismatch = Mismatch("call", how, call_text(call), result.content)
                comparison.add(mismatch, "the next request", turn, help=help)


def _is_unparsed(call: Part) -> bool:
    return bool(call.value) and parsed(call.value) == call.value


def _with_results(facts: Observation, turn: Delivered) -> Iterator[tuple[Part, ToolResult]]:
    later = (
        each.ask for each in facts.all(Exchange) if each.call > turn.exchange.call and each.ask
    )
    by_id = {result.call_id: result for ask in later for result in ask.results if result.call_id}
    return ((call, by_id[call.id]) for call in turn.answer.calls if call.id in by_id)
