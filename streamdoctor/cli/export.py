"""streamdoctor export"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from streamdoctor.cli import options


def export(
    path: Annotated[
        str, typer.Argument(metavar="PATH", help="A file or -; for otlp, a folder too.")
    ],
    to: Annotated[
        Literal["body", "recording", "otlp"],
        typer.Option(
            metavar="body|recording|otlp", help="The raw bytes, a recording, or the spans."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A name in .zst or .gz is compressed."),
    ] = None,
    index: options.Index = None,
    span_content: options.SpanContent = False,
    force: options.Force = False,
) -> None:
    """Write a stream as its raw body, as a recording, or as OTLP spans.

    \b
    streamdoctor export chat.jsonl --to body -o chat.sse
    streamdoctor export cassette.yaml --index 1 --to recording -o chat.jsonl.zst
    streamdoctor export calls --to otlp -o spans.json
    """
    from streamdoctor.cli.output import destination
    from streamdoctor.runner import exporting
    from streamdoctor.runner.streams import only_stream

    if to == "otlp":
        blocks = exporting.spans(path, index, content=span_content)
    else:
        source, reading = only_stream(path, index)
        path = source.path
        blocks = exporting.body(reading) if to == "body" else exporting.recording(source, reading)
    with destination(output, force=force, read_from=path) as write:
        for block in blocks:
            write(block)
