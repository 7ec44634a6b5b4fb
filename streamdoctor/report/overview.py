"""What became of each stream, as one line or as a table of its faults, and the totals."""

from collections.abc import Iterator, Sequence

from streamdoctor.model import jsonio
from streamdoctor.model.excerpt import listed, plural, printable, quote, shorten, stream_name
from streamdoctor.model.records import Event, Finding, Gone, ProgramResult, Result, Summary, Timing
from streamdoctor.model.verdict import Verdict, verdict_of
from streamdoctor.report.diagnostics import SEVERITY_STYLES, WIDTH, Line, under

# What starts a line, and its style.
MARKS: dict[Verdict, tuple[str, str]] = {
    "error": ("FAIL  ", SEVERITY_STYLES["error"]),
    "warning": ("warn  ", SEVERITY_STYLES["warning"]),
    "unknown": ("?     ", "bold"),
    "ok": ("ok    ", "bold green"),
}
_SHORTEST_EXCERPT = 16
_MOST_LISTED = 8
# As wide as the mark that starts a line, such as "FAIL  ".
_INDENT = " " * 6


def stream_line(result: Result, findings: Sequence[Finding]) -> Line:
    name = stream_name(result.source, result.index)
    text = f"{name}: {result.dialect or 'no dialect'}, {result.outcome}"
    if result.outcome == "unknown":
        text = f"{name}: unknown dialect, not checked"
    room = max(_SHORTEST_EXCERPT, WIDTH - len(text) - 10)
    if result.text:
        text += f": {quote(result.text, room)}"
    elif result.code:
        text += f": {quote(result.code[0], room)}"
    elif called := result.tool_calls + result.builtin_calls:
        calls = ", ".join(f"{call.name}()" for call in called)
        text += f": {printable(shorten(calls, room))}"
    return _marked(findings, text, is_partial=result.is_unchecked)


def fault_table(
    results: Sequence[Result | ProgramResult], findings: Sequence[Finding], is_saved: bool
) -> Iterator[Line]:
    first = results[0]
    about = first.dialect or "no dialect"
    if is_saved:
        about = "what a program did, as saved in this file"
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
        if has_engines:
            cells.append(result.subject.ljust(9))
        cells.append(_ending(result))
        is_partial = result.is_unchecked
        rules = [finding.rule + " (accepted)" * finding.accepted for finding in own]
        if is_partial and not any(finding.is_gap for finding in own):
            rules.append("not-checked")
        rules = list(dict.fromkeys(rules))
        lead = "  ".join(cells) + "  "
        first_row, *other_rows = _rows(rules, WIDTH - len(_INDENT + lead))
        yield _marked(own, lead + first_row, is_partial=is_partial)
        yield from (Line(_INDENT + " " * len(lead) + row) for row in other_rows)


def _ending(result: Result | ProgramResult) -> str:
    if isinstance(result, Result):
        return result.outcome.ljust(10)
    return "hung  " if result.exit_code is None else f"exit {result.exit_code}"


def effects_of(results: Sequence[ProgramResult]) -> Iterator[str]:
    """Yield a line each for what was compared, the tools that were called, and what was written."""
    compared = dict.fromkeys(kind for result in results for kind in result.compared)
    unshown = dict.fromkeys(k for result in results for k in result.unshown if k not in compared)
    if compared or unshown:
        never = f"; never shown: {', '.join(unshown)}" if unshown else ""
        yield f"compared: {', '.join(compared) or 'nothing'}{never}"
    if tools := dict.fromkeys(name for result in results for name in result.tools_called):
        is_real = any(result.containment == "none" for result in results)
        yield f"tools called{' with no sandbox' if is_real else ''}: {listed(tools, 20)}"
    changed = (path for result in results for path in (*result.written, *result.removed))
    if paths := dict.fromkeys(changed):
        yield f"changed in the sandbox only: {listed(paths, 3)}"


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
    yield from (Line(_INDENT + row, "dim") for row in _rows(known, WIDTH - len(_INDENT)))
    values = {"reasoning": result.reasoning, "text": result.text, "refusal": result.refusal}
    values |= {f"code[{number}]": code for number, code in enumerate(result.code)}
    for field, calls in ("tool_calls", result.tool_calls), ("builtin_calls", result.builtin_calls):
        for number, call in enumerate(calls):
            values[f"{field}[{number}]"] = f"{call.name}({jsonio.dumps(call.arguments).decode()})"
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


def gone_lines(entries: Sequence[Gone]) -> Iterator[Line]:
    for gone in entries:
        place = stream_name(gone.name, gone.index)
        if gone.file:
            place = printable(f"{gone.file}, {gone.function}")
        yield Line(f"gone[{printable(gone.rule)}]: ", "bold green", place + under([gone.fault]))
    yield Line("   = help: ", "blue", "--update drops these from the accepted findings")


def summary_lines(summary: Summary, *, is_diff: bool) -> Iterator[Line]:
    totals = {"error": summary.errors, "warning": summary.warnings}
    if summary.uncounted:
        # The legacy engine's findings are printed as errors and warnings, which a 0 would deny.
        totals = {severity: total for severity, total in totals.items() if total}
    counts = [plural(total, severity) for severity, total in totals.items()]
    if is_diff:
        counts = [plural(summary.differences, "difference")]
        if gaps := summary.by_rule.get("not-checked"):
            counts.append(f"{gaps:,} not checked")
    if summary.uncounted:
        counts.append(f"{plural(summary.uncounted, 'finding')} in the legacy engine")
    if summary.accepted:
        counts.append(f"{summary.accepted:,} accepted")
    if summary.gone:
        counts.append(f"{summary.gone:,} gone")
    if summary.skipped:
        counts.append(f"{plural(summary.skipped, 'other file')} skipped")
    if summary.problems:
        counts.append(f"{summary.problems:,} could not be done")
    lead = f"{plural(summary.streams, 'stream')}: "
    first, *others = _rows(counts, WIDTH - len(lead))
    yield Line(lead + first, "bold")
    yield from (Line(" " * len(lead) + row, "bold") for row in others)
    if summary.streams == 1:
        return
    groups = {"rule": summary.by_rule, "dialect": summary.by_dialect, "model": summary.by_model}
    for name, group in groups.items():
        if set(group) - {"unknown"}:
            yield from _group_lines(name, group)
    if times := summary.time_to_first_token:
        yield Line("  first token  ", "dim", ", ".join(f"{p} {t:.3f} s" for p, t in times.items()))


def _group_lines(name: str, counts: dict[str, int]) -> Iterator[Line]:
    cells = [f"{printable(shorten(key, 40))} {count:,}" for key, count in counts.items()]
    if len(cells) > _MOST_LISTED:
        cells[_MOST_LISTED:] = [f"and {len(cells) - _MOST_LISTED} more"]
    lead = f"  by {name}".ljust(15)
    first, *others = _rows(cells, WIDTH - len(lead))
    yield Line(lead, "dim", first)
    yield from (Line(" " * len(lead), "dim", row) for row in others)


def _marked(findings: Sequence[Finding], text: str, *, is_partial: bool = False) -> Line:
    """The text after a mark for the worst of the findings."""
    shown = [each for each in findings if not each.is_gap]
    return Line(*MARKS[verdict_of(shown, is_partial=is_partial)], text)


def _rows(cells: list[str], width: int) -> list[str]:
    """The cells with commas between them, in rows that break only between cells."""
    rows = [cells[0] if cells else ""]
    for cell in cells[1:]:
        if len(f"{rows[-1]}, {cell},") <= width:
            rows[-1] += f", {cell}"
        else:
            rows[-1] += ","
            rows.append(cell)
    return rows
