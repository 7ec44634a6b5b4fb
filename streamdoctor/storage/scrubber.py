"""Masking a request's secrets where the response's error echoes them."""

import re
from collections.abc import Iterable

from streamdoctor.model.trace import TimedChunk

# No match can lie inside a JSON string, where quotes and line ends are escaped.
_ERROR = re.compile(
    rb'"error(?:Text)?"\s*:\s*[{"]|[\r\n](?:event: ?error|error:)|:exception-type'
    rb'|"(?:\w*type|object|finish_reason)"\s*:\s*"(?i:(?:run_|response.)?error|response.failed)"'
)


class BodyScrubber:
    """Masks from the point where the body shows an error, and keeps every chunk's size.

    A chunk that ends with the start of a secret is held until the next one settles it.
    """

    def __init__(self, secrets: Iterable[str]) -> None:
        encoded = (secret.encode(errors="replace") for secret in secrets)
        self._secrets = sorted(encoded, key=len, reverse=True)
        self._held: list[TimedChunk] = []
        self._tail = b"\n"
        self.in_error = False
        self.scrubbed = False

    def feed(self, time: float | None, data: bytes) -> list[TimedChunk]:
        if self._secrets and not self.in_error:
            window = self._tail + data
            self.in_error = bool(_ERROR.search(window))
            self._tail = window[-48:]
        if not (self._secrets and self.in_error):
            return [(time, data)]
        self._held.append((time, data))
        text = b"".join(data for _, data in self._held)
        for secret in self._secrets:
            self.scrubbed |= secret in text
            text = text.replace(secret, b"*" * len(secret))
        settled = min(_open_start(text, secret) for secret in self._secrets)
        ready: list[TimedChunk] = []
        start = 0
        for moment, chunk in self.flush():
            end = start + len(chunk)
            destination = ready if end <= settled else self._held
            destination.append((moment, text[start:end]))
            start = end
        return ready

    def flush(self) -> list[TimedChunk]:
        held, self._held = self._held, []
        return held


def _open_start(text: bytes, secret: bytes) -> int:
    """Where an unfinished `secret` begins at the end of `text`, or else the end itself."""
    at = max(0, len(text) - len(secret) + 1)
    while (at := text.find(secret[:1], at)) >= 0:
        if secret.startswith(text[at:]):
            return at
        at += 1
    return len(text)
