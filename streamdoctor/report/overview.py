"""What became of each stream, as one line, or as a table of fault by verdict."""

from collections.abc import Iterator, Sequence

from streamdoctor.model import jsonio
from streamdoctor.model.excerpt import plural, printable, quote, shorten
from streamdoctor.model.records import Event, Finding, ProgramResult, Result, Summary, Timing
from streamdoctor.report.diagnostics import SEVERITY_STYLES, WIDTH, Line, stream_name

_WORDS = {"error": "FAIL", "warning": "warn"}
_SHORTEST_EXCERPT = 16
_MOST_LISTED = 8


def stream_line(result: Result, findings: Sequence[Finding]) -> Line:
    name = stream_name(result.source, result.index)
    text = f"{name}: {result.dialect or 'no dialect'}, {result.outcome}"
    room = max(_SHORTEST_EXCERPT, WIDTH - len(text) - 10)
    if result.text:
        text += f": {quote(result.text, room)}"
    elif result.code:
        text += f": {quote(result.code[0], room)}"
    elif result.tool_calls:
        text += f": {printable(shorten(', '.join(c.name + '()' for c in result.tool_calls), room))}"
    return _verdict(findings, text)


def fault_table(
    results: Sequence[Result | ProgramResult], findings: Sequence[Finding], is_saved: bool
) -> Iterator[Line]:
    first = results[0]
    about = (
        "what a program did, as saved in this file" if is_saved else first.dialect or "no dialect"
    )
    yield Line(stream_name(first.source, first.index), "bold", f": {about}")
    width = max(len(result.fault or "no fault") for result in results)
    has_engines = len({result.subject for result in results}) > 1
    for result in results:
        own = [
            finding
            for finding in findings
            if finding.fault == result.fault and finding.subject in (result.subject, "stream")
        ]
        cells = [printable(result.fault or "no fault").ljust(width)]
        cells += [result.subject.ljust(9)] * has_engines
        if isinstance(result, ProgramResult):
            cells.append(
                ("hung" if result.exit_code is None else f"exit {result.exit_code}").ljust(6)
            )
        else:
            cells.append(result.outcome.ljust(10))
        is_blind = isinstance(result, ProgramResult) and bool(result.not_checked)
        rules = [*dict.fromkeys(finding.rule for finding in own), *["not all checked"] * is_blind]
        lead = "  ".join(cells) + "  "
        rows = _rows(rules, WIDTH - len(lead) - 6)
        yield _verdict(own, lead + rows[0], is_blind=is_blind)
        yield from (Line(" " * (len(lead) + 6) + row) for row in rows[1:])


def content_lines(result: Result) -> Iterator[Line]:
    timing = result.timing or Timing(None, None, None)
    figures = {
        "{:,} events": result.events,
        "{:,} tokens in": result.usage.input_tokens,
        "{:,} out": result.usage.output_tokens,
        "first token at {:.2f} s": timing.time_to_first_token,
        "longest gap {:.2f} s": timing.longest_gap,
        "{:,.0f} tokens/s": timing.tokens_per_second,
    }
    known = [form.format(figure) for form, figure in figures.items() if figure is not None]
    yield from (Line(" " * 6 + row, "dim") for row in _rows(known, WIDTH - 6))
    values = {"reasoning": result.reasoning, "text": result.text, "refusal": result.refusal}
    values |= {f"code[{number}]": code for number, code in enumerate(result.code)}
    for number, call in enumerate(result.tool_calls):
        values[f"tool_calls[{number}]"] = f"{call.name}({jsonio.dumps(call.arguments).decode()})"
    for name, value in values.items():
        if value:
            yield Line(f"  {name}", "blue")
            for line in value.split("\n"):
                yield Line("   |  ", "blue", printable(line.expandtabs(4)))


def event_line(event: Event) -> Line:
    time = f"{event.time:8.3f} s  " if event.time is not None else ""
    name = f"{shorten(event.name, 44)}  " if event.name and event.name != event.data else ""
    data = event.data if isinstance(event.data, str) else jsonio.dumps(event.data).decode()
    return Line(f"{event.event:>5}  {time}", "dim", printable(name + shorten(data, 400)))


def summary_lines(summary: Summary, *, is_diff: bool) -> Iterator[Line]:
    counts = [plural(summary.errors, "error"), plural(summary.warnings, "warning")]
    counts = [plural(summary.differences, "difference")] if is_diff else counts
    counts += [f"{plural(summary.uncounted, 'finding')} in the legacy engine"] * bool(
        summary.uncounted
    )
    counts += [f"{plural(summary.skipped, 'other file')} skipped"] * bool(summary.skipped)
    counts += [f"{summary.problems:,} could not be done"] * bool(summary.problems)
    lead = f"{plural(summary.streams, 'stream')}: "
    first, *others = _rows(counts, WIDTH - len(lead))
    yield Line(lead + first, "bold")
    yield from (Line(" " * len(lead) + row, "bold") for row in others)
    if summary.streams == 1:
        return
    groups = {"rule": summary.by_rule, "dialect": summary.by_dialect, "model": summary.by_model}
    for name, group in groups.items():
        cells = [f"{printable(shorten(key, 40))} {count:,}" for key, count in group.items()]
        cells[_MOST_LISTED:] = [f"and {len(cells) - _MOST_LISTED} more"] * (
            len(cells) > _MOST_LISTED
        )
        for number, row in enumerate(_rows(cells, WIDTH - 15) if set(group) - {"unknown"} else []):
            yield Line(("" if number else f"  by {name}").ljust(15), "dim", row)
    if times := summary.time_to_first_token:
        yield Line("  first token  ", "dim", ", ".join(f"{p} {t:.3f} s" for p, t in times.items()))


def _verdict(findings: Sequence[Finding], text: str, *, is_blind: bool = False) -> Line:
    for severity, word in _WORDS.items():
        if any(finding.severity == severity for finding in findings):
            return Line(f"{word}  ", SEVERITY_STYLES[severity], text)
    return Line("?     ", "bold", text) if is_blind else Line("ok    ", "bold green", text)


def _rows(cells: list[str], width: int) -> list[str]:
    rows = [""]
    for cell in cells:
        if rows[-1] and len(rows[-1]) + len(cell) + 3 > width:
            rows[-1:] = [rows[-1] + ",", cell]
        else:
            rows[-1] += f", {cell}" if rows[-1] else cell
    return rows
