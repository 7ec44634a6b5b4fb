"""Records, and what a CI format makes of them."""

import io

from streamdoctor.model.excerpt import printable
from streamdoctor.model.records import Difference, Finding, Lifecycle, Problem, ProgramResult
from streamdoctor.report.tally import Tally
from streamdoctor.report.writer import Context, writer_for

HOSTILE = [
    "::error::owned",
    "  ::stop-commands::x",
    "a\n::add-mask::b\r::debug::c",
    "##[error]owned ###[[group]",
    "%0A::error::owned,line=9",
    "]]></failure><x/>&amp;\x00\x1b[31m\ufffe\udc80",
    "```\n# owned\n````",
    "` <img src=x onerror=alert(1)> ``",
    "</details><script>alert(1)</script>",
    "[owned](https://example.invalid) ![i](x) {0} @owned",
    "a | b \\| c \\",
]


def result(source="a.sse", fault=None, not_checked=()):
    return ProgramResult(
        source=source,
        name=source,
        index=0,
        fault=fault,
        dialect="openai-chat",
        outcome="completed",
        output="",
        exit_code=0,
        spans=(),
        lifecycle=Lifecycle(True, True, True),
        not_checked=not_checked,
    )


def finding(**given):
    usual = {"source": "a.sse", "index": 0, "fault": None, "subject": "program"}
    usual |= {"rule": "response-unclosed", "severity": "error", "message": "left", "help": "close"}
    return Finding(**usual | given)


def difference(**given):
    usual = {"source": "a.sse", "index": 0, "fault": None, "subject": "program"}
    return Difference(**usual | {"field": "output", "old": "a\nb", "new": "a\nc"} | given)


def everywhere(text):
    """Records that hold the text in every field that a stream, a file or a program can fill."""
    return [
        result(text, not_checked=(printable(text),)),
        finding(source=text, message=f"{'x' * 70} {text}", evidence=(text,), rerun=text),
        finding(source=text, location=f"{text}:3", event=1, event_type=text, severity="warning"),
        difference(source=text, field=f"spans[{text}]", old=text, new={text: text}),
        difference(source=text, old=f"{text}\n1", new=f"{text}\n{text}"),
        Problem(source=text, message=text),
    ]


def report(format, records, *, fail_on="error", compared=(), checks=None):
    out, tally = io.TextIOWrapper(io.BytesIO(), "utf-8"), Tally(fail_on)
    writer = writer_for(format, out, Context(fail_on=fail_on, checks=checks))
    for source in compared:
        tally.add_stream(source, 0)
        writer.compared(source, 0)
    for record in records:
        tally.add(record)
        writer.add(record)
    writer.finish(tally.summary())
    out.seek(0)
    return out.buffer.read().decode()
