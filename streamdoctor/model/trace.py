"""One streamed call, whatever file it came from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal, NamedTuple

from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.jsonio import Json

# `torn` is a recording with no end line: its recorder was killed, or the file was cut.
Ending = Literal["complete", "cut", "client-left", "interrupted", "torn", "stalled"]
# What a consumer gets of an answer. One that a limit or a refusal cuts short still ends in order.
Delivery = Literal["whole", "cut-short", "broken"]
# Seconds from the request, if known, and the bytes.
TimedChunk = tuple[float | None, bytes]


@dataclass(frozen=True)
class Request:
    """Header names are in lower case. `body` is None when it was not kept."""

    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    body: str | None = None


@dataclass(frozen=True)
class Response:
    """`time`, like every time in a trace, is in seconds from the request."""

    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    time: float | None = None


class Chunks(NamedTuple):
    """Consecutive reads of a body, after content decoding, in columns."""

    data: list[bytes]
    times: list[float] | None = None
    # The line of the file that holds each chunk.
    lines: list[int] | None = None


@dataclass(frozen=True)
class End:
    """How the body ended, and what the file says after it."""

    how: Ending = "complete"
    time: float | None = None
    # Why, if it is known: the upstream's error, or the exception in an event log.
    detail: str | None = None
    # (anomaly, detail) for what is wrong with the file and not with the stream.
    anomalies: tuple[tuple[Anomaly, str], ...] = ()
    # What the probe saw the consumer do.
    facts: tuple[Json, ...] = ()


Body = Callable[[], Iterator[Chunks | End]]


@dataclass(frozen=True, kw_only=True)
class Trace:
    """`body()` reads lazily and may be called again. It yields Chunks, then exactly one End."""

    body: Body
    request: Request | None = None
    response: Response | None = None
    # The path as given, its name within the folder that was given, and the place in that file.
    source: str = ""
    name: str = ""
    index: int = 0
    # The chunks are the reads that really happened, and not just blocks of a file.
    has_boundaries: bool = False
    # A line of the body is this many lines further down in the file. None: lines do not map.
    line_offset: int | None = None
    # Set where the container, and not the body, decides the dialect.
    dialect: str | None = None
    # False for a call that neither asked for a stream nor got one.
    streamed: bool = True
    # False for one of the calls that a cassette or a log lists.
    alone: bool = True
    # The file is a saved run of a program: its facts are judged, and its body is not.
    is_run: bool = False
    # The body was rebuilt from chunks that an SDK had parsed. Rules ask `Reading.is_dump`.
    is_dump: bool = False


def held(*items: Chunks | End) -> Body:
    """A body that is already in memory."""
    return lambda: iter(items)


@dataclass(frozen=True, kw_only=True)
class Script:
    """What the stand-in server sends for one trace under one fault."""

    trace: Trace
    response: Response
    # Each goes out as one HTTP chunk.
    chunks: list[TimedChunk]
    then: Literal["end", "cut", "stall", "runaway"] = "end"
    # What a runaway sends after `chunks`, for ever.
    endless: Callable[[], Iterable[bytes]] = tuple
    # It no longer says what was recorded, which may change what its client asks next.
    is_edited: bool = False
    # What the same request gets when it comes again.
    on_retry: "Script | None" = None

    def as_trace(self, endless_chunks: int = 0) -> Trace:
        """Return what a recorder in front of the server would hold."""
        endless = list(islice(self.endless(), endless_chunks))
        data = [chunk for _, chunk in self.chunks] + endless
        times = [time for time, _ in self.chunks if time is not None]
        times += times[-1:] * len(endless)
        endings: dict[str, Ending] = {"end": "complete", "cut": "cut"}
        chunks = Chunks(data, times if len(times) == len(data) else None)
        body = held(chunks, End(endings.get(self.then, "stalled")))
        return replace(
            self.trace, body=body, response=self.response, has_boundaries=True, line_offset=None
        )
