"""Events to updates: parses each one, finds the dialect, and hands it over."""

import json
import re
from typing import Any

from streamdoctor.decoding import repeats
from streamdoctor.dialects import registry
from streamdoctor.dialects.dialect import UNKNOWN
from streamdoctor.dialects.reader import json_type, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.framing.events import Events
from streamdoctor.framing.sse import DONE
from streamdoctor.model import jsonio
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.excerpt import quote
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

KEEP_ALIVES = ("ping", "keepalive", "keep-alive", "heartbeat")
_MOST_UNREAD = 100
_DOUBLED_PREFIX = re.compile(r"(?:data: ?)+(?=\{|\[DONE\])")


class Decoder:
    def __init__(self, dialect: str | None = None) -> None:
        self.out = UpdateLog()
        self.dialect = registry.BY_NAME.get(dialect, UNKNOWN)
        self._reader = self.dialect.reader(self.out)
        self.expectations = self.dialect.expectations(self.out)
        self.objects = 0
        self.saw_done = False
        # Where the type of event changes, and to what.
        self.types: list[tuple[int, str]] = []
        self._last_part: StreamedPart | None = None
        self._unread: list[tuple[int, str, Json]] = []
        self._early_texts: list[tuple[int, str, str]] = []
        self._batch: tuple[int, list[bytes]] = 1, []

    def feed(self, events: Events) -> None:
        out, first, at = self.out, self.out.event + 1, 0
        self._batch = first, events.data
        self.expectations.see_batch(*self._batch)
        while at < len(events):
            out.event, writes, out.last_delta = first + at, out.writes, None
            value = self._read(events.names[at].decode(errors="replace"), events.data[at])
            at += 1
            part = out.last_delta[0] if out.last_delta and out.writes == writes + 1 else None
            # Two plain deltas in a row promise more.
            if value and part and part is self._last_part:
                at += self._read_repeats(events, at, value)
            self._last_part = part
        for place, anomaly, detail in events.anomalies:
            out.event = first + place
            out.note(anomaly, detail)
        out.event = first + len(events) - 1
        out.seal()

    def close(self) -> None:
        self._reader.close()
        self.out.drop_repeated_calls()
        if self._reader.is_mistaken:
            self.dialect = UNKNOWN
        self.out.seal()
        self.expectations.close()

    def _read_repeats(self, events: Events, start: int, model: Json) -> int:
        assert self.out.last_delta
        part, text = self.out.last_delta
        path = repeats.path_to(text, model)
        texts = (
            repeats.read_repeats(events, start, model, path, self._reader.unread) if path else []
        )
        if path and texts:
            self.out.append_each(part, texts)
            repeats.put(model, path, "".join(texts))
            self.expectations.see(events.names[start].decode(errors="replace"), model)
        return len(texts)

    def _read(self, name: str, data: bytes) -> Json | None:
        try:
            value = jsonio.loads(data)
        except ValueError:
            self._read_text(name, data.decode(errors="replace").strip())
            return None
        if not data.isascii() and not _is_utf8(data):
            self.out.note(Anomaly.NOT_UTF8, "an event is not valid UTF-8")
        self._read_value(name, value)
        return value if isinstance(value, dict) else None

    def _read_value(self, name: str, value: Any) -> None:
        if isinstance(value, dict):
            self.objects += 1
            self._note_type(type_of(value) or type_of(value, "event_type") or name)
            if self.dialect.name is None:
                self._recognise(name, value)
            self.expectations.see(name, value)
            self._reader.read(name, value)
            return
        self.expectations.see_other(name, value)
        self._note_type(name)
        if name == "error":
            self.out.fail(value)
        elif self.dialect.name and value is not None and name in ("", "message"):
            self.out.note(Anomaly.WRONG_TYPE, f"the event is {json_type(value)}, not an object")

    def _recognise(self, name: str, value: Json) -> None:
        """The events before the first that shows the dialect are then read in it too."""
        out, event = self.out, self.out.event
        if found := registry.recognise(name, value):
            self.dialect, self._reader = found, found.reader(out)
            self.expectations = found.expectations(out)
            self.expectations.see_batch(*self._batch)
            for number, earlier_name, text in self._early_texts:
                out.event = number
                self.expectations.see_text(earlier_name, text)
            for number, earlier_name, earlier in [] if out.failed else self._unread:
                out.event = number
                self.expectations.see(earlier_name, earlier)
                self._reader.read(earlier_name, earlier)
            out.event = event
        elif len(self._unread) < _MOST_UNREAD:
            self._unread.append((event, name, value))

    def _read_text(self, name: str, text: str) -> None:
        self.expectations.see_text(name, text)
        if self.dialect.name is None and len(self._early_texts) < _MOST_UNREAD:
            self._early_texts.append((self.out.event, name, text))
        if text.startswith(DONE.decode()):
            self._note_type(DONE.decode())
            if self.saw_done:
                self.out.note(Anomaly.ENDS_AGAIN, "[DONE] comes twice")
            self.saw_done = True
            self._reader.read_done()
        elif name == "error":
            self._read_value(name, text)
        elif doubled := _DOUBLED_PREFIX.match(text):
            self.out.note(Anomaly.DATA_PREFIX_DOUBLED, "an event starts with `data:` twice")
            self._read(name, text[doubled.end() :].encode())
        elif text and name not in KEEP_ALIVES and text not in KEEP_ALIVES:
            self._note_type(name)
            values = _values_in(text)
            evidence = (quote(text, 64),)
            if len(values) > 1:
                detail = f"an event holds {len(values)} JSON values"
                self.out.note(Anomaly.SEVERAL_JSON_VALUES, detail, evidence)
            else:
                self.out.note(Anomaly.NOT_JSON, "an event is not JSON", evidence)
            for value in values:
                self._read_value(name, value)
        else:
            self._note_type(name)

    def _note_type(self, kind: str) -> None:
        if not self.types or self.types[-1][1] != kind:
            self.types.append((self.out.event, kind[:100]))


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _values_in(text: str) -> list[Any]:
    """The JSON values that were run together in `text`; none unless it is wholly made of them."""
    values, at, scan = [], 0, json.JSONDecoder().raw_decode
    try:
        while at < len(text):
            start, at = at, scan(text, at)[1]
            values.append(jsonio.loads(text[start:at]))
            while at < len(text) and text[at].isspace():
                at += 1
    except (ValueError, RecursionError):
        return []
    return values if all(isinstance(value, dict) for value in values) else []
