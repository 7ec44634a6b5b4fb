"""Running the user's program for `replay` and `diff`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from streamdoctor.cli.output import note
from streamdoctor.cli.progress import scenario_progress
from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.records import Record
from streamdoctor.model.settings import Settings
from streamdoctor.model.trace import Trace
from streamdoctor.runner.pool import Pace
from streamdoctor.runner.programs import replay_into
from streamdoctor.runner.streams import to_serve
from streamdoctor.subjects.program import Program


def program_records(
    program: Program,
    faults: list[str],
    settings: Settings,
    shapes: Sequence[str] = (),
    *,
    jobs: int | None = None,
    fresh: bool = False,
) -> Iterator[Record]:
    found = list(to_serve(program.paths))
    yield from (item for item in found if not isinstance(item, Trace))
    traces = [item for item in found if isinstance(item, Trace)]
    if traces and program.expect == "code":
        _check_has_code(traces)
    if not traces:
        return
    if not (faults or shapes or program.target or program.through):
        program = replace(program, access=replace(program.access, is_own_run=True))
    pace = Pace(jobs=jobs, fresh=fresh, notify=note)
    with scenario_progress() as progress:
        yield from replay_into(traces, faults, program, settings, shapes, pace, progress)


def _check_has_code(traces: list[Trace]) -> None:
    readings = map(Reading, traces)
    if all(
        each.outcome in ("completed", "unknown") and not each.expected.code() for each in readings
    ):
        raise StreamdoctorError("no stream holds code that the provider ran; try --expect text")
