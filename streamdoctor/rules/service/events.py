"""A downstream as events, with no knowledge of its protocol.

A channel is a place where values come: an event's name, and then a path into its JSON, such as
`token.delta.text`. The name alone is the event's data as it stands. A mark is something that an
event says apart from the answer: its name, a member that is set, or a word in a member.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from streamdoctor.model.jsonio import parsed
from streamdoctor.model.services import MESSAGES_TYPE, PAGE_TYPE, LearntFraming

# The channels of data that has no name: an SSE event's or a line's, and a plain body's.
UNNAMED, BODY = "data", "body"
_NAMING_KEYS = ("type", "event", "kind")
_SSE_FIELD = re.compile(r"^(?:data|event):", re.MULTILINE)
# A line such as `0:"Hello"`.
_PREFIXED = re.compile(r'(\w{1,2}):(["\[{].*)')
_ID_PATH = re.compile(r"(?:[._]id|Id|ID|signature|fingerprint|obfuscation)$")
# An id or a time under any other name: long, with a digit and no space.
_ID_VALUE = re.compile(r"(?=\S*\d)\S{16,}")
_DEEPEST = 12


@dataclass(frozen=True)
class ServiceEvent:
    given_name: str
    data: str

    @cached_property
    def _json(self) -> Any:
        return self.data if self.given_name == BODY else parsed(self.data)

    @cached_property
    def name(self) -> str:
        """The SSE name, the type that the JSON states, or both with a slash between."""
        members = self._json if isinstance(self._json, dict) else {}
        stated = [members[key] for key in _NAMING_KEYS if isinstance(members.get(key), str)]
        return "/".join(dict.fromkeys(filter(None, [self.given_name, *stated[:1]])))

    @property
    def raw_channel(self) -> str:
        return self.given_name or UNNAMED

    @cached_property
    def values(self) -> list[tuple[str, Any]]:
        """Each value with its channel. Data that is not JSON is one value."""
        if isinstance(self._json, dict | list):
            leaves = _leaves(self.name, self._json, _DEEPEST)
            # The name alone is taken, so an item of a list has the channel of a JSON string.
            return [(f"{at}." if at == self.name else at, value) for at, value in leaves]
        if isinstance(self._json, str) and self._json != self.data:
            return [(f"{self.name}.", self._json)]
        return [(self.raw_channel, self.data)]

    def strings_at(self, channel: str | None) -> list[str]:
        # A delta of raw text may happen to be JSON.
        if channel == self.raw_channel:
            return [self.data]
        return [value for at, value in self.values if at == channel and isinstance(value, str)]

    def marks(self, sent: str) -> set[str]:
        """`sent` is the answer in lower case, whose words are no marks."""
        marks = {self.name} - {"", BODY}
        for channel, value in self.values:
            if isinstance(value, bool):
                marks.add(f"{channel}={str(value).lower()}")
            elif isinstance(value, str) and not _is_id(channel, value):
                words = set(re.findall(r"[^\W_]+", value.lower()))
                own = (word for word in words if word.isalpha() and word not in sent)
                marks.update(f"{channel}={word}" for word in own if len(word) > 1)
                if value and channel != self.raw_channel:
                    marks.add(channel)
        return marks


def framing_of(body: str, content_type: str) -> LearntFraming:
    if content_type in (MESSAGES_TYPE, PAGE_TYPE):
        return "page" if content_type == PAGE_TYPE else "messages"
    is_declared = "event-stream" in content_type
    if _SSE_FIELD.search(body) if is_declared else _SSE_FIELD.match(body.lstrip()):
        return "sse"
    lines = _lines(body)
    is_json = all(isinstance(parsed(each.data), dict) or each.given_name for each in lines)
    return "ndjson" if lines and is_json else "text"


def events_in(body: str, framing: LearntFraming) -> list[ServiceEvent]:
    if framing == "messages":
        return [ServiceEvent("", str(parsed(line))) for line in body.split("\n") if line]
    if framing == "sse":
        return list(_server_sent(body))
    return _lines(body) if framing == "ndjson" else [ServiceEvent(BODY, body)]


def texts_at(channel: str | None, events: Iterable[ServiceEvent]) -> list[str]:
    """Return what each event has in this channel, if it has anything."""
    return [text for event in events if (text := "".join(event.strings_at(channel)))]


def _is_id(channel: str, value: str) -> bool:
    is_member = "." in channel
    return is_member and bool(_ID_PATH.search(channel) or _ID_VALUE.fullmatch(value))


def _server_sent(body: str) -> Iterator[ServiceEvent]:
    """As a browser reads it. `framing/sse.py` would mend what a browser loses."""
    name, data = "", list[str]()
    for line in [*re.split(r"\r\n|\r|\n", body.removeprefix("\ufeff")), ""]:
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.removeprefix(" ")
        elif not line:
            if name or data:
                yield ServiceEvent("" if name == "message" else name, "\n".join(data))
            name, data = "", []


def _lines(body: str) -> list[ServiceEvent]:
    if isinstance(parsed(body), dict):
        return [ServiceEvent("", body)]
    events = []
    for line in filter(None, map(str.strip, body.split("\n"))):
        prefixed = _PREFIXED.fullmatch(line)
        events.append(
            ServiceEvent(prefixed[1], prefixed[2]) if prefixed else ServiceEvent("", line)
        )
    return events


def _leaves(channel: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield channel, value
    elif depth and isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(f"{channel}.{key}", member, depth - 1)
    elif depth:
        for item in value:
            yield from _leaves(channel, item, depth - 1)
