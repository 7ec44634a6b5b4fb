"""The AWS event stream: length-prefixed binary frames with two checksums."""

import binascii
import struct
from zlib import crc32

from streamdoctor.framing.events import Events, Framer
from streamdoctor.model import jsonio, limits
from streamdoctor.model.anomalies import Anomaly

_PRELUDE = struct.Struct(">III")
_STRING = 7
# The size of a header's value by its type. Types 6 and 7 carry their own length.
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def starts_frame(data: bytes | bytearray) -> bool:
    if len(data) < _PRELUDE.size:
        return False
    total, headers, checksum = _PRELUDE.unpack_from(data)
    return bool(crc32(data[:8]) == checksum and total >= headers + 16)


class EventStream(Framer):
    name = "eventstream"
    content_type = "application/vnd.amazon.eventstream"

    def __init__(self) -> None:
        self._held = bytearray()
        self._offset = 0
        self._lost = False

    def feed(self, data: bytes, out: Events) -> None:
        if not self._lost:
            self._held += data
        while len(self._held) >= _PRELUDE.size:
            if not starts_frame(self._held):
                # Without a length there is no way to find the next frame.
                out.add(b"", b"{}", self._offset + _PRELUDE.size, 0)
                out.note_on_last(Anomaly.BAD_CHECKSUM, "a frame's length fails its checksum")
                self._lost = True
                self._held.clear()
                return
            total, headers, _ = _PRELUDE.unpack_from(self._held)
            limits.check_event_size(total)
            if len(self._held) < total:
                return
            frame = bytes(self._held[:total])
            del self._held[:total]
            self._offset += total
            name, payload = _event(_headers(frame[12 : 12 + headers]), frame[12 + headers : -4])
            out.add(name, payload, self._offset, 0)
            if crc32(frame[:-4]).to_bytes(4) != frame[-4:]:
                out.note_on_last(Anomaly.BAD_CHECKSUM, "a frame fails its checksum")

    def flush(self, out: Events) -> None:
        self.cut = bool(self._held) or self._lost


def _headers(block: bytes) -> dict[bytes, bytes]:
    """Each header is the length of its name, the name, the type of its value, and the value."""
    headers = {}
    at = 0
    while at < len(block) and (type_at := at + 1 + block[at]) < len(block):
        name = block[at + 1 : type_at]
        at = type_at + 1
        size = _FIXED_SIZES.get(block[type_at])
        if size is None:
            size = int.from_bytes(block[at : at + 2])
            at += 2
        headers[name] = block[at : at + size]
        at += size
    return headers


def _event(headers: dict[bytes, bytes], payload: bytes) -> tuple[bytes, bytes]:
    if headers.get(b":message-type") in (b"exception", b"error"):
        code = headers.get(b":exception-type") or headers.get(b":error-code", b"")
        body = jsonio.loads_or(payload)
        message = headers.get(b":error-message", payload).decode(errors="replace")
        if isinstance(body, dict):
            message = body.get("message") or body.get("Message") or message
        error = {"code": code.decode(errors="replace"), "message": message}
        return b"error", jsonio.dumps({"error": error})
    name = headers.get(b":event-type", b"")
    if name == b"chunk":
        # InvokeModel wraps the model's own event in base64.
        try:
            return name, binascii.a2b_base64(jsonio.loads(payload)["bytes"])
        except (ValueError, TypeError, KeyError):
            pass
    return name, payload


def encode(name: str, payload: bytes) -> bytes:
    kind = "exception" if name.endswith("Exception") else "event"
    fields = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    if name == "chunk":
        payload = b'{"bytes":"%b"}' % binascii.b2a_base64(payload, newline=False)
    headers = b""
    for key, text in fields.items():
        value = text.encode()
        headers += bytes([len(key), *key.encode(), _STRING]) + len(value).to_bytes(2) + value
    lengths = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    frame = lengths + crc32(lengths).to_bytes(4) + headers + payload
    return frame + crc32(frame).to_bytes(4)
