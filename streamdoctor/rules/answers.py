"""Answers that a program did not end up with as they were sent."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from streamdoctor.model.exchanges import Exchange, Profile, Shaped
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run

# A timer may fire a little early, and a client may count from before the reply came.
_RETRY_SLACK = 0.1
_PARSE_WHOLE_EVENTS = (
    "buffer bytes across reads, and parse whole events as the format's standard says; "
    "if a library parses them, the fault is there"
)


@rule("error", "append every delta as it is, whatever else its event holds")
def answer_corrupted(run: Run) -> Iterator[Hit]:
    """Text, reasoning, its signature or a refusal was lost, doubled or changed.

    This is seen in the program's output, or in the request with which an agent carries on. A
    program is checked only for the values that it shows when it gets an ordinary answer. If it
    wraps or trims the text there, it may do so everywhere. Reasoning or a refusal that is not shown
    at all is a warning.

    Bad:

        if choice.finish_reason:
            break  # this chunk may carry the last delta too
        text += choice.delta.content or ""

    Good:

        text += choice.delta.content or ""
        finish = choice.finish_reason or finish
    """
    shaped, profile = run.facts.first(Shaped), run.facts.first(Profile)
    for hit in run.mismatched("answer"):
        is_misread = shaped and shaped.is_of_framing and profile and profile.shows_whole_text
        yield replace(hit, help=hit.help or _PARSE_WHOLE_EVENTS) if is_misread else hit


@rule("error", "tell calls apart by index and id, and append only their arguments")
def tool_call_corrupted(run: Run) -> Iterator[Hit]:
    """A call was lost, merged, split or not run, or its id, name or arguments changed.

    Servers differ in how they mark the call that a fragment belongs to: some leave out the index,
    give every call the same one, or repeat the id and name on each fragment. An agent that gets
    this wrong runs the wrong tool, or none. Declining to run a tool is fine, if a result says so.

    Bad:

        calls[piece.index].name += piece.function.name or ""

    Good:

        if piece.id and piece.id not in calls:
            calls[piece.id] = by_index[piece.index] = Call(piece.id, piece.function.name)
        by_index[piece.index].arguments += piece.function.arguments or ""
    """
    return run.mismatched("call")


@rule("error", "keep the last value of each count, from whichever event has it")
def usage_wrong(run: Run) -> Iterator[Hit]:
    """The token counts that the program shows are not the stream's.

    Costs and limits are worked out from them. A count may come in the last chunk, in a chunk of
    its own, or as a running total in every chunk. Input tokens are right with or without the
    cached ones, and an agent may show one turn's counts or their sum.

    Bad:

        output_tokens += chunk.usage.completion_tokens

    Good:

        if chunk.usage:
            output_tokens = chunk.usage.completion_tokens
    """
    return run.mismatched("usage")


@rule("warning", "wait for as long as the Retry-After header says")
def retry_too_soon(run: Run) -> Iterator[Hit]:
    """The program sent a request again before the time that a 429 had asked it to wait.

    Providers count refused requests against the limit too, so this keeps a client locked out.
    """
    exchanges = run.facts.all(Exchange)
    for refused, following in pairwise(exchanges):
        waited = following.time - refused.time
        if refused.was_retried and waited < (refused.retry_after or 0) - _RETRY_SLACK:
            message = f"the program retried at once, though asked to wait {refused.retry_after:g} s"
            yield run.hit_at_call(refused.call, message)
