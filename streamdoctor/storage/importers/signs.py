"""Quick looks at the start of a body, so that one which is as it was sent is never parsed twice."""

import re

from streamdoctor.framing import detect
from streamdoctor.framing.events import Events
from streamdoctor.model import jsonio
from streamdoctor.storage.importers import dumps

_VALUES_LOOKED_AT = 20
# A line that starts with a colon is a comment, unless it is the rest of a wrapped event.
_NO_FIELD = re.compile(rb'\n(?!data:|\r?\n|event: ?[\w.-]*\r?\n|:[^"}\n]*\n|id:|retry:|error:)')
_NO_OBJECT = re.compile(rb'\n(?!\{"|\s*\n)')
_SIGN_OF_STREAM = re.compile(
    rb"data: ?[{\[]|choices|candidates|[dD]elta|message_start|response\.created|done\W{1,3}[tTfF]"
)


def of_paste(start: bytes) -> bool:
    framing = detect.choose(start[: detect.HEAD_BYTES]).name
    if framing == "eventstream" or start.lstrip().startswith(b"<") or b"\0" in start[:100]:
        return False
    if framing in ("json", "json-array"):
        is_odd = None in _first_values(start)
    else:
        stray = (_NO_OBJECT if framing == "ndjson" else _NO_FIELD).search(b"\n" + start)
        # The last line may be cut, by the server or by the end of `start`.
        is_odd = bool(stray and (framing == "none" or b"\n" in start[stray.start() :]))
        if framing == "ndjson":
            ends_lines_in_cr = b'}\r{"' in start
            is_odd |= ends_lines_in_cr or None in _first_values(start)
    return is_odd and bool(_SIGN_OF_STREAM.search(start))


def _first_values(start: bytes) -> list[object]:
    events = Events()
    framer = detect.choose(start[: detect.HEAD_BYTES])()
    framer.feed(start[: 16 * detect.HEAD_BYTES], events)
    framer.flush(events)
    return [jsonio.loads_or(data) for data in events.data[:_VALUES_LOOKED_AT]]


def of_dump(start: bytes) -> bool:
    if not start.lstrip().startswith((b"{", b"[")):
        return False
    return any(isinstance(v, dict) and dumps.is_respelt(v) for v in _first_values(start))
