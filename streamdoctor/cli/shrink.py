"""streamdoctor shrink"""

import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from streamdoctor.cli import options
from streamdoctor.cli.program_options import program_of, with_program
from streamdoctor.model.errors import CannotContain, ServiceFailed, StreamdoctorError
from streamdoctor.model.excerpt import plural, printable


@with_program
def shrink(
    context: typer.Context,
    path: Annotated[str, typer.Argument(metavar="PATH [-- COMMAND...]", help="A file or -.")],
    rule: Annotated[
        str,
        typer.Option(
            "--rule",
            metavar="RULE",
            autocompletion=options.complete_rule,
            help="The finding to keep.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A raw body, or a recording if .jsonl."
        ),
    ],
    faults: options.Faults = None,
    index: options.Index = None,
    force: options.Force = False,
    fixes: options.Fixes = None,
    expect: options.Expect = None,
    tools: options.Tools = None,
) -> None:
    """Reduce a stream to the least that still gives a rule, fit for a public bug report.

    \b
    streamdoctor shrink big.jsonl --rule merge-corrupts -o small.sse
    streamdoctor shrink big.jsonl --rule merge-corrupts -o small.sse -- python app.py
    """
    from streamdoctor.cli.output import check_free, destination
    from streamdoctor.decoding.reading import Reading
    from streamdoctor.model.names import plain_name
    from streamdoctor.rules.catalogue import rule_named
    from streamdoctor.runner import exporting
    from streamdoctor.runner.checking import first_plan
    from streamdoctor.runner.config import load_settings
    from streamdoctor.runner.loop import subject_of
    from streamdoctor.runner.pool import Pace
    from streamdoctor.runner.programs import ProgramReplay
    from streamdoctor.runner.shrink.in_conversation import judge_by_program
    from streamdoctor.runner.shrink.shrinker import Shrinker
    from streamdoctor.runner.streams import only_stream
    from streamdoctor.storage.recording import lines_of

    program, rule = program_of(context), rule_named(rule).name
    settings = replace(load_settings(Path.cwd()), ignore=frozenset())
    source, reading = only_stream(path, index)
    path = source.path
    check_free(output, force=force, read_from=path)
    if program is None:
        options.refuse("needs a program: add -- COMMAND", tool=tools)
    elif rule == "merge-corrupts" and not (expect or reading.trace.is_run or program.through):
        program = replace(program, expect="code" if reading.expected.code() else "text")
    as_recording = plain_name(output.name).endswith(".jsonl")
    with ExitStack() as running:
        try:
            if program:
                subject = running.enter_context(subject_of(program, Pace(jobs=1, fresh=True)))
                replay = ProgramReplay.of(program, faults or [], (), settings)
                plan = first_plan(program, 0, options.tools_in(tools))
                reading, judge = judge_by_program(reading, rule, replay, subject, plan)
            else:
                engines = options.engine_replay("both", fixes, faults)
                judge = replace(engines, settings=settings).records
            small = Reading(Shrinker(reading, rule, judge, settings, as_recording).smallest())
        except (CannotContain, ServiceFailed):
            raise
        except StreamdoctorError as error:
            raise StreamdoctorError(f"{path}: {error}") from None
    with destination(output, force=force, read_from=path) as write:
        for block in lines_of(small.trace) if as_recording else exporting.body(small):
            write(block)
    said = f"{output}: {plural(small.events, 'event')} of {reading.events:,} still give {rule}"
    if fault := getattr(judge, "fault", None):
        said += f", under --fault {fault}"
    print(printable(said), file=sys.stderr)
