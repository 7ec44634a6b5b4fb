"""The options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.records import EngineChoice, Severity
from streamdoctor.model.settings import Match
from streamdoctor.subjects.engine.fixes import Fix

if TYPE_CHECKING:
    from streamdoctor.runner.engines import Replay

ENGINES = "The built-in engines"
PROGRAM = "Your program"
OUTPUT = "Output"
SCALE = "Many streams"


def complete_rule(incomplete: str) -> list[str]:
    from streamdoctor.rules.catalogue import RULES

    return [name for name in RULES if name.startswith(incomplete)]


def _complete_scenario(incomplete: str) -> list[str]:
    from streamdoctor.scenarios.shapes.catalogue import NAMES

    return [name for name in NAMES if name.startswith(incomplete)]


def _complete_fault(incomplete: str) -> list[str]:
    from streamdoctor.scenarios.faults import FAULTS

    return [name for name in ("all", *FAULTS) if name.startswith(incomplete)]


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
Answers = Annotated[
    list[str] | None,
    typer.Option(
        "--answer",
        metavar="PATTERN=>TEXT",
        help="A request whose newest prompt matches this regular expression gets this text.",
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
