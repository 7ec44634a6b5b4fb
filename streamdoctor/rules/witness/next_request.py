"""The witness of an agent's next request, which sends back what it made of the last answer."""

from dataclasses import dataclass, replace

from streamdoctor.model.answer import Part
from streamdoctor.model.ask import ModelRequest, ToolResult
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.records import Severity
from streamdoctor.model.showing import Fidelity, OutputText, strings_in
from streamdoctor.rules.witness.calls import first_change, paired
from streamdoctor.rules.witness.comparison import (
    Comparison,
    Delivered,
    Mismatch,
    Topic,
    call_text,
    most_expected,
    whole_part,
)

_RUN_EVERY_CALL = "run every call that an answer holds, whatever its finish reason"
_ONE_RESULT_EACH = "send one result for each call, under that call's id"
_SEND_THE_TEXT = "send back the answer's text as well as its calls"
_SEND_THE_SIGNATURE = "send each signature back unchanged, with the part that it came with"


def compare(comparison: Comparison) -> None:
    turns = [each for each in comparison.delivered if each.exchange.is_stream and each.exchange.ask]
    first_with_calls = comparison.first_with_calls()
    for turn in turns:
        if turn.answer.finish != "stop":
            continue
        reply = _reply_to(comparison, turn)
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
        comparison.mismatches.append(
            Mismatch(
                "call",
                "the program never sent back a result for its calls",
                ", ".join(map(call_text, calls)),
                "",
                turn.exchange.call,
                # Another tool may be one that ends the run.
                None if is_expected_to_this_tool else "warning",
                was_sent_back=True,
                help=_RUN_EVERY_CALL,
            )
        )


def _reply_to(comparison: Comparison, turn: Delivered) -> "_Reply | None":
    """Return the later request that carries on from this answer, if there is one.

    The next round of the same question is that request. Failing that, it is the first to send the
    answer back as a turn of the model's. One that only quotes it may be a call for a title.
    """
    asked = turn.exchange.ask or ModelRequest()
    values = [call.id for call in turn.answer.calls if call.id]
    values += (value for call in turn.answer.calls for value in _strings_of(call))
    text = turn.answer.joined("text")
    later = [each for each in comparison.facts.all(Exchange) if each.call > turn.exchange.call]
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
        is_mentioned = any(map(said.has, values)) or (text.strip() and said.has_opening(text))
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
        sent = self.turn.answer.calls
        calls = [part for part in self.parts if part.kind == "call"]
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
        """Some agents send their calls back as text."""
        for at, call in enumerate(sent):
            is_quoted = any(value in self.exchange.quoted for value in _strings_of(call))
            if _strings_of(call) and self._lacks_expected(f"quoted call {at}", is_quoted):
                self._add("call", "loses a call", call_text(call), "")
        if self._lacks_expected("calls sent back", is_shown=False):
            self._add("call", "loses a call", call_text(sent[0]), "")

    def _compare_calls(self, sent: list[Part], calls: list[Part]) -> bool:
        """An agent may give every call an id of its own making, if it always does."""
        self._lacks_expected("calls sent back", is_shown=True)
        keeps_ids = {call.id for call in sent} == {call.id for call in calls}
        is_expected = self._lacks_expected("call ids", keeps_ids)
        own_ids = {call.id for call in calls if call.id}
        lacks_ids = len(own_ids) < len(calls) and self.turn.exchange.needs_call_ids
        if change := first_change(sent, calls, ids=is_expected or lacks_ids):
            self._add("call", *change)
        return change is None

    def _compare_results(self, pairs: list[tuple[Part, Part]]) -> None:
        left = list(self.results)
        for at, (call, sent_back) in enumerate(pairs):
            has_ids = sent_back.id and any(result.call_id for result in left)
            own = [result for result in left if not has_ids or result.call_id == sent_back.id]
            if not own:
                ids = ", ".join(str(result.call_id) for result in self.results)
                got = f"results for {ids}" if has_ids else ""
                self._add(
                    "call",
                    "has no result for a call",
                    f"{call.id} {call_text(call)}",
                    got,
                    help=_ONE_RESULT_EACH,
                )
                return
            result = max(own, key=lambda result: _is_about(result, call))
            left.remove(result)
            kind = f"result {at} of {call.name}"
            if _strings_of(call) and self._lacks_expected(kind, _is_about(result, call)):
                is_swapped = any(_is_about(result, other) for other, _ in pairs)
                how = "has another call's result" if is_swapped else "has a result that is not of"
                how += " for a call" if is_swapped else " its call's arguments"
                self._add(
                    "call",
                    how,
                    call_text(call),
                    result.content,
                    is_sure=is_swapped,
                    help=_ONE_RESULT_EACH,
                )
                return

    def _compare_text(self) -> None:
        sent = whole_part(self.turn.answer, "text")
        got = "".join(part.value for part in self.parts if part.kind == "text")
        if not any(map(str.isalnum, sent.value)) or self.ask.is_continued:
            return
        written, most = OutputText(got), most_expected(self.turn.answer, "text")
        is_trimmed = not self.turn.answer.calls and written.is_cut_short(sent)
        if not got.strip():
            how = "leaves out the text beside the calls"
            self._add("answer", how, sent.value, "", is_sure=False, help=_SEND_THE_TEXT)
        elif written.has_doubled(sent):
            self._add("answer", "doubles the text", sent.value, got)
        elif written.fidelity(sent) < min(Fidelity.WORDS, most) and not is_trimmed:
            is_same_json = parsed(got) == parsed(sent.value)
            if not is_same_json:
                self._add("answer", "changes the text", sent.value, got)

    def _compare_reasoning(self) -> None:
        asked, answer = self.turn.exchange.ask or ModelRequest(), self.turn.answer
        sent = whole_part(answer, "reasoning")
        got = "".join(part.value for part in self.parts if part.kind == "reasoning")
        written = OutputText(got)
        is_sent_back = got and sent.value.strip() and written.has_opening(sent.value)
        if is_sent_back and (written.fidelity(sent) < Fidelity.WORDS or written.has_doubled(sent)):
            self._add("answer", "changes the reasoning", sent.value, got)
        signatures = [part.signature for part in self.parts if part.signature]
        for signature in (part.signature for part in answer.parts if part.signature):
            if answer.calls and signature not in signatures and not self.ask.is_continued:
                how = f"{'changes' if signatures else 'loses'} the reasoning's signature"
                is_sure = asked.wants_signatures or any(signature in each for each in signatures)
                got = ", ".join(signatures)
                self._add("answer", how, signature, got, is_sure=is_sure, help=_SEND_THE_SIGNATURE)
                return

    def _lacks_expected(self, kind: str, is_shown: bool) -> bool:
        return self.comparison.lacks_expected(self.turn.own(kind), is_shown)

    def _add(
        self,
        topic: Topic,
        how: str,
        sent: str,
        got: str,
        *,
        is_sure: bool = True,
        help: str | None = None,
    ) -> None:
        severity: Severity | None = None if is_sure else "warning"
        message, call = f"the next request {how}", self.turn.exchange.call
        mismatch = Mismatch(
            topic, message, sent, got, call, severity, was_sent_back=True, help=help
        )
        self.comparison.mismatches.append(mismatch)


def _strings_of(call: Part) -> list[str]:
    return list(strings_in(parsed(call.value)))


def _is_about(result: ToolResult, call: Part) -> bool:
    return any(map(OutputText(result.content).has_opening, _strings_of(call)))
