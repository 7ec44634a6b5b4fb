"""Saying why a program never got as far as its stream."""

from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.facts import (
    Missed,
    Refused,
)
from streamdoctor.model.observation import Observation
from streamdoctor.probes.python import masking


def why_not_called(seen: Observation) -> str:
    if missed := seen.first(Missed):
        return f"the program's call was not answered: {printable(masking.masked_text(missed.why))}"
    if refused := seen.first(Refused):
        host = printable(refused.host)
        why = (
            f"it tried {host}. If that is its provider, take the address from a variable like "
            "OPENAI_BASE_URL; if not, add --allow-network"
        )
    elif seen.ran.hung:
        why = "it was still running when its time was up"
    elif seen.ran.has_failed:
        why = last_words(seen)
    else:
        why = (
            "give it the arguments and input that lead to a call. If its provider is at a local "
            "address, take that from a variable like OPENAI_BASE_URL"
        )
    return f"the program never called the server: {why}"


def last_words(seen: Observation) -> str:
    return (
        printable(shorten(masking.masked_text(seen.ran.last_error), 200))
        or f"it exited {seen.ran.exit_code}"
    )
