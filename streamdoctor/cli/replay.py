"""streamdoctor replay"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from streamdoctor.cli import options as o
from streamdoctor.cli.output import Output
from streamdoctor.cli.progress import progress
from streamdoctor.model.records import Severity
from streamdoctor.model.settings import Bounds
from streamdoctor.report.writer import Context


def replay(
    context: typer.Context,
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH... [-- COMMAND...]", help="Files, folders, URLs or -."),
    ],
    faults: o.Faults = None,
    ignore: o.Ignore = None,
    fail_on: Annotated[
        Severity | None,
        typer.Option(metavar="SEVERITY", help="Exit 1 from error (the default), warning or info."),
    ] = None,
    engine: o.Engine = None,
    fixes: o.Fixes = None,
    span_content: o.SpanContent = False,
    expect: o.Expect = None,
    target: o.Target = None,
    python: o.Python = None,
    save_to: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Save each run.", rich_help_panel=o.PROGRAM
        ),
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(
            min=1e-3, metavar="X", help="Keep X times the recorded pace.", rich_help_panel=o.PROGRAM
        ),
    ] = None,
    timeout: o.Timeout = Bounds.program_seconds,
    stall_seconds: o.StallSeconds = Bounds.stall_seconds,
    runaway_bytes: o.RunawayBytes = Bounds.runaway_bytes,
    allow_network: o.AllowNetwork = False,
    show: Annotated[
        bool,
        typer.Option(
            "--show", help="Print the whole text, code and calls.", rich_help_panel=o.OUTPUT
        ),
    ] = False,
    events: Annotated[
        bool, typer.Option("--events", help="List every event.", rich_help_panel=o.OUTPUT)
    ] = False,
    json: o.Json = False,
    format: o.Format = "text",
    reports: o.Reports = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Check streams, or what your program does with them.

    \b
    streamdoctor replay chat.jsonl --show
    streamdoctor replay calls --json | jq .outcome
    streamdoctor replay chat.jsonl --fault all -- python app.py
    streamdoctor replay chat.jsonl --fault close --target mylib:stream
    """
    from streamdoctor.cli.config import load_settings

    command = o.command_of(context)
    settings = load_settings(Path.cwd(), ignore or (), fail_on)
    shown = Context(fail_on=settings.fail_on, show=show, runs_program=bool(command or target))
    if command or target:
        from streamdoctor.cli.programs import program_records
        from streamdoctor.subjects.program import Program

        o.refuse("is for the engines, and not a program", engine=engine, fix=fixes, events=events)
        program = Program(
            command=command,
            target=target,
            python=python,
            expect=expect,
            save_to=save_to,
            bounds=Bounds(
                stall_seconds=stall_seconds, runaway_bytes=runaway_bytes, program_seconds=timeout
            ),
            speed=speed,
            allow_network=allow_network,
            paths=tuple(paths),
        )
        with Output("jsonl" if json else format, reports, shown, paths) as output:
            output.add_all(program_records(program, faults or [], settings, scheduler))
        return

    from streamdoctor.runner.fan_out import fan_out
    from streamdoctor.storage.sources import find

    o.refuse(
        "needs a program: add -- COMMAND", expect=expect, output=save_to, python=python, speed=speed
    )
    job = o.engine_replay(engine or "both", fixes, faults, span_content=span_content)
    job, sources = replace(job, events=events, settings=settings), list(find(paths))
    with (
        Output("jsonl" if json else format, reports, shown, paths) as output,
        progress(len(sources)) as done,
    ):
        output.add_all(fan_out(job, sources, jobs=jobs, scheduler=scheduler, done=done))
