"""Rules about what a program asks of the provider."""

import re
from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.exchanges import Exchange, NextQuestion, Shaped
from streamdoctor.model.facts import RequestChanged
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run
from streamdoctor.scenarios.made_up.words import MARKER

_FROM: dict[str | None, str] = {"call": "tool-call-corrupted", "answer": "answer-corrupted"}


@rule("warning", "if the change is meant, run `streamdoctor record --missing --prune` on it")
def request_changed(run: Run) -> Iterator[Hit]:
    """A request is not the one that was recorded.

    The recorded answer belongs to another prompt, model or set of tools, so the run says nothing
    of how the provider answers this one. Under `--match strict` the request is refused, and the
    finding is an error.

    Key order, spacing and masked credentials are no difference. A recording without its request's
    body is not compared, and nor is a request that follows an answer which a fault broke.
    """
    for changed in run.facts.all(RequestChanged):
        message = f"call {changed.call} is not the request recorded in {changed.name}"
        if changed.was_refused:
            yield Hit(f"{message}, so it was refused", evidence=changed.changes, severity="error")
        else:
            yield Hit(message, evidence=changed.changes)


@rule("error", "send the model's turn back as the API defines it, with nothing added or left out")
def request_invalid(run: Run) -> Iterator[Hit]:
    """The program sent a history that its provider would refuse.

    An agent builds its next request from the stream. An empty block, a leftover `partial_json`, a
    lost signature or a result out of place then gets a 400, on the turn after the one that caused
    it. The finding names the field, and gives the provider's reason and a public report of it.

    It is a warning if only the SDK's types forbid it, or if the model is another maker's, whose
    server may allow it. `check` still answers such a request, so that the mistake hides no other.

    Bad:

        messages.append({"role": "assistant", "content": text, "tool_calls": calls})

    Good:

        messages.append({"role": "assistant", "content": text})
        if calls:
            messages[-1]["tool_calls"] = calls
    """
    mismatches = run.comparison.mismatches if run.comparison else ()
    corrupted = {each.topic for each in mismatches if each.was_sent_back}
    # A plain replay is the user's own run, and its provider has answered it.
    exchanges = run.facts.all(Exchange) if run.facts.first(Shaped) else []
    inherited = _inherited_by(exchanges[0]) if exchanges and run.downstream else set()
    requests = [("the request", each.call, each.violations) for each in exchanges]
    own = {violation.reason for each in exchanges for violation in each.violations}
    for later in run.facts.all(NextQuestion) if exchanges else ():
        new = tuple(each for each in later.violations if each.reason not in own)
        requests.append(("the next question", exchanges[-1].call, new))
    for what, call, violations in requests:
        for violation in (each for each in violations if each.reason not in inherited):
            verdict = "would be refused" if violation.status else "may be refused"
            message = f"{what} {verdict} at {violation.field}: {violation.reason}"
            shown = (f"has  {violation.excerpt}", f"see  {violation.source}")
            yield replace(
                run.hit_at_call(call, message, shown),
                severity=None if violation.status else "warning",
                blame=run.framework_of(call),
                topic=violation.reason,
                follows_from=_FROM.get(violation.topic) if violation.topic in corrupted else None,
            )


def _inherited_by(first: Exchange) -> set[str]:
    """Return what is wrong with a history that a service has kept from earlier scenarios."""
    is_carried_on = first.ask and any(
        re.search(MARKER, part.value.lower()) for part in first.ask.history
    )
    return {each.reason for each in first.violations} if is_carried_on else set()
