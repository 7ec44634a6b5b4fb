"""A probed program's run for the page: what it held open, and when, on its own clock."""

from collections.abc import Iterator

from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.facts import Probed
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import CAUSE_PHRASES, Cause, Observation
from streamdoctor.model.records import ProgramResult, Span
from streamdoctor.model.span_values import normalised_text
from streamdoctor.rules.probed.spans import probed_spans
from streamdoctor.rules.probed.timeline import Timeline
from streamdoctor.runner.views.moments import timeline

_MOST_ROWS = 100
_LONGEST_OUTPUT = 20_000
# Other attributes may hold the prompt, and the page holds nothing of the request.
_SHOWN_ATTRIBUTES = (
    *("error.type", "gen_ai.operation.", "gen_ai.provider.", "gen_ai.request.model"),
    *("gen_ai.response.finish", "gen_ai.response.id", "gen_ai.response.model", "gen_ai.usage."),
)


def program_of(result: ProgramResult, seen: Observation) -> Json:
    moments = timeline(seen)
    return {
        "output": result.output and shorten(result.output, _LONGEST_OUTPUT),
        "exit_code": result.exit_code,
        "not_checked": result.not_checked,
        "bars": sorted(_bars(Timeline(seen)), key=lambda bar: bar["start"])[:_MOST_ROWS],
        "moments": moments[:_MOST_ROWS],
        "more_moments": len(moments[_MOST_ROWS:]),
    }


def span_tree(span: Span) -> Json:
    shown = {k: v for k, v in span.attributes.items() if k.startswith(_SHOWN_ATTRIBUTES)}
    return {
        "name": printable(shorten(span.name, 200)),
        "status": span.status,
        "error": span.error and printable(shorten(span.error, 200)),
        "attributes": shown,
        "children": [span_tree(child) for child in span.children],
    }


def _bars(run: Timeline) -> Iterator[Json]:
    if not run.responses:
        return
    zero = run.responses[0].opened.t

    def bar(kind: str, label: str, start: Probed, end: Probed | None, cause: Cause) -> Json:
        left = f", left to {CAUSE_PHRASES[cause]}" if cause in CAUSE_PHRASES else ""
        return {
            "kind": kind,
            "label": printable(shorten(label, 200)) + (left if end else ", not seen to end"),
            "start": start.t - zero,
            "end": end.t - zero if end else None,
            "is_leaked": cause != "explicit" and run.is_settled(start),
        }

    for response in run.responses:
        opened, cause = response.opened, response.closed_by
        end = next((fact for fact in response.releases if fact.cause == cause), None)
        yield bar("response", f"HTTP {opened.status}", opened, end, cause)
    for probed in probed_spans(run.facts):
        label = f"{normalised_text(probed.span.name)}: {probed.span.status}"
        cause = probed.end.cause if probed.end else "never"
        yield bar("span", label, probed.start, probed.end, cause)
