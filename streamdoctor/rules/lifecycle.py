"""Things that the consumer left for a finalizer to close, or for nobody."""

from collections.abc import Iterator

from streamdoctor.model.exchanges import Profile
from streamdoctor.model.observation import CAUSE_PHRASES, PROGRAM, Resource, ResourceKind
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run

# What a crash leaves open is part of that crash.
CRASHES = ("program-failed", "consumer-shape-assumed", "consumer-framing", "consumer-read-boundary")
_HOW_TO_CLOSE_IN_NODE = {
    "fetch": "in a `finally`, call `abort()` on its AbortController, or `cancel()` on its reader",
    "undici": "in a `finally`, call `abort()` on its AbortController, or `destroy()` on its body",
    "http": "in a `finally`, call `abort()` on its AbortController, or `destroy()` on the response",
}
_HOW_TO_CLOSE_BY_OPENER = {
    "urlopen": "read it inside `with urlopen(...) as response:`",
    "getresponse": "read it inside `with connection.getresponse() as response:`",
}


@rule("error", "read it inside `async with stream:`", gives_way_to=CRASHES)
def response_unclosed(run: Run) -> Iterator[Hit]:
    """The consumer stopped reading, and did not close the HTTP response.

    The connection stays out of its pool, and the provider goes on generating and billing, until a
    finalizer closes it. A response is fine if any close was explicit, or if its body ended or
    failed while it was being read. It is only a warning if the response was closed when its last
    reference went away, which CPython does promptly unless a traceback or a cycle holds it. It is
    also a warning if it was closed along with the whole HTTP client, which is prompt only if each
    call has a client of its own. So is a response with nothing but its tail unread, and one that is
    open as the process dies of the stream's failure.

    Bad:

        stream = await client.chat.completions.create(..., stream=True)
        async for chunk in stream:
            if enough(chunk):
                break

    Good:

        async with await client.chat.completions.create(..., stream=True) as stream:
            async for chunk in stream:
                if enough(chunk):
                    break
    """
    return _left_open(run, "response", "was never closed", "read it inside `with stream:`")


@rule("error", "iterate inside `async with contextlib.aclosing(...)`", gives_way_to=CRASHES)
def iterator_unclosed(run: Run) -> Iterator[Hit]:
    """A generator that reads the stream was left suspended.

    Leaving a loop does not close its iterator, so a `with` inside the generator protects nothing
    until somebody closes the generator too. In a program, this fires for the program's own
    generators, when one has a `finally` or `with` to finish or a response leaked through it.

    Bad:

        async for piece in tokens():
            if enough(piece):
                break

    Good:

        async with contextlib.aclosing(tokens()) as pieces:
            async for piece in pieces:
                if enough(piece):
                    break
    """
    sync_help = "iterate inside `with contextlib.closing(...)`"
    return _left_open(run, "iterator", "was never closed", sync_help)


@rule(
    "error",
    "close the stream on every way out, and run its cleanup in a `finally`",
    gives_way_to=CRASHES,
)
def cleanup_skipped(run: Run) -> Iterator[Hit]:
    """A cleanup hook, or a generator's `finally` or `with`, ran only in a finalizer or not at all.

    Cleanup is where usage is saved, locks are released and spans are ended. A finalizer runs it
    late, in another context, and without the error that stopped the stream.

    Bad:

        try:
            update = await anext(source)
        except Exception:
            await run_cleanup()
            raise
        return transform(update)  # nothing cleans up if this raises

    Good:

        try:
            return transform(await anext(source))
        except BaseException:
            await run_cleanup()
            raise
    """
    return _left_open(run, "cleanup", "never ran")


def _left_open(
    run: Run, kind: ResourceKind, never: str, sync_help: str | None = None
) -> Iterator[Hit]:
    for resource in run.resources:
        cause = resource.closed_by
        if resource.kind != kind or cause == "explicit":
            continue
        fate = never if cause == "never" else f"was left to {CAUSE_PHRASES[cause]}"
        if resource.kept_process_alive:
            fate += ", and kept the process alive"
        yield Hit(
            f"{resource.label} {fate}",
            event=run.ran.event,
            evidence=resource.evidence,
            severity="warning" if _is_harmless(run, resource) else None,
            follows_from="iterator-unclosed" if resource.held_by or kind == "response" else None,
            help=_help(resource, sync_help),
            location=resource.location,
            blame=resource.blame,
        )


def _is_harmless(run: Run, resource: Resource) -> bool:
    """It was closed promptly, or the process died of the failure, or only the tail was unread."""
    if resource.closed_by in ("refcount", "client"):
        return True
    if resource.kind == "cleanup" and resource.closed_by == "never" and not resource.held_by:
        return False  # A hook does more than the end of the process will.
    has_died = bool(run.ran.exit_code) and not run.ran.is_whole
    return has_died or (not resource.kept_process_alive and _has_read_every_finish(run))


def _has_read_every_finish(run: Run) -> bool:
    """A client may have received more than the program took, so its output has to agree."""
    profile = run.facts.first(Profile)
    leaked = [each for each in run.timeline.responses if each.closed_by != "explicit"]
    if not (leaked and profile) or profile.shows_only_openings or run.ran.was_stopped:
        return False
    ends = ((each.bytes, each.served and each.served.finish_end) for each in leaked)
    return all(end and read >= end for read, end in ends)


def _help(resource: Resource, sync_help: str | None) -> str | None:
    if resource.blame not in (None, PROGRAM):
        return f"the fault is in {resource.blame}, not in the program: upgrade it or report this"
    if resource.node_client:
        return _HOW_TO_CLOSE_IN_NODE[resource.node_client]
    if resource.held_by:
        return f"close the generator {resource.held_by} that holds it"
    if resource.is_in_abandoned_task:
        return "cancel the task that reads it, and await that task, before the event loop ends"
    if resource.opener:
        return _HOW_TO_CLOSE_BY_OPENER[resource.opener]
    if resource.closers is not None:
        return _how_to_close(resource.closers, is_async=resource.is_async)
    return None if resource.is_async else sync_help


def _how_to_close(closers: tuple[str, ...], *, is_async: bool) -> str:
    """Only a way that the stream has."""
    if is_async and "__aenter__" in closers:
        return "read it inside `async with stream:`"
    if "__enter__" in closers:
        return "read it inside `with stream:`"
    if "aclose" in closers and (is_async or "close" not in closers):
        return "read it inside `async with contextlib.aclosing(stream):`"
    if "close" in closers and is_async:
        return "call its `close()` in a `finally`, and await that if it is a coroutine"
    if "close" in closers:
        return "read it inside `with contextlib.closing(stream):`"
    return "read it to its end, or close it in a `finally`"
