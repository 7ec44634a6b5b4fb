"""The witness of a service's downstream, which must have the text exactly as it was sent.

A gateway must keep all else that its dialect can hold, and another service what its profile has.
"""

import html
import re
from dataclasses import replace

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.answer import Kind
from streamdoctor.model.exchanges import Shaped
from streamdoctor.model.showing import Fidelity, OutputText, letters
from streamdoctor.rules.service.downstream import NOTHINGS, Downstream
from streamdoctor.rules.witness.comparison import Comparison, Delivered
from streamdoctor.rules.witness.output import Printed
from streamdoctor.rules.witness.shown import (
    Count,
    Mismatch,
    Tolerance,
    call_text,
    compare_calls,
    compare_counts,
    compare_signatures,
    compare_text,
    whole_part,
)
from streamdoctor.scenarios.shapes.catalogue import varies_reads

_STRAY_NOTHINGS = re.compile(f"(?:{'|'.join(NOTHINGS)})+")
_SEND_AS_JSON = "send each delta on as it is; in SSE, JSON keeps its newlines and spaces safe"
_KEEP_THE_REST = "a read may end anywhere: keep the unfinished event or character for the next one"
_PASS_ON = "pass on each part of the answer that the client's API has a place for"


def compare(comparison: Comparison, downstream: Downstream) -> None:
    turns = [each for each in comparison.delivered if each.exchange.is_stream]
    is_whole = not any(each.is_lost for each in downstream.exchanges)
    if not turns or not is_whole or downstream.failure:
        return
    was_retried = any(each.is_broken for each in downstream.exchanges)
    if downstream.relayed.ending == "client-left" or (was_retried and downstream.unusual):
        return  # A service that tries again may tell its client to start again.
    if downstream.is_page:
        _compare_page(comparison, downstream, turns)
        return
    _compare_text(comparison, downstream, turns)
    reading, ask = downstream.reading, downstream.relayed.ask
    if reading and reading.dialect.writer and ask and len(turns) == 1:
        _Gateway(comparison, downstream, reading, turns[0]).compare()
    else:
        Printed(comparison, downstream.written).compare(compared={"text"})
        # That witness would quote the last line for want of the counts, and here that is any value.
        comparison.mismatches = [
            replace(each, got="") if each.topic == "usage" and each.is_loss else each
            for each in comparison.mismatches
        ]


def _answer_among(turns: list[Delivered], downstream: Downstream) -> Delivered:
    answers = [each for each in turns if not downstream.is_aside(each.exchange)]
    return (answers or turns)[-1]


def _compare_page(comparison: Comparison, downstream: Downstream, turns: list[Delivered]) -> None:
    """A page may render the text, and put what it likes around it."""
    turn, shown = _answer_among(turns, downstream), downstream.written
    if not (downstream.layout.text_at and turn.answer.joined("text").strip()):
        return
    comparison.has_compared = True
    tolerance = Tolerance(beside="anything", trims="if-long", may_repeat=len(turns) > 1)
    mismatch = compare_text(turn.answer, "text", shown, tolerance)
    if mismatch and (turn.answer.finish == "stop" or not mismatch.is_loss):
        shaped = comparison.facts.first(Shaped)
        is_of_reads = shaped and varies_reads(shaped.name)
        comparison.add(mismatch, "the page", turn, help=_KEEP_THE_REST if is_of_reads else None)


def _compare_text(comparison: Comparison, downstream: Downstream, turns: list[Delivered]) -> None:
    turn, layout = _answer_among(turns, downstream), downstream.layout
    sent, got = turn.answer.joined("text").strip(), downstream.text
    if not sent or not (layout.text_at or layout.dialect):
        return
    comparison.has_compared = True
    if not got.strip() and turn.answer.finish != "stop":
        return
    # Raw data has no way to hold a newline but an escape of the service's own.
    is_raw = not layout.dialect and "." not in (layout.text_at or "")
    escaped = [*OutputText(got).spellings, _without_tags(got)] if is_raw else []
    shown = OutputText.literal(got, *escaped)
    mismatch = compare_text(turn.answer, "text", shown, Tolerance(may_repeat=len(turns) > 1))
    beside = next((text.replace(sent, "", 1) for text in shown.spellings if sent in text), "")
    if mismatch is None and _has_additions(beside, downstream, turns):
        mismatch = Mismatch("answer", "adds to the text", sent, got.strip())
    elif mismatch and is_raw and not (mismatch.is_loss or mismatch.is_doubling):
        comparison.add(mismatch, "the service", turn, help=_SEND_AS_JSON)
        return
    comparison.add(mismatch, "the service", turn)


