"""Running the user's program for `replay` and `diff`, with a status line on a terminal."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from streamdoctor.cli.output import note
from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import plural
from streamdoctor.model.records import ProgramResult, Record
from streamdoctor.model.settings import Settings
from streamdoctor.model.trace import Trace
from streamdoctor.runner.pool import Pace
from streamdoctor.runner.programs import replay_into
from streamdoctor.runner.streams import to_serve
from streamdoctor.scenarios.made_up.improviser import Plan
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
    if traces and program.through:
        from streamdoctor.runner.services import learnt

        with learnt(program, Plan(tools=program.allowed_tools({})), note) as service:
            yield from replay_into(traces, faults, program, settings, shapes, run=service.run)
    elif traces:
        if not (faults or shapes or program.target):
            program = replace(program, access=replace(program.access, is_own_run=True))
        with _status() as update:
            runs, pace = 0, Pace(jobs=jobs, fresh=fresh, notify=note)
            for record in replay_into(traces, faults, program, settings, shapes, pace):
                runs += isinstance(record, ProgramResult)
                update(f"{plural(runs, 'run')} done")
                yield record


def _check_has_code(traces: list[Trace]) -> None:
    readings = map(Reading, traces)
    if all(each.outcome in ("completed", "unknown") and not each.right.code() for each in readings):
        raise StreamdoctorError("no stream holds code that the provider ran; try --expect text")


@contextmanager
def _status() -> Iterator[Callable[[str], object]]:
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner

    spinner = Spinner("dots", "running the program")
    with Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield lambda text: spinner.update(text=f"running the program: {text}")
