"""The options that several commands share."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.records import EngineChoice, Severity
from streamdoctor.model.services import Framing, ServiceOptions
from streamdoctor.model.settings import Bounds, Match
from streamdoctor.subjects.engine.fixes import Fix

if TYPE_CHECKING:
    from streamdoctor.runner.engines import Replay
    from streamdoctor.subjects.program import Program

ENGINES = "The built-in engines"
PROGRAM = "Your program"
SANDBOX = "Its sandbox"
SERVICE = "Your service"
OUTPUT = "Output"
SCALE = "Many streams"


def complete_rule(incomplete: str) -> list[str]:
    from streamdoctor.rules.catalogue import RULES

    return [name for name in RULES if name.startswith(incomplete)]


def _complete_scenario(incomplete: str) -> list[str]:
    from streamdoctor.scenarios.shapes.catalogue import NAMES

    return [name for name in NAMES if name.startswith(incomplete)]


def _complete_fault(incomplete: str) -> list[str]:
    from streamdoctor.scenarios.faults.fault import KINDS

    return [name for name in ("all", *KINDS) if name.startswith(incomplete)]


Faults = Annotated[
    list[str] | None,
    typer.Option(
        "--fault",
        metavar="KIND[@N]",
        autocompletion=_complete_fault,
        help="Run under a fault, at event N. Repeat it, or give `all`. "
        "Breaks: cut, eof, error, malformed, stall, runaway, http-error. "
        "Legal: rechunk, reframe, split-deltas. "
        "Consumer: hook-raises, map-raises, flat-map-raises, close, cancel, timeout.",
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="RULE", autocompletion=complete_rule, help="Leave a rule out."),
]
FailOn = Annotated[
    Severity | None,
    typer.Option(metavar="SEVERITY", help="Exit 1 from error (the default), warning or info."),
]
Scenarios = Annotated[
    list[str] | None,
    typer.Option(
        "--scenario",
        metavar="NAME",
        autocompletion=_complete_scenario,
        help="Send the answer in this shape. Repeat it; `check --list` has the names.",
    ),
]
Accept = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Pass the findings in this file, and fail on new ones."),
]
Update = Annotated[bool, typer.Option("--update", help="Write the findings to the --accept file.")]
Index = Annotated[int | None, typer.Option(min=0, help="Which call of a cassette, from 0.")]
Force = Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")]

Engine = Annotated[
    EngineChoice | None,
    typer.Option(
        metavar="NAME",
        help="reference, legacy or both. Legacy findings count only under `legacy`.",
        rich_help_panel=ENGINES,
    ),
]
Fixes = Annotated[
    list[Fix] | None,
    typer.Option(
        "--fix",
        metavar="NAME",
        help=f"Mend the legacy engine: {', '.join(Fix)}.",
        rich_help_panel=ENGINES,
    ),
]
SpanContent = Annotated[
    bool,
    typer.Option(
        "--span-content", help="Put output and error text in spans.", rich_help_panel=ENGINES
    ),
]

Expect = Annotated[
    Literal["code", "text"] | None,
    typer.Option(
        metavar="code|text",
        help="It must print the stream's code or text.",
        rich_help_panel=PROGRAM,
    ),
]
Target = Annotated[
    str | None,
    typer.Option(
        metavar="MODULE:FUNCTION",
        help="Consume the iterator that this function returns.",
        rich_help_panel=PROGRAM,
    ),
]
Python = Annotated[
    str | None,
    typer.Option(
        metavar="PATH",
        help="The target's interpreter. By default, the active environment's.",
        rich_help_panel=PROGRAM,
    ),
]
Timeout = Annotated[
    float,
    typer.Option(
        "--timeout", min=0.1, metavar="SECONDS", help="End a hung run.", rich_help_panel=PROGRAM
    ),
]
StallSeconds = Annotated[
    float,
    typer.Option(min=0, metavar="SECONDS", help="How long a stall lasts.", rich_help_panel=PROGRAM),
]
RunawayBytes = Annotated[
    int, typer.Option(min=1, metavar="N", help="How much a runaway sends.", rich_help_panel=PROGRAM)
]
Tools = Annotated[
    list[str] | None,
    typer.Option(
        "--tool",
        metavar="NAME[=JSON]",
        help="Call only this tool, with these arguments. Repeat it, or give '*' for all. "
        "Where there is no sandbox, no other tool is called.",
    ),
]
Reach = Annotated[
    list[str] | None,
    typer.Option(
        metavar="HOST:PORT",
        help="Let it reach this real server, or the Unix socket at this path.",
        rich_help_panel=SANDBOX,
    ),
]
Writable = Annotated[
    list[str] | None,
    typer.Option(metavar="PATH", help="Let it really write here.", rich_help_panel=SANDBOX),
]
AllowNetwork = Annotated[
    bool,
    typer.Option(
        "--allow-network",
        help="Give it the real network, and redirect no call to a fixed address.",
        rich_help_panel=SANDBOX,
    ),
]
NoSandbox = Annotated[
    bool,
    typer.Option(
        "--no-sandbox", help="Run it on the real files and network.", rich_help_panel=SANDBOX
    ),
]
Matching = Annotated[
    Match | None,
    typer.Option(
        "--match",
        metavar="loose|strict",
        help="strict refuses a request that differs from its recording.",
        rich_help_panel=PROGRAM,
    ),
]
Port = Annotated[
    int | None,
    typer.Option(
        "--port",
        min=0,
        max=65535,
        metavar="PORT",
        help="The stand-in's port. By default, any free one.",
        rich_help_panel=PROGRAM,
    ),
]


def _of_service(*names: str, metavar: str, help: str) -> object:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=SERVICE)


Address = Annotated[
    str | None,
    _of_service("--through", metavar="PATH|URL", help="It is a service: request this of it."),
]
Data = Annotated[
    str | None, _of_service("--data", "-d", metavar="BODY|@FILE", help="The request's body.")
]
Headers = Annotated[
    list[str] | None,
    _of_service("--header", "-H", metavar="HEADER", help="A header of the request."),
]
ServiceFraming = Annotated[
    Framing | None,
    _of_service("--framing", metavar="NAME", help="Read its response as sse, ndjson or text."),
]
TextAt = Annotated[
    str | None,
    _of_service("--text-at", metavar="EVENT.KEY", help="Where its response has the text."),
]
DoneWhen = Annotated[
    str | None,
    _of_service("--done-when", metavar="REGEX", help="What ends a response that went well."),
]
ErrorWhen = Annotated[
    str | None, _of_service("--error-when", metavar="REGEX", help="What tells of a failure.")
]

Json = Annotated[
    bool, typer.Option("--json", help="Short for --format jsonl.", rich_help_panel=OUTPUT)
]
Format = Annotated[
    str,
    typer.Option(
        "--format",
        metavar="NAME",
        help="text, jsonl, junit, github, markdown or sarif; for check, html too.",
        rich_help_panel=OUTPUT,
    ),
]
Reports = Annotated[
    list[str] | None,
    typer.Option(
        "--report",
        metavar="FORMAT=FILE",
        help="Also write a format to a file, such as junit=report.xml.",
        rich_help_panel=OUTPUT,
    ),
]

Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        min=1,
        metavar="N",
        help="Processes to use. By default, all cores when that pays.",
        rich_help_panel=SCALE,
    ),
]
Fresh = Annotated[
    bool,
    typer.Option(
        "--fresh",
        help="Start the program anew for each run, and do not fork it.",
        rich_help_panel=SCALE,
    ),
]
Shard = Annotated[
    str | None,
    typer.Option(metavar="I/N", help="Run only part I of N, from 1.", rich_help_panel=SCALE),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this dask cluster.", rich_help_panel=SCALE),
]

_ONLY_FOR_A_PROGRAM = (
    *("expect", "python", "speed", "match", "port", "timeout", "stall_seconds", "runaway_bytes"),
    *("fresh", "reach", "writable", "allow_network", "no_sandbox"),
)


def names_in(given: Iterable[str] | None) -> tuple[str, ...]:
    """An option that may be repeated may also hold a list with commas."""
    return tuple(name.strip() for each in given or () for name in each.split(","))


def tools_in(given: Iterable[str] | None) -> dict[str, jsonio.Json | None]:
    """Return each tool that `--tool` names, with its arguments if they are given."""
    tools = {}
    for each in given or ():
        name, has_arguments, text = each.partition("=")
        tools[name] = jsonio.loads_or(text) if has_arguments else None
        if has_arguments and not isinstance(tools[name], dict):
            raise StreamdoctorError(f"--tool {name}: give its arguments as a JSON object")
    return tools


def command_of(context: typer.Context) -> tuple[str, ...]:
    """What came after `--`."""
    if context.obj == ():
        raise StreamdoctorError("give a command after --, such as: -- python app.py")
    return tuple(context.obj or ())


def refuse(reason: str, **options: object) -> None:
    """An option that would have no effect is a mistake."""
    for name, value in options.items():
        if value:
            raise StreamdoctorError(f"--{name.replace('_', '-')} {reason}")


def program_of(context: typer.Context, *paths: str) -> "Program | None":
    """The program that the options name, if they name one. A command may lack some options."""
    given, command = context.params, command_of(context)
    through = _through_of(context)
    if not command and not given["target"] and not through:
        options = {name: _is_given(context, name) for name in _ONLY_FOR_A_PROGRAM}
        refuse("needs a program: add -- COMMAND", output=given.get("save_to"), **options)
        return None
    from streamdoctor.subjects.access import Access
    from streamdoctor.subjects.program import Program

    engine_options = {"engine": given.get("engine"), "events": given.get("events")}
    refuse("is for the engines, and not a program", fix=given.get("fixes"), **engine_options)
    if context.info_name != "check":
        why = "is for the engines and for `check`; here a program runs on this machine"
        refuse(why, scheduler=given.get("scheduler"))
    if command:
        refuse("and -- COMMAND are two ways to run a program; give one", target=given["target"])
        refuse("is for --target; name the interpreter in the command", python=given["python"])
    return Program(
        command=command,
        target=given["target"],
        python=given["python"],
        expect=given.get("expect"),
        save_to=Path(given["save_to"]) if given.get("save_to") else None,
        bounds=Bounds(
            stall_seconds=given["stall_seconds"],
            runaway_bytes=given.get("runaway_bytes", Bounds.runaway_bytes),
            program_seconds=given["timeout"],
        ),
        speed=given.get("speed"),
        access=Access(
            no_sandbox=given["no_sandbox"],
            allow_network=given.get("allow_network", False),
            reach=tuple(given["reach"] or ()),
            writable=tuple(given["writable"] or ()),
        ),
        match=given.get("match") or "loose",
        port=given.get("port") or 0,
        paths=paths,
        through=through,
    )


def _is_given(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def body_of(data: str | None) -> bytes | None:
    """What `-d` stands for."""
    if data is None or not data.startswith("@"):
        return None if data is None else os.fsencode(data)
    try:
        return sys.stdin.buffer.read() if data == "@-" else Path(data[1:]).read_bytes()
    except OSError as error:
        raise StreamdoctorError(f"cannot read {data[1:]}: {reason(error)}") from None


def _through_of(context: typer.Context) -> ServiceOptions | None:
    given = context.params
    names = ("data", "framing", "text_at", "done_when", "error_when")
    settings = {name: given.get(name) for name in names}
    address = given.get("through")
    if address is None:
        refuse("is for a service: add --through PATH", header=given.get("headers"), **settings)
        return None
    others = {
        name: given.get(name) for name in ("target", "python", "expect", "match", "scheduler")
    }
    refuse("does not go with --through", **others)
    if not command_of(context):
        refuse(
            "is for a service that streamdoctor starts",
            reach=given["reach"],
            writable=given["writable"],
        )
        if address.startswith("/") or "{port}" in address:
            raise StreamdoctorError("give the service's command after --, or its whole URL")
        if not given.get("port"):
            raise StreamdoctorError("give --port, where the running service looks for its provider")
    for name in ("done_when", "error_when"):
        try:
            re.compile(settings[name] or "")
        except re.error as error:
            raise StreamdoctorError(f"--{name.replace('_', '-')}: {error}") from None
    headers = tuple(given.get("headers") or ())
    return ServiceOptions(
        address=address, body=body_of(settings["data"]), headers=headers, **settings
    )


def engine_replay(
    engine: EngineChoice,
    fixes: list[Fix] | None,
    faults: list[str] | None,
    shapes: tuple[str, ...] = (),
) -> "Replay":
    from streamdoctor.runner.engines import Replay

    if engine == "reference":
        refuse("mends the legacy engine, which is not run; add --engine legacy", fix=fixes)
    return Replay.of(engine, fixes or (), faults or (), shapes)
