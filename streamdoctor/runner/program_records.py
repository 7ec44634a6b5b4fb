"""The records of one run of a program, from its facts alone, whether live or saved."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.blocked import why_unjudged
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.facts import Contained, RequestChanged, Served
from streamdoctor.model.identity import in_brief
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.records import Finding, Problem, ProgramResult, Record, Span
from streamdoctor.model.settings import Settings
from streamdoctor.model.spans import trees
from streamdoctor.probes.python import masking
from streamdoctor.rules.catalogue import RunId, judge_run
from streamdoctor.rules.run import Run
from streamdoctor.runner.subject import Judged, Tried
from streamdoctor.storage import facts


def judged(tried: Tried, more: Iterable[Fact], settings: Settings) -> Judged:
    """Judge a run that has just been made. `more` are the facts that other runs give about it."""
    seen = Observation([*tried.seen, *more])
    records = records_of(tried.provider.scenario().stream, seen, settings)
    return Judged(list(records), Tried(tried.provider, seen))


def records_of(sent: Reading, observation: Observation, settings: Settings) -> Iterator[Record]:
    """The result, and then its findings. Credentials are masked here, after the judging."""
    trace, ran, run = sent.trace, observation.ran, Run(observation)
    if why := why_unjudged(observation):
        yield Problem(source=trace.source, message=masking.masked_text(why))
        return
    contained, profile = observation.first(Contained), observation.first(Profile)
    index = trace.index if ran.index is None else ran.index
    findings = judge_run(run, RunId(trace.source, index, ran.fault, "program", sent), settings)
    changed = sorted(fact.digest or "" for fact in observation.all(RequestChanged))
    compared, unshown = run.coverage
    yield ProgramResult(
        source=trace.source,
        name=trace.name if ran.name is None else ran.name,
        index=index,
        fault=ran.fault,
        dialect=sent.dialect.name,
        outcome=ran.outcome or sent.outcome,
        output=masking.masked(ran.output),
        exit_code=ran.exit_code,
        spans=tuple(map(_masked_span, trees(run.program_spans.ended))),
        lifecycle=run.lifecycle(),
        not_checked=masking.masked(run.not_checked),
        findings=in_brief((each for each in findings if not each.is_gap), "".join(changed) or None),
        calls=len(observation.all(Served)) if ran.is_whole else None,
        containment=contained.by if contained else None,
        written=masking.masked(contained.written) if contained else (),
        removed=masking.masked(contained.removed) if contained else (),
        kinds_of_call=profile.kinds_of_call if profile else None,
        compared=compared,
        unshown=unshown,
        tools_called=tools_called_in(observation),
    )
    for finding in findings:
        # What was sent is in no file, unless the run is saved.
        yield _masked_finding(replace(finding, line=None, rerun=ran.rerun))


def saved_records(sent: Reading, settings: Settings) -> Iterator[Record]:
    """For a run saved by `replay -o`, or a recording that `record --` added facts to."""
    try:
        observation = facts.load(sent.end.facts)
    except StreamdoctorError as error:
        yield Problem(source=sent.trace.source, message=str(error))
    else:
        yield from records_of(sent, observation, settings)


def tools_called_in(seen: Observation) -> tuple[str, ...]:
    answers = (each.answer for each in seen.all(Exchange) if each.answer)
    names = (call.name for answer in answers for call in answer.calls if call.name)
    return tuple(dict.fromkeys(names))


def _masked_span(span: Span) -> Span:
    return replace(
        span,
        name=masking.masked_text(span.name),
        attributes=masking.masked(span.attributes),
        error=masking.masked(span.error),
        children=tuple(map(_masked_span, span.children)),
    )


def _masked_finding(finding: Finding) -> Finding:
    return replace(
        finding,
        message=masking.masked_text(finding.message),
        help=masking.masked_text(finding.help),
        evidence=masking.masked(finding.evidence),
        rerun=masking.masked(finding.rerun),
    )
