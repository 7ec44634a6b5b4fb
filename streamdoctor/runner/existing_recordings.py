"""The recordings that a folder held before `record` began, for `--missing` and `--prune`."""

from pathlib import Path

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.records import Problem
from streamdoctor.model.trace import Script, Trace
from streamdoctor.net.changes import is_comparable
from streamdoctor.net.matching import Matcher
from streamdoctor.net.notices import say
from streamdoctor.net.server import Incoming
from streamdoctor.runner.streams import to_serve
from streamdoctor.scenarios.recorded import Recorded
from streamdoctor.storage.importers import recordings
from streamdoctor.storage.sources import find

# With those from 500 up, these tell of the key or the moment, and not of the request.
_PASSING_FAILURES = (401, 402, 403, 408, 429)


class ExistingRecordings:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._traces: list[Trace] = []
        for item in to_serve([str(folder)]):
            if isinstance(item, Problem):
                raise StreamdoctorError(f"{item.source}: {item.message}")
            if isinstance(item, Trace):
                self._traces.append(item)
        self._matcher = Matcher([script for script in map(_answer_in, self._traces) if script])
        self._used: set[str] = set()

    def answer(self, request: Incoming) -> Script | None:
        script = self._matcher.exactly(request)
        if script:
            self._used.add(script.trace.source)
        return script

    def prune(self) -> None:
        """Only what `record` could have written goes: no raw body, cassette or subfolder."""
        for source in find({trace.source: None for trace in self._traces}):
            path = Path(source.path)
            is_own = path.parent == self._folder and recordings.recognises(source.head())
            if is_own and source.path not in self._used:
                try:
                    path.unlink()
                except OSError as error:
                    raise StreamdoctorError(f"cannot remove {path}: {reason(error)}") from None
                say(f"removed {path}, which went unused")


def _answer_in(trace: Trace) -> Script | None:
    """None for a call that is worth making again."""
    if not is_comparable(trace.request) or trace.response is None:
        return None
    if trace.response.status >= 500 or trace.response.status in _PASSING_FAILURES:
        return None
    try:
        reading = Reading(trace)
        if reading.end.how not in ("complete", "client-left"):
            return None
        return Recorded(reading).clean.script
    except StreamdoctorError as error:
        raise StreamdoctorError(f"{trace.source}: {error}") from None
