"""streamdoctor serve"""

from typing import Annotated

import typer

from streamdoctor.cli import options
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import escaped_for_ci, printable
from streamdoctor.model.records import Problem
from streamdoctor.model.settings import Bounds, Match
from streamdoctor.model.trace import Trace


def serve(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="Streams to answer with, in order. With none, answers are made up.",
        ),
    ] = None,
    scenario: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Send every answer in this shape. `check --list` has the names."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Vary the made-up answers.")] = 0,
    tools: options.Tools = None,
    given: options.Answers = None,
    port: Annotated[
        int, typer.Option("--port", metavar="PORT", min=0, max=65535, help="0 is any free port.")
    ] = 8765,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND[@N]",
            help="Break or vary every stream: cut, eof, error, malformed, stall, runaway, "
            "http-error, rechunk, reframe or split-deltas.",
        ),
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(metavar="X", help="Keep X times the recorded pace. By default, no pauses."),
    ] = None,
    stall_seconds: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="How long a stall lasts before it is cut."),
    ] = Bounds.stall_seconds,
    runaway_bytes: Annotated[
        int, typer.Option(min=1, metavar="N", help="How much a runaway sends before it is cut.")
    ] = Bounds.runaway_bytes,
    match: Annotated[
        Match,
        typer.Option(
            metavar="loose|strict", help="strict refuses a request that differs from its recording."
        ),
    ] = "loose",
) -> None:
    """Stand in for the provider, for a client in any language.

    \b
    streamdoctor serve --scenario index-absent
    streamdoctor serve chat.jsonl --port 8765 --fault cut@5
    OPENAI_BASE_URL=http://127.0.0.1:8765/v1 node app.js
    """
    from streamdoctor.runner import serving
    from streamdoctor.scenarios.made_up.tools import AllowedTools

    if speed is not None and not speed > 0:
        raise StreamdoctorError("--speed must be more than 0; leave it out to send at once")
    if fault and len(fault) > 1:
        raise StreamdoctorError("a server has one --fault; start one server for each")
    bounds = Bounds(stall_seconds=stall_seconds, runaway_bytes=runaway_bytes)
    names = options.names_in(scenario)
    if len(names) > 1:
        raise StreamdoctorError(
            "a server has one --scenario; join shapes with +, as in bom+reframe"
        )
    name, spec = next(iter(names), None), next(iter(fault or ()), None)
    if paths:
        options.refuse(
            "varies made-up answers; leave out the PATH", seed=seed, tool=tools, answer=given
        )
        scripts = serving.scripts_for(_traces(paths), spec, name)
        serving.serve(scripts, bounds, speed, host, port, match)
    else:
        options.refuse("needs a recording: give a PATH", speed=speed, match=match == "strict")
        answers = serving.made_up(
            name, seed, spec, AllowedTools(options.tools_in(tools)), given or ()
        )
        serving.serve(answers, bounds, speed, host, port, match)


def _traces(paths: list[str]) -> list[Trace]:
    """A server with a recording missing would answer out of order, so any problem stops it."""
    from streamdoctor.runner.streams import to_serve

    found = list(to_serve(paths))
    traces = [item for item in found if isinstance(item, Trace)]
    for problem in (item for item in found if isinstance(item, Problem)):
        said = f"{problem.source}: {problem.message}"
        if all(trace.source != problem.source for trace in traces):
            raise StreamdoctorError(said)
        typer.echo(escaped_for_ci(f"warning: {printable(said)}"), err=True)
    if traces:
        return traces
    raise StreamdoctorError(f"no stream was found in {', '.join(paths)}")
