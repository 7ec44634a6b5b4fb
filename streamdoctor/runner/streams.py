"""Which of a file's traces are streams to judge, and which files are something else."""

import re
from collections.abc import Iterable, Iterator

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import NotAStream, StreamdoctorError, UnreadableCall
from streamdoctor.model.names import plain_name
from streamdoctor.model.records import Problem, Skipped
from streamdoctor.model.trace import Trace
from streamdoctor.rules.endings import what_it_is
from streamdoctor.storage.load import load
from streamdoctor.storage.sources import Source, find

_SSE_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry|error)?:")
_RECORDED_NAME = re.compile(r"(?:^|/)\d{3,}-[a-z0-9-]+\.jsonl(?:\.zst|\.gz)?$")


def readings(source: Source) -> Iterator[Reading]:
    """Raises NotAStream if the file holds none."""
    found = False
    for trace in load(source):
        if trace.streamed or trace.is_run or (source.named and trace.alone):
            reading = Reading(trace)
            if _is_bare(trace):
                _check_is_stream(reading, source)
            found = True
            yield reading
    if not found:
        raise NotAStream("none of its calls was streamed")


def to_serve(paths: Iterable[str]) -> Iterator[Trace | Problem | Skipped]:
    """Every call in the files, streamed or not, since a program makes both kinds."""
    for source in find(paths):
        try:
            for trace in load(source):
                if trace.is_run:
                    raise NotAStream("it is a saved run of a program; replay it with no command")
                if _is_bare(trace):
                    _check_is_stream(Reading(trace), source)
                yield trace
        except StreamdoctorError as error:
            yield refusal(source, error)


def only_stream(path: str, index: int | None) -> tuple[Source, Reading]:
    """For the commands that work on one stream."""
    found: list[tuple[Source, Reading]] = []
    for source in find([path]):
        try:
            found += ((source, reading) for reading in readings(source))
        except StreamdoctorError as error:
            has_chosen = any(reading.trace.index == index for _, reading in found)
            is_another_call = isinstance(error, UnreadableCall) and has_chosen
            if isinstance(refusal(source, error), Problem) and not is_another_call:
                raise StreamdoctorError(f"{source.path}: {error}") from None
        if found and found[0][0] is not found[-1][0]:
            raise StreamdoctorError(f"{path}: give one of its files, such as {found[0][0].path}")
    indexes = ", ".join(str(reading.trace.index) for _, reading in found)
    chosen = [pair for pair in found if index in (None, pair[1].trace.index)]
    if len(chosen) != 1:
        hint = f"choose one with --index: {indexes}" if found else "it holds no stream"
        raise StreamdoctorError(f"{path}: {hint}")
    return chosen[0]


def refusal(source: Source, error: StreamdoctorError) -> Problem | Skipped:
    is_unrelated = isinstance(error, NotAStream) and not source.named
    return (Skipped if is_unrelated else Problem)(source=source.path, message=str(error))


def _is_bare(trace: Trace) -> bool:
    """The file is a body alone, so nothing but its bytes says that it is a stream."""
    return trace.line_offset == 0 and trace.response is None


def _check_is_stream(reading: Reading, source: Source) -> None:
    if plain_name(source.name).lower().endswith(".sse"):
        return
    if not reading.is_stream:
        what = what_it_is(reading)
        if not source.named and _RECORDED_NAME.search(source.name):
            raise StreamdoctorError(f"it has a recording's name, but it is {what}")
        if not source.named or (what in ("plain text", "binary") and source.piped is None):
            raise NotAStream(f"it is {what}, and no stream, recording, cassette or HAR file")
    elif not source.named:
        # A README or a test may quote a stream, and other tools write JSON lines too.
        is_sse = reading.framer.name == "sse"
        if not (
            _SSE_START.match(reading.head) and reading.has_json if is_sse else reading.dialect.name
        ):
            raise NotAStream("it is no stream of a known dialect")
