"""streamdoctor check"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from streamdoctor.cli import options
from streamdoctor.cli.gate import gate
from streamdoctor.cli.output import Output, note
from streamdoctor.cli.program_options import CHECK_NAME, names_a_program, program_of, with_program
from streamdoctor.cli.progress import scenario_progress
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.report.writer import Context
from streamdoctor.subjects.commands import words_of


@with_program
def check(
    context: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]... | -- COMMAND...",
            help="Checks that the project's settings name. With no program, all are run.",
            show_default=False,
        ),
    ] = None,
    scenarios: options.Scenarios = None,
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="Vary the answers, their splits and the pairs.")
    ] = 0,
    tools: options.Tools = None,
    answers: options.Answers = None,
    demands: Annotated[
        list[str] | None,
        typer.Option(
            "--expect",
            metavar="KIND,...",
            help="It must show these: text, code, calls, usage, reasoning, citations.",
        ),
    ] = None,
    unstreamed: Annotated[
        str,
        typer.Option(
            metavar="COMMAND",
            help="The same program, not streaming. What that shows, this one must show.",
            show_default=False,
        ),
    ] = "",
    exit_first: Annotated[
        bool, typer.Option("--exitfirst", "-x", help="Stop after the first scenario that fails.")
    ] = False,
    last_failed: Annotated[
        bool, typer.Option("--last-failed", help="Run only the scenarios that failed last time.")
    ] = False,
    listing: Annotated[bool, typer.Option("--list", help="Describe the scenarios.")] = False,
    ignore: options.Ignore = None,
    fail_on: options.FailOn = None,
    accept: options.Accept = None,
    update: options.Update = False,
    save_to: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Save each scenario that has a finding.",
            rich_help_panel=options.PROGRAM,
        ),
    ] = None,
    repro: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a test and a bug report for each cause."),
    ] = None,
    json: options.Json = False,
    format: options.Format = "text",
    reports: options.Reports = None,
    jobs: options.Jobs = None,
    fresh: options.Fresh = False,
    shard: options.Shard = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find your program's stream bugs, with no recording and no key.

    \b
    streamdoctor check -- python app.py
    streamdoctor check --scenario index-absent -- python app.py
    streamdoctor check --target mylib:stream
    streamdoctor check --through /chat -- python server.py
    streamdoctor check --browser / -- python server.py
    streamdoctor check --type hello --type exit -- python chat.py
    streamdoctor check --repro tests/streams -- python app.py
    streamdoctor check --list
    """
    if listing:
        from streamdoctor.report import scenarios as described

        sys.stdout.write(described.as_jsonl() if json else described.listing())
        return
    if not names_a_program(context):
        from streamdoctor.cli.named_checks import run_named

        run_named(context, names or ())
    if names:
        raise StreamdoctorError(f"`{names[0]}` is not expected; a command goes after --")
    from streamdoctor.cli.failures import Failures
    from streamdoctor.runner.checking import Check
    from streamdoctor.runner.cluster_check import check_on_cluster
    from streamdoctor.runner.config import load_settings
    from streamdoctor.runner.pool import Pace
    from streamdoctor.runner.shards import Shard
    from streamdoctor.scenarios.made_up.given import given_answers
    from streamdoctor.storage.last_failed import LastFailed

    program = program_of(context)
    assert program
    job = Check(
        program=replace(
            program, demands=options.names_in(demands), unstreamed=words_of(unstreamed)
        ),
        scenarios=options.names_in(scenarios),
        seed=seed,
        tools=options.tools_in(tools),
        answers=given_answers(answers or ()),
        settings=load_settings(Path.cwd(), ignore or (), fail_on),
        pace=Pace(jobs=jobs, fresh=fresh, notify=note),
        shard=Shard.parse(shard),
    )
    gated = gate(accept, update)
    stored = LastFailed(program.title)
    failures = Failures(job.settings.fail_on, stored)
    if last_failed:
        job = replace(job, narrowed_to=stored.read())
        if not job.narrowed_to:
            note("no scenario failed last time, so all are run")
    if exit_first:
        options.refuse("cannot be stopped by -x", scheduler=scheduler)
        job = replace(job, should_stop=lambda: bool(failures.failed))
    shown = Context(
        fail_on=job.settings.fail_on,
        runs_program=True,
        checks=program.title,
        check_name=context.meta.get(CHECK_NAME),
        shows_progress=job.is_long,
    )
    if format == "html" or any(report.startswith("html=") for report in reports or ()):
        from streamdoctor.runner.views.streams import KeptRuns

        options.refuse("keeps the runs on other machines, so no page is made", scheduler=scheduler)
        kept = KeptRuns()
        job, shown = replace(job, on_run=(kept.keep,)), replace(shown, entry_of=kept.entry)
    repros = None
    if repro:
        from streamdoctor.cli.repros import Repros

        options.refuse("keeps the runs on other machines, so --repro has none", scheduler=scheduler)
        repros = Repros(repro)
        job = replace(job, on_run=(*job.on_run, repros.keep))
    with (
        Output("jsonl" if json else format, reports, shown, []) as output,
        scenario_progress() as progress,
    ):
        records = check_on_cluster(job, scheduler) if scheduler else job.records(progress)
        noted = failures.noted_in(gated(records))
        output.add_all(repros.written_after(noted, job) if repros else noted)
        if exit_first and failures.failed:
            note(f"-x stopped the check at `{min(failures.failed)}`, so it is not whole")
