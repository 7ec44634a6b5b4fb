"""Saying why a program never got as far as its stream."""

import re

from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.facts import (
    Missed,
    Refused,
)
from streamdoctor.model.observation import Observation
from streamdoctor.probes.python import masking

# How the HTTP clients and SDKs of Python and Node say that nothing listens at an address.
_NO_CONNECTION = re.compile(
    r"ECONNREFUSED|fetch failed|connect(ion)? ?(error|refused)|(cannot|failed to) connect",
    re.IGNORECASE,
)
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1\]?)(?::|', port=)(\d{1,5})\b")


def why_not_called(seen: Observation) -> str:
    if missed := seen.first(Missed):
        return f"the program's call was not answered: {printable(masking.masked_text(missed.why))}"
    printed = f"{seen.ran.output or ''}\n{seen.ran.errors}"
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
        if _NO_CONNECTION.search(printed):
            why = f"{why.rstrip('.')}. {_local_provider_hint(printed)}"
    else:
        why = (
            f"give it the arguments and input that lead to a call. {_local_provider_hint(printed)}"
        )
    return f"the program never called the server: {why}"


def _local_provider_hint(printed: str) -> str:
    """With the port, if the program printed one and failed to connect."""
    ports = _LOCAL_PORT.findall(printed) if _NO_CONNECTION.search(printed) else []
    port = ports[-1] if ports else "PORT"
    return (
        f"If its provider is fixed at localhost:{port}, leave that port free and add --port {port}"
    )


def last_words(seen: Observation) -> str:
    return (
        printable(shorten(masking.masked_text(seen.ran.last_error), 200))
        or f"it exited {seen.ran.exit_code}"
    )
