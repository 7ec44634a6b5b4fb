"""Rules about what a program asks of the provider."""

from collections.abc import Iterator

from streamdoctor.model.facts import RequestChanged
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run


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
