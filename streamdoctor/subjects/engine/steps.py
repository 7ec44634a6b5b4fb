"""A reading as the steps that a response hands to the pipeline."""

from itertools import pairwise

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.updates import Deltas, Update
from streamdoctor.subjects.engine.provider import ProviderError, Step


def steps_of(reading: Reading, alone: int | None) -> list[Step]:
    """As few steps as will do: all the events at once, but for the one that must come `alone`."""
    last = reading.events
    # The step past the last event stands for the end of the body.
    bounds = sorted({-1, last, last + 1, *([alone - 1, alone] if alone else [])})
    failed_at, failure = failure_of(reading)
    return [
        Step(
            through,
            _between(reading.updates, after, through),
            failure if after < failed_at <= through else None,
        )
        for after, through in pairwise(bounds)
    ]


def failure_of(reading: Reading) -> tuple[int, ProviderError | None]:
    """The event at which a careful client would raise, and what it would raise."""
    failed, unparsed = reading.expected.failed, reading.anomalies.get(Anomaly.NOT_JSON)
    if failed:
        kind = str(reading.status) if reading.status >= 300 else failed.code or "provider_error"
        return failed.event, ProviderError(kind, failed.message)
    if unparsed and reading.dialect.name:
        return unparsed.event, ProviderError("invalid_event", unparsed.detail)
    if reading.outcome == "truncated":
        return reading.events + 1, ProviderError("truncated", "the stream has no terminal event")
    return 0, None


def _between(updates: list[Update], after: int, through: int) -> list[Update]:
    kept: list[Update] = []
    for update in updates:
        if isinstance(update, Deltas):
            kept += filter(None, [update.between(after, through)])
        elif after < update.event <= through:
            kept.append(update)
    return kept
