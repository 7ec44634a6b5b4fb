"""Masking a request's secrets where its response echoes them, without changing the stream's form.

Every chunk keeps its size. A secret is masked alike in deltas that spell it out and in a snapshot
that holds it whole, so that the two still agree.
"""

import re
import zlib
from collections.abc import Iterable, Iterator

from streamdoctor.model.trace import TimedChunk

# The start of a secret stays, as in "sk-***". Otherwise each delta that ends in "s" would have to
# wait for the next one before it could be written.
_SHOWN = re.compile(rb"[\w-]{0,3}")
_TEXT_FIELD = re.compile(
    rb'"(?:delta|content|text|arguments|partial_json|input|code|refusal|response|result'
    rb'|thinking|reasoning|reasoning_content)" ?: ?"'
)
_LONGEST_FIELD_NAME = 32
_STRING = re.compile(rb'(?:[^"\\]+|\\.)*', re.DOTALL)
_CHECKSUM_BYTES = 4


class BodyScrubber:
    """A chunk that ends in the middle of a secret is held until a later one settles it."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._in_bytes: list[_Search] = []
        self._in_text: list[_Search] = []
        self._known: set[str] = set()
        self._texts = _Texts()
        self._frames: _Frames | None = None
        self._held: list[TimedChunk] = []
        # The byte to put at each position that is not written yet.
        self._edits: dict[int, int] = {}
        self._fed = self._written = 0
        self.scrubbed = False
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        for secret in set(secrets) - self._known:
            self._known.add(secret)
            self._in_bytes.append(_Search(secret))
            self._in_text.append(_Search(secret))

    def feed(self, time: float | None, data: bytes) -> list[TimedChunk]:
        if not self._known:
            return [(time, data)]
        if not self._fed and data.startswith(b"\0"):
            self._frames = _Frames()
        for search in self._in_bytes:
            self._edits.update(search.feed(self._fed, data))
        for position, text in self._texts.feed(self._fed, data):
            for search in self._in_text:
                self._edits.update(search.feed(position, text))
        self._fed += len(data)
        self._held.append((time, data))
        unsettled = [at for search in (*self._in_bytes, *self._in_text) for at in search.unsettled]
        return self._release(min(unsettled, default=self._fed))

    def flush(self) -> list[TimedChunk]:
        return self._release(self._fed)

    def _release(self, settled: int) -> list[TimedChunk]:
        ready = []
        for time, data in self._held:
            if self._written + len(data) > settled:
                break
            ready.append((time, self._edited(data)))
            self._written += len(data)
        del self._held[: len(ready)]
        return ready

    def _edited(self, data: bytes) -> bytes:
        edited = bytearray(data)
        for position in [at for at in self._edits if at < self._written + len(data)]:
            edited[position - self._written] = self._edits.pop(position)
            self.scrubbed = True
        if self._frames:
            self._frames.mend(data, edited)
        return bytes(edited)


class _Search:
    """Finds one secret in pieces of a body, which need not lie side by side."""

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode(errors="replace")
        self._shown = _matched(_SHOWN, self._secret, 0)
        # A secret of digits may match a JSON number, which has to stay one.
        self._filler = ord("0" if secret.isdigit() else "*")
        # The position of each byte of an unfinished match.
        self._begun: list[int] = []

    @property
    def unsettled(self) -> list[int]:
        """The first position that may yet have to be masked, if there is one."""
        return self._begun[self._shown : self._shown + 1]

    def feed(self, position: int, piece: bytes) -> list[tuple[int, int]]:
        """The edits that this piece calls for."""
        secret, begun = self._secret, self._begun
        text = secret[: len(begun)] + piece

        def positions(start: int, end: int) -> list[int]:
            shift = position - len(begun)
            return [*begun[start:end], *range(max(start, len(begun)) + shift, end + shift)]

        hidden, end = [], 0
        while (start := text.find(secret, end)) >= 0:
            end = start + len(secret)
            hidden += positions(start + self._shown, end)
        self._begun = positions(_open_start(text, secret), len(text))
        return [(at, self._filler) for at in hidden]


class _Texts:
    """Picks out the JSON strings in which streams carry their deltas."""

    def __init__(self) -> None:
        self._rest = b""
        self._is_inside = False

    def feed(self, position: int, data: bytes) -> Iterator[tuple[int, bytes]]:
        window, at = self._rest + data, 0
        position -= len(self._rest)
        while True:
            if not self._is_inside:
                opening = _TEXT_FIELD.search(window, at)
                if not opening:
                    at = max(at, len(window) - _LONGEST_FIELD_NAME)
                    break
                at = opening.end()
            end = _matched(_STRING, window, at)
            yield position + at, window[at:end]
            at = end
            self._is_inside = not window.startswith(b'"', end)
            if self._is_inside:
                break
        self._rest = window[at:]


class _Frames:
    """Keeps the checksum that ends each of AWS's binary frames as right, or wrong, as it was."""

    def __init__(self) -> None:
        self._begin()

    def _begin(self) -> None:
        self._length = b""
        self._at = self._original_sum = self._edited_sum = 0

    def mend(self, original: bytes, edited: bytearray) -> None:
        start = 0
        while start < len(original):
            content = int.from_bytes(self._length) - _CHECKSUM_BYTES
            if len(self._length) < 4:
                self._length += original[start : start + 1]
                self._add(original[start : start + 1], edited[start : start + 1])
                start += 1
            elif self._at < content:
                end = start + content - self._at
                self._add(original[start:end], edited[start:end])
                start = end
            elif self._at < content + _CHECKSUM_BYTES:
                change = (self._original_sum ^ self._edited_sum).to_bytes(_CHECKSUM_BYTES)
                edited[start] ^= change[self._at - content]
                self._at += 1
                start += 1
            else:
                self._begin()

    def _add(self, original: bytes, edited: bytearray) -> None:
        self._original_sum = zlib.crc32(original, self._original_sum)
        self._edited_sum = zlib.crc32(edited, self._edited_sum)
        self._at += len(original)


def _matched(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    """The end of the match, for a pattern that also matches nothing."""
    match = pattern.match(data, start)
    return match.end() if match else start


def _open_start(text: bytes, secret: bytes) -> int:
    """Where an unfinished `secret` begins at the end of `text`, or else the end itself."""
    at = max(0, len(text) - len(secret) + 1)
    while (at := text.find(secret[:1], at)) >= 0:
        if secret.startswith(text[at:]):
            return at
        at += 1
    return len(text)
