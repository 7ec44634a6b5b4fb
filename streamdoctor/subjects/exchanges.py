"""Each call of a run as an exchange: what its request held, and what the reply meant."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from streamdoctor.dialects.asking import prompt_in
from streamdoctor.dialects.registry import dialect_at
from streamdoctor.model.ask import ModelRequest, Violation
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.records import CHECK, UNBROKEN
from streamdoctor.model.showing import OutputText, strings_in
from streamdoctor.net.standin import Call
from streamdoctor.scenarios.made_up.keys import digest_of
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.scenarios.shapes.steps import SOURCES
from streamdoctor.subjects.providers import ask_of

_LONGEST_RESULT = 2000


def was_retried(call: Call, turn: Turn, calls: Sequence[Call]) -> bool:
    """Whether the turn was broken, and a later call has the same key."""
    return turn.is_broken and any(each.key == call.key for each in calls[call.number :] if each.key)


def exchanges(answered: Sequence[tuple[Call, Turn]], calls: Sequence[Call]) -> Iterator[Exchange]:
    sent: list[str] = []
    for call, turn in answered:
        request = OutputText(call.request.body.decode(errors="replace"))
        wait = turn.script.response.headers.get("retry-after", "")
        finished = turn.reading.expected.finished
        ask = ask_of(call.request)
        yield Exchange(
            call=call.number,
            key=call.key,
            time=call.time - calls[0].time,
            ask=_in_brief(ask),
            answer=turn.answer,
            finish_reason=finished.reason if finished else None,
            size=sum(len(data) for _, data in turn.script.chunks),
            is_stream=turn.reading.is_stream,
            needs_call_ids=turn.reading.dialect.needs_call_ids,
            is_broken=turn.is_broken,
            was_retried=was_retried(call, turn, calls),
            retry_after=float(wait) if wait.isdecimal() else None,
            quoted=tuple(filter(request.has, sent)),
            prompt_digest=digest_of(prompt_in(call.request.json)) if ask else "",
            intended=turn.intact.answer if turn.intact and turn.outcome in UNBROKEN else None,
            citations=tuple(url for url in SOURCES if _holds(turn, url)),
            violations=violations_in(call, ask),
        )
        if turn.answer:
            sent += (
                value for each in turn.answer.calls for value in strings_in(parsed(each.value))
            )


def _holds(turn: Turn, text: str) -> bool:
    return turn.script.trace.source == CHECK and any(
        text.encode() in data for _, data in turn.script.chunks
    )


def violations_in(call: Call, ask: ModelRequest | None) -> tuple[Violation, ...]:
    """Leave out what a recorded request had too, since its provider accepted that."""
    dialect = dialect_at(call.path)
    if not (dialect and ask and call.script):
        return ()
    found, trace = dialect.violations(ask, call.request.json), call.script.trace
    recorded = parsed(trace.request.body or "") if found and trace.request else None
    if not isinstance(recorded, dict) or (trace.response and trace.response.status >= 400):
        return found
    accepted = {each.reason for each in dialect.violations(ask, recorded)}
    return tuple(each for each in found if each.reason not in accepted)


def _in_brief(ask: ModelRequest | None) -> ModelRequest | None:
    if ask is None:
        return None
    results = (replace(each, content=each.content[:_LONGEST_RESULT]) for each in ask.results)
    return replace(ask, tools=(), results=tuple(results), echo={})
