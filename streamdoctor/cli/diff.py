"""streamdoctor diff"""

from pathlib import Path
from typing import Annotated

import typer

from streamdoctor.cli import options
from streamdoctor.cli.output import Output
from streamdoctor.cli.program_options import program_of, with_program
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.report.writer import Context


@with_program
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
    faults: options.Faults = None,
    scenarios: options.Scenarios = None,
    only_field: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Compare just this, such as code.")
    ] = None,
    ignore_field: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Leave this out, such as spans.attributes."),
    ] = None,
    ids: Annotated[
        bool,
        typer.Option("--ids", help="Count changed call ids and signatures, and not only lost."),
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Write the new results to OLD, as the baseline.")
    ] = False,
    engine: options.Engine = None,
    fixes: options.Fixes = None,
    expect: options.Expect = None,
    match: options.Matching = None,
    json: options.Json = False,
    format: options.Format = "text",
    reports: options.Reports = None,
    jobs: options.Jobs = None,
    fresh: options.Fresh = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Compare two engines, two sets of streams, or your program with its baseline.

    \b
    streamdoctor diff stream.sse
    streamdoctor diff before/ after/ --only-field code
    streamdoctor diff baseline.jsonl calls --fault all --update -- python app.py
    streamdoctor diff baseline.jsonl calls --fault all -- python app.py
    """
    from streamdoctor.cli.sides import DiffCommand
    from streamdoctor.diff.selection import Selection
    from streamdoctor.runner.config import load_settings

    program = program_of(context, str(new))
    selection = Selection(options.names_in(only_field), options.names_in(ignore_field), ids)
    if new is None and (program or update):
        raise StreamdoctorError("give a baseline and then the streams: diff BASELINE PATH")
    if new is None:
        options.refuse("needs two sides; one path compares both engines", engine=engine)
    if old == new == "-":
        raise StreamdoctorError("only one side can be standard input")
    sides = ("legacy", "reference") if new is None else (old, "now" if program else new)
    shown = Context(fail_on=None, sides=sides, updates=update)
    with Output("jsonl" if json else format, reports, shown, [old, new or old]) as output:
        comparison = DiffCommand(
            output=output,
            selection=selection,
            faults=faults or [],
            engine=engine,
            fixes=fixes or [],
            program=program,
            jobs=jobs,
            scheduler=scheduler,
            shapes=options.names_in(scenarios),
            fresh=fresh,
            settings=load_settings(Path.cwd()),
        )
        if new is None:
            comparison.of_engines(old)
        elif update:
            comparison.update(old, new)
        else:
            comparison.of_sides(old, new)
