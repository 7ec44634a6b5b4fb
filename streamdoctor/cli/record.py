"""streamdoctor record"""

import re
from pathlib import Path
from typing import Annotated

import typer

from streamdoctor.cli.options import Force
from streamdoctor.cli.program_options import body_of
from streamdoctor.model.errors import StreamdoctorError

_ONE = "One request"
_PROXY = "A command or a standing proxy"
_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)


def record(
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE|DIR",
            help="A file for one stream (.zst and .gz compress it), or a folder for many.",
        ),
    ],
    source: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL | - | -- COMMAND", help="What to record."),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option("--data", "-d", metavar="BODY|@FILE", help="POST this.", rich_help_panel=_ONE),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(
            "--header", "-H", metavar="HEADER", help="Send 'Name: value'.", rich_help_panel=_ONE
        ),
    ] = None,
    force: Force = False,
    no_request_body: Annotated[
        bool,
        typer.Option(
            "--no-request-body",
            help="Leave request bodies out. A Responses stream still repeats the instructions "
            "and tools.",
        ),
    ] = False,
    upstream: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Forward every call here. The request's own path is added.",
            rich_help_panel=_PROXY,
        ),
    ] = None,
    listen: Annotated[
        int | None,
        typer.Option(
            metavar="PORT",
            min=0,
            max=65535,
            help="Run a proxy on this port until Ctrl-C. 0 is any free port.",
            rich_help_panel=_PROXY,
        ),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="The address for --listen, if not loopback.",
            rich_help_panel=_PROXY,
        ),
    ] = None,
    compress: Annotated[
        bool, typer.Option("--compress", help="Write .jsonl.zst files.", rich_help_panel=_PROXY)
    ] = False,
    no_probe: Annotated[
        bool,
        typer.Option(
            "--no-probe",
            help="Do not watch how the command closes streams and ends spans.",
            rich_help_panel=_PROXY,
        ),
    ] = False,
    missing: Annotated[
        bool,
        typer.Option(
            "--missing",
            help="Call the provider only for requests that no recording in DIR answers.",
            rich_help_panel=_PROXY,
        ),
    ] = False,
    prune: Annotated[
        bool,
        typer.Option(
            "--prune",
            help="If the command succeeds, remove the earlier recordings that went unused.",
            rich_help_panel=_PROXY,
        ),
    ] = False,
) -> None:
    """Capture live streams, with their exact bytes, chunks and times.

    \b
    streamdoctor record -o calls -- python app.py
    streamdoctor record URL -d @request.json -H "x-api-key: $KEY" -o chat.jsonl
    curl -N URL | streamdoctor record - -o chat.jsonl
    streamdoctor record -o calls --upstream URL --listen 8000
    """
    import asyncio

    from streamdoctor.net.capture import Capture
    from streamdoctor.net.headers import parse_header
    from streamdoctor.net.recorder import Folder
    from streamdoctor.net.upstream import parse_url
    from streamdoctor.runner import recording
    from streamdoctor.runner.existing_recordings import ExistingRecordings

    words = source or []
    form = _form(words, listen)
    _allow(form, {"a URL"}, data=data, header=header or None)
    _allow(form, {"a URL", "standard input"}, force=force)
    _allow(form, {"a command", "--listen"}, upstream=upstream, compress=compress, missing=missing)
    _allow(form, {"a command"}, no_probe=no_probe, prune=prune)
    _allow(form, {"--listen"}, host=host)
    if form == "--listen" and upstream is None:
        raise StreamdoctorError("--listen needs --upstream URL, the server to forward to")
    if missing and no_request_body:
        raise StreamdoctorError("--missing compares request bodies; leave out --no-request-body")
    if str(output) == "-":
        raise StreamdoctorError("-o needs a path, since standard output carries the stream")

    if form == "standard input":
        job = Capture(path=output, overwrite=force).standard_input()
    elif form == "a URL":
        url, headers = parse_url(words[0], "the address"), list(map(parse_header, header or []))
        capture = Capture(path=output, overwrite=force)
        job = capture.request(url, headers, body_of(data), keep_body=not no_request_body)
    else:
        session = recording.Session(
            upstream=None if upstream is None else parse_url(upstream, "--upstream"),
            folder=Folder(output, compress=compress),
            keep_bodies=not no_request_body,
            earlier=ExistingRecordings(output) if missing or prune else None,
            reuses=missing,
            prunes=prune,
        )
        if listen is None:
            job = recording.wrap(session, words, probe=not no_probe)
        else:
            job = recording.stand(session, host or "127.0.0.1", listen)
    raise typer.Exit(asyncio.run(job))


def _form(words: list[str], listen: int | None) -> str:
    if bool(words) == (listen is not None):
        raise StreamdoctorError("give one thing to record: a URL, -, -- COMMAND, or --listen PORT")
    if not words:
        return "--listen"
    if words[0] != "-" and not _URL.match(words[0]):
        return "a command"
    if len(words) > 1:
        raise StreamdoctorError("give one URL or -, and quote any value that has spaces")
    return "standard input" if words[0] == "-" else "a URL"


def _allow(form: str, forms: set[str], **options: object) -> None:
    for name, value in options.items():
        if form not in forms and value is not None and value is not False:
            needs = " or ".join(sorted(forms)).replace("a URL", "a URL (http:// or https://)")
            raise StreamdoctorError(f"--{name.replace('_', '-')} goes with {needs}, not {form}")
