"""What a program's runs show of how it takes broken, endless and merely unusual streams."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.excerpt import shorten
from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.facts import Consumed, Deviation, Missed, Raised, Stack
from streamdoctor.rules.probed.timeline import WatchedResponse, evidence, location
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run
from streamdoctor.scenarios.faults import fault_of

_SHAPE_ERRORS = ("AttributeError", "IndexError", "KeyError", "TypeError")
_HOW_TO_BOUND_IN_NODE = "pass `AbortSignal.timeout(ms)` as the call's signal, and limit its size"


@rule("warning", "treat a stream as failed unless its terminal event says that it finished")
def failure_ignored(run: Run) -> Iterator[Hit]:
    """The stream failed or was truncated, and the program carried on as if it had finished.

    No exception reached the program, no span has an error, and it exited 0. Most SDKs raise
    nothing when a body ends early, or on `response.failed`, so half an answer passes for a whole
    one. A program that checks for the terminal event and only logs its absence gets this warning
    too, since that cannot be seen from outside. For a service it is an error, and means that its
    response ended just as it does after a whole answer.

    Bad:

        text = "".join(chunk.choices[0].delta.content or "" for chunk in stream)

    Good:

        for chunk in stream:
            for choice in chunk.choices:
                text += choice.delta.content or ""
                finish = choice.finish_reason or finish
        if finish in (None, "error"):
            raise RuntimeError("the answer is not whole")
    """
    if run.ran.hung or run.ran.was_stopped:
        return
    if run.downstream:
        from streamdoctor.rules.service.failures import passed_on_as_success

        yield from passed_on_as_success(run, run.downstream)
        return
    for response in run.timeline.responses:
        how = _how_it_failed(response)
        was_missed = response.served is None and run.facts.all(Missed)
        if not how or was_missed or not response.opened.is_traced:
            continue
        if not _was_retried(run, response) and not _was_noticed(run, response):
            message = f"the stream {how}, and the program showed no sign of it"
            hit = _hit_at(response.opened.stack, message, run.ran.event)
            yield replace(hit, call=response.opened.call)
    if _passed_on_unwatched(run):
        yield Hit("the stream broke, and the program showed no sign of it", run.ran.event)
    elif skipped := _skipped_a_damaged_event(run):
        message = "an event was damaged, and the program dropped it with no sign"
        advice = "treat an event that cannot be read as a failure, since a delta may be lost"
        yield replace(run.hit_at_call(skipped.call, message), help=advice)


@rule(
    "warning",
    "set a read timeout, and a limit on the whole call's time or size",
    gives_way_to=("upstream-left-open",),
)
def consumer_unbounded(run: Run) -> Iterator[Hit]:
    """The program was still reading when a stalled or endless stream reached its bound.

    In production, nothing would end such a stream. SDK timeouts default to minutes, and a read
    timeout never stops a runaway, whose bytes keep coming. If the program has a higher limit of its
    own, raise `--stall-seconds` or `--runaway-bytes`.

    Bad:

        async for chunk in stream:
            ...

    Good:

        async with asyncio.timeout(5):
            async for chunk in stream:
                ...
    """
    by_call = {response.opened.call: response for response in run.timeline.responses}
    for served in run.timeline.calls.values():
        response, bound = by_call.get(served.call), served.bound
        # A leaked response is open at the bound too, though nobody is reading it.
        if bound and (response is None or response.broke or run.downstream or bound.was_slow):
            state = "waiting" if bound.kind == "stall" else "reading"
            message = f"the program was still {state} after {bound.limit} of a {bound.kind}"
            hit = _hit_at(response.opened.stack if response else (), message)
            is_in_node = response and response.opened.client
            yield replace(hit, help=_HOW_TO_BOUND_IN_NODE) if is_in_node else hit


@rule("error", "make every wait end when the stream does, or allow the program more time")
def consumer_hung(run: Run) -> Iterator[Hit]:
    """The program did not exit in the time allowed, and was ended with its children.

    The usual cause is a wait for a terminal event that a broken stream never sends. The leaks of
    such a run are not checked, since the program never got to its cleanup.

    Bad:

        for chunk in stream:
            queue.put(chunk)
        queue.put(END)  # the reader waits for ever if the loop raises

    Good:

        try:
            for chunk in stream:
                queue.put(chunk)
        finally:
            queue.put(END)
    """
    if any(served.bound and served.bound.was_slow for served in run.timeline.calls.values()):
        return
    if run.ran.hung and run.downstream:
        yield Hit("the service left its response open after the provider's had ended")
    elif run.ran.hung:
        yield Hit(f"the program was still running after {run.ran.hung}")


@rule("error", "parse the body with an SSE parser")
def consumer_framing(run: Run) -> Iterator[Hit]:
    """The program's result changes when the same events are framed another legal way.

    Servers and proxies may end lines with CRLF, send comments as keep-alives, and leave out the
    space after `data:`. This fires only if two runs on the unchanged stream agree.

    Bad:

        for block in body.split("\\n\\n"):
            event = json.loads(block.removeprefix("data: "))

    Good:

        for sse in httpx_sse.EventSource(response).iter_sse():
            event = sse.json()
    """
    return _deviation(run, "framing", "with the same events framed another way")


@rule("error", "buffer the bytes, and decode and parse only whole events")
def consumer_read_boundary(run: Run) -> Iterator[Hit]:
    """The program's result changes when the same bytes arrive in other reads.

    A read can end inside an event, or inside a character. On a laptop each read is usually one
    event, so the bug first shows behind a proxy. This fires only if two runs on the unchanged
    stream agree.

    Bad:

        for data in response.iter_bytes():
            event = json.loads(data.decode().removeprefix("data: "))

    Good:

        for sse in httpx_sse.EventSource(response).iter_sse():
            event = sse.json()
    """
    return _deviation(run, "reads", "with the same bytes in other reads")


@rule(
    "error",
    "allow for events with no choices, no delta, no parts or empty arguments",
    gives_way_to=("consumer-framing", "consumer-read-boundary"),
)
def consumer_shape_assumed(run: Run) -> Iterator[Hit]:
    """The program died of a missing key, index or attribute while it read a healthy stream.

    Not every event has content. A chat stream's usage and content-filter chunks have an empty
    `choices`, and a delta may have no text.

    Bad:

        text += chunk.choices[0].delta.content

    Good:

        for choice in chunk.choices:
            text += choice.delta.content or ""
    """
    raised = run.facts.all(Raised)
    is_as_recorded = run.ran.delivery == "cut-short" and not run.ran.fault
    if not (raised and run.ran.has_failed and (run.ran.is_whole or is_as_recorded)):
        return
    # The last exception, where the program's own code raised it.
    own = next((fact for fact in reversed(raised) if not fact.out_of), None)
    if not own or own.error != raised[-1].error or own.error not in _SHAPE_ERRORS:
        return
    if any(_is_being_read(response, own.at) for response in run.timeline.responses):
        yield _hit_at((own.place,), f"a healthy stream made the program raise {own.error}")


def _hit_at(stack: Stack, message: str, event: int | None = None) -> Hit:
    return Hit(message, event, evidence=evidence(stack), location=location(stack))


def _deviation(run: Run, varied: str, circumstance: str) -> Iterator[Hit]:
    deviation, profile = run.facts.first(Deviation), run.facts.first(Profile)
    if deviation and deviation.varied == varied:
        yield Hit(f"the program {deviation.how} {circumstance}", evidence=deviation.evidence)
        return
    fault = fault_of(run.ran.fault)
    is_varied = fault and fault.varies == varied
    if not (is_varied and run.ran.is_whole and profile and profile.has_failed is False):
        return
    evidence = tuple(filter(None, [shorten(run.ran.last_error, 100)]))
    if run.downstream and run.downstream.failure:
        yield Hit(f"the service {run.downstream.failure} {circumstance}", evidence=evidence)
    elif run.ran.has_failed:
        how = f"raised {run.ran.error}" if run.ran.error else f"exited {run.ran.exit_code}"
        yield Hit(f"the program {how} {circumstance}", evidence=evidence)


def _how_it_failed(response: WatchedResponse) -> str | None:
    if response.opened.status >= 400:
        return f"was refused with HTTP {response.opened.status}"
    if response.read_an_error:
        return "reported an error"
    if response.broke:
        return "broke off"
    return "ended with no terminal event" if response.ended_short else None


def _passed_on_unwatched(run: Run) -> bool:
    """With no probe, the only signs are the exit code, a span, and words that it seldom prints."""
    if not run.facts.first(Profile) or run.ran.exit_code != 0 or run.program_spans.have_error:
        return False
    from streamdoctor.rules.witness.comparing import says_anything_new

    broken = (
        each for each in run.timeline.unwatched_calls() if each.has_failed or each.is_truncated
    )
    is_unmended = any(not _was_asked_again(run, each.call) for each in broken)
    return is_unmended and not run.ran.is_whole and not says_anything_new(run.facts)


def _skipped_a_damaged_event(run: Run) -> Exchange | None:
    """Such a stream still ends as it should, so the answer passes for a whole one."""
    if not run.facts.first(Profile) or not run.ran.has_succeeded or run.program_spans.have_error:
        return None
    from streamdoctor.rules.witness.comparing import says_anything_new

    ended = {call for call, served in run.timeline.calls.items() if not served.has_failed}
    traced = {each.opened.call for each in run.timeline.responses if each.opened.is_traced}
    for each in run.facts.all(Exchange):
        if not (each.is_lost and each.answer and each.answer.finish and each.call in ended):
            continue
        # If no exception reached the program, what stands on standard error is a library's log.
        may_have_seen_it = each.call not in traced or bool(run.facts.all(Raised))
        if not says_anything_new(run.facts, on_stderr_too=may_have_seen_it):
            return each
    return None


def _was_asked_again(run: Run, call: int) -> bool:
    """The last attempt is the one that counts."""
    return any(each.call == call and each.was_retried for each in run.facts.all(Exchange))


def _was_retried(run: Run, response: WatchedResponse) -> bool:
    if _was_asked_again(run, response.opened.call):
        return True
    # After an error status, a program may turn to another model.
    has_later = any(each.opened.at > response.opened.at for each in run.timeline.responses)
    return response.opened.status >= 400 and has_later


def _was_noticed(run: Run, response: WatchedResponse) -> bool:
    """An exception reached the program, a span has an error, or the exit code is not 0."""
    if run.program_spans.have_error or run.ran.exit_code != 0:
        return True
    if run.facts.first(Consumed):
        return bool(run.ran.error)
    return any(_follows_failure(raised, response) for raised in run.facts.all(Raised))


def _follows_failure(raised: Raised, response: WatchedResponse) -> bool:
    if response.read_an_error:
        return response.has_error_within(raised.progress.get(response.opened.id, -1))
    return raised.at > (response.broke or response.ended_short or response.opened).at


def _is_being_read(response: WatchedResponse, at: int) -> bool:
    has_begun = any(read.at < at for read in response.reads)
    return has_begun and not any(release.at < at for release in response.releases)
