"""The facts that a probe and the stand-in state of a program's run.

Saved runs hold them as JSON, under the names here. So a name never changes, and a field that is
added has a default.
"""

from dataclasses import dataclass
from typing import Literal

from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import PROGRAM, Cause, Fact
from streamdoctor.model.records import Containment, Span


@dataclass(frozen=True)
class Place:
    """A line of the program."""

    file: str
    line: int
    function: str
    source: str


# The program's own frames, from the innermost.
Stack = tuple[Place, ...]


class Probed(Fact):
    """What a probe saw in process `pid` at time `t`. `at` is its place among the run's facts."""

    pid: int
    t: float
    at: int = 0


class Hello(Probed, what="hello"):
    """A process started."""


class Bye(Probed, what="bye"):
    """It ran to its end. In a service, it was done with this run's requests."""


class StillReading(Probed, what="still-reading"):
    """A service had not finished with a response when its run was judged."""


class Opened(Probed, what="open"):
    """The response to a call arrived."""

    id: str
    call: int
    status: int
    is_async: bool
    # Exceptions are being watched, which a debugger or coverage prevents.
    is_traced: bool
    # The function that gave the response, if the client is Python's own.
    opener: Literal["urlopen", "getresponse"] | None = None
    task: str | int | None = None
    stack: Stack = ()
    libraries: tuple[str, ...] = ()
    # Set in Node alone.
    client: Literal["fetch", "undici", "http"] | None = None


class Read(Probed, what="read"):
    """The program began to read it, through these generators and libraries."""

    id: str
    generators: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    # The library's generator that the program holds, if it is one.
    handle: str | None = None
    in_program: bool = True
    # The library opened the response in this same call, so the program holds no stream.
    is_one_call: bool = False
    # Those of `__aenter__`, `__enter__`, `aclose` and `close` that the library's stream has.
    closers: tuple[str, ...] | None = None


class Stopped(Probed, what="stop"):
    """Its body ended, failed, or was cancelled during a read."""

    id: str
    how: Literal["end", "error", "cancelled"]
    cause: Cause
    bytes: int
    # That gave up the connection.
    released: bool = False
    error: str | None = None
    # It failed after the program had stopped reading. Node sees that, where Python does not.
    was_unread: bool | None = None


class Closed(Probed, what="close"):
    id: str
    cause: Cause
    bytes: int


class HandleClosed(Probed, what="handle-closed"):
    """The library's stream from which the program reads the response was closed, or ran out."""

    id: str


class TaskAbandoned(Probed, what="task-abandoned"):
    """A task that read the response was still running, uncancelled, when its loop shut down."""

    id: str


class KeptAlive(Probed, what="kept-alive"):
    """Nothing but the response's socket, which nobody read, kept Node from exiting."""

    id: str


class Progress(Probed, what="progress"):
    """How much of a response was read, if it is still open at the end."""

    id: str
    bytes: int


class Generator(Probed, what="generator"):
    """A generator that pulls a response. `consumer` owns the code that iterates over it."""

    id: str
    name: str
    is_async: bool
    owner: str | None = None
    consumer: str = PROGRAM
    stack: Stack = ()


@dataclass(frozen=True)
class PendingCleanup:
    # `with` or `finally`.
    keyword: str
    place: Place


class Dropped(Probed, what="dropped"):
    """The generator was left suspended."""

    id: str
    cause: Cause
    pending: PendingCleanup | None = None


class Hook(Probed, what="hook"):
    """A cleanup hook was registered with a framework."""

    id: str
    name: str
    library: str
    owner: str | None = None
    stack: Stack = ()


class HookRan(Probed, what="hook-ran"):
    id: str
    cause: Cause


class SpanStarted(Probed, what="span-start"):
    """`data` is the span as its tracing system, the `form`, would export it."""

    id: str
    form: str
    data: Json
    parent: str | None = None
    owner: str = PROGRAM
    task: str | int | None = None
    stack: Stack = ()


class SpanEnded(Probed, what="span-end"):
    id: str
    cause: Cause
    data: Json
    # An exception was passing, from the span's `callee` or from its caller.
    unwinding: str | None = None