def _without_tags(page: str) -> str:
    """A service may send each delta as a fragment of HTML."""
    lines = re.sub(r"<br ?/?>", "\n", page)
    return html.unescape(re.sub(r"</?[a-z][^<>]*>", "", lines))


def _has_additions(rest: str, downstream: Downstream, turns: list[Delivered]) -> bool:
    if _STRAY_NOTHINGS.fullmatch(letters(rest)):
        return True
    has_only_text = len(turns) == 1 and all(part.kind == "text" for part in turns[0].answer.parts)
    is_ordinary = has_only_text and turns[0].answer.finish == "stop"
    return is_ordinary and downstream.layout.is_text_alone and bool(rest.strip())


class _Gateway:
    """Compares the answer that went in with the one that came out, in whatever dialects."""

    def __init__(
        self, comparison: Comparison, downstream: Downstream, reading: Reading, turn: Delivered
    ) -> None:
        assert reading.dialect.writer
        self._comparison, self._downstream, self._dialect = comparison, downstream, reading.dialect
        self._turn, self._sent = turn, turn.answer
        self._holdable = reading.dialect.writer.fit(turn.answer)
        self._got = reading.answer

    def compare(self) -> None:
        self._comparison.has_compared = True
        if self._holdable.joined("reasoning").strip():
            self._compare_part("reasoning")
        if self._sent.joined("refusal").strip():
            self._compare_part("refusal")
        self._compare_signatures()
        if self._sent.finish == "stop":
            self._compare_calls()
        self._compare_usage()

    def _compare_part(self, kind: Kind) -> None:
        """It may come as text, or in a member that the dialect's own provider does not have."""
        shown = OutputText.literal(self._got.joined(kind))
        elsewhere = self._downstream.written.fidelity(whole_part(self._sent, kind))
        if shown.text.strip() or elsewhere < Fidelity.WORDS:
            self._add(compare_text(self._sent, kind, shown, Tolerance(beside="nothing")))

    def _compare_signatures(self) -> None:
        """One may come in any member."""
        signed, body = {part.signature for part in self._sent.parts}, self._downstream.written.text
        holdable = (part for part in self._holdable.parts if part.signature in signed)
        lacking = [part for part in holdable if (part.signature or "") not in body]
        self._add(compare_signatures(lacking, self._got.parts))

    def _compare_calls(self) -> None:
        sent, got, ask = self._sent.calls, self._got.calls, self._downstream.relayed.ask
        run_by_provider = {part.id for part in self._sent.of_kind("server-call")} - {None}
        mistaken = [call for call in got if call.id in run_by_provider]
        if self._sent.of_kind("code") and not sent:
            mistaken = got
        if mistaken:
            how = "turns a call that the provider ran into one for the client"
            self._add(Mismatch("call", how, "no call for the client", call_text(mistaken[0])))
            return
        # A service that offers tools of its own need not show their calls.
        if not got and not (ask and ask.tools):
            return
        # A gateway may give ids of its own, so long as each call has one.
        ids = {call.id for call in got} - {None, ""}
        lacks_ids = self._dialect.needs_call_ids and len(ids) < len({call.id for call in sent})
        self._add(compare_calls(sent, got, ids=lacks_ids))

    def _compare_usage(self) -> None:
        got, ask = self._got.usage, self._downstream.relayed.ask
        if self._sent.usage and (got or (ask and ask.wants_usage)):
            shown: dict[Count, object] = {"input": got and got.input, "output": got and got.output}
            self._add(compare_counts(self._comparison.counts, shown))

    def _add(self, mismatch: Mismatch | None) -> None:
        help = _PASS_ON if mismatch and mismatch.topic == "answer" else None
        self._comparison.add(mismatch, "the service", self._turn, help=help)
