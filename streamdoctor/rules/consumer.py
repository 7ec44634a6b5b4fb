"""What a program's runs show of how it takes broken, endless and merely unusual streams."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.excerpt import shorten
from streamdoctor.model.exchanges import Profile
from streamdoctor.model.facts import Deviation, Raised, Stack
from streamdoctor.rules.made_up_words import failed_tool
from streamdoctor.rules.probed.timeline import WatchedResponse, evidence, location
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run
from streamdoctor.scenarios.faults import fault_of

_SHAPE_ERRORS = ("AttributeError", "IndexError", "KeyError", "TypeError")
_HOW_TO_BOUND_IN_NODE = "pass `AbortSignal.timeout(ms)` as the call's signal, and limit its size"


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
    if run.was_ended_in_runaway and not any(each.bound for each in run.timeline.calls.values()):
        message = f"the program was still reading after {run.ran.hung} of a runaway"
        yield run.hit_at_call(max(run.timeline.calls, default=0), message)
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
    such a run are not checked, since the program never got to its cleanup. A program that is still
    pausing between retries is only `not-checked`.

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
    if run.was_ended_in_runaway:
        return
    if run.ran.hung and run.downstream:
        yield Hit("the service left its response open after the provider's had ended")
    elif run.ran.hung and not run.is_backing_off:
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
    if failed_tool(run.facts):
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


def _is_being_read(response: WatchedResponse, at: int) -> bool:
    has_begun = any(read.at < at for read in response.reads)
    return has_begun and not any(release.at < at for release in response.releases)
