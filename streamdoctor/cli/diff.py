"""streamdoctor diff"""

from pathlib import Path
from typing import Annotated

import typer

from streamdoctor.cli import options as o
from streamdoctor.cli.output import Output
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.settings import Bounds
from streamdoctor.report.writer import Context


def diff(
    context: typer.Context,
    old: Annotated[
        str, typer.Argument(metavar="PATH|OLD", help="Alone: compare the two engines on it.")
    ],
    new: Annotated[
        str | None,
        typer.Argument(
            metavar="[NEW [-- COMMAND...]]",
            help="Each side is streams, saved runs, saved --json output, or exported spans.",
        ),
    ] = None,
    faults: o.Faults = None,
    only_field: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Compare just this, such as code.")
    ] = None,
    ignore_field: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Leave this out, such as spans.attributes."),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Write the new results to OLD, as the baseline.")
    ] = False,
    engine: o.Engine = None,
    fixes: o.Fixes = None,
    target: o.Target = None,
    python: o.Python = None,
    expect: o.Expect = None,
    timeout: o.Timeout = Bounds.program_seconds,
    stall_seconds: o.StallSeconds = Bounds.stall_seconds,
    runaway_bytes: o.RunawayBytes = Bounds.runaway_bytes,
    allow_network: o.AllowNetwork = False,
    json: o.Json = False,
    format: o.Format = "text",
    reports: o.Reports = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Compare two engines, two sets of streams, or your program with its baseline.

    \b
    streamdoctor diff stream.sse
    streamdoctor diff before/ after/ --only-field code
    streamdoctor diff baseline.jsonl calls --fault all --update -- python app.py
    streamdoctor diff baseline.jsonl calls --fault all -- python app.py
    """
    from streamdoctor.cli.sides import Comparison
    from streamdoctor.diff.selection import Selection
    from streamdoctor.subjects.program import Program

    command = o.command_of(context)
    selection = Selection(_fields(only_field), _fields(ignore_field))
    if new is None and (command or target or update):
        raise StreamdoctorError("give a baseline and then the streams: diff BASELINE PATH")
    if new is None:
        o.refuse("needs two sides; one path compares both engines", engine=engine)
    if old == new == "-":
        raise StreamdoctorError("only one side can be standard input")
    program = None
    if command or target:
        o.refuse("is for the engines, and not a program", engine=engine, fix=fixes)
        program = Program(
            command=command,
            target=target,
            python=python,
            expect=expect,
            bounds=Bounds(
                stall_seconds=stall_seconds, runaway_bytes=runaway_bytes, program_seconds=timeout
            ),
            allow_network=allow_network,
            paths=(str(new),),
        )
    else:
        o.refuse("needs a program: add -- COMMAND", expect=expect, python=python)
    sides = ("legacy", "reference") if new is None else (old, "now" if program else new)
    shown = Context(fail_on=None, sides=sides, updates=update)
    with Output("jsonl" if json else format, reports, shown, [old, new or old]) as output:
        comparison = Comparison(output, selection, faults or [], fixes or [], jobs, scheduler)
        if new is None:
            comparison.of_engines(old)
        elif update:
            comparison.accept(Path(old), new, engine, program)
        else:
            comparison.of_sides(old, new, engine, program)


def _fields(given: list[str] | None) -> tuple[str, ...]:
    return tuple(field.strip() for each in given or () for field in each.split(","))
