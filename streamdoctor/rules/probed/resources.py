"""What a probed program had to close or clean up, how that went, and whose fault it is."""

from collections.abc import Iterator

from streamdoctor.model.excerpt import printable
from streamdoctor.model.facts import (
    Consumed,
    Dropped,
    Generator,
    HandleClosed,
    Hook,
    HookRan,
    KeptAlive,
    Raised,
    Read,
    SpanBlind,
    SpanEnded,
    SpanStarted,
    TaskAbandoned,
)
from streamdoctor.model.observation import PROGRAM, Cause, Observation, Resource
from streamdoctor.rules.probed.timeline import Timeline, WatchedResponse, evidence, location

# They hand the response to their caller, and it is the caller's to close.
HTTP_CLIENTS = ("aiohttp", "httpx", "httpx2", "requests", "urllib3")
_HAVE_NO_WITH = ("httpx", "httpx2")


def is_all_closed(seen: Observation) -> bool:
    """Whether a service has closed all that it opened, so that waiting could change no verdict."""
    if any(response.closed_by == "never" for response in Timeline(seen).responses):
        return False
    own = {each.id for each in seen.all(Generator) if each.owner == PROGRAM}
    if any(each.cause == "never" and each.id in own for each in seen.all(Dropped)):
        return False
    have_hooks_run = all(seen.about(hook.id, HookRan) for hook in seen.all(Hook))
    spans = seen.all(SpanStarted)
    return have_hooks_run and all(seen.about(span.id, SpanEnded, SpanBlind) for span in spans)


def resources(timeline: Timeline) -> Iterator[Resource]:
    facts = timeline.facts
    responses = [each for each in timeline.responses if timeline.is_settled(each.opened)]
    leaked = [response for response in responses if response.closed_by != "explicit"]
    leaked_through = {id for each in leaked for read in each.reads for id in read.generators}
    for response in responses:
        yield Resource(
            kind="response",
            label="the response",
            closed_by=response.closed_by,
            location=location(response.opened.stack),
            evidence=evidence(response.opened.stack),
            blame=_blame(facts, response),
            is_async=response.opened.is_async,
            held_by=_holder(facts, response),
            closers=_closers(response),
            opener=None if response.libraries else response.opened.opener,
            is_in_abandoned_task=_is_in_abandoned_task(facts, response),
            node_client=response.opened.client,
            kept_process_alive=bool(facts.about(response.opened.id, KeptAlive)),
        )
    for generator in filter(timeline.is_settled, facts.all(Generator)):
        # Libraries drop their own generators in correct programs too.
        has_leaked = generator.id in leaked_through
        # So does an HTTP client with the body of a program's own transport, which it closes apart.
        is_a_transports = generator.consumer in HTTP_CLIENTS and not has_leaked
        if generator.owner == PROGRAM and not is_a_transports:
            yield from _generator(facts, generator, has_leaked)
    if responses:
        yield from _hooks(timeline, _blame(facts, (leaked or responses)[-1]))


def _holder(facts: Observation, response: WatchedResponse) -> str | None:
    """The generator that opened the response, if it was left with its cleanup pending."""
    if not response.opened.stack:
        return None
    opener = response.opened.stack[0].function
    for id in (id for read in response.reads for id in read.generators):
        for dropped in facts.about(id, Dropped):
            if dropped.pending and dropped.pending.place.function == opener:
                return printable(f"{opener}()")
    return None


def _generator(facts: Observation, generator: Generator, has_leaked: bool) -> Iterator[Resource]:
    dropped = next(iter(facts.about(generator.id, Dropped)), None)
    if not dropped:
        return
    name = printable(f"{generator.name}()")
    if dropped.pending or has_leaked:
        yield Resource(
            kind="iterator",
            label=f"the generator {name}",
            closed_by=dropped.cause,
            location=location(generator.stack),
            evidence=evidence(generator.stack),
            blame=generator.consumer,
            is_async=generator.is_async,
        )
    if pending := dropped.pending:
        yield Resource(
            kind="cleanup",
            label=f"the cleanup of the `{printable(pending.keyword)}` in {name}",
            closed_by=dropped.cause,
            location=location((pending.place,)),
            evidence=evidence((pending.place,)),
            blame=generator.consumer,
            held_by=name,
        )


def _hooks(timeline: Timeline, blame: str) -> Iterator[Resource]:
    """A framework's own hooks count only in a program that has none."""
    hooks = list(filter(timeline.is_settled, timeline.facts.all(Hook)))
    for hook in [hook for hook in hooks if hook.owner == PROGRAM] or hooks:
        runs = timeline.facts.about(hook.id, HookRan)
        whose = "the" if hook.owner == PROGRAM else f"{hook.library}'s"
        name = "" if hook.name == "<lambda>" else f" {hook.name}()"
        yield Resource(
            kind="cleanup",
            label=printable(f"{whose} cleanup hook{name}"),
            closed_by=runs[0].cause if runs else "never",
            location=location(hook.stack),
            evidence=evidence(hook.stack),
            blame=blame,
        )


def _closers(response: WatchedResponse) -> tuple[str, ...]:
    """The methods that close what the program holds, as far as they are known."""
    libraries = response.libraries
    if libraries and libraries[0] in HTTP_CLIENTS:
        enter, close = ("__enter__", "close")
        if response.opened.is_async:
            enter, close = ("__aenter__", "aclose")
        return (close,) if libraries[0] in _HAVE_NO_WITH else (enter,)
    return (response.reads[-1].closers if response.reads else None) or ()


def _blame(facts: Observation, response: WatchedResponse) -> str:
    """A library's fault, if its stream or its call was over and the response still leaked."""
    libraries = [name for name in response.libraries if name not in HTTP_CLIENTS]
    if not libraries:
        return PROGRAM
    if response.opened.status >= 400:
        return printable(libraries[-1])  # An SDK never hands such a response to its caller.
    for raised in facts.all(Raised):
        is_latest = list(raised.progress)[-1:] == [response.opened.id]
        if is_latest and raised.out_of and raised.out_of in libraries:
            return printable(raised.out_of)
    if _was_cancelled(response, "explicit") or _was_finished(facts, response):
        return printable(libraries[0])
    return PROGRAM


def _was_cancelled(response: WatchedResponse, cause: Cause) -> bool:
    return any(stop.how == "cancelled" and stop.cause == cause for stop in response.stops)


def _is_in_abandoned_task(facts: Observation, response: WatchedResponse) -> bool:
    """The response was still open when the event loop had to cancel the task that read it."""
    for abandoned in facts.about(response.opened.id, TaskAbandoned):
        if all(release.at > abandoned.at for release in response.releases):
            return True
    return _was_cancelled(response, "loop-shutdown")


def _was_finished(facts: Observation, response: WatchedResponse) -> bool:
    """The library's stream was closed by whoever held it or ran out, or its call returned."""
    if not response.reads:
        return False
    read = response.reads[-1]
    if facts.first(Consumed) and not read.in_program:
        return True  # streamdoctor itself held it.
    if _was_dropped_with_own_generator(facts, read):
        return False
    if facts.about(response.opened.id, HandleClosed):
        return True
    # Python's tidying up ends a generator or a call too, but the program did not ask for that.
    if _is_in_abandoned_task(facts, response):
        return False
    if read.handle:
        return not facts.about(read.handle, Dropped)
    return read.is_one_call


def _was_dropped_with_own_generator(facts: Observation, read: Read) -> bool:
    own = [each.id for each in facts.all(Generator) if each.owner == PROGRAM]
    return any(facts.about(id, Dropped) for id in read.generators if id in own)
