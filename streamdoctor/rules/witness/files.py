"""The witness of the files and databases in which a program stored an answer."""

from streamdoctor.model.facts import Stored
from streamdoctor.model.showing import OutputText
from streamdoctor.rules.witness.comparison import Comparison
from streamdoctor.rules.witness.shown import Mismatch, damage_to, nearest_part

_STORE_IT_WHOLE = "store the text as it was shown: every delta once, with nothing stripped"


def compare(comparison: Comparison) -> None:
    """A file may hold a title, a preview or a log of events, so only damage counts."""
    streams = [each for each in comparison.delivered if each.exchange.is_stream]
    for stored in comparison.facts.all(Stored):
        text = OutputText(stored.text)
        for turn in (each for each in streams if each.answer.finish == "stop"):
            part = nearest_part(turn.answer, "text", text)
            if not part.value.strip() or not text.has_some_of(part):
                continue
            comparison.has_compared = True
            mismatch = damage_to(part, text)
            if text.has_doubled(part):
                mismatch = Mismatch(
                    "answer", "doubles the text", part.value, text.around(part.value)
                )
            # If the output is wrong too, the file only has what the program made of the answer.
            if not comparison.has_mismatch("answer"):
                comparison.add(mismatch, f"the file {stored.path}", turn, help=_STORE_IT_WHOLE)
