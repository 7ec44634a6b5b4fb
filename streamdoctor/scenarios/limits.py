"""Ending an answer where its request says: at a stop sequence, or at the token limit."""

from dataclasses import replace

from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.ask import ModelRequest


def within_limits(answer: Answer, ask: ModelRequest) -> Answer:
    """Each delta of text is at least one token."""
    for at, part in enumerate(answer.parts):
        if part.kind != "text":
            continue
        places = {each: part.value.find(each) for each in ask.stop_sequences if each in part.value}
        if places:
            first = min(places, key=places.__getitem__)
            cuts = tuple(cut for cut in part.cuts if cut < places[first])
            part = replace(part, value=part.value[: places[first]], cuts=cuts)
            answer = replace(_ending_with(answer, at, part), stopped_at=first)
        if ask.max_tokens and len(part.deltas) > ask.max_tokens:
            answer = _ending_with(answer, at, part.with_deltas(part.deltas[: ask.max_tokens]))
            return at_token_limit(answer, ask)
        if places:
            break
    return at_token_limit(answer, ask) if answer.finish == "length" else answer


def at_token_limit(answer: Answer, ask: ModelRequest) -> Answer:
    usage = answer.usage
    if usage and ask.max_tokens:
        usage = replace(
            usage, output=ask.max_tokens, reasoning=min(usage.reasoning, ask.max_tokens)
        )
    return replace(answer, finish=answer.finish and "length", usage=usage, stopped_at=None)


def _ending_with(answer: Answer, at: int, last: Part) -> Answer:
    return replace(answer, parts=(*answer.parts[:at], last))
