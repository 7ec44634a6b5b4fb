"""What a test can assert of a finding, from a command's exit, output and requests alone."""

import re
from collections.abc import Iterator

from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.facts import Typed
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding
from streamdoctor.model.repro import Assertion
from streamdoctor.model.services import ServiceResponse
from streamdoctor.rules.exit import CRASH_RULES
from streamdoctor.rules.run import Run
from streamdoctor.rules.witness.comparison import Comparison
from streamdoctor.rules.witness.shown import Mismatch

_ERROR_NAME = re.compile(r"\w+(?:Error|Exception)\b")


def assertions_for(finding: Finding, seen: Observation) -> Iterator[Assertion]:
    """Yield those that could fail on it, the most lenient first."""
    comparison, is_service = Run(seen).comparison, bool(seen.first(ServiceResponse))
    answers = [each.answer for each in seen.all(Exchange) if each.answer]
    has_crashed = finding.rule in CRASH_RULES and (seen.ran.has_failed or is_service)
    if finding.rule == "failure-ignored":
        sent = " ".join(part.value for answer in answers for part in answer.parts)
        yield Assertion("tells-client" if is_service else "tells", sent.lower())
    elif finding.rule == "consumer-hung":
        yield Assertion("ends")
    # A chat may exit with any code when its input ends.
    elif finding.rule == "error-logged" or (has_crashed and seen.first(Typed)):
        if name := _ERROR_NAME.search(" ".join(finding.evidence[-1:])):
            yield Assertion("logs-nothing", name[0])
    elif has_crashed:
        yield Assertion("succeeds")
        # A service may tell of its crash under status 200.
        if is_service and answers and answers[-1].finish == "stop":
            yield Assertion("shows-words", answers[-1].joined("text"))
    elif comparison:
        for mismatch in comparison.mismatches:
            if finding.message == mismatch.message:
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
    elif mismatch.place not in ("the output", "the service"):
        return
    elif mismatch.topic == "usage":
        yield Assertion("shows-count", comparison.counts("input"))
        yield Assertion("shows-count", comparison.counts("output"))
    elif mismatch.is_doubling:
        yield Assertion("shows-once", mismatch.sent.split()[0])
    elif mismatch.topic != "call":
        yield Assertion("shows-words", mismatch.sent)
        yield Assertion("shows-exactly", mismatch.sent)