class SpanBlind(Probed, what="span-blind"):
    """The span's owner saw that it is not recorded, and may leave it unmarked."""

    id: str


class Raised(Probed, what="raised"):
    """An exception passed through the program's own code, perhaps `out_of` a library."""

    error: str
    place: Place
    # The bytes read so far of each recent response, with the latest last.
    progress: dict[str, int]
    out_of: str | None = None
    # The start of its message. Only a Python program under a stand-in states it.
    message: str = ""


class Uncaught(Probed, what="uncaught"):
    """Nothing handled an exception. `error` is its type, and `library` raised it, if one did."""

    error: str
    # What it ended: a thread, task, callback, future or exit handler. None is a whole process.
    within: str | None = None
    stack: Stack = ()
    library: str | None = None


class Refused(Probed, what="refused"):
    """A connection would have left loopback."""

    host: str
    port: int | None = None


class Unwatched(Probed, what="unwatched"):
    """Something that the probe cannot see."""

    why: str


class Consumed(Probed, what="consumed"):
    """What a target's iterator gave."""

    text: str | None = None
    # If its items are not strings: a line for each field, with that field's pieces joined.
    values: str | None = None
    error: str | None = None
    was_stopped: bool = False
    is_async: bool | None = None


@dataclass(frozen=True)
class Bound:
    kind: Literal["stall", "runaway"]
    # With its unit: "10 s".
    limit: str
    # The reader of a runaway was too slow to reach its size, so the run was ended.
    was_slow: bool = False


class Served(Fact, what="call"):
    """The stand-in answered this call with the turn of this number, from 0."""

    call: int
    recording: int
    # How many bytes of the body must be read to have read the error in it.
    error_end: int | None = None
    # How many must be read to have read its finish reason.
    finish_end: int | None = None
    is_truncated: bool = False
    has_failed: bool = False
    # The client was still there when a stall or a runaway came to this bound.
    bound: Bound | None = None


class Missed(Fact, what="missed"):
    """A call that the stand-in had no answer to."""

    method: str
    path: str
    why: str


class RequestChanged(Fact, what="request-changed"):
    """A call's request is not that of the turn that answered it, or that came nearest to it."""

    call: int
    recording: int
    # The recording's name, and a line for each difference.
    name: str
    changes: tuple[str, ...]
    was_refused: bool = False
    digest: str | None = None


class Exported(Fact, what="exported"):
    """A span that arrived over OTLP."""

    id: str
    span: Span
    parent: str | None = None


class Unprobed(Fact, what="unprobed"):
    """Why the probe was not in the process that called the stand-in."""

    cause: Literal["not-python", "too-old", "flag", "variable", "shadowed", "unknown"]
    # The program, version, flag, variable or file.
    detail: str


class Contained(Fact, what="contained"):
    """What kept the run from doing harm, and what that saw."""

    by: Containment
    # The first few hundred paths that it changed in its sandbox.
    written: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    # The addresses that it tried and could not reach, as `--reach` takes them.
    unreached: tuple[str, ...] = ()


class Stored(Fact, what="stored"):
    """The part of a file or a database that the run wrote in which some answer begins or ends."""

    path: str
    text: str


class Typed(Fact, what="typed"):
    """The program ran at a terminal, so its output is what the screen showed."""

    lines_read: int
    # It was waiting for more when its input was ended. How it took that is not judged.
    was_left: bool = False
    # Ctrl-C was pressed during an answer.
    was_stopped: bool = False


class Control(Fact, what="control"):
    """Words of this run that are no sign of its failure, since it prints them without that too."""

    words: tuple[str, ...]


class Unchecked(Fact, what="unchecked"):
    """Something else that could not be observed."""

    why: str


class Deviation(Fact, what="deviation"):
    """How a run on a legal variation of a stream differs from the run on the stream itself."""

    varied: Literal["framing", "reads"]
    # As a message says it: "raised KeyError".
    how: str
    evidence: tuple[str, ...] = ()


def places_in(fact: Fact) -> Stack:
    if isinstance(fact, Raised):
        return (fact.place,)
    if isinstance(fact, Dropped) and fact.pending:
        return (fact.pending.place,)
    return getattr(fact, "stack", ())
