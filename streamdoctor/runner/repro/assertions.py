"""What a test can assert of a finding, from a command's exit, output and requests alone."""

import re
from collections.abc import Iterator

from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding
from streamdoctor.model.repro import Assertion
from streamdoctor.rules.run import Run
from streamdoctor.rules.witness.comparison import Comparison
from streamdoctor.rules.witness.shown import Mismatch

_OF_A_CRASH = (
    "program-failed",
    "consumer-framing",
    "consumer-read-boundary",
    "consumer-shape-assumed",
)
_ERROR_NAME = re.compile(r"\w+(?:Error|Exception)\b")


def assertions_for(finding: Finding, seen: Observation) -> Iterator[Assertion]:
    """Yield those that could fail on it, the most lenient first."""
    comparison = Run(seen).comparison
    if finding.rule == "failure-ignored":
        answers = (each.answer for each in seen.all(Exchange) if each.answer)
        sent = " ".join(part.value for answer in answers for part in answer.parts)
        yield Assertion("tells", sent.lower())
    elif finding.rule == "consumer-hung":
        yield Assertion("ends")
    elif finding.rule == "error-logged":
        if name := _ERROR_NAME.search(" ".join(finding.evidence[-1:])):
            yield Assertion("logs-nothing", name[0])
    elif seen.ran.has_failed and finding.rule in _OF_A_CRASH:
        yield Assertion("succeeds")
    elif comparison:
        for mismatch in comparison.mismatches:
            if finding.message == f"{mismatch.place} {mismatch.how}":
                yield from _of_mismatch(mismatch, comparison)


def _of_mismatch(mismatch: Mismatch, comparison: Comparison) -> Iterator[Assertion]:
    answer = next(
        each.answer for each in comparison.delivered if each.exchange.call == mismatch.call
    )
    if mismatch.was_sent_back and mismatch.topic == "call":
        yield Assertion("sends-calls", [parsed(call.value or "{}") for call in answer.calls])
        yield Assertion("names-calls", [call.name for call in answer.calls])
        if any(name.startswith("call ids") and kept for name, kept in comparison.profile.items()):
            yield Assertion("answers-calls", [call.id for call in answer.calls if call.id])
    elif mismatch.was_sent_back:
        yield Assertion("sends-text", mismatch.sent)
    elif mismatch.place != "the output":
        return
    elif mismatch.topic == "usage":
        yield Assertion("shows-count", comparison.counts("input"))
        yield Assertion("shows-count", comparison.counts("output"))
    elif mismatch.is_doubling:
        yield Assertion("shows-once", mismatch.sent.split()[0])
    elif mismatch.topic != "call":
        yield Assertion("shows-words", mismatch.sent)
        yield Assertion("shows-exactly", mismatch.sent)
