"""streamdoctor replay"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from streamdoctor.cli import options
from streamdoctor.cli.gate import gate
from streamdoctor.cli.output import Output
from streamdoctor.cli.program_options import program_of, with_program
from streamdoctor.cli.progress import progress
from streamdoctor.report.writer import Context


@with_program
def replay(
    context: typer.Context,
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH... [-- COMMAND...]", help="Files, folders, URLs or -."),
    ],
    faults: options.Faults = None,
    scenarios: options.Scenarios = None,
    ignore: options.Ignore = None,
    fail_on: options.FailOn = None,
    accept: options.Accept = None,
    update: options.Update = False,
    engine: options.Engine = None,
    fixes: options.Fixes = None,
    span_content: options.SpanContent = False,
    expect: options.Expect = None,
    save_to: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Save each run.", rich_help_panel=options.PROGRAM
        ),
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(
            min=1e-3,
            metavar="X",
            help="Keep X times the recorded pace.",
            rich_help_panel=options.PROGRAM,
        ),
    ] = None,
    match: options.Matching = None,
    show: Annotated[
        bool,
        typer.Option(
            "--show", help="Print the whole text, code and calls.", rich_help_panel=options.OUTPUT
        ),
    ] = False,
    events: Annotated[
        bool, typer.Option("--events", help="List every event.", rich_help_panel=options.OUTPUT)
    ] = False,
    json: options.Json = False,
    format: options.Format = "text",
    reports: options.Reports = None,
    jobs: options.Jobs = None,
    fresh: options.Fresh = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Check streams, or what your program does with them.

    \b
    streamdoctor replay chat.jsonl --show
    streamdoctor replay calls --json | jq .outcome
    streamdoctor replay chat.jsonl --fault all -- python app.py
    streamdoctor replay chat.jsonl --scenario all -- python app.py
    streamdoctor replay chat.jsonl --fault close --target mylib:stream
    """
    from streamdoctor.runner.config import load_settings

    program = program_of(context, *paths)
    settings = load_settings(Path.cwd(), ignore or (), fail_on)
    shown = Context(fail_on=settings.fail_on, show=show, runs_program=bool(program))
    gated, shapes = gate(accept, update), options.names_in(scenarios)
    if program:
        from streamdoctor.cli.programs import program_records

        with Output("jsonl" if json else format, reports, shown, paths) as output:
            records = program_records(
                program, faults or [], settings, shapes, jobs=jobs, fresh=fresh
            )
            output.add_all(gated(records))
        return

    from streamdoctor.runner.fan_out import fan_out
    from streamdoctor.storage.sources import find

    job = options.engine_replay(engine or "both", fixes, faults, shapes)
    job = replace(job, events=events, span_content=span_content, settings=settings)
    sources = list(find(paths))
    with (
        Output("jsonl" if json else format, reports, shown, paths) as output,
        progress(len(sources)) as done,
    ):
        output.add_all(gated(fan_out(job, sources, jobs=jobs, scheduler=scheduler, done=done)))
