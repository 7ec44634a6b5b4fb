"""The witness of a second question, whose history must hold the first answer."""

import re

from streamdoctor.model.exchanges import Exchange, FollowUp
from streamdoctor.model.services import LeftOpen
from streamdoctor.rules.witness.comparison import Comparison
from streamdoctor.rules.witness.shown import Mismatch
from streamdoctor.scenarios.made_up.words import MARKER

_KEEP_THE_ANSWER = "add the answer to the history once its stream has ended"
_ANSWERED = "answer to a second question"


def compare(comparison: Comparison) -> None:
    second = comparison.facts.first(FollowUp)
    if second is None:
        return
    if not any(each.is_lost for each in comparison.facts.all(Exchange)):
        comparison.shown[_ANSWERED] = second.was_answered
        _compare_history(comparison, second)
        return
    is_expected = second.follows_stop and comparison.profile.get(_ANSWERED)
    if is_expected and not (second.was_answered or comparison.facts.all(LeftOpen)):
        how = "gives no answer to the next question once its user has stopped one"
        comparison.mismatches.append(Mismatch("next", how, "", place="the program"))


def _compare_history(comparison: Comparison, second: FollowUp) -> None:
    """A program need keep no history. One that keeps the questions has to keep the answers."""
    earlier = (each for each in comparison.delivered if each.exchange.call <= second.after)
    turns = [each for each in earlier if each.exchange.is_stream and not each.answer.calls]
    keeps_history = second.has_first_question and not second.is_continued
    if not (keeps_history and turns) or turns[0].answer.finish != "stop":
        return
    texts = [each.answer.joined("text") for each in turns]
    markers = set(re.findall(MARKER, " ".join(texts).lower()))
    if markers and markers.isdisjoint(second.markers):
        how = "has the first question and not its answer"
        mismatch = Mismatch("answer", how, texts[0].strip())
        comparison.add(mismatch, "the next request", turns[0], help=_KEEP_THE_ANSWER)
