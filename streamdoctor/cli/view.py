"""streamdoctor view"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from streamdoctor.cli import options
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import plural, printable
from streamdoctor.model.records import Problem


def view(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Streams, event logs, saved runs, folders or -."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.html", help="By default, named for PATH."),
    ] = None,
    ignore: options.Ignore = None,
    force: options.Force = False,
) -> None:
    """Write one HTML page, to step through streams and see what a program did with them.

    \b
    streamdoctor view chat.jsonl
    streamdoctor replay calls --fault all -o runs -- python app.py
    streamdoctor view runs -o runs.html
    """
    from streamdoctor.cli.output import complain, destination
    from streamdoctor.cli.progress import progress
    from streamdoctor.report.page import Page, is_page
    from streamdoctor.runner.config import load_settings
    from streamdoctor.runner.fan_out import fan_out
    from streamdoctor.runner.views.streams import Viewing
    from streamdoctor.storage.sources import find

    job = Viewing(load_settings(Path.cwd(), ignore or (), None))
    page, sources = Page(fail_on=job.settings.fail_on), list(find(paths))
    with progress(len(sources)) as done:
        for item in fan_out(job, sources, done=done):
            if isinstance(item, Problem):
                complain(f"{item.source}: {item.message}")
            page.add(item)
    if not page.streams:
        raise StreamdoctorError("no stream was found, so no page was written")
    output = output or _named_for(paths)
    same = next((path for path in paths if Path(path).resolve() == output.resolve()), paths[0])
    with destination(output, force=force or is_page(output), read_from=same) as write:
        for block in page.blocks():
            write(block)
    if str(output) != "-":
        print(printable(f"wrote {plural(page.streams, 'stream')} to {output}"), file=sys.stderr)
    raise typer.Exit(2 if page.problems else 0)


def _named_for(paths: list[str]) -> Path:
    name = Path(paths[0]).name.removesuffix(".zst").removesuffix(".gz")
    stem = Path(name).stem.strip(".-") if len(paths) == 1 else ""
    return Path(f"{stem or 'streams'}.html")
