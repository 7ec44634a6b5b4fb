"""What a program's runs show of how it takes broken, endless and merely unusual streams."""

from collections.abc import Iterator

from streamdoctor.model.observation import Conduct
from streamdoctor.rules.rule import Hit, rule


@rule("warning", "treat a stream as failed unless its terminal event says that it finished")
def failure_ignored(conduct: Conduct) -> Iterator[Hit]:
    """The stream failed or was truncated, and the program carried on as if it had finished.

    No exception reached the program, no span has an error, and it exited 0. Most SDKs raise
    nothing when a body ends early, or on `response.failed`, so half an answer passes for a whole
    one. A program that checks for the terminal event and only logs its absence gets this warning
    too, since that cannot be seen from outside.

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
    for failure in conduct.failures:
        if not failure.noticed:
            yield Hit(
                f"the stream {failure.how}, and the program showed no sign of it",
                event=conduct.event,
                evidence=failure.evidence,
                location=failure.location,
            )


@rule("warning", "set a read timeout, and a limit on the whole call's time or size")
def consumer_unbounded(conduct: Conduct) -> Iterator[Hit]:
    """The program was still reading when a stall or a runaway reached its bound.

    In production nothing ends either. SDK timeouts default to minutes, and a read timeout never
    stops a runaway, whose bytes keep coming. If the program's own limit is higher than the bound,
    raise the bound.

    Bad:

        async for chunk in stream:
            ...

    Good:

        async with asyncio.timeout(5):
            async for chunk in stream:
                ...
    """
    for overrun in conduct.overruns:
        if overrun.kind != "hang":
            state = "waiting" if overrun.kind == "stall" else "reading"
            yield Hit(
                f"the program was still {state} after {overrun.limit} of a {overrun.kind}",
                evidence=overrun.evidence,
                location=overrun.location,
            )


@rule("error", "make every wait end when the stream does, or allow the program more time")
def consumer_hung(conduct: Conduct) -> Iterator[Hit]:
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
    for overrun in conduct.overruns:
        if overrun.kind == "hang":
            yield Hit(
                f"the program was still running after {overrun.limit}",
                evidence=overrun.evidence,
                location=overrun.location,
            )


@rule("error", "parse the body with an SSE parser")
def consumer_framing(conduct: Conduct) -> Iterator[Hit]:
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
    return _deviation(conduct, "framing", "with the same events framed another way")


@rule("error", "buffer the bytes, and decode and parse only whole events")
def consumer_read_boundary(conduct: Conduct) -> Iterator[Hit]:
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
    return _deviation(conduct, "reads", "with the same bytes in other reads")


@rule("error", "allow for events with no choices, no delta, no parts or empty arguments")
def consumer_shape_assumed(conduct: Conduct) -> Iterator[Hit]:
    """The program died of a missing key, index or attribute while it read a healthy stream.

    Not every event has content. A chat stream's usage and content-filter chunks have an empty
    `choices`, and a delta may have no text.

    Bad:

        text += chunk.choices[0].delta.content

    Good:

        for choice in chunk.choices:
            text += choice.delta.content or ""
    """
    if crash := conduct.crash:
        yield Hit(
            f"a healthy stream made the program raise {crash.error}",
            evidence=crash.evidence,
            location=crash.location,
        )


def _deviation(conduct: Conduct, varied: str, circumstance: str) -> Iterator[Hit]:
    deviation = conduct.deviation
    if deviation and deviation.varied == varied:
        yield Hit(f"the program {deviation.how} {circumstance}", evidence=deviation.evidence)
