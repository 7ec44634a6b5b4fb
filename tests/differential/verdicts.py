"""Holds streamdoctor's findings on one body to what the SDKs did with it, in both directions."""

import re
from typing import NamedTuple

from streamdoctor.decoding.reading import Reading
from streamdoctor.model import jsonio
from streamdoctor.model.settings import Settings
from streamdoctor.rules.catalogue import RunId, judge_stream
from tests import builders as b

AGREES, UNEXPLAINED, FALSE_CLAIM = "agrees", "UNEXPLAINED", "FALSE CLAIM"
# The errors that say that the stream failed or was cut. No SDK owes an answer then.
FAILED_OR_CUT = ("in-band-error", "http-error", "stream-truncated", "not-a-stream")


class Verdict(NamedTuple):
    sdk: str
    way: str
    # One of the three above, or the rule that explains the disagreement.
    cause: str
    detail: str = ""

    @property
    def is_wrong(self):
        return self.cause in (UNEXPLAINED, FALSE_CLAIM)


def verdicts(body, runners):
    reading = Reading(b.trace(body))
    findings = judge_stream(reading, RunId("case", 0, None, "stream", reading), Settings())
    return [
        verdict(runner.sdk, way, got, reading, findings)
        for runner in runners
        for way, got in runner.run(body).items()
    ]


def verdict(sdk, way, got, reading, findings):
    start = f"{sdk}: {way} "
    claims = [
        (finding, line.removeprefix(start))
        for finding in findings
        for line in finding.evidence
        if line.startswith(start)
    ]
    disagreement = got.raised or _difference(got, reading)
    for _, claim in claims:
        if not _is_true(claim, got, disagreement):
            return Verdict(sdk, way, FALSE_CLAIM, f"{claim}; in fact {disagreement or 'it agrees'}")
    if not disagreement:
        return Verdict(sdk, way, AGREES)
    for finding, _ in claims:
        is_by_design = got.stopped_early and finding.rule == "output-incomplete"
        if finding.severity != "info" or is_by_design:
            return Verdict(sdk, way, finding.rule, disagreement)
    for finding in findings:
        if finding.severity == "error" and finding.rule in FAILED_OR_CUT:
            return Verdict(sdk, way, finding.rule, disagreement)
    return Verdict(sdk, way, UNEXPLAINED, disagreement)


def _is_true(claim, got, disagreement):
    if raises := re.fullmatch("raises(?: `(.*)`)?", claim):
        return got.raised is not None and (raises[1] or "") in got.raised
    if claim == "either guesses at the arguments or raises":
        return bool(got.raised or got.guessed)
    return bool(disagreement) and not got.raised


def _difference(got, reading):
    answer, usage = reading.answer, reading.expected.usage
    if got.text is not None and got.text != answer.joined("text"):
        return f"text: {got.text!r}, and ours is {answer.joined('text')!r}"
    calls = [_comparable(got.has_call_ids and c.id, c.name, c.value) for c in answer.calls]
    if got.guessed:
        return "it guesses at arguments that are not JSON"
    if got.events is not None:
        yielded = b.trace(
            b"".join(reading.dialect.frames(got.events)), dialect=reading.dialect.name
        )
        got.calls = [(call.id, call.name, call.value) for call in Reading(yielded).answer.calls]
    if got.calls is not None and [_comparable(*call) for call in got.calls] != calls:
        return f"calls: {got.calls}, and ours are {calls}"
    if got.call_ends is not None and got.call_ends < reading.count_of("tool-call-end"):
        return f"only {got.call_ends} calls end"
    counts = usage.input_tokens, usage.output_tokens
    if got.usage is not None and tuple(got.usage) != counts:
        return f"usage: {got.usage}, and ours is {counts}"
    return None


def _comparable(id, name, arguments):
    if isinstance(arguments, str) and arguments:
        parsed = jsonio.loads_or(arguments)
        arguments = arguments if parsed is None else parsed
    return id or None, name or "", arguments or {}
