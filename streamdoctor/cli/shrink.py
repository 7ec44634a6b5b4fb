"""streamdoctor shrink"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamdoctor.cli import options
from streamdoctor.model.errors import CannotContain, StreamdoctorError
from streamdoctor.model.excerpt import listed, plural, printable
from streamdoctor.model.settings import Bounds, Settings

if TYPE_CHECKING:
    from streamdoctor.decoding.reading import Reading
    from streamdoctor.runner.shrink.shrinker import Judge
    from streamdoctor.scenarios.made_up.tools import AllowedTools
    from streamdoctor.subjects.program import Program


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
    target: options.Target = None,
    python: options.Python = None,
    timeout: options.Timeout = Bounds.program_seconds,
    stall_seconds: options.StallSeconds = Bounds.stall_seconds,
    tools: options.Tools = None,
    reach: options.Reach = None,
    writable: options.Writable = None,
    no_sandbox: options.NoSandbox = False,
) -> None:
    """Reduce a stream to the least that still gives a rule, fit for a public bug report.

    \b
    streamdoctor shrink big.jsonl --rule merge-corrupts -o small.sse
    streamdoctor shrink big.jsonl --rule merge-corrupts -o small.sse -- python app.py
    """
    from streamdoctor.cli.config import load_settings
    from streamdoctor.cli.output import check_free, destination
    from streamdoctor.decoding.reading import Reading
    from streamdoctor.model.names import plain_name
    from streamdoctor.rules.catalogue import rule_named
    from streamdoctor.runner import exporting
    from streamdoctor.runner.shrink.shrinker import Shrinker
    from streamdoctor.runner.streams import only_stream
    from streamdoctor.storage.recording import lines_of

    program, rule = options.program_of(context), rule_named(rule).name
    settings = replace(load_settings(Path.cwd()), ignore=frozenset())
    source, reading = only_stream(path, index)
    path = source.path
    check_free(output, force=force, read_from=path)
    if program:
        if rule == "merge-corrupts" and not expect and not reading.trace.is_run:
            program = replace(program, expect="code" if reading.right.code() else "text")
        try:
            allowed = program.allowed_tools(options.tools_in(tools))
            reading, judge = _by_program(reading, rule, program, faults or [], settings, allowed)
        except CannotContain:
            raise
        except StreamdoctorError as error:
            raise StreamdoctorError(f"{path}: {error}") from None
    else:
        options.refuse("needs a program: add -- COMMAND", tool=tools)
        judge = replace(options.engine_replay("both", fixes, faults), settings=settings).records
    as_recording = plain_name(output.name).endswith(".jsonl")
    try:
        small = Reading(Shrinker(reading, rule, judge, settings, as_recording).smallest())
    except CannotContain:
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


def _by_program(
    stream: "Reading",
    rule: str,
    program: "Program",
    faults: list[str],
    settings: Settings,
    tools: "AllowedTools",
) -> tuple["Reading", "Judge"]:
    """The stream to shrink, which may be another turn of a saved run, and its judge."""
    from streamdoctor.runner.programs import replay_into
    from streamdoctor.runner.shrink.in_conversation import InConversation, of_saved_run
    from streamdoctor.runner.shrink.shrinker import WITNESSED

    # Shrinking changes the arguments of a call, so even a recorded one is no longer the user's.
    called = dict.fromkeys(call.name or "" for call in stream.answer.calls)
    if unnamed := [name for name in called if not tools.allows(name)]:
        raise StreamdoctorError(f"it calls {listed(unnamed)}; to let that run, name it with --tool")
    if (
        stream.trace.is_run
        and not faults
        and (found := of_saved_run(stream, rule, program, settings, tools))
    ):
        return found
    # An agent that got the same calls in every turn would never end.
    if rule in WITNESSED and stream.answer.calls and stream.dialect.requests and not faults:
        return stream, InConversation(program=program, settings=settings, tools=tools)
    return stream, lambda reading: replay_into([reading.trace], faults, program, settings)
