"""The witness of a service's downstream, which must have the text exactly as it was sent.

A gateway must keep all else that its dialect can hold, and another service what its profile has.
"""

import html
import re
from dataclasses import replace

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.answer import Answer, Kind
from streamdoctor.model.showing import Fidelity, OutputText, letters
from streamdoctor.rules.service.downstream import NOTHINGS, Downstream
from streamdoctor.rules.witness import output
from streamdoctor.rules.witness.calls import first_change
from streamdoctor.rules.witness.comparison import (
    Comparison,
    Delivered,
    Mismatch,
    Topic,
    call_text,
    whole_part,
)

_STRAY_NOTHINGS = re.compile(f"(?:{'|'.join(NOTHINGS)})+")
_SEND_AS_JSON = "send each delta on as it is; in SSE, JSON keeps its newlines and spaces safe"
_PASS_ON = "pass on each part of the answer that the client's API has a place for"


def compare(comparison: Comparison, downstream: Downstream) -> None:
    turns = [each for each in comparison.delivered if each.exchange.is_stream]
    is_whole = all(not each.is_broken or each.was_retried for each in downstream.exchanges)
    if not turns or not is_whole or downstream.failure:
        return
    was_retried = any(each.is_broken for each in downstream.exchanges)
    if downstream.relayed.ending == "client-left" or (was_retried and downstream.unusual):
        return  # A service that tries again may tell its client to start again.
    _compare_text(comparison, downstream, turns)
    reading, ask = downstream.reading, downstream.relayed.ask
    if reading and reading.dialect.writer and ask and len(turns) == 1:
        _Gateway(comparison, downstream, reading, turns[0]).compare()
    else:
        output.compare(comparison, downstream.written, compared={"text"})
        # That witness would quote the last line for want of the counts, and here that is any value.
        comparison.mismatches = [
            replace(each, got="") if each.topic == "usage" and each.is_loss else each
            for each in comparison.mismatches
        ]


def _compare_text(comparison: Comparison, downstream: Downstream, turns: list[Delivered]) -> None:
    answers = [each for each in turns if not downstream.is_aside(each.exchange)]
    turn, layout = (answers or turns)[-1], downstream.layout
    part, got = whole_part(turn.answer, "text"), downstream.text
    sent = part.value.strip()
    if not sent or not (layout.text_at or layout.dialect):
        return
    comparison.has_compared = True
    if not got.strip() and turn.answer.finish != "stop":
        return
    written = OutputText(got)
    # Raw data has no way to hold a newline but an escape of the service's own.
    is_raw = not layout.dialect and "." not in (layout.text_at or "")
    spellings = [got, *written.spellings, _without_tags(got)] if is_raw else [got]
    holding = next((text for text in spellings if sent in text), None)
    if holding is None:
        texts = turn.answer.of_kind("text")
        if len(texts) > 1 and all(each.value.strip() in got for each in texts):
            return
        how = "changes" if got.strip() else "loses"
    elif written.has_doubled(part) and len(turns) == 1:
        how = "doubles"
    elif _has_additions(holding.replace(sent, "", 1), downstream, turns):
        how = "adds to"
    else:
        return
    message = f"the service {how} the text"
    help = _SEND_AS_JSON if is_raw and how == "changes" else None
    mismatch = Mismatch("answer", message, sent, got.strip(), turn.exchange.call, help=help)
    comparison.mismatches.append(mismatch)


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
        self._call = turn.exchange.call
        self._sent: Answer = turn.answer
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
        sent, got = self._sent.joined(kind).strip(), self._got.joined(kind).strip()
        parts = self._sent.of_kind(kind)
        if got == sent or (len(parts) > 1 and letters(got) == letters(sent)):
            return
        if got:
            self._note("answer", f"changes the {kind}", sent, got)
        elif self._downstream.written.fidelity(whole_part(self._sent, kind)) < Fidelity.WORDS:
            self._note("answer", f"loses the {kind}", sent, got)

    def _compare_signatures(self) -> None:
        signed = {part.signature for part in self._sent.parts}
        for part in self._holdable.parts:
            signature = part.signature
            if signature and signature in signed and signature not in self._downstream.written.text:
                got = next((each.signature for each in self._got.parts if each.signature), "")
                self._note("answer", f"{'changes' if got else 'loses'} a signature", signature, got)
                return

    def _compare_calls(self) -> None:
        sent, got, ask = self._sent.calls, self._got.calls, self._downstream.relayed.ask
        run_by_provider = {part.id for part in self._sent.of_kind("server-call")} - {None}
        mistaken = [call for call in got if call.id in run_by_provider]
        if self._sent.of_kind("code") and not sent:
            mistaken = got
        if mistaken:
            how = "turns a call that the provider ran into one for the client"
            self._note("call", how, "no call for the client", call_text(mistaken[0]))
            return
        # A service that offers tools of its own need not show their calls.
        if not got and not (ask and ask.tools):
            return
        # A gateway may give ids of its own, so long as each call has one.
        ids = {call.id for call in got} - {None, ""}
        lacks_ids = self._dialect.needs_call_ids and len(ids) < len({call.id for call in sent})
        if change := first_change(sent, got, ids=lacks_ids):
            self._note("call", change.how, change.sent, change.got)

    def _compare_usage(self) -> None:
        sent, got, ask = self._sent.usage, self._got.usage, self._downstream.relayed.ask
        if not sent or not (got or (ask and ask.wants_usage)):
            return
        counts = self._comparison.counts
        if not got or got.input not in counts("input") or got.output not in counts("output"):
            how = "changes" if got and (got.input or got.output) else "loses"
            shown = f"{got.input} input, {got.output} output" if got else ""
            right = f"{sent.input} input, {sent.output} output"
            self._note("usage", f"{how} the token counts", right, shown)

    def _note(self, topic: Topic, how: str, sent: str, got: str) -> None:
        mismatch = Mismatch(topic, f"the service {how}", sent, got, self._call)
        if topic == "answer":
            mismatch = replace(mismatch, help=_PASS_ON)
        self._comparison.mismatches.append(mismatch)
