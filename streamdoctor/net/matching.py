"""Choosing the recording that answers a request."""

import contextlib
import hashlib
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from streamdoctor.dialects.registry import api_name, usual_path
from streamdoctor.model import jsonio
from streamdoctor.model.errors import LimitExceeded
from streamdoctor.model.excerpt import plural
from streamdoctor.model.exchanges import CallKey
from streamdoctor.model.settings import Match
from streamdoctor.model.trace import Request, Script
from streamdoctor.net.changes import (
    RequestChange,
    changes_from,
    describe,
    fits_other_bodies,
    is_comparable,
)
from streamdoctor.net.server import Incoming
from streamdoctor.storage.streamed import is_streamed


class Miss(Exception):
    """No recording answers the request. The message says why."""


@dataclass(frozen=True)
class Choice:
    script: Script
    # How the request differs from the recorded one, in a line for each difference.
    changes: tuple[str, ...] = ()
    key: CallKey | None = None


class Changed(Miss):
    """A strict match refuses the request."""

    def __init__(self, nearest: Choice) -> None:
        name, changes = nearest.script.trace.name, "; ".join(nearest.changes)
        super().__init__(f"request-changed: it is not the request recorded in {name}: {changes}")
        self.nearest = nearest


@dataclass(eq=False)
class _Entry:
    script: Script
    # None: it answers any path.
    path: str | None
    # None: the request's body is not known.
    digest: bytes | None
    uses: int = 0
    was_retried: bool = False

    @classmethod
    def of(cls, script: Script) -> "_Entry":
        request = script.trace.request
        if request is None:
            return cls(script, usual_path(script.trace.dialect), None)
        digest = None
        if is_comparable(request):
            digest = _digest((request.body or "").encode("utf-8", "surrogatepass"))
        return cls(script, _path_of(request.url), digest)

    def changes(self, request: Incoming) -> list[RequestChange]:
        return changes_from(self.script.trace.request, request)

    @cached_property
    def is_inexact(self) -> bool:
        return fits_other_bodies(self.script.trace.request)

    @property
    def fails(self) -> bool:
        return self.script.response.status >= 400 or self.script.then != "end"

    @property
    def failed_when_recorded(self) -> bool:
        response = self.script.trace.response
        return self.script.then == "cut" or (response is not None and response.status >= 400)


class Matcher:
    """Matches by request, then by order. A retry does not move the order on."""

    def __init__(self, scripts: list[Script], match: Match = "loose") -> None:
        self._match = match
        self._has_served_edited = False
        self._entries = [_Entry.of(script) for script in scripts]
        self._by_api: dict[str | None, list[_Entry]] = {}
        for entry in self._entries:
            api = None if entry.path is None else api_name(entry.path)
            self._by_api.setdefault(api, []).append(entry)
        self._answered: dict[tuple[str, bytes], _Entry] = {}

    def choose(self, request: Incoming) -> Choice:
        """Raises Miss."""
        entries = self._entries_for(request)
        if not entries:
            paths = ", ".join(dict.fromkeys(str(entry.path) for entry in self._entries))
            raise Miss(f"no recording is of {request.path}; the recordings are of {paths}")
        digest = _digest(request.body)
        # After an edited answer, the shape may be why the program asks something else.
        is_compared = not self._has_served_edited
        is_strict = is_compared and self._match == "strict"
        earlier = self._answered.get((request.path, digest))
        if earlier and earlier.script.on_retry and not earlier.was_retried:
            earlier.was_retried = True
            return Choice(earlier.script.on_retry)
        entry = self._for_repeat(request, digest, entries) or _by_request(request, digest, entries)
        if entry is None and is_strict:
            entry = _by_order(request, _without_requests(request, entries))
        elif entry is None:
            same_body = (each for each in entries if each.digest == digest and not each.uses)
            entry = next(same_body, None) or _by_order(request, entries)
        self._use(entry, request, digest)
        entry.was_retried = False
        if not is_compared:
            return Choice(entry.script)
        return Choice(entry.script, describe(entry.changes(request), request))

    def exactly(self, request: Incoming) -> Script | None:
        """The recording of this very request, if there is one."""
        entries, digest = self._entries_for(request), _digest(request.body)
        entry = self._for_repeat(request, digest, entries) or _by_request(request, digest, entries)
        if entry is None:
            return None
        self._use(entry, request, digest)
        return entry.script

    def _entries_for(self, request: Incoming) -> list[_Entry]:
        return self._by_api.get(api_name(request.path)) or self._by_api.get(None, [])

    def _for_repeat(self, request: Incoming, digest: bytes, entries: list[_Entry]) -> _Entry | None:
        earlier = self._answered.get((request.path, digest))
        if earlier and (earlier.fails or request.is_marked_as_retry):
            return _for_retry(earlier, entries)
        return None

    def _use(self, entry: _Entry, request: Incoming, digest: bytes) -> None:
        entry.uses += 1
        self._answered[request.path, digest] = entry
        self._has_served_edited |= entry.script.is_edited


def _for_retry(earlier: _Entry, entries: list[_Entry]) -> _Entry:
    """The same answer again, unless the retry itself was recorded."""
    if not earlier.failed_when_recorded or earlier.script.trace.request is None:
        return earlier
    later = entries[entries.index(earlier) + 1 :]
    twins = (entry for entry in later if entry.digest == earlier.digest)
    return next((entry for entry in twins if entry.uses < earlier.uses), earlier)


def _by_request(request: Incoming, digest: bytes, entries: list[_Entry]) -> _Entry | None:
    alike = [entry for entry in entries if entry.digest == digest or entry.is_inexact]
    same = [entry for entry in alike if not entry.changes(request)]
    same = [entry for entry in same if str(entry.path).endswith(request.path)] or same
    return min(same, key=lambda entry: entry.uses, default=None)


def _without_requests(request: Incoming, entries: list[_Entry]) -> list[_Entry]:
    """The recordings that no request can differ from. Raises Changed if there are none."""
    if unknown := [entry for entry in entries if entry.digest is None]:
        return unknown
    nearest = min(entries, key=lambda entry: (entry.uses > 0, len(entry.changes(request))))
    raise Changed(Choice(nearest.script, describe(nearest.changes(request), request)))


def _by_order(request: Incoming, entries: list[_Entry]) -> _Entry:
    streams = [entry for entry in entries if entry.script.trace.streamed]
    replies = [entry for entry in entries if not entry.script.trace.streamed]
    fitting = streams if _asks_for_stream(request) else replies or streams
    if not fitting:
        raise Miss(f"the request asks for a stream, and no recording of {request.path} is one")
    if len(fitting) == 1:
        return fitting[0]
    for entry in fitting:
        if not entry.uses:
            return entry
    raise Miss(
        f"no recording has this request's body, and all {plural(len(fitting), 'recording')} of "
        f"{request.path} have been served; record the program again if it makes more calls now"
    )


def _asks_for_stream(request: Incoming) -> bool:
    text = request.body.decode(errors="replace")
    with contextlib.suppress(LimitExceeded):
        return is_streamed(
            Request(request.method, request.target, dict(request.headers), text), None
        )
    return False


def _path_of(url: str) -> str | None:
    try:
        return urlsplit(url).path or None
    except ValueError:
        return None


def _digest(body: bytes) -> bytes:
    """Equal for JSON bodies that differ only in spacing and key order."""
    with contextlib.suppress(ValueError, LimitExceeded):
        body = jsonio.dumps(jsonio.loads(body), sort_keys=True)
    return hashlib.sha256(body).digest()
