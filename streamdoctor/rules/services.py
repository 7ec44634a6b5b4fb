"""What only a program that outlives an answer can get wrong: a service, or a terminal chat."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.excerpt import shorten
from streamdoctor.model.services import HeldBack, LeftOpen, Neighbour, ServiceResponse
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run


@rule("error", "close the provider's stream in a `finally`, and stop when the client leaves")
def upstream_left_open(run: Run) -> Iterator[Hit]:
    """A call to the provider stayed open after a service's response was over, or after Ctrl-C.

    The model goes on writing, and is paid for, while nobody reads it. Under `disconnect` the
    stand-in keeps sending deltas, so a service that notices only when it next writes is in time.

    Bad:

        task = asyncio.create_task(pump(stream, queue))

    Good:

        async with stream:
            async for chunk in stream:
                yield frame(chunk)
    """
    relayed = run.facts.first(ServiceResponse)
    has_left = relayed and relayed.ending == "client-left"
    since = "the client left" if has_left else "the service ended its response"
    help = None
    if relayed is None:
        since, help = "Ctrl-C", "close the provider's stream when the user interrupts the answer"
    for call in run.facts.all(LeftOpen):
        message = f"the call to the provider was still open {call.seconds:g} s after {since}"
        yield replace(run.hit_at_call(call.call, message), help=help)


@rule("error", "undo in a `finally` all that an answer in progress holds, such as a lock or a flag")
def stuck_after_stop(run: Run) -> Iterator[Hit]:
    """The user stopped an answer, and the program lived on but did not answer the next question.

    It does answer a second question when the first was not stopped. Under `disconnect`, the user
    presses Ctrl-C, or closes the socket or the tab, and then asks again.

    Bad:

        self.is_answering = True
        await self.stream_answer()
        self.is_answering = False

    Good:

        async with self.answering:
            await self.stream_answer()
    """
    yield from run.mismatched("next")


@rule("error", "write and flush each delta; turn off compression and any proxy's buffering")
def stream_buffered(run: Run) -> Iterator[Hit]:
    """A service sent none of a text until the provider had sent more of it.

    Its users watch an empty screen, and then get the answer at once. The stand-in sends a third of
    the text, and holds back the rest until the first word has come out. Tool calls may wait until
    they are whole.

    Bad:

        frames = [frame(chunk) async for chunk in stream]

    Good:

        async for chunk in stream:
            yield frame(chunk)
    """
    for held in run.facts.all(HeldBack):
        if not held.came_out:
            shown = f"sent  {shorten(held.sent, 64)}", f"got   (none of it in {held.seconds:g} s)"
            yield Hit(
                "the service holds the text back while the provider is sending it", None, 1, shown
            )


@rule("error", "keep each request's buffer and writer in the request, and not in a shared object")
def streams_mixed(run: Run) -> Iterator[Hit]:
    """Part of one client's answer came out in the response to another.

    One user then reads what was meant for another. Under `concurrent`, two requests are half way
    through their answers at once, and each answer has words that appear in no other.

    Bad:

        self.text += delta

    Good:

        text += delta
    """
    relayed, other = run.facts.first(ServiceResponse), run.facts.first(Neighbour)
    if relayed and other:
        strays = [marker for marker in other.markers if marker in relayed.body.lower()]
        strays += [marker for marker in other.own_markers if marker in other.body.lower()]
        if strays:
            shown = (f"the other client's words: {', '.join(strays)}",)
            yield Hit("one client got part of another's answer", evidence=shown)
