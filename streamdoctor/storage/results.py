"""Files that hold results and no stream: saved `--json` output, and exported spans."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from streamdoctor.framing.events import Events
from streamdoctor.framing.json_values import JsonDocuments
from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.jsonio import Json
from streamdoctor.model.names import SUFFIXES
from streamdoctor.storage import upgrade
from streamdoctor.storage.compression import pack_tightly
from streamdoctor.storage.importers import recordings
from streamdoctor.storage.importers.documents import from_json, looks_like_json
from streamdoctor.storage.replacement import Replacement
from streamdoctor.storage.sources import Source

_TYPES = ("result", "finding", "summary", "event")
_RECORD = re.compile(rb'"type"\s*:\s*"(?:result|finding|summary|event)"|"lifecycle"\s*:')
_SPANS = re.compile(rb'"resourceSpans"|"object"\s*:\s*"trace(?:\.span)?"|"span_id"\s*:')
_HEAD_BYTES = 1 << 16


def is_output(source: Source) -> bool:
    if not _is_json_with(_RECORD, source):
        return False
    first: Json = next((document for _, document in documents(source)), {})
    return first.get("type") in _TYPES and bool(first.keys() & {"source", "streams"})


def results_in(source: Source) -> Iterator[Json]:
    for line, record in documents(source):
        if record.get("type") == "result":
            if not _is_result(record):
                raise StreamdoctorError(f"line {line} is not a whole `result` record")
            yield upgrade.result(record)


def spans_in(source: Source) -> Json | None:
    """The file's spans as a result of their own, if that is what it holds."""
    if not _is_json_with(_SPANS, source) or recordings.recognises(source.head().lstrip()):
        return None
    from streamdoctor.model.spans import span_trees

    trees = span_trees([document for _, document in documents(source)])
    if trees is None:
        return None
    place = {"source": source.path, "name": source.name, "index": 0, "fault": None}
    return {"type": "result", **place, "subject": "spans", "spans": jsonio.plain(trees)}


def write_lines(path: Path, results: Iterable[Json]) -> None:
    """The old file stays whole until the new one is."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        data = b"".join(jsonio.dumps(result) + b"\n" for result in results)
        if path.name.endswith(SUFFIXES):
            data = pack_tightly(path.name, data)
        with Replacement(path) as replacement:
            replacement.spare.write_bytes(data)
    except OSError as error:
        raise StreamdoctorError(f"cannot write {path}: {reason(error)}") from None


def _is_json_with(pattern: re.Pattern[bytes], source: Source) -> bool:
    head = source.head()[:_HEAD_BYTES].lstrip()
    return looks_like_json(head) and bool(pattern.search(head))


def documents(source: Source) -> Iterator[tuple[int, Json]]:
    """One object to a line, each over many lines as jq prints them, or all in one array."""
    text = source.whole()
    if re.match(rb"\s*\[", text):
        yield from ((1, each) for each in from_json(text) if isinstance(each, dict))
        return
    found = list(enumerate(text.split(b"\n"), 1))
    if re.match(rb"\s*\{\s*\n", text):
        framer, events = JsonDocuments(), Events()
        framer.feed(text, events)
        framer.flush(events)
        found = [*zip(events.lines, events.data, strict=True)]
        if framer.cut:
            found.append((text.count(b"\n") + 1, b"{"))
    for line, data in found:
        document = jsonio.loads_or(data) if data.strip() else {}
        if not isinstance(document, dict):
            conflict = "; resolve the merge conflict" if data.startswith(b"<<<<<<<") else ""
            raise StreamdoctorError(f"line {line} is not a JSON object{conflict}")
        if document:
            yield line, document


def _is_result(record: Json) -> bool:
    wanted = {"source": str, "subject": str, "index": int, "fault": str | None}
    has_place = all(isinstance(record.get(key), kind) for key, kind in wanted.items())
    one, several = record.get("span") or {}, record.get("spans", [])
    return (
        has_place
        and _are_objects(record.get("findings", []))
        and _are_spans([one])
        and _are_spans(several)
    )


def _are_objects(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, dict) for value in values)


def _are_spans(spans: Any) -> bool:
    return isinstance(spans, list) and all(
        isinstance(span, dict)
        and isinstance(span.get("attributes", {}), dict)
        and _are_spans(span.get("children", []))
        for span in spans
    )
