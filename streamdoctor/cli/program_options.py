"""The options that say which program to run, and how. Four commands have them."""

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamdoctor.cli.options import PROGRAM, RunawayBytes, StallSeconds, command_of, refuse
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.services import Framing, ServiceOptions
from streamdoctor.model.settings import Bounds

if TYPE_CHECKING:
    from streamdoctor.subjects.program import Program

_program = functools.partial(typer.Option, rich_help_panel=PROGRAM)
_sandbox = functools.partial(typer.Option, rich_help_panel="Its sandbox")
_service = functools.partial(typer.Option, rich_help_panel="Your service")
# In a context's `meta`: the name of the project's check that is being run.
CHECK_NAME = "streamdoctor.check"
# The options that name a program, as a command does.
WAYS_IN = ("target", "through", "browser")
_ONLY_FOR_A_PROGRAM = (
    *("expect", "python", "speed", "match", "port", "timeout", "stall_seconds", "runaway_bytes"),
    *("fresh", "reach", "writable", "allow_network", "no_sandbox"),
)


def _options(
    target: Annotated[
        str | None,
        _program(
            metavar="MODULE:FUNCTION", help="Consume the iterator that this function returns."
        ),
    ] = None,
    python: Annotated[
        str | None,
        _program(
            metavar="PATH", help="The target's interpreter. By default, the active environment's."
        ),
    ] = None,
    typed: Annotated[
        list[str] | None,
        _program(
            "--type", metavar="LINE", help="Run it at a terminal, and type this when it waits."
        ),
    ] = None,
    timeout: Annotated[
        float, _program(min=0.1, metavar="SECONDS", help="End a hung run.")
    ] = Bounds.program_seconds,
    stall_seconds: StallSeconds = Bounds.stall_seconds,
    runaway_bytes: RunawayBytes = Bounds.runaway_bytes,
    port: Annotated[
        int | None,
        _program(
            "--port", min=0, max=65535, metavar="PORT", help="The stand-in's port, if it matters."
        ),
    ] = None,
    reach: Annotated[
        list[str] | None,
        _sandbox(metavar="HOST:PORT", help="Let it reach this real server, or this Unix socket."),
    ] = None,
    writable: Annotated[
        list[str] | None, _sandbox(metavar="PATH", help="Let it really write here.")
    ] = None,
    allow_network: Annotated[
        bool, _sandbox("--allow-network", help="Give it the real network, and redirect no call.")
    ] = False,
    no_sandbox: Annotated[
        bool, _sandbox("--no-sandbox", help="Run it on the real files and network.")
    ] = False,
    through: Annotated[
        str | None,
        _service(metavar="PATH|URL", help="It is a service: request this, or open this WebSocket."),
    ] = None,
    browser: Annotated[
        str | None, _service(metavar="PATH|URL", help="Open this page of it, and ask there.")
    ] = None,
    input: Annotated[
        str | None, _service(metavar="SELECTOR", help="The page's text box, if it is not found.")
    ] = None,
    before: Annotated[
        list[str] | None,
        _service(metavar="'METHOD PATH [BODY]'", help="Make this request first, as to log in."),
    ] = None,
    data: Annotated[
        str | None, _service("--data", "-d", metavar="BODY|@FILE", help="The request's body.")
    ] = None,
    headers: Annotated[
        list[str] | None, _service("--header", "-H", metavar="HEADER", help="A request header.")
    ] = None,
    framing: Annotated[
        Framing | None, _service(metavar="NAME", help="Read its response as sse, ndjson or text.")
    ] = None,
    text_at: Annotated[
        str | None, _service(metavar="EVENT.KEY", help="Where its response has the text.")
    ] = None,
    done_when: Annotated[
        str | None, _service(metavar="REGEX", help="What ends a response that went well.")
    ] = None,
    error_when: Annotated[
        str | None, _service(metavar="REGEX", help="What tells of a failure.")
    ] = None,
) -> None:
    """Only its parameters are used."""


def with_program(command: Callable[..., None]) -> Callable[..., None]:
    """Add these options to a command, which reads them with `program_of`."""
    own, added = inspect.signature(command), inspect.signature(_options)

    @functools.wraps(command)
    def run(**given: object) -> None:
        command(**{name: given[name] for name in own.parameters})

    parameters = [*own.parameters.values(), *added.parameters.values()]
    run.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | _options.__annotations__
    return run


def names_a_program(context: typer.Context) -> bool:
    return bool(command_of(context)) or any(context.params[name] for name in WAYS_IN)


def program_of(context: typer.Context, *paths: str) -> "Program | None":
    """The program that the options name, if they name one. A command may lack some options."""
    given, command = context.params, command_of(context)
    through = _through_of(context)
    if not command and not given["target"] and not through:
        options = {name: is_given(context, name) for name in _ONLY_FOR_A_PROGRAM}
        refuse("needs a program: add -- COMMAND", output=given.get("save_to"), **options)
        refuse("needs a program: add -- COMMAND", type=given["typed"])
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
    if through or not command:
        refuse("is for a command, and not a service or a target", type=given["typed"])
    return Program(
        command=command,
        target=given["target"],
        python=given["python"],
        typed=tuple(given["typed"] or ()),
        expect=given.get("expect"),
        save_to=Path(given["save_to"]) if given.get("save_to") else None,
        bounds=Bounds(
            stall_seconds=given["stall_seconds"],
            runaway_bytes=given["runaway_bytes"],
            program_seconds=given["timeout"],
        ),
        speed=given.get("speed"),
        access=Access(
            no_sandbox=given["no_sandbox"],
            allow_network=given["allow_network"],
            reach=tuple(given["reach"] or ()),
            writable=tuple(given["writable"] or ()),
        ),
        match=given.get("match") or "loose",
        port=given["port"] or 0,
        paths=paths,
        through=through,
    )


def is_given(context: typer.Context, name: str) -> bool:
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
    is_page = given["browser"] is not None
    address = given["browser"] if is_page else given["through"]
    if is_page:
        refuse("does not go with --browser", through=given["through"], **settings)
    else:
        refuse("is for a page: add --browser PATH", input=given["input"])
    if address is None:
        for_a_service = {"header": given["headers"], "before": given["before"], **settings}
        refuse("is for a service: add --through PATH", **for_a_service)
        return None
    others = {
        name: given.get(name) for name in ("target", "python", "expect", "match", "scheduler")
    }
    refuse(f"does not go with {'--browser' if is_page else '--through'}", **others)
    through = ServiceOptions(
        address=address,
        is_page=is_page,
        input=given["input"],
        before=tuple(given["before"] or ()),
        body=body_of(settings["data"]),
        headers=tuple(given["headers"] or ()),
        **settings,
    )
    if through.is_websocket:
        refuse("does not go with a WebSocket", framing=settings["framing"])
    if not command_of(context):
        refuse(
            "is for a service that streamdoctor starts",
            reach=given["reach"],
            writable=given["writable"],
        )
        if through.target.startswith("/") or "{port}" in address:
            raise StreamdoctorError("give the service's command after --, or its whole URL")
        if not given["port"]:
            raise StreamdoctorError("give --port, where the running service looks for its provider")
    for name in ("done_when", "error_when"):
        try:
            re.compile(settings[name] or "")
        except re.error as error:
            raise StreamdoctorError(f"--{name.replace('_', '-')}: {error}") from None
    return through
