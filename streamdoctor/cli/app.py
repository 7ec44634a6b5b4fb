"""The command line: its commands, and how each way of failing ends the process."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from streamdoctor.cli import check, diff, explain, export, record, replay, serve, shrink, view
from streamdoctor.cli.output import complain, note
from streamdoctor.model.errors import CannotContain, ServiceFailed, StreamdoctorError, reason
from streamdoctor.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    check.check,
    record.record,
    replay.replay,
    diff.diff,
    serve.serve,
    shrink.shrink,
    export.export,
    view.view,
    explain.explain,
):
    app.command()(command)

# These take both paths and a `-- COMMAND`, and the parser would not say which is which.
_WITH_COMMAND = ("check", "replay", "diff", "shrink")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"streamdoctor {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the bugs in programs that read LLM streams. Record, replay and diff the streams.

    Start with `check`, which needs no key and no change to the program.
    It runs the program in a sandbox, so its tools change nothing.

    \b
    streamdoctor check -- python app.py
    streamdoctor check --through /chat -- node server.js
    streamdoctor record -o calls -- python app.py
    streamdoctor replay calls
    streamdoctor replay calls --fault all -- python app.py
    """


def _run(arguments: list[str], command: tuple[str, ...] | None) -> None:
    """Run a command. If nothing can contain its program, a user at a terminal may go on anyway."""
    try:
        app(arguments, prog_name="streamdoctor", obj=command)
    except CannotContain as error:
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        note(error.args[0])
        print("Run it on your real files and network? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise StreamdoctorError(error.args[1]) from None
        app([*arguments, "--no-sandbox"], prog_name="streamdoctor", obj=command)


def main() -> None:
    # Collecting every module's objects as Python exits would take a fifth of a short replay.
    atexit.register(gc.freeze)
    arguments, command = sys.argv[1:], None
    if arguments[:1] and arguments[0] in _WITH_COMMAND and "--" in arguments:
        at = arguments.index("--")
        arguments, command = arguments[:at], tuple(arguments[at + 1 :])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            _run(arguments, command)
        except SystemExit as exit:
            # The parser turns a closed pipe into exit code 1, which here means a finding.
            if isinstance(exit.__context__, BrokenPipeError):
                raise exit.__context__ from None
            sys.stdout.flush()
            raise
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except ServiceFailed as error:
        complain(*str(error).split("\n"))
        sys.exit(2)
    except StreamdoctorError as error:
        complain(str(error))
        sys.exit(2)
    except OSError as error:
        # Python would try the flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + getattr(signal, "SIGPIPE", 13))
        complain(f"{error.filename or 'cannot write the output'}: {reason(error)}")
        sys.exit(2)
