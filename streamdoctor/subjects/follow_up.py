"""What came of the second question of a conversation."""

import re
from collections.abc import Sequence

from streamdoctor.model import jsonio
from streamdoctor.model.exchanges import FollowUp
from streamdoctor.model.showing import OutputText
from streamdoctor.net.standin import Call
from streamdoctor.scenarios.made_up.words import MARKER
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.subjects.providers import ask_of


def follow_up(
    first: str, second: str, earlier: Sequence[Call], later: Sequence[Call], shown: str
) -> FollowUp:
    """The two questions led to the `earlier` and `later` calls, and the user then saw `shown`."""
    times_at_first = max((_times_in(call, first) for call in earlier), default=0)
    # A short question may also be a word of the instructions, which every request has.
    repeating = (call for call in later if _times_in(call, first) >= times_at_first > 0)
    bodies = " ".join(call.request.body.decode(errors="replace").lower() for call in later)
    asks = (ask for call in later if (ask := ask_of(call.request)))
    return FollowUp(
        after=earlier[-1].number,
        has_first_question=first not in second and any(repeating),
        markers=tuple(dict.fromkeys(re.findall(MARKER, bodies))),
        is_continued=any(ask.is_continued for ask in asks),
        was_answered=any(map(OutputText(shown).has_opening, texts_of(later))),
    )


def texts_of(calls: Sequence[Call]) -> list[str]:
    """Return the text of each answer that has one."""
    answers = (Turn(call.script).reading.answer for call in calls if call.script)
    return [text for answer in answers if (text := answer.joined("text").strip())]


def _times_in(call: Call, question: str) -> int:
    return jsonio.dumps(call.request.json).count(jsonio.dumps(question)[1:-1]) if question else 0
