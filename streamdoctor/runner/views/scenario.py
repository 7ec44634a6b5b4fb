"""One scenario of a `check` for the page: each answer that was sent, beside what came back.

A row is marked only where a rule found something, since a program may reword what it shows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.answer import Answer, Part, Tokens
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.exchanges import Exchange, Shaped
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Observation
from streamdoctor.model.public import public_rerun
from streamdoctor.model.records import Finding
from streamdoctor.model.services import PageSeen
from streamdoctor.rules.run import Run
from streamdoctor.rules.witness.shown import Mismatch, Topic, call_text, compare_calls, paired
from streamdoctor.runner.views.marking import marked, unmarked
from streamdoctor.scenarios.shapes.catalogue import sentence_of

_MOST_TURNS = 8
_MOST_CALLS = 20
_RULES = {
    "answer": "answer-corrupted",
    "code": "merge-corrupts",
    "call": "tool-call-corrupted",
    "usage": "usage-wrong",
}
_ENDING_RULES = {"failure-ignored", "program-failed", "consumer-hung", "consumer-unbounded"}
_TEXT_TOPICS: dict[str, Topic] = {
    "text": "answer",
    "reasoning": "answer",
    "refusal": "answer",
    "code": "code",
}


def scenario_of(sent: Reading, seen: Observation, findings: Sequence[Finding]) -> Json | None:
    """None unless `check` made the run."""
    shaped = seen.first(Shaped)
    if not shaped or shaped.seed is None:
        return None
    exchanges = [each for each in seen.all(Exchange) if each.ask or each.answer]
    rules = {finding.rule for finding in findings}
    comparison = _Comparison(Run(seen), exchanges, rules, sent.status)
    numbers = list(range(len(exchanges)))
    # Of many turns, the first ones and the last are shown.
    del numbers[_MOST_TURNS - 1 : -1]
    return {
        "sentence": sentence_of(shaped.name, sent.dialect.name),
        "sent_by": shaped.sent_by,
        "rerun": public_rerun(seen.ran.rerun),
        "screenshot": _screenshot_of(seen) if findings else None,
        "turn_count": len(exchanges),
        "turns": [comparison.turn(at) for at in numbers],
    }


def _screenshot_of(seen: Observation) -> str | None:
    return next((page.screenshot for page in seen.all(PageSeen)), None)


@dataclass
class _Comparison:
    run: Run
    exchanges: list[Exchange]
    rules: set[str]
    # Of the reply that had the shape.
    status: int | None

    def turn(self, at: int) -> Json:
        """Each turn is answered by the next request, and the last by how the run ended."""
        exchange = self.exchanges[at]
        if at + 1 < len(self.exchanges):
            witness, rows = "the next request", self._beside_next_request(at)
        elif self.run.downstream:
            witness = "the page" if self.run.downstream.is_page else "the service's response"
            rows = self._beside_downstream(exchange)
        else:
            witness, rows = "the program's output", self._beside_output(exchange)
        return {"number": at + 1, "witness": witness, "rows": [*filter(None, rows)]}

    def _beside_next_request(self, at: int) -> Iterator[Json | None]:
        """Only what is new in the request is shown, which leaves the prompts out."""
        exchange = self.exchanges[at]
        answer, before = exchange.answer or Answer(), exchange.ask or ModelRequest()
        after = self.exchanges[at + 1].ask or ModelRequest()
        got = Answer(tuple(part for part in after.history if part not in before.history))
        results = [result for result in after.results if result not in before.results]
        found = [each for each in self._found(was_sent_back=True) if each.call == exchange.call]
        topics = {each.topic for each in found}
        yield from _part_rows(answer, got, topics)
        for result in results[:_MOST_CALLS]:
            yield _row("result", None, f"{result.content}\nfor {result.call_id or result.name}")
        yield _row("usage", _usage(answer.usage), None)
        retried = "the same request came again" if exchange.was_retried else None
        is_too_soon = exchange.was_retried and "retry-too-soon" in self.rules
        yield _row("ending", _ending(exchange, self.status), retried, is_wrong=is_too_soon)

    def _beside_output(self, exchange: Exchange) -> Iterator[Json | None]:
        answer, ran = exchange.answer or Answer(), self.run.ran
        topics = {each.topic for each in self._found(was_sent_back=False)}
        yield _compared("text", answer.joined("text"), ran.output or "", "answer" in topics)
        for kind in ("reasoning", "refusal", "code"):
            yield _row(kind, answer.joined(kind), None)
        for call in answer.calls[:_MOST_CALLS]:
            yield _row("call", _call(call), None, is_wrong="call" in topics)
        yield self._usage_row(answer, None)
        if ran.hung:
            ended = f"it was ended after {ran.hung}"
        elif ran.exit_code is not None:
            ended = ran.error or f"exit {ran.exit_code}"
        else:
            ended = ran.error or "no error"
        yield self._ending_row(exchange, ended)
        yield _row("stderr", None, ran.errors.strip())

    def _beside_downstream(self, exchange: Exchange) -> Iterator[Json | None]:
        downstream, answer = self.run.downstream, exchange.answer or Answer()
        assert downstream
        got = Answer((Part("text", downstream.text),))
        if downstream.reading:
            got = downstream.reading.answer
        topics = {each.topic for each in self._found(was_sent_back=False)}
        yield from _part_rows(answer, got, topics)
        yield self._usage_row(answer, _usage(got.usage))
        relayed = downstream.relayed
        if relayed.ending == "client-left":
            ended = "its client left"
        else:
            ended = f"it {downstream.failure or 'reported no failure'}"
        yield self._ending_row(exchange, ended)
        yield _row(f"HTTP {relayed.status or 'none'}", None, relayed.body.strip())

    def _usage_row(self, answer: Answer, got: str | None) -> Json | None:
        found = (each for each in self._found(was_sent_back=False) if each.topic == "usage")
        if wrong := next(found, None):
            return _row("usage", _usage(answer.usage), wrong.got, is_wrong=True)
        return _row("usage", _usage(answer.usage), got)

    def _ending_row(self, exchange: Exchange, got: str) -> Json | None:
        return _row(
            "ending", _ending(exchange, self.status), got, is_wrong=bool(self.rules & _ENDING_RULES)
        )

    def _found(self, *, was_sent_back: bool) -> Iterator[Mismatch]:
        """Those whose rule was not ignored."""
        for each in self.run.comparison.mismatches if self.run.comparison else ():
            if each.was_sent_back == was_sent_back and _RULES[each.topic] in self.rules:
                yield each


def _part_rows(sent: Answer, got: Answer, topics: set[Topic]) -> Iterator[Json | None]:
    for kind in ("reasoning", "text", "refusal", "code"):
        values = sent.joined(kind), got.joined(kind)
        yield _compared(kind, *values, _TEXT_TOPICS[kind] in topics)
    signatures = (
        "\n".join(part.signature for part in side.parts if part.signature) for side in (sent, got)
    )
    yield _compared("signature", next(signatures), next(signatures), "answer" in topics)
    sent_calls = sent.calls[:_MOST_CALLS]
    got_calls = [other for _, other in paired(sent_calls, got.calls)]
    got_calls += [call for call in got.calls if call not in got_calls]
    for call, other in zip_longest(sent_calls, got_calls[:_MOST_CALLS]):
        is_changed = not (call and other) or compare_calls([call], [other], ids=True) is not None
        yield _compared("call", _call(call), _call(other), is_changed and "call" in topics)


def _compared(label: str, sent: str, got: str, is_found: bool) -> Json | None:
    if not is_found or sent.strip() == got.strip():
        return _row(label, sent, got)
    sent_runs, got_runs = marked(sent.rstrip(), got.rstrip())
    return {"label": label, "sent": sent_runs, "got": got_runs, "is_wrong": True}


def _row(label: str, sent: str | None, got: str | None, *, is_wrong: bool = False) -> Json | None:
    """A side is None if it has no such value to show, and empty if the value was empty."""
    if not (sent or got):
        return None
    sides = [None if side is None else unmarked(side) for side in (sent, got)]
    return {"label": label, "sent": sides[0], "got": sides[1], "is_wrong": is_wrong}


def _call(call: Part | None) -> str:
    if call is None:
        return ""
    return f"{call_text(call)}\nid {call.id}" if call.id else call_text(call)


def _usage(usage: Tokens | None) -> str | None:
    if usage is None:
        return None
    cached = f" ({usage.cached:,} cached)" if usage.cached else ""
    return f"{usage.input:,} tokens in{cached}, {usage.output:,} out"


def _ending(exchange: Exchange, status: int | None) -> str:
    answer = exchange.answer
    if answer is None:
        return f"no answer: HTTP {status}" if status and status >= 400 else "no answer"
    if answer.failure:
        return f"an error: {answer.failure.message}"
    if answer.finish is None:
        return "no finish: the answer is not whole"
    finished = f"finished: {exchange.finish_reason or answer.finish}"
    return f"{finished}, but damaged or not read to its end" if exchange.is_broken else finished
