"""A stream in another form, as blocks of bytes."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from streamdoctor.decoding.reading import Reading
from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.observation import WatchedSpan
from streamdoctor.model.records import Problem
from streamdoctor.model.trace import Chunks, held
from streamdoctor.runner.fan_out import guarded
from streamdoctor.runner.streams import readings
from streamdoctor.scenarios.pieces import Pieces
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.storage import otlp
from streamdoctor.storage.compression import EndsEarly
from streamdoctor.storage.importers import recordings
from streamdoctor.storage.recording import lines_of
from streamdoctor.storage.sources import Source, find
from streamdoctor.subjects.engine.fixes import ALL_FIXES
from streamdoctor.subjects.engine.run import Engine


def body(reading: Reading) -> Iterator[bytes]:
    return (b"".join(item.data) for item in reading.trace.body() if isinstance(item, Chunks))


def recording(source: Source, reading: Reading) -> Iterator[bytes]:
    """A recording stays as it is, to the byte. Any other body gets one chunk for each event."""
    if recordings.recognises(next(source.blocks(), b"")):
        try:
            yield from source.blocks()
        except EndsEarly:
            return
    else:
        trace = reading.trace
        if not reading.times:
            chunks = Chunks([data for _, data in Pieces(reading, for_client=False).chunks])
            trace = replace(trace, body=held(chunks, reading.end))
        yield from lines_of(trace)


def spans(path: str, index: int | None, *, content: bool) -> Iterable[bytes]:
    timed = []
    for item in (item for source in find([path]) for item in guarded(readings, source)):
        if isinstance(item, Problem):
            raise StreamdoctorError(f"{item.source}: {item.message}")
        if isinstance(item, Reading) and index in (None, item.trace.index):
            seconds = item.end.time or (item.times[-1] if item.times else 0.0)
            (watched,) = Engine(ALL_FIXES, content).run(Scenario(item)).all(WatchedSpan)
            timed.append((watched.span, seconds))
    if not timed:
        raise StreamdoctorError(f"{path}: no stream was found")
    return [jsonio.dumps(otlp.export(timed, time.time())) + b"\n"]
