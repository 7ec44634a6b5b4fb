"""Choosing the recording that answers a request."""

import contextlib
import hashlib
from dataclasses import dataclass
from urllib.parse import urlsplit

from streamdoctor.dialects.registry import api_name, usual_path
from streamdoctor.model import jsonio
from streamdoctor.model.errors import LimitExceeded
from streamdoctor.model.excerpt import plural
from streamdoctor.model.trace import Request, Script
from streamdoctor.net.server import Incoming
from streamdoctor.storage.streamed import is_streamed


class Miss(Exception):
    """No recording answers the request. The message says why."""


@dataclass(eq=False)
class _Entry:
    script: Script
    # None: it answers any path.
    path: str | None
    # None: the request's body is not known.
    digest: bytes | None
    uses: int = 0

    @classmethod
    def of(cls, script: Script) -> "_Entry":
        request = script.trace.request
        if request is None:
            return cls(script, usual_path(script.trace.dialect), None)
        body = request.body
        digest = None if body is None else _digest(body.encode("utf-8", "surrogatepass"))
        return cls(script, _path_of(request.url), digest)

    @property
    def fails(self) -> bool:
        return self.script.response.status >= 400 or self.script.then != "end"

    @property
    def failed_when_recorded(self) -> bool:
        response = self.script.trace.response
        return self.script.then == "cut" or (response is not None and response.status >= 400)


class Matcher:
    """Matches by request, then by order. A retry does not move the order on."""

    def __init__(self, scripts: list[Script]) -> None:
        self._entries = [_Entry.of(script) for script in scripts]
        self._by_api: dict[str | None, list[_Entry]] = {}
        for entry in self._entries:
            api = None if entry.path is None else api_name(entry.path)
            self._by_api.setdefault(api, []).append(entry)
        self._answered: dict[tuple[str, bytes], _Entry] = {}

    def choose(self, request: Incoming) -> Script:
        """Raises Miss."""
        entries = self._by_api.get(api_name(request.path)) or self._by_api.get(None)
        if not entries:
            paths = ", ".join(dict.fromkeys(str(entry.path) for entry in self._entries))
            raise Miss(f"no recording is of {request.path}; the recordings are of {paths}")
        digest = _digest(request.body)
        earlier = self._answered.get((request.path, digest))
        if earlier and (earlier.fails or _is_marked_as_retry(request)):
            entry = _for_retry(earlier, entries)
        else:
            entry = _by_request(request, digest, entries) or _by_order(request, entries)
        entry.uses += 1
        self._answered[request.path, digest] = entry
        return entry.script


def _for_retry(earlier: _Entry, entries: list[_Entry]) -> _Entry:
    """The same answer again, unless the retry itself was recorded."""
    if not earlier.failed_when_recorded or earlier.script.trace.request is None:
        return earlier
    later = entries[entries.index(earlier) + 1 :]
    twins = (entry for entry in later if entry.digest == earlier.digest)
    return next((entry for entry in twins if entry.uses < earlier.uses), earlier)


def _by_request(request: Incoming, digest: bytes, entries: list[_Entry]) -> _Entry | None:
    same = [entry for entry in entries if entry.digest == digest]
    # Gemini and Bedrock name the model in the path, so equal bodies can be different requests.
    same = [entry for entry in same if str(entry.path).endswith(request.path)] or same
    return min(same, key=lambda entry: entry.uses, default=None)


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


def _is_marked_as_retry(request: Incoming) -> bool:
    return request.header("x-stainless-retry-count") not in ("", "0")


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
