"""One scenario of a `check` for the page: each answer that was sent, beside what came back.

A row is marked only where a rule found something, and then has the values that the rule compared.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.answer import Answer, Kind, Part, Tokens
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.exchanges import Exchange, Shaped
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Observation
from streamdoctor.model.public import public_rerun
from streamdoctor.model.records import Finding
from streamdoctor.model.services import HeldBack, PageSeen
from streamdoctor.model.showing import Fidelity, OutputText
from streamdoctor.rules.run import Run
from streamdoctor.rules.witness.shown import (
    Mismatch,
    Topic,
    call_text,
    compare_calls,
    paired,
    whole_part,
)
from streamdoctor.runner.views.marking import marked, unmarked
from streamdoctor.scenarios.shapes.catalogue import sentence_of

_MOST_TURNS = 8
_MOST_CALLS = 20
_ERROR_LINES = 10
_KINDS: tuple[Kind, ...] = ("reasoning", "text", "refusal", "code")
_CRASH_RULES = {"program-failed", "consumer-shape-assumed", "error-logged"}
_RULES = {
    "answer": "answer-corrupted",
    "code": "merge-corrupts",
    "call": "tool-call-corrupted",
    "usage": "usage-wrong",
    "next": "stuck-after-stop",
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
    comparison = _Comparison(Run(seen), exchanges, rules, sent)
    numbers = list(range(len(exchanges)))
    # Of many turns, the first ones and the last are shown.
    del numbers[_MOST_TURNS - 1 : -1]
    return {
        "sentence": sentence_of(shaped.name, sent.trace.dialect or sent.dialect.name),
        "sent_by": shaped.sent_by,
        "rerun": public_rerun(seen.ran.rerun),
        "screenshot": _screenshot_of(seen) if findings else None,
        "is_official": shaped.is_official,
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
    # The reply that had the shape.
    shaped: Reading

    def turn(self, at: int) -> Json:
        """A turn with calls is answered by the next request, and another by what the user got."""
        exchange, is_last = self.exchanges[at], at + 1 == len(self.exchanges)
        has_calls = exchange.answer and exchange.answer.calls
        if not is_last and (has_calls or exchange.was_retried):
            witness, rows = "the next request", [*self._beside_next_request(at)]
        elif self.run.downstream:
            witness = "the page" if self.run.downstream.is_page else "the service's response"
            rows = [*self._beside_downstream(exchange)]
        else:
            witness, rows = "the program's output", [*self._beside_output(exchange)]
        if exchange.is_broken and not self.shaped.events:
            rows.append(_row("body", self.shaped.head.decode(errors="replace") or "(empty)", None))
        if is_last:
            rows += self._of_whole_run()
        return {"number": at + 1, "witness": witness, "rows": [*filter(None, rows)]}

    def _beside_next_request(self, at: int) -> Iterator[Json | None]:
        """Only what is new in the request is shown, which leaves the prompts out."""
        exchange = self.exchanges[at]
        answer, before = exchange.answer or Answer(), exchange.ask or ModelRequest()
        after = self.exchanges[at + 1].ask or ModelRequest()
        got = Answer(tuple(part for part in after.history if part not in before.history))
        results = [result for result in after.results if result not in before.results]
        topics = {each.topic for each in self._found(exchange) if each.was_sent_back}
        yield from _part_rows(answer, got, topics)
        yield from (_of(each) for each in self._found(exchange) if not each.was_sent_back)
        for result in results[:_MOST_CALLS]:
            yield _row("result", None, f"{result.content}\nfor {result.call_id or result.name}")
        yield _row("usage", _usage(answer.usage), None)
        retried = "the same request came again" if exchange.was_retried else None
        is_too_soon = exchange.was_retried and "retry-too-soon" in self.rules
        yield _row("ending", self._ending(exchange), retried, is_wrong=is_too_soon)

    def _beside_output(self, exchange: Exchange) -> Iterator[Json | None]:
        answer, ran = exchange.answer or Answer(), self.run.ran
        shown = self.run.comparison.output if self.run.comparison else OutputText("")
        yield from self._value_rows(exchange, shown)
        yield _row("usage", _usage(answer.usage), None)
        if ran.hung:
            ended = f"it was ended after {ran.hung}"
        elif ran.exit_code is not None:
            ended = ran.error or f"exit {ran.exit_code}"
        else:
            ended = ran.error or "no error"
        yield self._ending_row(exchange, ended)

    def _beside_downstream(self, exchange: Exchange) -> Iterator[Json | None]:
        downstream, answer = self.run.downstream, exchange.answer or Answer()
        assert downstream
        got = downstream.reading.answer if downstream.reading else None
        if got and len(self.exchanges) == 1:
            found = list(self._found(exchange))
            yield from _part_rows(answer, got, {e.topic for e in found if not e.was_sent_back})
            yield from (_of(each) for each in found if each.was_sent_back or each.topic == "usage")
        else:
            yield from self._value_rows(exchange, OutputText(downstream.text))
        yield _row("usage", _usage(answer.usage), _usage(got.usage) if got else None)
        ended = f"it {downstream.failure or 'reported no failure'}"
        if downstream.relayed.ending == "client-left":
            ended = "its client left"
        yield self._ending_row(exchange, ended)

    def _value_rows(self, exchange: Exchange, shown: OutputText) -> Iterator[Json | None]:
        """A text of the subject's own has no place for each value, so only the rules pair them."""
        answer, found = exchange.answer or Answer(), list(self._found(exchange))
        yield from map(_of, found)
        for kind in _KINDS:
            part = whole_part(answer, kind)
            if not any(each.sent == part.value.strip() for each in found):
                is_there = part.value.strip() and shown.fidelity(part) >= Fidelity.LETTERS
                yield _row(kind, part.value, "(it is there)" if is_there else None)
        yield from (_row("call", _call(call), None) for call in answer.calls[:_MOST_CALLS])

    def _of_whole_run(self) -> Iterator[Json | None]:
        for held in self.run.facts.all(HeldBack):
            if "stream-buffered" in self.rules:
                waited = f"none of it in {held.seconds:g} s"
                yield _row("held back", held.sent, waited, is_wrong=True)
        if downstream := self.run.downstream:
            relayed = downstream.relayed
            label = "page" if downstream.is_page else f"HTTP {relayed.status or 'none'}"
            yield _row(label, None, relayed.body.strip())
        else:
            yield _row("output", None, (self.run.ran.output or "").strip())
            # Its end comes first to the eye, since a traceback has its exception there.
            last_lines = "\n".join(self.run.ran.errors.strip().split("\n")[-_ERROR_LINES:])
            yield _row("stderr", None, last_lines, is_wrong=bool(self.rules & _CRASH_RULES))

    def _ending_row(self, exchange: Exchange, got: str) -> Json | None:
        """How the run ended stands beside the turn that broke, or else the last."""
        lost = next((each for each in self.exchanges if each.is_lost), self.exchanges[-1])
        if exchange is not lost:
            return _row("ending", self._ending(exchange), None)
        is_wrong = bool(self.rules & _ENDING_RULES)
        return _row("ending", self._ending(exchange), got, is_wrong=is_wrong)

    def _ending(self, exchange: Exchange) -> str:
        return _ending(exchange, self.shaped.status)

    def _found(self, exchange: Exchange) -> Iterator[Mismatch]:
        """Those of this call whose rule was not ignored."""
        for each in self.run.comparison.mismatches if self.run.comparison else ():
            if each.call == exchange.call and _RULES[each.topic] in self.rules:
                yield each


def _of(mismatch: Mismatch) -> Json:
    sent, got = marked(mismatch.sent, mismatch.got)
    return {"label": f"in {mismatch.place}", "sent": sent, "got": got, "is_wrong": True}


def _part_rows(sent: Answer, got: Answer, topics: set[Topic]) -> Iterator[Json | None]:
    for kind in _KINDS:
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
