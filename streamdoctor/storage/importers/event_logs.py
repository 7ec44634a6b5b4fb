"""Logs of calls and their yields, as Xaibo and `streamdoctor.watch` write them."""

import re
from collections.abc import Iterator

from streamdoctor.model import jsonio
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import plural
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import Chunks, End, Trace, held
from streamdoctor.storage.sources import Source

WATCH_VERSION = 1

_KIND = re.compile(rb'"event_type"\s*:\s*"(?:call|yield|result|exception)"')
Entry = tuple[int, Json]


def recognises(head: bytes) -> bool:
    first = head.lstrip().partition(b"\n")[0]
    return first.startswith(b"{") and bool(_KIND.search(first)) and b'"call_id"' in head


def load(source: Source) -> Iterator[Trace]:
    calls: list[list[Entry]] = []
    by_id: dict[str, list[Entry]] = {}
    for number, entry in _entries(source):
        key = str(entry.get("call_id"))
        # Xaibo makes its ids from addresses, so a later run can use one again.
        if entry.get("event_type") == "call" or key not in by_id:
            calls.append([])
            by_id[key] = calls[-1]
        by_id[key].append((number, entry))
    return map(_trace, calls)


def _entries(source: Source) -> Iterator[Entry]:
    lines = source.whole().splitlines(keepends=True)
    for number, line in enumerate(lines, 1):
        entry = jsonio.loads_or(line)
        if isinstance(entry, dict):
            version = entry.get("watch")
            if isinstance(version, int) and version > WATCH_VERSION:
                message = f"it is a version {version} watch log; upgrade streamdoctor"
                raise StreamdoctorError(message)
            yield number, entry
        elif line.strip() and line.endswith((b"\n", b"\r")):  # An unfinished line is just torn.
            raise StreamdoctorError(f"line {number} of the event log is not a JSON object")


def _trace(call: list[Entry]) -> Trace:
    numbers, entries = zip(*call, strict=True)
    stamps = [entry.get("time") for entry in entries]
    is_timed = all(isinstance(stamp, int | float) and abs(stamp) < 1e12 for stamp in stamps)
    times = [round(stamp - stamps[0], 6) for stamp in stamps] if is_timed else None
    kept = ("event_type", "event_name", "result", "exception")
    data = [jsonio.dumps({k: e[k] for k in kept if e.get(k) is not None}) + b"\n" for e in entries]

    yields = sum(entry.get("event_type") == "yield" for entry in entries)
    last = entries[-1]
    is_finished = last.get("event_type") == "result"
    result = last.get("result") if is_finished else None
    summary = result if isinstance(result, dict) and result.get("stream") is True else None
    may_stream = entries[0].get("stream") or "stream" in str(entries[0].get("method_name"))
    return Trace(
        body=held(Chunks(data, times, list(numbers)), _end(last, summary, yields)),
        dialect="xaibo",
        alone=False,
        streamed=bool(yields or summary or (may_stream and not is_finished)),
    )


def _end(last: Json, summary: Json | None, yields: int) -> End:
    if last.get("event_type") in ("call", "yield"):
        return End("torn", detail="the log has no result: the call hung, or its process died")
    anomalies = []
    if summary and summary.get("chunks") != yields:
        counted = jsonio.dumps(summary.get("chunks")).decode()
        message = f"the log holds {plural(yields, 'yield')}, and its result counts {counted}"
        anomalies.append((Anomaly.CHUNKS_MISCOUNTED, message))
    left = summary and summary.get("closed_early")
    return End("client-left" if left else "complete", anomalies=tuple(anomalies))
