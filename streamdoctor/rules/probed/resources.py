"""What a probed program had to close or clean up, how that went, and whose fault it is."""

from collections.abc import Iterator

from streamdoctor.model.excerpt import printable
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Resource
from streamdoctor.rules.probed.timeline import PROGRAM, Facts, WatchedResponse, evidence, location

# They hand the response to their caller, and it is the caller's to close.
_HTTP_CLIENTS = ("aiohttp", "httpx", "httpx2", "requests", "urllib3")


def resources(facts: Facts) -> Iterator[Resource]:
    responses = [response for response in facts.responses if facts.is_settled(response.opened)]
    leaked = [response for response in responses if response.closed_by != "explicit"]
    leaked_through = {id for each in leaked for read in each.reads for id in read["generators"]}
    for response in responses:
        stack = response.opened["stack"]
        yield Resource(
            kind="response",
            label="the response",
            closed_by=response.closed_by,
            location=location(stack),
            evidence=evidence(stack),
            blame=_blame(facts, response),
            is_async=response.opened["is_async"],
            held_by=_holder(facts, response),
        )
    for generator in filter(facts.is_settled, facts.all("generator")):
        # Libraries drop their own generators in correct programs too.
        if generator["owner"] == PROGRAM:
            yield from _generator(facts, generator, generator["id"] in leaked_through)
    if responses:
        yield from _hooks(facts, _blame(facts, (leaked or responses)[-1]))


def _holder(facts: Facts, response: WatchedResponse) -> str | None:
    """The generator that opened the response, if it was left with its cleanup pending."""
    opener = [place["function"] for place in response.opened["stack"][:1]]
    pullers = ({"id": id} for read in response.reads for id in read["generators"])
    for dropped in (fact for puller in pullers for fact in facts.about(puller, "dropped")):
        if "pending" in dropped and [dropped["pending"]["place"]["function"]] == opener:
            return printable(f"{opener[0]}()")
    return None


def _generator(facts: Facts, generator: Json, has_leaked: bool) -> Iterator[Resource]:
    dropped = next(iter(facts.about(generator, "dropped")), None)
    if not dropped:
        return
    name = printable(f"{generator['name']}()")
    pending = dropped.get("pending")
    blame = generator.get("consumer", PROGRAM)
    if pending or has_leaked:
        yield Resource(
            kind="iterator",
            label=f"the generator {name}",
            closed_by=dropped["cause"],
            location=location(generator["stack"]),
            evidence=evidence(generator["stack"]),
            blame=blame,
            is_async=generator["is_async"],
        )
    if pending:
        yield Resource(
            kind="cleanup",
            label=f"the cleanup of the `{printable(pending['keyword'])}` in {name}",
            closed_by=dropped["cause"],
            location=location([pending["place"]]),
            evidence=evidence([pending["place"]]),
            blame=blame,
            held_by=name,
        )


def _hooks(facts: Facts, blame: str) -> Iterator[Resource]:
    """A framework's own hooks count only in a program that has none."""
    hooks = list(filter(facts.is_settled, facts.all("hook")))
    for hook in [hook for hook in hooks if hook.get("owner") == PROGRAM] or hooks:
        runs = facts.about(hook, "hook-ran")
        whose = "the" if hook.get("owner") == PROGRAM else f"{hook['library']}'s"
        name = "" if hook["name"] == "<lambda>" else f" {hook['name']}()"
        yield Resource(
            kind="cleanup",
            label=printable(f"{whose} cleanup hook{name}"),
            closed_by=runs[0]["cause"] if runs else "never",
            location=location(hook["stack"]),
            evidence=evidence(hook["stack"]),
            blame=blame,
        )


def _blame(facts: Facts, response: WatchedResponse) -> str:
    """A library's fault, if its iterator raised, was cancelled or was closed, and still leaked."""
    libraries = [name for name in response.libraries if name not in _HTTP_CLIENTS]
    if not libraries:
        return PROGRAM
    for raised in facts.all("raised"):
        is_latest = list(raised["progress"])[-1] == response.opened["id"]
        if is_latest and raised.get("out_of") in libraries:
            return printable(raised["out_of"])
    was_closed = any(_was_closed(facts, response, read) for read in response.reads[-1:])
    was_cancelled = any(
        s["how"] == "cancelled" and s["cause"] == "explicit" for s in response.stops
    )
    return printable(libraries[0]) if was_closed or was_cancelled else PROGRAM


def _was_closed(facts: Facts, response: WatchedResponse, read: Json) -> bool:
    if facts.first("consumed") and not read["in_program"]:
        return True  # streamdoctor itself held the library's iterator.
    if handle := read.get("handle"):
        return not facts.about({"id": handle}, "dropped")
    return bool(facts.about(response.opened, "handle-closed"))
