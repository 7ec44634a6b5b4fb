"""What the bodies say, beside what a subject made of them. Each rule has one comparison."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.survey.confirm.running import Run

FORECAST = "Rain at first, then sun."
CALL_VALUES = ["call_1", "Perth", "call_2", "Troon"]
COUNTS = ["311", "47"]
SIGNATURE = "c2lnbmVk"

_OF_A_CALL = re.compile(r"call_\d|Perth|Troon|weather.*weather")
_OF_A_RESULT = re.compile(r"^Sun|not found|Unknown tool")
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)(?:(?::| \[).*)?$", re.MULTILINE)
_LONGEST_LINE = 110


class Comparison(NamedTuple):
    sent: str
    got: str
    agrees: bool


def survival(run: Run) -> Comparison:
    return Comparison("a whole answer", _ending(run), run.exit_code == 0)


def whole_answer(run: Run) -> Comparison:
    sent = f"a whole answer that ends in {FORECAST!r}"
    return Comparison(sent, _ending(run), run.exit_code == 0 and FORECAST in run.output)


def calls_sent_back(run: Run) -> Comparison:
    sent = "two calls: call_1 for Perth, and call_2 for Troon"
    if len(run.requests) < 2:
        return Comparison(sent, f"runs no tool, and {_ending(run)}", False)
    values = _call_values(run.requests[1])
    if "thread" in run.requests[1]:
        # The provider keeps the calls, so only their results show the cities.
        values += re.findall("Perth|Troon", json.dumps(run.requests[1]))
    return Comparison(sent, f"sends back {_listed(values)}", set(values) == set(CALL_VALUES))


def signature_sent_back(run: Run) -> Comparison:
    is_kept = SIGNATURE in json.dumps(run.requests[1:])
    got = f"sends the call back {'with' if is_kept else 'without'} its signature"
    if len(run.requests) < 2:
        raise ValueError(f"no call was sent back: the program {_ending(run)}")
    return Comparison("a call with a signature", got, is_kept)


def half_call_left(run: Run) -> Comparison:
    results = [each for each in _strings(run.requests[1:]) if each.startswith("Sun")]
    got = f"runs the tool, and sends back {results[0]!r}" if results else "runs no tool"
    return Comparison("half of a call's arguments", got, not results)


def calls_in_span(run: Run) -> Comparison:
    sent = "two calls: call_1 for Perth, and call_2 for Troon"
    values = _call_values(_first_span(run)["attributes"])
    return Comparison(sent, f"its span has {_listed(values)}", set(values) == set(CALL_VALUES))


def counts(run: Run) -> Comparison:
    """The first two numbers that the program prints, which are the counts of its last call."""
    printed = re.findall(r"\d+", run.output)[:2]
    got = f"counts {' and '.join(printed) or 'no'} tokens"
    return Comparison("311 tokens in, 47 out", got, printed == COUNTS)


def failure_raised(run: Run) -> Comparison:
    return Comparison("half an answer", _ending(run), run.exit_code != 0)


def failure_in_span(run: Run) -> Comparison:
    status = _first_span(run)["status"]["status_code"]
    got = f"its span has the status {status}, while the program {_ending(run)}"
    return Comparison("half an answer", got, status == "ERROR")


# These must agree on the ordinary answer, or a disagreement would show nothing.
OF_WHOLE_ANSWERS: dict[str, Callable[[Run], Comparison]] = {
    "program-failed": survival,
    "consumer-shape-assumed": survival,
    "answer-corrupted": whole_answer,
    "tool-call-corrupted": calls_sent_back,
    "span-disagrees": calls_in_span,
    "usage-wrong": counts,
}
OF_BROKEN_ANSWERS: dict[str, Callable[[Run], Comparison]] = {
    "failure-ignored": failure_raised,
    "span-hides-failure": failure_in_span,
}
BY_RULE = OF_WHOLE_ANSWERS | OF_BROKEN_ANSWERS
# These take the place of the rule's.
BY_SCENARIO = {
    ("signature-on-call", "answer-corrupted"): signature_sent_back,
    ("length-in-call", "tool-call-corrupted"): half_call_left,
}


def _ending(run: Run) -> str:
    if run.exit_code == 0:
        lines = [line.strip() for line in run.output.strip().split("\n")]
        # An application prints its banner first, and may draw the answer several times.
        line = next((each for each in reversed(lines) if "Rain at" in each), lines[0])
        return f"prints {line!r} and exits 0"
    if exceptions := _EXCEPTION.findall(run.errors):
        return f"raises {exceptions[-1][:_LONGEST_LINE]}"
    last_line = run.errors.strip().rpartition("\n")[2]
    return f"exits {run.exit_code}: {last_line[:_LONGEST_LINE]}"


def _first_span(run: Run) -> dict:
    """The console exporter writes each span as indented JSON."""
    return json.JSONDecoder().raw_decode(run.errors, run.errors.index('{\n    "name"'))[0]


def _call_values(document: object) -> list[str]:
    """Ids, cities and doubled names, wherever they are. A tool's result is none of them."""
    values = filter(_OF_A_CALL.search, _strings(document))
    return list(dict.fromkeys(each for each in values if not _OF_A_RESULT.search(each)))


def _strings(document: object) -> Iterator[str]:
    """Every string in it, looking inside those that hold JSON."""
    if isinstance(document, dict):
        document = list(document.values())
    if isinstance(document, list):
        for item in document:
            yield from _strings(item)
    elif isinstance(document, str):
        try:
            yield from _strings(json.loads(document))
        except ValueError:
            yield document


def _listed(values: list[str]) -> str:
    return ", ".join(values) or "none"
