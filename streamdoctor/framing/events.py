"""What every framer gives, and the interface that they share."""

from typing import ClassVar

from streamdoctor.model import limits
from streamdoctor.model.anomalies import Anomaly


class Events:
    """Consecutive events, in columns, so that a batch costs no object per event."""

    __slots__ = ("anomalies", "data", "ends", "lines", "names")

    def __init__(self) -> None:
        self.names: list[bytes] = []
        self.data: list[bytes] = []
        # Where each event ends, as an offset in the body, and the line that it starts on.
        self.ends: list[int] = []
        self.lines: list[int] = []
        # (place in this batch, anomaly, detail) for framing that had to be read leniently.
        self.anomalies: list[tuple[int, Anomaly, str]] = []

    def __len__(self) -> int:
        return len(self.data)

    def add(self, name: bytes, data: bytes, end: int, line: int) -> None:
        self.names.append(name)
        self.data.append(data)
        self.ends.append(end)
        self.lines.append(line)

    def note_on_last(self, anomaly: Anomaly, detail: str) -> None:
        self.anomalies.append((len(self) - 1, anomaly, detail))


class Framer:
    """Call `feed` with each piece of a body, then `flush`."""

    name: ClassVar[str]
    content_type: ClassVar[str]

    # Set by `flush`: the body stopped inside an event.
    cut = False
    # Set by `flush`: the last event is whole, but what should follow it did not come.
    is_last_unended = False

    def feed(self, data: bytes, out: Events) -> None:
        raise NotImplementedError

    def flush(self, out: Events) -> None:
        raise NotImplementedError


class LineBuffer:
    """Holds the unfinished last line, without ever scanning a byte twice."""

    def __init__(self) -> None:
        self._held: list[bytes] = []
        self._size = 0

    def hold(self, data: bytes) -> None:
        self._size += len(data)
        limits.check_event_size(self._size)
        self._held.append(data)

    def take(self, data: bytes, end: int) -> bytes:
        """What is held, and then `data[:end]`. With `end` 0 no line has ended, so all is held."""
        if not end:
            self.hold(data)
            return b""
        limits.check_event_size(self._size)
        whole = b"".join([*self._held, data[:end]])
        self._held, self._size = [data[end:]], len(data) - end
        return whole

    def rest(self) -> bytes:
        held, self._held, self._size = self._held, [], 0
        return b"".join(held)
