"""Saying why a program never got as far as its stream."""

from streamdoctor.model.blocked import reach_advice, why_blocked
from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.facts import Missed
from streamdoctor.model.observation import Observation
from streamdoctor.model.showing import collapsed
from streamdoctor.probes.python import masking


def why_not_called(seen: Observation) -> str:
    if missed := seen.first(Missed):
        return f"the program's call was not answered: {printable(masking.masked_text(missed.why))}"
    if seen.ran.hung:
        why = "it was still running when its time was up; a server needs --through, a chat --type"
    elif seen.ran.has_failed:
        why = last_words(seen)
    else:
        why = "give it the arguments that lead to a call, and any input with --type"
        if said := (seen.ran.output or "").strip() or seen.ran.errors.strip():
            last_lines = masking.masked_text(collapsed(said))[-200:]
            why += f"; it exited 0 after `{printable(last_lines)}`"
    if lack := why_blocked(seen) or reach_advice(seen):
        why = f"{why.rstrip('.')}; {masking.masked_text(lack)}"
    return f"the program never called the server: {why}"


def why_not_called_again(seen: Observation) -> str:
    """For a program whose first run did make a call."""
    if seen.ran.has_failed or seen.ran.hung:
        return why_not_called(seen)
    return "the program made no call; it may keep answers in a cache that its runs share"


def last_words(seen: Observation) -> str:
    return (
        printable(shorten(masking.masked_text(seen.ran.last_error), 200))
        or f"it exited {seen.ran.exit_code}"
    )
