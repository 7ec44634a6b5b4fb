"""The records of one run of a program, from its facts alone, whether live or saved."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Problem, ProgramResult, Record
from streamdoctor.model.settings import Settings
from streamdoctor.model.spans import MISSHAPEN
from streamdoctor.model.trace import End
from streamdoctor.rules.catalogue import Occasion, judge_conduct
from streamdoctor.rules.probed.run import ProbedRun


def judge(sent: Reading, facts: Iterable[Json], settings: Settings) -> Iterator[Record]:
    probed = ProbedRun(facts)
    trace, run = sent.trace, probed.run
    index, fault = run.get("index", trace.index), run.get("fault")
    yield ProgramResult(
        source=trace.source,
        name=run.get("name", trace.name),
        index=index,
        fault=fault,
        dialect=sent.dialect.name,
        outcome=run.get("outcome", sent.outcome),
        output=run.get("output"),
        exit_code=run.get("exit_code"),
        spans=probed.spans,
        lifecycle=probed.lifecycle(),
        not_checked=probed.not_checked(),
    )
    occasion = Occasion(trace.source, index, fault, "program", sent)
    for finding in judge_conduct(probed.conduct, occasion, settings):
        # What was sent is in no file, unless the run is saved.
        yield replace(finding, line=None, rerun=run.get("rerun"))


def judge_saved(sent: Reading, end: End, settings: Settings) -> Iterator[Record]:
    """For a run saved by `replay -o`, or a recording that `record --` added facts to."""
    try:
        yield from list(judge(sent, end.facts, settings))
    except MISSHAPEN:
        yield Problem(source=sent.trace.source, message="the facts of its run are damaged")
