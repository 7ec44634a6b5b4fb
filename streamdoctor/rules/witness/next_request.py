"""The witness of an agent's next request, which sends back what it made of the last answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from streamdoctor.model.answer import Part
from streamdoctor.model.ask import ModelRequest, ToolResult
from streamdoctor.model.exchanges import Exchange, NextQuestion
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.records import Severity
from streamdoctor.model.showing import Fidelity, OutputText, strings_in
from streamdoctor.rules.witness.comparison import Comparison, Delivered
from streamdoctor.rules.witness.shown import (
    Mismatch,
    Tolerance,
    call_text,
    compare_calls,
    compare_signatures,
    compare_text,
    paired,
    whole_part,
)
from streamdoctor.rules.witness.versions import versions_of

_RUN_EVERY_CALL = "run every call that an answer holds, whatever its finish reason"
_ONE_RESULT_EACH = "send one result for each call, under that call's id"
_SEND_THE_TEXT = "send back the answer's text as well as its calls"
_SEND_THE_PHASE = "send each message back with its `phase`, or the model takes it for an answer"
_SEND_THE_SIGNATURE = "send each signature back unchanged, with the part that it came with"


def compare(comparison: Comparison) -> None:
    turns = [each for each in comparison.delivered if each.exchange.is_stream and each.exchange.ask]
    first_with_calls = comparison.first_with_calls()
    every = comparison.facts.all(Exchange)
    with_history = [each for each in every if each.ask and (each.ask.history or each.ask.results)]
    for later in comparison.facts.all(NextQuestion):
        with_history.append(Exchange(call=len(every) + 1, ask=later.ask))
    for turn in turns:
        if turn.answer.finish != "stop":
            continue
        reply = _reply_to(comparison, turn, every if turn.answer.calls else with_history)
        if reply:
            reply.compare()
        if any(turn is first for first in first_with_calls):
            _compare_whether_it_went_on(comparison, turn, has_gone_on=reply is not None)


def _compare_whether_it_went_on(
    comparison: Comparison, turn: Delivered, *, has_gone_on: bool
) -> None:
    ran, calls = comparison.facts.ran, turn.answer.calls
    is_expected_to_this_tool = comparison.lacks_expected(
        turn.own(f"results of {calls[0].name}"), has_gone_on
    )
    is_expected = comparison.lacks_expected(turn.own("results"), has_gone_on)
    if is_expected and ran.has_succeeded and not ran.was_stopped:
        how, sent = "never sent back a result for its calls", ", ".join(map(call_text, calls))
        # Another tool may be one that ends the run.
        severity: Severity | None = None if is_expected_to_this_tool else "warning"
        comparison.add(Mismatch("call", how, sent), "the program", turn, severity, _RUN_EVERY_CALL)


def _reply_to(
    comparison: Comparison, turn: Delivered, among: Sequence[Exchange]
) -> "_Reply | None":
    """Return the later request that carries on from this answer, if there is one.

    The next round of the same question is that request. Failing that, it is the first to send the
    answer back as a turn of the model's. One that only quotes it may be a call for a title.
    """
    asked = turn.exchange.ask or ModelRequest()
    values = [call.id for call in turn.answer.calls if call.id]
    values += (value for call in turn.answer.calls for value in _strings_of(call))
    text = turn.answer.joined("text")
    later = [each for each in among if each.call > turn.exchange.call]
    key = turn.exchange.key
    next_round = key and replace(key, round=key.round + 1)
    sending_back, quoting = [], []
    for exchange in later:
        if (ask := exchange.ask) is None:
            continue
        parts = [part for part in ask.history if part not in asked.history]
        results = [result for result in ask.results if result not in asked.results]
        reply = _Reply(comparison, turn, exchange, ask, parts, results)
        said = OutputText(" ".join(f"{part.id} {part.value}" for part in parts))
        is_mentioned = any(map(said.has, values)) or (
            text.strip() and said.has_some_of(whole_part(turn.answer, "text"))
        )
        is_quoted = any(value in exchange.quoted for value in values)
        has_results = results and turn.answer.calls and (exchange is later[0] or is_quoted)
        if next_round and exchange.key == next_round and (is_mentioned or is_quoted or results):
            return reply
        if is_mentioned or has_results:
            sending_back.append(reply)
        elif is_quoted and exchange.is_stream:
            quoting.append(reply)
        if sending_back and not turn.answer.calls:
            break
    return next(iter(sending_back or quoting), None)


@dataclass
class _Reply:
    comparison: Comparison
    turn: Delivered
    exchange: Exchange
    ask: ModelRequest
    # What is new in this request.
    parts: list[Part]
    results: list[ToolResult]

    def compare(self) -> None:
        calls = [part for part in self.parts if part.kind == "call"]
        ids = {call.id for call in calls if call.id}
        chosen = (
            each for each in versions_of(self.turn.answer) if ids & {c.id for c in each.calls}
        )
        self.turn = self.turn._replace(answer=next(chosen, self.turn.answer))
        sent = self.turn.answer.calls
        if sent and not calls and not self.results:
            self._compare_quoted(sent)
            return
        self.comparison.has_compared = True
        if sent and self.ask.is_continued and not calls:
            self._compare_results([(call, call) for call in sent])
            return
        if sent and self._compare_calls(sent, calls):
            self._compare_results(paired(sent, calls))
        self._compare_text()
        self._compare_reasoning()

    def _compare_quoted(self, sent: list[Part]) -> None:
        """Some agents send their calls back as text. One whose tool fails may quote just that."""
        quotable = [call for call in sent if _strings_of(call)]
        lost = [
            c for c in quotable if not any(each in self.exchange.quoted for each in _strings_of(c))
        ]
        kind = f"all of {len(sent)} calls to {sent[0].name}, quoted"
        if quotable and self._lacks_expected(kind, is_shown=not lost):
            self._add(Mismatch("call", "loses a call", call_text(lost[0])))
        if self._lacks_expected("calls sent back", is_shown=False):
            self._add(Mismatch("call", "loses a call", call_text(sent[0])))

    def _compare_calls(self, sent: list[Part], calls: list[Part]) -> bool:
        """An agent may give every call an id of its own making, if it always does."""
        self._lacks_expected("calls sent back", is_shown=True)
        keeps_ids = {call.id for call in sent} == {call.id for call in calls}
        is_expected = self._lacks_expected("call ids", keeps_ids)
        own_ids = {call.id for call in calls if call.id}
        lacks_ids = len(own_ids) < len(calls) and self.turn.exchange.needs_call_ids
        mismatch = compare_calls(sent, calls, ids=is_expected or lacks_ids)
        self._add(mismatch)
        return mismatch is None

    def _compare_results(self, pairs: list[tuple[Part, Part]]) -> None:
        left = list(self.results)
        for at, (call, sent_back) in enumerate(pairs):
            has_ids = sent_back.id and any(result.call_id for result in left)
            own = [result for result in left if not has_ids or result.call_id == sent_back.id]
            if not own:
                ids = ", ".join(str(result.call_id) for result in self.results)
                got = f"results for {ids}" if has_ids else ""
                sent = f"{call.id} {call_text(call)}"
                self._add(Mismatch("call", "has no result for a call", sent, got), _ONE_RESULT_EACH)
                return
            result = max(own, key=lambda result: _is_about(result, call))
            left.remove(result)
            kind = f"result {at} of {call.name}"
            if _strings_of(call) and self._lacks_expected(kind, _is_about(result, call)):
                is_swapped = any(_is_about(result, other) for other, _ in pairs)
                how = "has a result that is not of its call's arguments"
                if is_swapped:
                    how = "has another call's result for a call"
                mismatch = Mismatch("call", how, call_text(call), result.content)
                self._add(mismatch, _ONE_RESULT_EACH, is_sure=is_swapped)
                return

    def _compare_text(self) -> None:
        answer = self.turn.answer
        if not any(map(str.isalnum, answer.joined("text"))) or self.ask.is_continued:
            return
        tolerance = Tolerance(least=Fidelity.WORDS, trims="never" if answer.calls else "always")
        mismatch = compare_text(answer, "text", self._sent_back("text"), tolerance)
        if mismatch and mismatch.is_loss:
            how = "leaves out the text beside the calls"
            self._add(replace(mismatch, how=how), _SEND_THE_TEXT, is_sure=False)
        else:
            self._add(mismatch)
        phases = {part.form for part in answer.of_kind("text") if part.form}
        if not mismatch and (lost := phases - {part.form for part in self.parts}):
            mismatch = Mismatch("answer", "loses a message's phase", ", ".join(sorted(lost)))
            self._add(mismatch, _SEND_THE_PHASE, is_sure=False)

    def _compare_reasoning(self) -> None:
        asked, answer = self.turn.exchange.ask or ModelRequest(), self.turn.answer
        sent, got = answer.joined("reasoning"), self._sent_back("reasoning")
        if sent.strip() and got.text and got.has_some_of(whole_part(answer, "reasoning")):
            self._add(compare_text(answer, "reasoning", got, Tolerance(least=Fidelity.WORDS)))
        mismatch = compare_signatures(answer.parts, self.parts)
        # Some providers take a signature back with no text, and others refuse that.
        is_refused = any(each.topic == "answer" for each in self.exchange.violations)
        signed = {part.signature for part in answer.of_kind("reasoning") if part.value} - {None}
        if is_refused and not got.text and signed & {part.signature for part in self.parts}:
            self._add(Mismatch("answer", "loses the reasoning", sent, is_loss=True))
        if not mismatch or not answer.calls or self.ask.is_continued:
            return
        is_sure = asked.wants_signatures or mismatch.sent in mismatch.got
        # A provider that signs unasked also does without, so that is said only where it is tested.
        is_tested = self.comparison.needed("signature") or bool(sent)
        if is_sure or is_tested or self.comparison.needed("reasoning"):
            self._add(mismatch, _SEND_THE_SIGNATURE, is_sure=is_sure)

    def _sent_back(self, kind: str) -> OutputText:
        return OutputText("".join(part.value for part in self.parts if part.kind == kind))

    def _lacks_expected(self, kind: str, is_shown: bool) -> bool:
        return self.comparison.lacks_expected(self.turn.own(kind), is_shown)

    def _add(
        self, mismatch: Mismatch | None, help: str | None = None, is_sure: bool = True
    ) -> None:
        severity: Severity | None = None if is_sure else "warning"
        self.comparison.add(mismatch, "the next request", self.turn, severity, help)


def _strings_of(call: Part) -> list[str]:
    return list(strings_in(parsed(call.value)))


def _is_about(result: ToolResult, call: Part) -> bool:
    return any(map(OutputText(result.content).has_opening, _strings_of(call)))
